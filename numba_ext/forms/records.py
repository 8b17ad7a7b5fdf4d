"""Write the records of failures and prints, laid out as `sites` describes."""

from collections.abc import Iterator

from numba_ext.forms import markers, sites
from numba_ext.forms.markers import Input
from numba_ext.spirv.mangling import mangle
from numba_ext.spirv.ssa import Function, Instruction, instructions

_GLOBAL = "ptr addrspace(1)"
_DEVICE_RELAXED = "i32 1, i32 0"
_RAISED = 2**32  # The alarm with its upper half set. In place of a site, it means no failure.


def write_failures(function: Function, ndim: int) -> None:
    """A failing work-item keeps its record and raises the alarm. All then leave by one exit."""
    length = 0
    for label, body in function.blocks.items():
        for position, each in enumerate(body):
            if each.detail == markers.FAIL:
                lines, words = _words(f"{label}.word", each)
                length = max(length, len(words))
                body[position : position + 1] = instructions(
                    *lines,
                    *(f"store i64 {word}, ptr %kept{n}" for n, word in enumerate(words)),
                    f"store i32 1, {_GLOBAL} %alarm.upper",
                )
                break
    for body in function.blocks.values():
        if body[-1].op in ("ret", "unreachable"):
            body[-1] = Instruction("br label %report")
    function.blocks["%report"] = instructions("ret void")
    if length:
        function.blocks[function.entry][:0] = instructions(
            *(f"%kept{n} = alloca i64" for n in range(length)),
            f"store i64 {_RAISED}, ptr %kept0",
            Input("status").read("%status", _GLOBAL),
            f"%alarm = getelementptr i64, {_GLOBAL} %status, i64 {sites.ALARM_WORD}",
            f"%alarm.upper = getelementptr i32, {_GLOBAL} %alarm, i64 1",
        )
        function.blocks |= _report(length, ndim)


def _report(length: int, ndim: int) -> dict[str, list[Instruction]]:
    """The exit, at which one of the items that have failed claims the status and fills it.

    Vectorised, a branch on an item's own failure becomes a mask, under which the atomic and the
    stores would cost more than most kernels. The alarm is the same for all lanes, and so stays a
    branch. An optimiser cannot merge the two: it does not know the value of a word that was half
    written, and may not read the claim early.
    """
    ids, words = [f"%report.id{d}" for d in range(ndim)], [f"%word{n}" for n in range(length)]
    return {
        "%report": instructions(
            f"%alarm.word = load i64, {_GLOBAL} %alarm",
            "%alarm.quiet = icmp eq i64 %alarm.word, 0",
            "br i1 %alarm.quiet, label %report.done, label %report.ask",
        ),
        "%report.ask": instructions(
            *(f"{word} = load i64, ptr %kept{n}" for n, word in enumerate(words)),
            "%report.failed = icmp ne i64 %word0, %alarm.word",
            f"%report.claim = load i32, {_GLOBAL} %status",
            "%report.free = icmp eq i32 %report.claim, 0",
            "%report.wanted = and i1 %report.failed, %report.free",
            "br i1 %report.wanted, label %report.take, label %report.done",
        ),
        "%report.take": instructions(
            _atomic("%report.taken", "AtomicExchange", "%status", 1),
            "%report.first = icmp eq i32 %report.taken, 0",
            "br i1 %report.first, label %report.write, label %report.done",
        ),
        "%report.write": instructions(
            *(f"{each} = call i64 @{markers.GLOBAL_ID}(i64 {d})" for d, each in enumerate(ids)),
            *_stores("%status", sites.FIRST_ID_WORD, ids),
            *_stores("%status", sites.STATUS_HEADER_WORDS, words),
            "br label %report.done",
        ),
        "%report.done": instructions("ret void"),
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
