"""A readable and editable view of one LLVM function, for what llvmlite cannot edit.

An instruction keeps its text, so one that we know nothing about passes through unchanged.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from numba_ext.spirv import graph

BINARY = frozenset(
    {"add", "sub", "mul", "sdiv", "udiv", "srem", "urem", "shl", "lshr", "ashr", "and", "or", "xor"}
    | {"fadd", "fsub", "fmul", "fdiv", "frem"}
)
CASTS = frozenset(
    {"trunc", "zext", "sext", "fptrunc", "fpext", "fptosi", "fptoui", "sitofp", "uitofp"}
    | {"bitcast", "addrspacecast", "ptrtoint", "inttoptr"}
)

_NAME = r"[-\w.$]+"
_QUOTED_LOCAL = re.compile(r'(?:(?<=%)|^)"([^"\n]*)"', re.MULTILINE)
_LOCAL = re.compile(f"%{_NAME}")
_LABEL = re.compile(f"({_NAME}):")
_CALLEE = re.compile(f'@({_NAME}|"[^"]*")\\((.*)\\)')
_HEAD = re.compile(
    f"(?:(%{_NAME}) = )?(?:tail )?(\\w+) ?"
    r"((?:(?:nsw|nuw|nusw|exact|inbounds|disjoint|nneg|samesign|volatile|spir_func"
    r"|fast|nnan|ninf|nsz|arcp|contract|afn|reassoc) )*)(.*)"
)
_SCALAR_TYPE = re.compile(r"ptr addrspace\(\d+\)|\w+")
_ATTACHMENTS = re.compile(r"( #\d+)?(, ![\w.]+ !\d+)*$")
_BRACKETS = re.compile(r"[][(){}<>,]")


def split_list(text: str) -> list[str]:
    """Split at the commas that no bracket encloses."""
    parts, depth, start = [], 0, 0
    for mark in _BRACKETS.finditer(text):
        if mark[0] != ",":
            depth += 1 if mark[0] in "[({<" else -1
        elif depth == 0:
            parts.append(text[start : mark.start()].strip())
            start = mark.end()
    return [*parts, last] if (last := text[start:].strip()) else parts


def split_type(text: str) -> tuple[str, str]:
    """Split `TYPE REST` in two."""
    if scalar := _SCALAR_TYPE.match(text):
        return scalar[0], text[scalar.end() + 1 :]
    depth = 0
    for mark in _BRACKETS.finditer(text):
        depth += (mark[0] in "[({<") - (mark[0] in "])}>")
        if depth == 0:
            return text[: mark.end()], text[mark.end() + 1 :]
    raise ValueError(f"no LLVM type at the start of {text!r}")


def member_types(aggregate: str) -> list[str]:
    if aggregate[0] == "{":
        return split_list(aggregate[1:-1])
    count, element = aggregate[1:-1].split(" x ", 1)
    return [element] * int(count)


class Instruction:
    """One line of a function.

    `operands` and `types` run in parallel. `labels` holds a branch's targets, or the blocks that
    a phi's operands come from. `detail` is a comparison's predicate, a callee, the element type
    of an address, or the index path into an aggregate.
    """

    __slots__ = ("detail", "flags", "labels", "name", "op", "operands", "text", "type", "types")

    def __init__(self, text: str) -> None:
        head = _HEAD.match(text)
        assert head, text
        self.text = text
        self.name: str = head[1] or ""
        self.op: str = head[2]
        self.flags: str = head[3]
        self.type = self.detail = ""
        self.operands: list[str] = []
        self.types: list[str] = []
        self.labels: list[str] = []
        self._parse(head[4])

    def _parse(self, rest: str) -> None:
        op = self.op
        if op in BINARY or op in ("icmp", "fcmp"):
            if op not in BINARY:
                self.detail, rest = rest.split(" ", 1)
            kind, rest = split_type(rest)
            self.operands, self.types = split_list(rest), [kind, kind]
            self.type = kind if op in BINARY else "i1"
        elif op in CASTS:
            source, self.type = rest.rsplit(" to ", 1)
            self._take([source])
        elif op == "call" and (call := _CALLEE.search(rest)):
            self.type, self.detail = split_type(rest)[0], call[1]
            self._take(split_list(call[2]))
        elif op == "phi":
            self.type, rest = split_type(rest)
            pairs = [split_list(pair[1:-1]) for pair in split_list(rest)]
            self.operands = [value for value, _ in pairs]
            self.labels = [label for _, label in pairs]
            self.types = [self.type] * len(pairs)
        elif op == "br":
            parts = [part for part in split_list(rest) if part[0] != "!"]
            self.labels = [part[6:] for part in parts if part.startswith("label ")]
            self._take(parts[: -len(self.labels)])
        else:
            self._parse_list(split_list(rest))

    def _parse_list(self, parts: list[str]) -> None:
        if self.op in ("select", "fneg", "freeze"):
            self._take(parts)
            self.type = self.types[-1]
        elif self.op == "load":
            self._take(parts[1:2])
            self.type = parts[0]
        elif self.op == "store":
            self._take(parts[:2])
        elif self.op == "alloca":
            self.type, self.detail = "ptr", parts[0]
        elif self.op == "getelementptr":
            self._take(parts[1:])
            self.type, self.detail = self.types[0], parts[0]
        elif self.op in ("insertvalue", "extractvalue"):
            count = 2 if self.op == "insertvalue" else 1
            self._take(parts[:count])
            self.type, self.detail = self.types[0], ", ".join(parts[count:])
            if self.op == "extractvalue":
                for index in parts[1:]:
                    self.type = member_types(self.type)[int(index)]

    def _take(self, typed_values: list[str]) -> None:
        for kind, value in map(split_type, typed_values):
            self.types.append(kind)
            self.operands.append(value)

    @property
    def uses(self) -> list[str]:
        """The local values and labels that the instruction mentions."""
        return _LOCAL.findall(self.text, len(self.name))

    def replaced(self, substitutes: Mapping[str, str]) -> "Instruction":
        """The instruction with the values or labels that it uses substituted."""

        def substitute(match: re.Match[str]) -> str:
            name = match[0]
            while name in substitutes:
                name = substitutes[name]
            return name

        text = self.name + _LOCAL.sub(substitute, self.text[len(self.name) :])
        return self if text == self.text else Instruction(text)

    def __repr__(self) -> str:
        return self.text


def _plain_name(quoted: re.Match[str]) -> str:
    return "q" + quoted[1].encode().hex()


def instructions(*lines: str) -> list[Instruction]:
    return [Instruction(line) for line in lines]


def phi(name: str, kind: str, incoming: Iterable[tuple[str, str]]) -> Instruction:
    pairs = ", ".join(f"[ {value}, {label} ]" for value, label in incoming)
    return Instruction(f"{name} = phi {kind} {pairs}")


@dataclass
class Function:
    """A module's only function: its blocks by `%label`, entry first, and its global variables.

    Declarations are not kept. Printing derives them from the calls.
    """

    blocks: dict[str, list[Instruction]]
    variables: list[str]

    @classmethod
    def parse(cls, module: str) -> "Function":
        function = cls({}, [])
        block: list[Instruction] = []
        for line in _QUOTED_LOCAL.sub(_plain_name, module).splitlines():
            if line.startswith("  "):
                block.append(Instruction(_ATTACHMENTS.sub("", line.strip())))
            elif line.startswith("@"):
                function.variables.append(line)
            elif label := _LABEL.match(line):
                block = function.blocks[f"%{label[1]}"] = []
        return function

    def __iter__(self) -> Iterator[Instruction]:
        for block in self.blocks.values():
            yield from block

    @property
    def entry(self) -> str:
        return next(iter(self.blocks))

    def copy(self) -> "Function":
        return Function({label: list(body) for label, body in self.blocks.items()}, self.variables)

    def definitions(self) -> dict[str, Instruction]:
        return {each.name: each for each in self if each.name}

    def operands(self) -> dict[str, list[str]]:
        """For each value, those of the function that it is computed from."""
        definitions = self.definitions()
        return {
            name: [value for value in each.operands if value in definitions]
            for name, each in definitions.items()
        }

    def users(self) -> dict[str, list[str]]:
        return graph.reverse(self.operands())

    def successors(self) -> dict[str, list[str]]:
        return {label: body[-1].labels for label, body in self.blocks.items()}

    def loops(self) -> dict[str, set[str]]:
        return graph.loops(self.successors(), self.entry)

    def substitute(self, substitutes: Mapping[str, str]) -> None:
        """Delete the instructions that `substitutes` names, and use their substitutes."""
        for body in self.blocks.values():
            body[:] = [each.replaced(substitutes) for each in body if each.name not in substitutes]

    def redirect_phis(self, target: str, old: str, new: str) -> None:
        """Tell the phis of `target` that what came from block `old` now comes from `new`."""
        body = self.blocks[target]
        for position, each in enumerate(body):
            if each.op != "phi":
                break
            body[position] = each.replaced({old: new})

    def split(self, label: str, position: int, tail: str) -> None:
        """Move a block's instructions from `position` on into a new block named `tail`."""
        body = self.blocks[label]
        self.blocks[tail] = body[position:]
        body[position:] = instructions(f"br label {tail}")
        for successor in self.blocks[tail][-1].labels:
            self.redirect_phis(successor, label, tail)

    def funnel(self, sources: list[str], target: str, via: str) -> None:
        """Lead the edges from `sources` to `target` through a new block named `via`."""
        self.blocks[via] = instructions(f"br label {target}")
        for label in sources:
            self.blocks[label][-1] = self.blocks[label][-1].replaced({target: via})
        for position, each in enumerate(self.blocks[target]):
            if each.op == "phi":
                pairs, name = (
                    list(zip(each.operands, each.labels, strict=True)),
                    via + each.name[1:],
                )
                self.blocks[via].insert(
                    -1, phi(name, each.type, (p for p in pairs if p[1] in sources))
                )
                others = (p for p in pairs if p[1] not in sources)
                self.blocks[target][position] = phi(each.name, each.type, (*others, (name, via)))

    def sort_blocks(self) -> None:
        """Put each block after its dominators, as SPIR-V requires, and drop unreachable ones."""
        backwards = {label: targets[::-1] for label, targets in self.successors().items()}
        order = graph.postorder(backwards, [self.entry])
        self.blocks = {label: self.blocks[label] for label in reversed(order)}
        for label, sources in graph.reverse(self.successors()).items():
            body = self.blocks[label]
            for position, each in enumerate(body):
                if each.op == "phi" and len(each.labels) != len(sources):
                    pairs = zip(each.operands, each.labels, strict=True)
                    body[position] = phi(
                        each.name, each.type, (p for p in pairs if p[1] in sources)
                    )

    def module_text(self, header: str = "define void @kernel()") -> str:
        lines = [*self.variables, header + " {"]
        for label, body in self.blocks.items():
            lines += [f"{label[1:]}:", *(f"  {each.text}" for each in body)]
        lines.append("}")
        for callee, call in {each.detail: each for each in self if each.op == "call"}.items():
            convention = "spir_func " if "spir_func" in call.flags else ""
            parameters = "..." if "(...)" in call.text else ", ".join(call.types)
            lines.append(f"declare {convention}{call.type} @{callee}({parameters})")
        return "\n".join(lines) + "\n"
