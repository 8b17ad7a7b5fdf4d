"""Write the records of failures and prints, laid out as `sites` describes."""

from collections.abc import Iterator

from numba_ext.forms import markers, sites
from numba_ext.forms.markers import Input
from numba_ext.spirv.mangling import mangle
from numba_ext.spirv.ssa import Function, Instruction, instructions, phi

_GLOBAL = "ptr addrspace(1)"
_DEVICE_RELAXED = "i32 1, i32 0"


def write_failures(function: Function, ndim: int) -> None:
    """Failures that go on in the same way share the code that claims the status and fills it."""
    groups: dict[tuple[str, ...], dict[str, list[str]]] = {}
    for label, body in function.blocks.items():
        if body[-1].op == "unreachable":
            body[-1] = Instruction("ret void")
        for position, each in enumerate(body):
            if each.detail == markers.FAIL:
                onward = tuple(rest.text for rest in body[position + 1 :])
                lines, words = _words(f"{label}.word", each)
                groups.setdefault(onward, {})[label] = words
                body[position:] = instructions(
                    *lines, f"br label %report{list(groups).index(onward)}"
                )
                break
    for number, (onward, records) in enumerate(groups.items()):
        function.blocks |= _report(f"%report{number}", records, ndim)
        function.blocks[f"%report{number}.done"] = instructions(*onward)


def _report(name: str, records: dict[str, list[str]], ndim: int) -> dict[str, list[Instruction]]:
    words = [f"{name}.word{n}" for n in range(max(map(len, records.values())))]
    phis = [
        phi(word, "i64", (((own[n:] or ["0"])[0], label) for label, own in records.items()))
        for n, word in enumerate(words)
    ]
    ids = [f"{name}.id{d}" for d in range(ndim)]
    return {
        name: phis
        + instructions(
            Input("status").read(f"{name}.status", _GLOBAL),
            _atomic(f"{name}.taken", "AtomicExchange", f"{name}.status", 1),
            f"{name}.first = icmp eq i32 {name}.taken, 0",
            f"br i1 {name}.first, label {name}.write, label {name}.done",
        ),
        f"{name}.write": instructions(
            *(f"{each} = call i64 @{markers.GLOBAL_ID}(i64 {d})" for d, each in enumerate(ids)),
            *_stores(f"{name}.status", 1, ids),
            *_stores(f"{name}.status", sites.STATUS_HEADER_WORDS, words),
            f"br label {name}.done",
        ),
    }


def write_prints(function: Function) -> None:
    """Each print reserves its words, and writes them if they start within the buffer."""
    for label, body in list(function.blocks.items()):
        for position in reversed(range(len(body))):
            if (each := body[position]).detail != markers.PRINT:
                continue
            name = f"{label}.print{position}"
            function.split(label, position + 1, f"{name}.done")
            lines, words = _words(f"{name}.word", each)
            body[position:] = instructions(
                Input("output").read(f"{name}.output", _GLOBAL),
                _atomic(f"{name}.used", "AtomicIAdd", f"{name}.output", len(words)),
                f"{name}.fits = icmp ult i32 {name}.used, {sites.OUTPUT_WORDS}",
                f"br i1 {name}.fits, label {name}.write, label {name}.full",
            )
            function.blocks[f"{name}.write"] = instructions(
                *lines,
                f"{name}.start = zext i32 {name}.used to i64",
                f"{name}.record = getelementptr i64, {_GLOBAL} {name}.output, i64 {name}.start",
                *_stores(f"{name}.record", 1, words),
                f"br label {name}.done",
            )
            # Pin the count, so that it cannot wrap around.
            function.blocks[f"{name}.full"] = instructions(
                _atomic(
                    f"{name}.pinned", "AtomicExchange", f"{name}.output", 2 * sites.OUTPUT_WORDS
                ),
                f"br label {name}.done",
            )


def _atomic(result: str, operation: str, pointer: str, operand: int) -> str:
    callee = mangle(operation, ["i32*1", "i32", "i32", "i32"])
    arguments = f"{_GLOBAL} {pointer}, {_DEVICE_RELAXED}, i32 {operand}"
    return f"{result} = call spir_func i32 @{callee}({arguments})"


def _stores(pointer: str, start: int, words: list[str]) -> Iterator[str]:
    for offset, word in enumerate(words, start):
        yield f"{pointer}.{offset} = getelementptr i64, {_GLOBAL} {pointer}, i64 {offset}"
        yield f"store i64 {word}, {_GLOBAL} {pointer}.{offset}"


def _words(prefix: str, call: Instruction) -> tuple[list[str], list[str]]:
    """The instructions that make a word of each operand, and those words."""
    lines, words = [], []
    for number, (value, kind) in enumerate(zip(call.operands, call.types, strict=True)):
        word = value if kind == "i64" else f"{prefix}{number}"
        words.append(word)
        if kind == "double":
            lines.append(f"{word} = bitcast double {value} to i64")
        elif kind == "float":
            lines += [
                f"{word}.bits = bitcast float {value} to i32",
                f"{word}.wide = zext i32 {word}.bits to i64",
                f"{word} = or i64 {word}.wide, {sites.FLOAT32_BOX}",
            ]
    return lines, words
