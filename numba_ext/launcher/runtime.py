"""What the launcher needs of a kind of array, and of a kind of device."""

import os
import threading
import weakref
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from numba_ext.analysis.program import Program
from numba_ext.backends.interface import Backend, Binary
from numba_ext.dispatcher import compile_time
from numba_ext.ir.buffers import FIRST_ID_WORD
from numba_ext.kernel_api import LocalAccessor
from numba_ext.launcher.geometry import Sizes

if TYPE_CHECKING:
    from numba_ext.launcher.inputs import Inputs

T = TypeVar("T")
Key = list[object]  # Launches with equal keys differ only in addresses and in numbers' values.
FlatArgs = list[Any]  # A launch's arguments, with every tuple spread out.
Event = Any  # Each runtime has its own class.


class ArrayInfo(NamedTuple):
    """What all arrays with one key have in common. It does not keep an array alive."""

    library: "Library"
    dtype: np.dtype[Any]
    shape: Sizes
    strides: Sizes  # In elements.
    is_writable: bool = True
    # If no device can reach the array: what it is, and what to do.
    unreachable: str = ""
    is_on_host: bool = False  # It goes to the device of the other arrays.
    is_borrowed: bool = False  # A reference to it does not keep its memory alive.

    @property
    def byte_strides(self) -> Sizes:
        return tuple(step * self.dtype.itemsize for step in self.strides)

    @property
    def layout(self) -> str:
        """Numba's letter for the order of the elements."""
        axes = [(n, step) for n, step in zip(self.shape, self.strides, strict=True) if n != 1]
        if 0 in self.shape or _is_dense(axes[::-1]):
            return "C"
        return "F" if _is_dense(axes) else "A"

    @property
    def span(self) -> range:
        """The bytes from the lowest element to the highest, counted from the first element."""
        if 0 in self.shape:
            return range(0)
        size = self.dtype.itemsize
        ends = [(n - 1) * step * size for n, step in zip(self.shape, self.strides, strict=True)]
        return range(sum(min(end, 0) for end in ends), sum(max(end, 0) for end in ends) + size)


def _is_dense(axes: Sequence[tuple[int, int]]) -> bool:
    expected = 1
    for extent, stride in axes:
        if stride != expected:
            return False
        expected *= extent
    return True


class Arguments(NamedTuple):
    """All that a plan knows of the flat arguments, which are numbered in order."""

    names: list[str]
    arrays: dict[int, ArrayInfo]
    accessors: dict[int, LocalAccessor]


class UnsupportedArrayError(Exception):
    """Its message completes a sentence that starts with the argument's name."""


class Library(ABC):
    """Reads the arrays of one library."""

    # Warm launches call these two, so they are `attrgetter`s or the like, and not methods.
    address: Callable[[Any], int]  # Of an array's first element.
    offset: Callable[[Any], int] = staticmethod(lambda _: 0)  # See `InputKind.OFFSET`.
    # For a library that wants to be told when an array's contents change.
    mark_written: Callable[[Any], None] | None = None

    @abstractmethod
    def add(self, array: Any, key: Key, flat: FlatArgs) -> None:
        """Add an array to a launch. Every launch calls this, so it checks nothing.

        The key gets all that `describe` and `runtime` depend on.
        """

    @abstractmethod
    def describe(self, array: Any) -> ArrayInfo:
        """May raise `UnsupportedArrayError`."""

    @abstractmethod
    def runtime(self, array: Any) -> "Runtime | None":
        """Where the array lives. None for one in host memory, and an empty one may not say."""


@dataclass(frozen=True, eq=False)
class Device:
    """A device's limits, and the back end that builds its code."""

    name: str
    driver: str
    backend: Backend
    is_cpu: bool
    compute_units: int
    group_items: int
    group_sizes: Mapping[int, Sizes]  # A work-group's largest sizes, by number of dimensions.
    group_counts: Sizes  # The most work-groups in a submission, in each of three dimensions.
    local_bytes: int
    local_alignment: int
    private_bytes: int  # For each work-item.
    has_doubles: bool
    runs_items_apart: bool = False  # One item of a work-group goes on while another waits.
    reaches_host: bool = False  # Kernels can use any memory of this process in place.


class Allocation(NamedTuple):
    """Memory on a device."""

    address: int
    owner: object  # The memory is freed when this goes.


class Buffer:
    """Words in which a kernel reports to the host. The first is zero until it has."""

    memory: Any  # What the kernel gets.
    words: memoryview

    def is_written(self) -> bool:
        """Once the kernel has ended. If true, `words` holds what it wrote."""
        return bool(self.words[0])

    def clear(self) -> None:
        for position in range(FIRST_ID_WORD):
            self.words[position] = 0


