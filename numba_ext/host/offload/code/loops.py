"""Find the loops of a function, with the variables that enter and leave each."""

from collections.abc import Iterator, Set
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, cast

from numba_ext.host.offload.code import instructions
from numba_ext.host.offload.code.flow import Flow, Names, nonlocals_of
from numba_ext.ir import graph

_MAKE_A_FUNCTION = ("MAKE_FUNCTION", "SET_FUNCTION_ATTRIBUTE")
_PARTS_OF_A_DEFINITION = ("BUILD_TUPLE", "LOAD_CONST", *_MAKE_A_FUNCTION)
_COLLECTING = ("LIST_APPEND", "SET_ADD", "MAP_ADD")
_ENDINGS = ("END_FOR", "POP_ITER", "POP_TOP", "NOP")


class Exit(NamedTuple):
    """Where the code goes on after a loop, with `depth` values on the stack that it only drops."""

    position: int
    depth: int
    results: tuple[str, ...]  # The variables that the loop assigns, and that are read from here.


@dataclass(frozen=True, eq=False)
class Loop:
    """`inside` has all its instructions. The iterable of a `for` is from `start` to `head - 1`."""

    flow: Flow
    start: int
    head: int
    inside: frozenset[int]

    @property
    def line(self) -> int:
        return self.flow.line_of(self.head)

    @property
    def is_for(self) -> bool:
        return self.start != self.head

    @property
    def iterable(self) -> range:
        return range(self.start, self.head - 1)

    @property
    def counter(self) -> str | None:
        first = self.flow[self.head + 1]
        is_plain = self.is_for and first.name in instructions.STORES
        return instructions.variable_of(first) if is_plain else None

    @cached_property
    def assigned(self) -> Names:
        return self.flow.assigned(self.inside)

    @cached_property
    def exits(self) -> list[Exit]:
        flow, depths = self.flow, self.flow.depths_from(self.start, self.inside)
        return [
            Exit(n, depths[n], tuple(sorted(self.assigned & flow.live_at(n))))
            for n in sorted(depths.keys() - self.inside)
        ]

    @cached_property
    def raising(self) -> frozenset[int]:
        """The code after the exits that lead to nothing but a `raise`."""
        flow = self.flow
        beyond = (graph.reachable(flow.successors, [each.position]) for each in self.exits)
        ended = graph.reachable(flow.successors, [self.end]) if self.is_for else set()
        return frozenset().union(
            *(
                found
                for found in beyond
                if not found & ended and not any(flow[n].name.startswith("RETURN_") for n in found)
            )
        )

    @property
    def end(self) -> int:
        """Where a `for` goes on when its iterable is used up."""
        position = self.flow.target_of(self.head)
        assert position is not None
        while position in self.inside and position != self.head:
            (position,) = self.flow.successors[position]
        return position

    @property
    def leaves_early(self) -> bool:
        """Whether a `for` has a `break` or a `return`."""
        ends = (
            way for n in self.reached for way in self.flow.successors[n] if way not in self.inside
        )
        return [way for way in ends if way not in self.raising] != [self.end]

    @property
    def yields(self) -> bool:
        return any(self.flow[n].name == "YIELD_VALUE" for n in self.inside | self.raising)

    @cached_property
    def has_try(self) -> bool:
        """Python also has handlers of its own, around the comprehensions that it inlines."""
        flow = self.flow
        handlers = {flow.handler_of(n) for n in self.inside} - {flow.handler_of(self.start)}
        return any(n is not None and flow[n].name == "PUSH_EXC_INFO" for n in handlers)

    @cached_property
    def is_watched(self) -> bool:
        """Whether code that catches its exceptions is in it, or reads what it assigns."""
        handler = self.flow.handler_of(self.start)
        is_seen = handler is not None and bool(self.assigned & self.flow.live_at(handler))
        return is_seen or self.has_try

    @cached_property
    def reached(self) -> frozenset[int]:
        """Its instructions, without the handlers of exceptions."""
        return self.inside.intersection(self.flow.depths_from(self.start, self.inside))

    @cached_property
    def shared_variable(self) -> str | None:
        """One that an inner function would not share with the loop, if that were outlined."""
        own = {*self.inside, *self.definitions}
        used = self.assigned.union(*map(self.flow.read, own))
        for position, function in self.flow.inner_functions.items():
            clashes = (
                self.assigned.intersection(function.co_freevars) if position not in own else set()
            )
            if found := clashes | (used & nonlocals_of(function)):
                return min(found)
        return None

    @cached_property
    def definitions(self) -> list[int]:
        """The code before it that defines the inner functions which it uses."""
        flow, found = self.flow, set[int]()
        wanted = {name for n in self.inside for name in flow.read(n)} - self.assigned
        for n in reversed(range(self.start)):
            if flow.assigned([n]) & wanted and (parts := _definition_before(flow, n)):
                found.update(parts)
                wanted.update(*map(flow.read, parts))
        return sorted(found)

    def read_first(self, entry: int) -> Names:
        """What it may read, from `entry` on, before it assigns it."""
        flow, inside = self.flow, self.reached | self.raising
        ways = {n: [way for way in flow.successors[n] if way in inside] for n in inside}
        return flow.liveness(ways)[entry]

    def only_content(self, loops: list["Loop"]) -> "Loop | None":
        """The `for` loop that is the whole body of this one."""
        inner = next((x for x in loops if x.start == self.head + 2 and x.is_for), None)
        if not (inner and self.counter) or inner.leaves_early:
            return None
        rest = (self.flow[n] for n in self.inside - inner.inside if n > inner.start)
        return inner if all(x.is_uncond_jump() or x.name in _ENDINGS for x in rest) else None


