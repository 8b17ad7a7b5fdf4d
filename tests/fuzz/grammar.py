"""Random source text from a table of templates."""

import random
import re
from typing import NamedTuple

import numpy as np

_HOLE = re.compile(r"\{(\w+)\}")
PRELUDE = """\
import math
import numpy as np
import numba_ext as nx
"""


class View(NamedTuple):
    """An argument that is `buffer[where]`. The rest of the buffer must never change."""

    buffer: np.ndarray
    where: tuple[slice, ...]


class Launch(NamedTuple):
    extents: tuple[int, ...]
    arguments: tuple
    group: tuple[int, ...] | None = None


class Case(NamedTuple):
    """`source` defines `kernel(item, done, ...)`, whose items set their element of `done` last.

    If the kernel may have barriers, `reference` is the same without them.
    """

    source: str
    launches: list[Launch]


def guarded(contents, rng):
    """A view with these contents, perhaps strided or reversed, with canaries on every side."""
    steps = [rng.choice((1, 1, 1, 2, -1)) for _ in contents.shape]
    spans = [size * abs(step) for size, step in zip(contents.shape, steps, strict=True)]
    margins = [64 if contents.ndim == 1 else 2] * contents.ndim
    buffer = np.full(np.add(spans, np.multiply(margins, 2)), 113, contents.dtype)
    where = tuple(
        slice(margin, margin + span, step) if step > 0 else slice(margin + span - 1, margin - 1, -1)
        for margin, span, step in zip(margins, spans, steps, strict=True)
    )
    buffer[where] = contents
    return View(buffer, where)


class Grammar:
    """`{name}` in a template is one of `leaves[name]`, or of `rules[name]` if depth is left."""

    def __init__(self, rng: random.Random, rules, leaves):
        self.rng, self.rules = rng, rules
        self.leaves = {name: list(choices) for name, choices in leaves.items()}

    def expand(self, template, depth):
        return _HOLE.sub(lambda hole: self._fill(hole[1], depth), template)

    def offers(self, template):
        return all(self.leaves.get(name) for name in _HOLE.findall(template))

    def choose(self, templates):
        return self.rng.choice([each for each in templates if self.offers(each)])

    def _fill(self, name, depth):
        if name in self.rules and depth > 0 and self.rng.random() < 0.8:
            return self.expand(self.choose(self.rules[name]), depth - 1)
        return self.expand(self.choose(self.leaves[name]), depth - 1)


def indented(lines):
    return [f"    {line}" for line in lines]