class OwnEvent:
    """An event that is not dpctl's. This one has ended: a simulated launch may return it."""

    __slots__ = ()

    def wait(self) -> None:
        """Block this thread until the work before the event has ended."""


class LoadedKernel(NamedTuple):
    handle: Any
    largest_group: int


class Timer(ABC):
    """The device's own measure of some work that has been submitted."""

    @abstractmethod
    def has_ended(self) -> bool: ...

    @abstractmethod
    def seconds(self) -> float:
        """Waits for the work."""


class Submitter(ABC):
    """Submits one binary over one index space, with the parameters prepared as far as can be."""

    @abstractmethod
    def run(self, flat: FlatArgs) -> None:
        """All of `call_kernel`, for a kernel that neither fails nor prints."""

    @abstractmethod
    def submit(
        self, flat: FlatArgs, errors: Buffer | None, prints: Buffer | None, after: Sequence[Event]
    ) -> tuple[Event, object]:
        """Start the kernel. Returns its event, and what must stay alive until it ends."""

    def wait(self, runtime: "Runtime", event: Event) -> None:
        """For a kernel that has just been submitted. A submitter may know a quicker way."""
        runtime.wait(event)

    @abstractmethod
    def detach(self, event: Event, needed: object) -> Event:
        """Let a submitted kernel run on unwatched. Returns the event of letting `needed` go."""

    @abstractmethod
    def timed(self, timers: list[Timer]) -> "Submitter":
        """A copy that adds to `timers` for whatever it starts on the device."""

    @abstractmethod
    def time(self, flat: FlatArgs, errors: Buffer | None, prints: Buffer | None) -> float:
        """Run the kernel to its end. Returns its seconds on the device."""

    @abstractmethod
    def save(self, flat: FlatArgs, number: int) -> Callable[[], None]:
        """Copy a device's array aside. Returns the function that puts its contents back."""

    def is_capturing(self, flat: FlatArgs) -> bool:
        return False

    def capture(self, flat: FlatArgs, after: Sequence[Event]) -> Event | None:
        """If launches are being recorded in a graph instead of run, record this one."""
        return None


class Runtime(ABC):
    """A place where arrays live and kernels run: a SYCL queue, or an NVIDIA card."""

    # Whether `call_kernel` waits even for a kernel that has nothing to report.
    is_blocking: bool
    is_forked = False

    def __init__(self, device: Device, context: Hashable) -> None:
        """Runtimes with an equal `context` share their loaded kernels."""
        self.device, self._context = device, context
        self.spare_buffers: defaultdict[int, list[Buffer]] = defaultdict(list)  # By their words.
        OPEN.add(self)

    @abstractmethod
    def load(self, program: Program, binary: Binary) -> LoadedKernel:
        """Have the driver build a binary, unless it already has."""

    @abstractmethod
    def submitter(self, binary: Binary, kernel: LoadedKernel, inputs: "Inputs") -> Submitter: ...

    @abstractmethod
    def allocate(self, words: int) -> Buffer:
        """A new, clear buffer."""

    @abstractmethod
    def allocate_bytes(self, count: int) -> Allocation:
        """Memory that is aligned for any element."""

    @abstractmethod
    def copy(self, target: int, source: int, count: int) -> None:
        """Copy bytes between the host and the device, and wait for that."""

    @abstractmethod
    def can_follow(self, event: object) -> bool:
        """Whether a submission can wait for the event without the host."""

    @abstractmethod
    def wait(self, event: Event) -> None: ...

    @abstractmethod
    def has_ended(self, event: Event) -> bool: ...

    @abstractmethod
    def serves(self, queue: object) -> bool:
        """Whether launches on the user's queue or stream may be this runtime's."""

    @abstractmethod
    def synchronize(self, queue: Any) -> list[BaseException]:
        """Wait for our launches, or with a queue for those on it. Returns the errors of graphs."""

    def _once(self, owner: Binary | Program, make: Callable[[], T]) -> T:
        """What `make` puts on the device for `owner`, which stays for as long as that does."""
        with _lock:
            made = _resident.setdefault(owner, {})
            if self._context not in made:
                with compile_time.counting():
                    made[self._context] = make()
            return made[self._context]


OPEN: weakref.WeakSet[Runtime] = weakref.WeakSet()

FORKED = "a device cannot be used after fork(): start processes with the 'spawn' method"

_resident: weakref.WeakKeyDictionary[Binary | Program, dict[Hashable, Any]]
_resident = weakref.WeakKeyDictionary()
_lock = threading.RLock()


def _note_fork() -> None:
    """No driver's threads survive a fork."""
    for runtime in OPEN:
        runtime.is_forked = True


os.register_at_fork(after_in_child=_note_fork)