def find_loops(flow: Flow) -> Iterator[Loop]:
    for head, body in graph.loops(flow.with_exceptions, 0).items():
        start = head
        if flow[head].name == "FOR_ITER":
            if flow[head - 1].name != "GET_ITER" or _is_of_comprehension(flow, head, body):
                continue
            start = _start_of_expression(flow, head - 1)
        inside = {*body, *range(start, head)}
        for n in [n for n in inside if flow[n].name == "FOR_ITER"]:
            inside.update(_ending(flow, n))
        yield Loop(flow, start, head, frozenset(inside))


def _is_of_comprehension(flow: Flow, head: int, body: Set[int]) -> bool:
    """Such a loop adds to a container that lies under its iterator on the stack."""
    return any(
        flow[n].name in _COLLECTING and depth + flow[n].stack_effect() < cast(int, flow[n].arg)
        for n, depth in flow.depths_from(head, body).items()
        if n in body
    )


def _ending(flow: Flow, head: int) -> Iterator[int]:
    """From 3.12 a `for` has instructions that drop its iterator, over which Python jumps."""
    position = flow.target_of(head)
    if position is not None and flow[position].name == "END_FOR":
        yield from range(position, position + 1 + (flow[position].stack_effect() == -1))


def _start_of_expression(flow: Flow, user: int) -> int:
    """The first instruction of the expression whose value is on the stack at `user`."""
    start = flow.dominators[user]
    while not _computes_one_value(flow, start, user):
        start = flow.dominators[start]
    return start


def _computes_one_value(flow: Flow, start: int, user: int) -> bool:
    depths = flow.depths_from(start, range(start, user))
    is_operand = flow[start].pre_and_post_stack_effect()[0] < 0 or flow[start].stack_effect() < 1
    return not is_operand and depths.get(user) == 1 and min(depths.values()) == 0


def _definition_before(flow: Flow, store: int) -> range | None:
    """Of an inner function, if its variable is assigned nowhere else and it has no defaults."""
    stores = (n for n in flow.successors if flow.assigned([n]) == flow.assigned([store]))
    if flow[store - 1].name not in _MAKE_A_FUNCTION or len(list(stores)) > 1:
        return None
    parts = range(_start_of_expression(flow, store), store)
    is_plain = all(
        flow[n].name in _PARTS_OF_A_DEFINITION or instructions.loads_cell(flow[n]) for n in parts
    )
    return range(parts.start, store + 1) if is_plain else None
