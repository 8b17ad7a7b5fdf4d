"""The calls that stand, in a kernel's LLVM IR, for what only a form or a launch can fill in.

The target emits them, the prover reasons about them, and building a form replaces them all.
"""

from typing import NamedTuple

from numba_ext.spirv.ssa import Instruction

# i64 (i64 dimension)
GLOBAL_ID = "nx.global_id"
LOCAL_ID = "nx.local_id"
GROUP_ID = "nx.group_id"
IDS = (GLOBAL_ID, LOCAL_ID, GROUP_ID)

# i64 (i64 index, i64 extent, i64 site): the position that the index means, or a failure.
INDEX = "nx.index"
UNSIGNED_INDEX = "nx.unsigned_index"
UNCHECKED = -1  # The site of an index under `boundscheck=False`.
INDICES = (INDEX, UNSIGNED_INDEX)

# i64 (i64, i64): Python's `//` and `%`. The divisor is not zero.
FLOOR_DIVIDE = "nx.floor_divide"
MODULO = "nx.modulo"
DIVISIONS = (FLOOR_DIVIDE, MODULO)

# i64 (i64 counter, i64 step, i64 stop): `counter + step`, or `stop` where that would overflow.
ADVANCE = "nx.advance"

# ptr (i64 bytes): work-group memory. Each call gets its own.
LOCAL_MEMORY = "nx.local_memory"

# void (i64 site): a group algorithm follows, which fails if some of the work-group have returned.
WHOLE_GROUP = "nx.whole_group"

# void (i64 site, ...): report values to the host. `unreachable` follows a failure.
FAIL = "nx.fail"
PRINT = "nx.print"

_INPUT = "nx.input."


class Input(NamedTuple):
    """Something that the launch provides, read by a call without arguments.

    | kind                                                             | `number` is      |
    |------------------------------------------------------------------|------------------|
    | data, offset, shape, stride (in elements); value, real, imag     | the argument     |
    | global_size, local_size, group_count, global_offset, group_offset | the dimension    |
    | table, derived                                                   | the program's    |
    | local                                                            | a size in bytes  |
    | status, output, spill                                             | unused           |

    Arguments are counted with every tuple flattened.
    """

    kind: str
    number: int = 0
    axis: int = 0

    @property
    def callee(self) -> str:
        return f"{_INPUT}{self.kind}.{self.number}.{self.axis}"

    @classmethod
    def read_by(cls, instruction: Instruction) -> "Input | None":
        if not instruction.detail.startswith(_INPUT):
            return None
        kind, index, axis = instruction.detail.removeprefix(_INPUT).split(".")
        return cls(kind, int(index), int(axis))

    def read(self, name: str, kind: str = "i64") -> str:
        """The text of an instruction that reads this input."""
        return f"{name} = call {kind} @{self.callee}()"
