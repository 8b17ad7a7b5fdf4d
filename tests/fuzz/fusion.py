"""Random array statements on views that alias each other, under `dpjit` and on NumPy's arrays.

A statement is kept only if NumPy runs it. All numbers are small integers, so sums are exact.
"""

import random

import numpy as np

from tests.device import xp
from tests.offload.compare import assert_same, fetched, offloaded

SHAPES = [(6, 6), (7, 5), (4, 3, 5), (24,), (131, 131), (17, 1031), (5, 5, 5)]
DTYPES = ["i8", "f8", "i4", "f4"]
REDUCTIONS = ["sum", "max", "min", "any", "argmax"]
LIMIT = 2**11


class Program:
    """The arguments are views of two arrays, so they may overlap in any way."""

    def __init__(self, seed):
        self.random = pick = random.Random(seed)
        rng, shape = np.random.default_rng(seed), pick.choice(SHAPES)
        self.bases = [rng.integers(-9, 9, shape).astype(pick.choice(DTYPES)) for _ in range(2)]
        self.other = [-base for base in self.bases]
        self.views = [f"bases[{pick.randrange(2)}]{self.index(shape, 0.3)}" for _ in range(3)]
        self.lines = []
        while len(self.lines) < 3 + seed % 9:
            self.names = self.run(self.lines)
            line = self.statement()
            if self.run([*self.lines, line]):
                self.lines.append(line)
        results = [name for name in self.run(self.lines) if name[0] == "t" and pick.random() < 0.5]
        body = [*self.lines, f"return ({''.join(f'{name}, ' for name in results)})"]
        self.source = "\n    ".join(["def run(a0, a1, a2, one):", *body])

    def arguments(self, bases, is_apart=False):
        copies = ([base.copy() for base in bases] if is_apart else bases for _ in self.views)
        return [*(eval(view, {"bases": next(copies)}) for view in self.views), 1]

    def run(self, lines):
        """The arrays afterwards, or None if NumPy raises or the numbers grow."""
        args = self.arguments([base.copy() for base in self.bases])
        names = dict(zip(["a0", "a1", "a2", "one"], args, strict=True))
        try:
            exec("\n".join(lines), {"xp": np}, names)
        except (IndexError, TypeError, ValueError):
            return None
        del names["one"]
        is_small = all(x.size < 10**5 and np.all(abs(x * 1.0) < LIMIT) for x in names.values())
        # Outside a region a number is an array of no dimensions, which can be changed in place.
        return names if is_small and all(type(x) is np.ndarray for x in names.values()) else None

    def index(self, shape, chance=0.6):
        """`one` is no constant, so the library makes such a view."""
        pick = self.random
        parts = [
            "1:",
            ":-1",
            "::-1",
            "one:",
            ":-one",
            "1:-1",
            "2:",
            ":-2",
            "::2",
            "1::2",
            "0",
            "-one",
        ]
        text = ", ".join(pick.choice(parts) if pick.random() < chance else ":" for _ in shape)
        text = text.replace("one", "1") if chance < 0.5 else text
        return f"[{text}, ...]" if chance < 0.5 else f"[{text or '...'}]"

    def view(self):
        pick = self.random
        name = pick.choice(list(self.names))
        array = self.names[name]
        if array.ndim == 2 and pick.random() < 0.15:
            return f"{name}.T"
        return name + self.index(array.shape) * (pick.random() < 0.6)

    def expression(self, depth):
        pick = self.random
        if not depth or pick.random() < 0.2:
            return self.view()
        x, y = self.expression(depth - 1), self.expression(depth - 1)
        axis, keeps = pick.choice([None, 0, -1]), pick.random() < 0.6
        axis = axis if self.run([*self.lines, f"t = {x}[:]"]) else None  # dpnp refuses it for 0-d.
        return pick.choice(
            [
                f"({x} {pick.choice('+-+-*')} {y})",
                f"({x} {pick.choice('+-')} {y})",
                f"({x} {pick.choice('+-*')} {pick.choice(['2', 'one'])})",
                f"xp.where({x} > 0, {y}, 3)",
                f"xp.maximum({x}, {y})",
                f"{x}.{pick.choice(REDUCTIONS)}(axis={axis}, keepdims={keeps})",
                f"({x} + 1){pick.choice(['[1:]', '[:-1]', '[::-1]', '[..., None]', '.copy()'])}",
                f"xp.{pick.choice(['zeros', 'ones'])}_like({x})",
                f"xp.flip({x} * 1)",
            ]
        )

    def statement(self):
        pick, value = self.random, self.expression(self.random.choice([0, 1, 1, 2, 2]))
        target, name = self.view(), pick.choice(list(self.names))
        return pick.choice(
            [
                f"t{len(self.lines)} = {value}",
                f"t{len(self.lines)} = {value}",
                f"{target}[...] = {value}",
                f"{name}{self.index(self.names[name].shape)} = {value}",
                f"{name}{self.index(self.names[name].shape)} {pick.choice('+-')}= {value}",
                f"{name} += {value}",
                f"{name}[{target} > 2] = {pick.choice(['5', '-one'])}",
                f"m = {target} < 0; {name}[m] = {name}[m] * 2 - {self.view()}[m]; del m",
            ]
        )


def source_of(seed):
    program = Program(seed)
    return f"# {program.bases[0].shape}, {program.views}\n{program.source}"


def check(seed):
    """Later calls may replay the first: with other numbers, and then with no overlap."""
    program, namespace = Program(seed), {"xp": np, "__name__": "fuzzed"}
    exec(program.source, namespace)
    run = offloaded(namespace["run"])
    for bases, is_apart in [(program.bases, False), (program.other, False), (program.bases, True)]:
        on_host, on_device = ([copy(base) for base in bases] for copy in (np.array, xp.array))
        given = [program.arguments(each, is_apart) for each in (on_host, on_device)]
        try:
            expected = namespace["run"](*given[0])
        except ValueError:  # With other numbers, what a mask picks may not broadcast.
            np.testing.assert_raises(ValueError, run, *given[1])
            continue
        assert_same(fetched([run(*given[1]), given[1]]), [expected, given[0]], tolerance=0)
