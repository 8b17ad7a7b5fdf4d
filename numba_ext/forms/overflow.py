"""Follow overflow through the arithmetic of an index, which could wrap back into bounds."""

from collections.abc import Iterator, Mapping

from numba_ext.forms import markers
from numba_ext.forms.sites import OVERFLOWED_INDEX
from numba_ext.spirv import graph
from numba_ext.spirv.ssa import Function, Instruction, instructions, phi

_GROWING = ("add", "sub", "mul", "shl")
_TWO_TO_THE_124 = "0x47B0000000000000"


class IndexArithmetic:
    """The instructions whose overflow can spoil a checked index."""

    def __init__(self, function: Function) -> None:
        self._function = function
        self._definitions = definitions = function.definitions()
        self._sources = {
            name: [value for value in _carried(each) if value in definitions]
            for name, each in definitions.items()
        }
        self.indices = {
            each.name: each.operands[0]
            for each in function
            if each.detail in markers.INDICES and int(each.operands[2]) != markers.UNCHECKED
            if each.operands[0] in definitions
        }

    def growing(self) -> set[str]:
        behind = graph.reachable(self._sources, self.indices.values())
        return {name for name in behind if self._definitions[name].op in _GROWING}

    def guard(self, doubtful: set[str], checked: set[str]) -> None:
        """Put each `checked` index out of every bound if a `doubtful` step behind it overflows."""
        users = graph.reverse(self._sources)
        leaps = (name for name in doubtful if not _is_small_step(self._definitions[name]))
        far_off = graph.reachable(users, leaps)
        guarded = {name for name in checked if self.indices[name] in far_off}
        behind = graph.reachable(self._sources, (self.indices[name] for name in guarded))
        flags = {name: f"{name}.over" for name in behind & graph.reachable(users, doubtful)}
        for body in self._function.blocks.values():
            rewritten = []
            for each in body:
                rewritten += _saturated(each, flags) if each.name in guarded else [each]
                if each.name in flags:
                    rewritten += _flag(each, flags, each.name in doubtful)
            body[:] = rewritten


def _carried(each: Instruction) -> list[str]:
    """The operands whose overflow spoils the result. `%`, `&` and `>>` reduce a hash instead."""
    if each.type != "i64":
        return []
    if each.op == "select":
        return each.operands[1:]
    if each.op == "shl" or each.detail == markers.ADVANCE:
        return each.operands[:1]
    carries = each.op in (*_GROWING, "phi") or each.detail == markers.FLOOR_DIVIDE
    return each.operands if carries else []


def _is_small_step(each: Instruction) -> bool:
    """What wraps by small steps alone is far out of bounds."""
    sizes = [int(size) for value in each.operands if (size := value.lstrip("-")).isdigit()]
    return each.op in ("add", "sub") and any(size < 2**32 for size in sizes)


def _saturated(access: Instruction, flags: Mapping[str, str]) -> list[Instruction]:
    name, (index, extent, site) = access.name, access.operands
    return instructions(
        f"{name}.index = select i1 {flags[index]}, i64 {OVERFLOWED_INDEX}, i64 {index}",
        f"{name} = call i64 @{access.detail}(i64 {name}.index, i64 {extent}, i64 {site})",
    )


def _flag(each: Instruction, flags: Mapping[str, str], is_doubtful: bool) -> list[Instruction]:
    """Define whether this value, or one that it is computed from, has overflowed."""
    flag, inherited = flags[each.name], [flags.get(value, "false") for value in _carried(each)]
    if each.op == "phi":
        return [phi(flag, "i1", zip(inherited, each.labels, strict=True))]
    if each.op == "select":
        return instructions(
            "{} = select i1 {}, i1 {}, i1 {}".format(flag, each.operands[0], *inherited)
        )
    return instructions(
        *(_overflow_test(each, f"{flag}.here") if is_doubtful else ()),
        f"{flag}.before = or i1 {inherited[0]}, {inherited[-1]}",
        f"{flag} = or i1 {flag}.before, {f'{flag}.here' if is_doubtful else 'false'}",
    )


def _overflow_test(each: Instruction, test: str) -> Iterator[str]:
    result, (x, y) = each.name, each.operands
    if each.op == "shl":
        yield f"{test}.back = ashr i64 {result}, {y}"
        yield f"{test} = icmp ne i64 {test}.back, {x}"
    elif each.op == "mul":
        # A product that wrapped is off by at least 2**64, which floats show, and in vectors.
        for suffix, value in (("x", x), ("y", y), ("result", result)):
            yield f"{test}.{suffix} = sitofp i64 {value} to float"
        yield f"{test}.product = fmul contract float {test}.x, {test}.y"
        yield f"{test}.error = fsub contract float {test}.product, {test}.result"
        yield f"{test}.square = fmul contract float {test}.error, {test}.error"
        yield f"{test} = fcmp ogt float {test}.square, {_TWO_TO_THE_124}"
    else:
        yield f"{test}.fell = icmp slt i64 {result}, {x}"
        yield f"{test}.falls = icmp {'slt' if each.op == 'add' else 'sgt'} i64 {y}, 0"
        yield f"{test} = xor i1 {test}.fell, {test}.falls"
