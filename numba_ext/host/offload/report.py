"""What `inspect_offload` tells."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from numba_ext.ir.sites import Location


class Note(NamedTuple):
    """`kind` is "parallel", "serial", "fused", "temporary", "library" or "host"."""

    location: Location
    kind: str
    text: str
    last_line: int = 0

    @property
    def line(self) -> int:
        return self.location.line

    def __str__(self) -> str:
        lines = (
            f"lines {self.line}-{self.last_line}"
            if self.last_line > self.line
            else f"line {self.line}"
        )
        return f"{self.location.function}, {lines}: {self.kind}: {self.text}"


class Report(Sequence[Note]):
    """Each note once, in the order of the lines."""

    def __init__(self) -> None:
        self._notes: dict[Note, None] = {}

    def add(self, *notes: Note) -> None:
        self._notes |= dict.fromkeys(notes)

    def __len__(self) -> int:
        return len(self._notes)

    def __getitem__(self, position: Any) -> Any:
        return sorted(self._notes, key=lambda note: note.location[:2])[position]

    def __repr__(self) -> str:
        return "\n".join(map(str, self[:]))


_open: ContextVar[Report | None] = ContextVar("report", default=None)
current = _open.get


def note(location: Location, kind: str, text: str) -> None:
    if (report := current()) is not None:
        report.add(Note(location, kind, text))


@contextmanager
def collecting() -> Iterator[Report]:
    token = _open.set(report := Report())
    try:
        yield report
    finally:
        _open.reset(token)
