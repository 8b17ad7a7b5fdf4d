"""Edit a function so that it offers each of its loops, regions and other calls to a *hook* first.

The hooks come as a tuple in one more argument, and each gets a hidden variable. A hook returns the
next value of that variable. After None, the function's own code runs for the rest of the call.

- A region's hook takes the region's inputs, and also returns its results.
- A loop's hook takes nothing, and also returns an entry for each exit of the loop. That of the exit
  that was taken holds the results, and the others are None. If all are, the loop has not been run.

The hook of a call outside the regions takes only the callee, and returns what to call instead.
"""

import operator
from collections.abc import Sequence
from types import CodeType

from bytecode import Instr, Label

from numba_ext.host.offload.code import instructions as make
from numba_ext.host.offload.code.assembly import Assembler
from numba_ext.host.offload.code.call_sites import CallSite, bound
from numba_ext.host.offload.code.flow import Flow
from numba_ext.host.offload.code.loops import Loop
from numba_ext.host.offload.code.regions import Region

HOOKS = ".hooks"  # No variable of the user's starts with a dot.


def with_hooks(flow: Flow, parts: Sequence[Loop | Region | CallSite]) -> CodeType:
    """The hooks are in the order of `parts`."""
    out = Assembler(flow, keeps_handlers=True)
    code, names = flow.code, [f".hook{n}" for n in range(len(parts))]
    position = code.co_argcount + code.co_kwonlyargcount
    out.listing.argnames.insert(position, HOOKS)
    out.listing.kwonlyargcount += 1
    named = list(zip(parts, names, strict=True))
    loops = {part.start: (part, name) for part, name in named if isinstance(part, Loop)}
    regions = {part.start: (part, name) for part, name in named if isinstance(part, Region)}
    sites = {part.start: (part, name) for part, name in named if isinstance(part, CallSite)}
    methods = {site.method for site, _ in sites.values()}
    repeats = {start: Label() for start in loops}  # A loop's own jumps do not go through its hook.
    first = next(n for n, inst in enumerate(flow.instructions) if inst.name == "RESUME")
    for n in range(len(flow.instructions)):
        out.add(n, out.labels[n])
        if n in loops:
            out.add(n, *_offer_loop(out, *loops[n], repeats[n]), repeats[n])
        if n in regions:
            out.add(n, *_offer_region(out, flow, *regions[n]))
        if n in sites:
            out.add(n, *_offer_callee(*sites[n]))
        target = flow.target_of(n)
        is_repeat = target in loops and n in loops[target][0].inside
        copy = out.copied(n, repeats.get(target or 0) if is_repeat else None)
        out.add(n, *bound(copy) if n in methods else [copy])
        if n == first:
            out.add(n, make.load(HOOKS), *_unpack_into(names))
    return out.finish(extra_stack=len(parts) + max(map(_width, parts), default=0) + 4)


def _width(part: Loop | Region | CallSite) -> int:
    if isinstance(part, CallSite):
        return 0
    if isinstance(part, Region):
        return len(part.inputs) + len(part.stored) + part.left
    return len(part.exits) + len(part.assigned)


def _unpack_into(variables: Sequence[make.Variable]) -> list[Instr]:
    return [Instr("UNPACK_SEQUENCE", len(variables)), *map(make.store, variables)]


def _if_hooked(hook: str, otherwise: Label) -> list[Instr]:
    return [
        make.load(hook),
        make.skip_if_none(otherwise),
        make.constant(operator.call),
        make.load(hook),
    ]


def _offer_region(out: Assembler, flow: Flow, region: Region, hook: str) -> list[Instr | Label]:
    variables, own = map(flow.variable, region.inputs), Label()
    return [
        *_if_hooked(hook, own),
        *(make.load(each) if isinstance(each, str) else make.load_cell(each) for each in variables),
        *make.call(1 + len(region.inputs)),
        Instr("UNPACK_SEQUENCE", 1 + len(region.stored) + region.left),
        *map(make.store, (hook, *region.stored)),
        make.jump(out.labels[region.stop]),
        own,
    ]


def _offer_callee(site: CallSite, hook: str) -> list[Instr]:
    before, after = ([Instr("SWAP", site.depth)] * (site.depth > 1) for _ in range(2))
    return [*before, make.load(hook), Instr("SWAP", 2), *make.call(1), *after]


def _offer_loop(out: Assembler, loop: Loop, hook: str, own: Label) -> list[Instr | Label]:
    outcomes = [f".exit{n}" for n in range(len(loop.exits))]
    entries: list[Instr | Label] = [*_if_hooked(hook, own), *make.call(1)]
    entries += _unpack_into([hook, *outcomes])
    for outcome, (position, depth, results) in zip(outcomes, loop.exits, strict=True):
        entries += [make.load(outcome), make.skip_if_none(other := Label()), make.load(outcome)]
        entries += _unpack_into(list(map(loop.flow.variable, results)))
        entries += [make.constant(None) for _ in range(depth)]
        entries += [make.jump(out.labels[position], position > loop.start), other]
    return entries
