"""Take structs apart into scalars.

The back end aborts on a `phi` or `select` of a struct. Our own lowering makes none, but to an
`@intrinsic` complex numbers, tuples and arrays are all structs.
"""

import ast
from collections.abc import Iterator
from typing import TypeAlias

from numba_ext.spirv.ssa import Function, Instruction, member_types, phi, split_list, split_type

Tree: TypeAlias = "str | list[Tree]"
Path = tuple[int, ...]


def scalarize(function: Function) -> None:
    """Make every `extractvalue` that we can follow, and every `phi` and `select`, a scalar."""
    function.sort_blocks()
    _Scalarizer(function).run()


class _Scalarizer:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.trees: dict[str, Tree] = {}
        self.substitutes: dict[str, str] = {}

    def run(self) -> None:
        for body in self.function.blocks.values():
            body[:] = [new for each in body for new in self.visit(each)]
        # A phi comes last, since its operands may be defined further down.
        for body in self.function.blocks.values():
            phis = [new for each in body if each.op == "phi" for new in self.split_phi(each)]
            body[:] = phis + [each for each in body if each.op != "phi"]
        self.function.substitute(self.substitutes)

    def visit(self, each: Instruction) -> Iterator[Instruction]:
        if each.op == "extractvalue":
            member = _at(self.tree(each.operands[0], each.types[0]), _path(each))
            if isinstance(member, str):
                self.substitutes[each.name] = member
            else:
                self.trees[each.name] = member
        elif each.op == "insertvalue":
            whole, member = map(self.tree, each.operands, each.types)
            self.trees[each.name] = _replace(whole, _path(each), member)
        elif not _is_aggregate(each.type):
            yield from self.reassembled(each)
        else:
            self.trees[each.name] = _named_leaves(each.name, each.type)
            yield from self.define_leaves(each)

    def define_leaves(self, each: Instruction) -> Iterator[Instruction]:
        if each.op == "phi":
            yield each
        elif each.op == "select":
            arms = [self.tree(value, each.type) for value in each.operands[1:]]
            for path, kind in _leaves(each.type):
                choices = ", ".join(f"{kind} {_at(arm, path)}" for arm in arms)
                name = _leaf_name(each.name, path)
                yield Instruction(f"{name} = select i1 {each.operands[0]}, {choices}")
        else:
            yield from self.reassembled(each)
            for path, _ in _leaves(each.type):
                name = _leaf_name(each.name, path)
                yield Instruction(f"{name} = extractvalue {each.type} {each.name}, {_text(path)}")

    def split_phi(self, each: Instruction) -> Iterator[Instruction]:
        if not _is_aggregate(each.type):
            yield each
            return
        trees = [self.tree(value, each.type) for value in each.operands]
        for path, kind in _leaves(each.type):
            values = [str(_at(tree, path)) for tree in trees]
            yield phi(_leaf_name(each.name, path), kind, zip(values, each.labels, strict=True))

    def reassembled(self, each: Instruction) -> Iterator[Instruction]:
        """An instruction, after what builds the structs that it takes whole."""
        wholes = {}
        for value, kind in zip(each.operands, each.types, strict=True):
            if _is_aggregate(kind) and value in self.trees:
                whole = "undef"
                for path, leaf_type in _leaves(kind):
                    name = f"%whole.{len(self.trees)}"
                    self.trees[name] = []
                    leaf = f"{leaf_type} {_at(self.trees[value], path)}"
                    yield Instruction(f"{name} = insertvalue {kind} {whole}, {leaf}, {_text(path)}")
                    whole = name
                wholes[value] = whole
        yield each.replaced(wholes) if wholes else each

    def tree(self, value: str, kind: str) -> Tree:
        if not _is_aggregate(kind):
            return value
        if value in self.trees:
            return self.trees[value]
        if value.startswith('c"'):
            return [str(byte) for byte in _bytes(value)]
        if value[0] in "{[":
            return [self.tree(*split_type(member)[::-1]) for member in split_list(value[1:-1])]
        return [self.tree(_filler(member), member) for member in member_types(kind)]


def _is_aggregate(kind: str) -> bool:
    return kind.startswith(("{", "["))


def _filler(kind: str) -> str:
    """What stands for a member of `zeroinitializer` or `undef`."""
    return {"i1": "false"}.get(kind, "0" if kind[0] == "i" else "zeroinitializer")


def _bytes(literal: str) -> bytes:
    escaped = literal[1:].replace("\\\\", "\\5C").replace("\\", "\\x")
    return bytes(ast.literal_eval("b" + escaped))


def _leaves(kind: str, path: Path = ()) -> Iterator[tuple[Path, str]]:
    if _is_aggregate(kind):
        for index, member in enumerate(member_types(kind)):
            yield from _leaves(member, (*path, index))
    else:
        yield path, kind


def _named_leaves(name: str, kind: str, path: Path = ()) -> Tree:
    if not _is_aggregate(kind):
        return _leaf_name(name, path)
    return [_named_leaves(name, each, (*path, i)) for i, each in enumerate(member_types(kind))]


def _leaf_name(name: str, path: Path) -> str:
    return name + "".join(f"${index}" for index in path)


def _path(each: Instruction) -> Path:
    return tuple(map(int, each.detail.split(", ")))


def _text(path: Path) -> str:
    return ", ".join(map(str, path))


def _at(tree: Tree, path: Path) -> Tree:
    for index in path:
        tree = tree[index]
    return tree


def _replace(tree: Tree, path: Path, member: Tree) -> Tree:
    if not path:
        return member
    members: list[Tree] = list(tree)
    members[path[0]] = _replace(tree[path[0]], path[1:], member)
    return members
