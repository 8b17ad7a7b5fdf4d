"""Write the kernel of a nest of `prange` loops.

The loops keep their own code, as the function `body`, and each runs over a tuple of one counter.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from numba_ext.host.offload.code.outlining import outline_loop
from numba_ext.host.offload.loops import kernels, partials, results
from numba_ext.host.offload.loops.binding import Binding
from numba_ext.host.offload.loops.variables import Nest, Variables
from numba_ext.launcher.kernel import KernelDispatcher
from numba_ext.target.functions import DeviceFunction
from numba_ext.target.options import Options


class Form(NamedTuple):
    """What a kernel's text depends on. With no lanes, each work-item has one iteration."""

    ranges: tuple[tuple[bool, int], ...]  # Whether each starts at 0, and its step if that is short.
    lanes: int = 0
    private: tuple[str, ...] = ()  # The arrays of which each work-item has a copy.


def write_kernel(
    binding: Binding, variables: Variables, nest: Nest, form: Form, options: Options
) -> KernelDispatcher[...]:
    """It takes the binding's arguments, and each loop's start and step.

    With lanes it also takes each loop's length, a `Tiling`'s steps and tiles, and room for results.
    """
    given = kernels.parameters_for(binding)
    numbers = range(len(nest.loops))
    parameters = [f"{x}{n}" for n in numbers for x in ("start", "step")]
    if form.lanes:
        returned = [*variables.scalars, *variables.rebound, *nest.latest]
        parameters += [*(f"extent{n}" for n in numbers), "steps", "in_row", "tiles", "words"]
        lines = list(_reducing_lines(given, variables, nest, form))
    else:
        returned, lines = [], [_call(given, form, [f"item.get_id({n})" for n in numbers])]
    body = _body(binding, nest, returned)
    names = {"body": body, "keep": results.keep, "assign": partials.assign}
    return kernels.make_kernel(binding, parameters, lines, names, options)


def _body(binding: Binding, nest: Nest, returned: list[str]) -> DeviceFunction[..., None]:
    counters = {loop.iterable: f"counter_{n}_" for n, loop in enumerate(nest.loops)}
    interface = binding.interface([*counters.values()], [x for x in nest.latest if x in returned])
    outside = (part for part in binding.replaced if not any(part.start in x for x in counters))
    interface = interface._replace(replaced={x: binding.replaced[x] for x in outside} | counters)
    code = outline_loop(binding.loop, interface, {binding.loop.end: returned}, raises=True)
    return DeviceFunction(binding.function(code))


def _reducing_lines(
    given: dict[str, str], variables: Variables, nest: Nest, form: Form
) -> Iterator[str]:
    """A tile is `lanes` neighbours in the innermost loop, and each group takes `steps` tiles."""
    last = len(form.ranges) - 1
    outer = [[], ["row"], ["row // extent1", "row % extent1"]][last]
    yield "group, lane = item.get_global_id(0), item.get_global_id(1)"
    yield from (f"{given[name]} = {given[name]}[group, ..., lane]" for name in form.private)
    yield from (f"latest{n}, time{n} = None, -1" for n in range(len(nest.latest)))
    yield "for tile in range(group * steps, min(group * steps + steps, tiles)):"
    yield " row, column = divmod(tile, in_row)" if last else " column = tile"
    yield f" index = column * {form.lanes} + lane"
    yield f" if index < extent{last}:"
    yield f"  ended = {_call(given, form, [*outer, 'index'])}"
    ended = (f"ended[{n}]" for n in range(1, 1 + len(given) + len(nest.latest)))
    yield from (f"  {given[name]} = {next(ended)}" for name in variables.scalars)
    yield from (f"  assign({given[name]}, {next(ended)})" for name in variables.rebound)
    kept = [(given[name], name) for name in variables.scalars]
    for n, (name, value) in enumerate(zip(nest.latest, ended, strict=False)):
        yield f"  if {value} is not None:"
        yield f"   latest{n}, time{n} = {value}, tile * {form.lanes} + lane"
        kept += [(f"latest{n}", name), (f"time{n}", name)]
    for n, (value, name) in enumerate(kept):
        yield f"keep(words[{n}, group, lane], {value}, {name!r})"


def _call(given: dict[str, str], form: Form, indices: Sequence[str]) -> str:
    counters = []
    for n, ((starts_at_zero, step), index) in enumerate(zip(form.ranges, indices, strict=True)):
        term = index if step == 1 else f"{step or f'step{n}'} * ({index})"
        counters.append(f"({term},)" if starts_at_zero else f"(start{n} + {term},)")
    return f"body({', '.join([*given.values(), *counters])})"
