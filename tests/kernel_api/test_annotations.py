"""Markers are found however an annotation is spelt. Every function here has no source file."""

import sys
import textwrap
import typing

import pytest

from numba_ext import kernel_api as kapi
from numba_ext.kernel_api.binding import KernelSignature, annotated

FUTURE = "from __future__ import annotations\n"
# Annotations that are not evaluated when the function is defined.
DEFERRED = [FUTURE, ""] if sys.version_info >= (3, 14) else [FUTURE]


def run(prelude, source):
    scope = {"kapi": kapi, "Const": kapi.constexpr, "annotated": annotated, **vars(typing)}
    scope["Width"] = typing.Annotated[int, kapi.constexpr]
    exec(prelude + textwrap.dedent(source), scope)
    return scope


@pytest.mark.parametrize("prelude", ["", FUTURE])
def test_spellings(prelude):
    scope = run(
        prelude,
        """
        def k(a: kapi.constexpr, b: "kapi.constexpr", c: Const, d: Width, *, e: Optional["Const"],
              f: Annotated[int, "doc", Const], g: Const | None, h: "Annotated[Missing.x, Const]",
              s: int, t: "not constexpr at all", u: Literal["Const"], v: Annotated[int, "Const"],
              w: list[Const], x: "Missing[3]", y: "Loop", z) -> Const: ...
        Loop = "Loop"
        """,
    )
    assert annotated(scope["k"], kapi.constexpr) == set("abcdefgh")
    assert annotated(scope["k"], kapi.Item, list) == set()


@pytest.mark.parametrize("prelude", DEFERRED)
def test_other_annotations_need_not_resolve(prelude):
    scope = run(
        prelude,
        """
        def outer():
            Local = Const
            def k(item: kapi.Item, a: Missing[1], b: kapi.missing, c: Const, d: Local): ...
            return k, annotated(k, Const)
        """,
    )
    k, found = scope["outer"]()
    assert found == {"c", "d"}
    assert KernelSignature(k).bind((1, 2, 3, 4), {})[0]


@pytest.mark.parametrize("prelude", ["", FUTURE])
def test_local_aliases(prelude):
    scope = run(
        prelude,
        """
        def outer():
            Far, Captured, Const = kapi.constexpr, kapi.constexpr, int
            def factory():
                from numba_ext.kernel_api import constexpr as Near
                def k(a: Near, b: Far, c: Const, d: "Captured"):
                    return Captured
                return k, annotated(k, kapi.constexpr)
            return factory()
        """,
    )
    k, while_defined = scope["outer"]()
    assert while_defined == {"a", "b", "d"}
    assert "d" in annotated(k, kapi.constexpr)


@pytest.mark.parametrize("prelude", DEFERRED)
def test_a_name_counts_only_where_it_cannot_be_resolved(prelude):
    source = """
        if TYPE_CHECKING:
            import numba_ext as nx
        class constexpr: ...
        def k(a: nx.constexpr, b: constexpr, c: nx.constexpr_like): ...
    """
    assert annotated(run(prelude, source)["k"], kapi.constexpr) == {"a"}
