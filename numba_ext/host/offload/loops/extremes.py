"""Recognise a `max` or a `min` that is spelled with a branch, as in `if x > most: most = x`."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from numba_ext.host.offload.loops.dataflow import Dataflow, is_among, is_same
from numba_ext.ir import graph
from numba_ext.target.namesakes import namesake
from numba_ext.target.routine import Step
from numba_ext.target.syntax import Syntax

_IS_GREATER = {operator.gt: True, operator.ge: True, operator.lt: False, operator.le: False}
_PURE = (abs, bool, float, int, len, min, max, getattr, slice, Syntax.BUILD_TUPLE)
_STORES = (operator.setitem, operator.delitem)


def guarded_writes(
    flow: Dataflow, test: Step, name: str, writes: Sequence[Step]
) -> tuple[Callable[..., Any], list[Step]] | None:
    """If the test only decides whether the variable gets the value that it is compared with."""
    is_greater = next((x for each, x in _IS_GREATER.items() if each is flow.callee(test)), None)
    blocks = flow.routine.blocks
    label = next(label for label, block in blocks.items() if is_among(test, block.steps))
    condition = flow.call_of(bool, blocks[label].condition)
    if is_greater is None or not condition or flow.source(condition.args[0]) is not test:
        return None
    successors = {each: block.targets for each, block in blocks.items()}
    join = graph.immediate_post_dominators(successors).get(label)
    if join is None or len(flow.consumers(test.target or "")) != 1:
        return None
    arms = graph.reachable(successors, successors[label], lambda each: each == join) - {join}
    effects = [
        (each, step)
        for each in arms
        for step in blocks[each].steps
        if _has_effect(flow, step, join)
        and not (is_among(step, writes) and is_same(flow.source(step.args[0]), name))
    ]
    is_left = is_same(flow.source(test.args[0]), name)
    rival = _text(flow.source(test.args[is_left]))
    if not all(is_among(x, writes) and _text(flow.source(x.args[0])) == rival for _, x in effects):
        return None
    for is_true, other in zip((True, False), successors[label][::-1], strict=True):
        elsewhere = graph.reachable(successors | {label: (other,)}, [flow.routine.entry])
        if elsewhere.isdisjoint(each for each, _ in effects):
            return max if (is_greater ^ is_left) == is_true else min, [x for _, x in effects]
    return None


def _text(source: Any) -> Any:
    return source.text if isinstance(source, Step) else source


def _has_effect(flow: Dataflow, step: Step, join: int) -> bool:
    """Whether the code from `join` on can tell that it has run."""
    target = step.target or "$"
    is_chosen = target in flow.routine.live[join] and flow.source(target) is target
    return target[0] != "$" or is_chosen or not _is_pure(flow, step)


def _is_pure(flow: Dataflow, step: Step) -> bool:
    callee = namesake(flow.callee(step))
    is_operator = getattr(callee, "__module__", None) in ("_operator", math.__name__)
    if not step.callee or is_among(callee, _PURE):
        return True
    if isinstance(callee, np.ufunc):
        return len(step.args) == callee.nin and not step.keywords
    return is_operator and not is_among(callee, _STORES)
