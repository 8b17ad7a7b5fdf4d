"""Spell out indexing, division and counting, with the precautions that no claim makes needless."""

from functools import partial

from numba_ext.forms import division, markers, prover
from numba_ext.forms.overflow import IndexArithmetic
from numba_ext.forms.prover import Claims
from numba_ext.spirv.ssa import Function, Instruction, instructions


def expand(function: Function, claims: Claims) -> None:
    _drop_impossible_failures(function, claims)
    arithmetic = IndexArithmetic(function)
    arithmetic.guard(
        doubtful={
            name for name in arithmetic.growing() if (name, prover.NO_OVERFLOW) not in claims
        },
        checked={name for name in arithmetic.indices if (name, prover.IN_BOUNDS) not in claims},
    )
    _Expander(function, claims).run()


def _drop_impossible_failures(function: Function, claims: Claims) -> None:
    doomed = prover.doomed_blocks(function)
    for label, body in function.blocks.items():
        if (label, prover.NEVER_FAILS) in claims:
            (onward,) = set(body[-1].labels) - doomed
            body[-1] = Instruction(f"br label {onward}")
    function.sort_blocks()


class _Expander:
    def __init__(self, function: Function, claims: Claims) -> None:
        self.function = function
        self.claims = claims
        self.substitutes: dict[str, str] = {}
        self.label = ""

    def run(self) -> None:
        blocks = self.function.blocks
        moved = {}
        for label, body in list(blocks.items()):
            self.label, blocks[label] = label, []
            for each in body:
                self.visit(each)
            if self.label != label:
                moved[label] = self.label
        for old, new in moved.items():
            for successor in blocks[new][-1].labels:
                self.function.redirect_phis(successor, old, new)
        self.function.substitute(self.substitutes)

    def emit(self, *lines: str) -> None:
        self.function.blocks[self.label] += instructions(*lines)

    def holds(self, each: Instruction, fact: str) -> bool:
        return (each.name, fact) in self.claims

    def visit(self, each: Instruction) -> None:
        if each.detail in markers.INDICES:
            self.substitutes[each.name] = self.index(each)
        elif each.detail in markers.DIVISIONS:
            self.emit(*division.spell_out(each, partial(self.holds, each)))
        elif each.detail == markers.ADVANCE:
            self.advance(each)
        else:
            self.function.blocks[self.label].append(each)

    def index(self, each: Instruction) -> str:
        name, (index, extent, site) = each.name, each.operands
        checked = int(site) != markers.UNCHECKED and not self.holds(each, prover.IN_BOUNDS)
        position = index
        if each.detail == markers.INDEX and not self.holds(each, prover.NOT_NEGATIVE):
            position = f"{name}.position"
            self.emit(
                f"{name}.negative = icmp slt i64 {index}, 0",
                f"{name}.wrapped = add i64 {index}, {extent}",
                f"{position} = select i1 {name}.negative, i64 {name}.wrapped, i64 {index}",
            )
        if checked:
            self.emit(
                f"{name}.inside = icmp ult i64 {position}, {extent}",
                f"br i1 {name}.inside, label {name}.passed, label {name}.failed",
            )
            self.function.blocks[f"{name}.failed"] = instructions(
                f"call void (...) @{markers.FAIL}(i64 {site}, i64 {index}, i64 {extent})",
                "unreachable",
            )
            self.label = f"{name}.passed"
            self.function.blocks[self.label] = []
        return position

    def advance(self, each: Instruction) -> None:
        name, (counter, step, stop) = each.name, each.operands
        if self.holds(each, prover.NO_OVERFLOW):
            self.emit(f"{name} = add i64 {counter}, {step}")
            return
        self.emit(
            f"{name}.sum = add i64 {counter}, {step}",
            f"{name}.fell = icmp slt i64 {name}.sum, {counter}",
            f"{name}.down = icmp slt i64 {step}, 0",
            f"{name}.wraps = xor i1 {name}.fell, {name}.down",
            f"{name} = select i1 {name}.wraps, i64 {stop}, i64 {name}.sum",
        )
