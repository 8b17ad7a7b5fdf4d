"""Each pass is given IR, and its result is compared with the IR that it should give."""

import pytest

from numba_ext.ir import llvm_passes
from numba_ext.ir.assumptions import Assumptions, Fact, Property
from numba_ext.ir.inputs import Input, InputKind
from numba_ext.ir.ops import Op
from numba_ext.ir.printer import module_text
from numba_ext.transforms import checks, clearing, entry, overflow, scalarize, simplify, specialize
from numba_ext.transforms.unroll import unroll_nests
from tests.ir_text import check, function_of


def stored(value):
    return f"store i64 {value}, ptr addrspace(1) %p, align 8\nret void"


def facts(subject, *properties):
    return {Fact(subject, Property[name]) for name in properties}


INDEX = "%at = call i64 @nx.index.7(i64 %x, i64 %y)\n" + stored("%at")
WRAPPED = """
  %is_negative = icmp slt i64 %x, 0
  %from_end = add i64 %x, %y
  %at = select i1 %is_negative, i64 %from_end, i64 %x
"""
CHECKED = """
  %is_inside = icmp ult i64 {0}, %y
  br i1 %is_inside, label %passed, label %failed
failed:
  call void @nx.fail.7(i64 %x, i64 %y)
  unreachable
passed:
"""


@pytest.mark.parametrize(
    ("proven", "after"),
    [
        ((), WRAPPED + CHECKED.format("%at") + stored("%at")),
        (("NOT_NEGATIVE",), CHECKED.format("%x") + stored("%x")),
        (("IN_BOUNDS",), WRAPPED + stored("%at")),
        (("IN_BOUNDS", "NOT_NEGATIVE"), stored("%x")),
    ],
)
def test_an_index_keeps_what_the_facts_leave(proven, after):
    def both(function, proven):
        checks.add_bounds_checks(function, proven)
        checks.lower_checks(function, proven)

    check(both, INDEX, after, facts("at", *proven))


@pytest.mark.parametrize(
    ("call", "proven", "after"),
    [
        ("floor_divide(i64 %x, i64 8)", (), "%r = ashr i64 %x, 3"),
        ("modulo(i64 %x, i64 8)", (), "%r = and i64 %x, 7"),
        ("modulo(i64 %x, i64 %y)", ("POSITIVE_DIVISOR", "NOT_NEGATIVE"), "%r = urem i64 %x, %y"),
        (
            "floor_divide(i64 %x, i64 %y)",
            ("POSITIVE_DIVISOR", "NOT_NEGATIVE", "FITS_32_BITS"),
            "%a = trunc i64 %x to i32\n%b = trunc i64 %y to i32\n"
            "%q = udiv i32 %a, %b\n%r = zext i32 %q to i64",
        ),
        ("advance(i64 %x, i64 2, i64 %y)", ("NO_OVERFLOW",), "%r = add i64 %x, 2"),
    ],
)
def test_arithmetic_takes_the_cheapest_instructions(call, proven, after):
    before = f"%r = call i64 @nx.{call}\n" + stored("%r")
    check(checks.lower_checks, before, f"{after}\n" + stored("%r"), facts("r", *proven))


def test_a_failure_that_cannot_happen_goes():
    before, after = CHECKED.format("%x"), "%is_inside = icmp ult i64 %x, %y\nbr label %on\non:\n"
    proven = facts("entry", "NEVER_FAILS")
    check(checks.remove_impossible_failures, before + "ret void", after + "ret void", proven)


def test_an_index_that_overflowed_is_out_of_bounds():
    before = "%sum = add i64 %x, %y\n%at = call i64 @nx.index.0(i64 %sum, i64 9)\n" + stored("%at")
    after = """
      %sum = add i64 %x, %y
      %fell = icmp slt i64 %sum, %x
      %should_fall = icmp slt i64 %y, 0
      %own = xor i1 %fell, %should_fall
      %inherited = or i1 false, false
      %overflowed = or i1 %inherited, %own
      %index = select i1 %overflowed, i64 9223372036854775807, i64 %sum
      %at = call i64 @nx.index.0(i64 %index, i64 9)
    """
    check(overflow.guard_overflow, before, after + stored("%at"), set())
    check(overflow.guard_overflow, before, before, facts("sum", "NO_OVERFLOW"))


def test_a_second_equal_check_goes_but_not_a_second_load():
    before = """
      %a = call i64 @nx.index.0(i64 %x, i64 %y)
      %u = load i64, ptr addrspace(1) %p, align 8
      %b = call i64 @nx.index.1(i64 %x, i64 %y)
      %v = load i64, ptr addrspace(1) %p, align 8
    """
    after = before.replace("%b = call i64 @nx.index.1(i64 %x, i64 %y)\n", "")
    check(simplify.eliminate_common_subexpressions, before + stored("%b"), after + stored("%a"))


def test_dead_code_goes_but_an_unused_check_stays():
    kept = "%a = call i64 @nx.index.0(i64 %x, i64 %y)\n"
    dead = "%b = add i64 %a, 1\n%u = load i64, ptr addrspace(1) %p, align 8\n"
    check(simplify.eliminate_dead_code, kept + dead + "ret void", kept + "ret void")


def test_integers_are_hoisted_unless_they_can_trap():
    product, branch = "%m = mul i64 %x, %y\n", "br i1 %c, label %on, label %off\non:\n"
    rest = "%q = sdiv i64 %m, %y\n" + stored("%q") + "\noff:\nret void"
    check(simplify.hoist_integers, branch + product + rest, product + branch + rest)


def test_a_struct_is_taken_apart():
    before = """
      %a = insertvalue { i64, i64 } zeroinitializer, i64 %x, 1
      %s = select i1 %c, { i64, i64 } %a, { i64, i64 } { i64 3, i64 4 }
      %r = extractvalue { i64, i64 } %s, 1
    """
    after = "%first = select i1 %c, i64 0, i64 3\n%r = select i1 %c, i64 %x, i64 4\n"
    check(scalarize.scalarize, before + stored("%r"), after + stored("%r"))


def test_assumed_inputs_become_constants():
    other = "%rows = call i64 @nx.input.shape.0.0()\n"
    before = "%width = call i64 @nx.input.shape.0.1()\n%start = call i64 @nx.input.offset.0.0()\n"
    assumed = Assumptions(
        constants=frozenset({(Input(InputKind.SHAPE, 0, 1), 3)}), zero_offsets=True
    )
    check(
        specialize.specialize_inputs,
        other + before + "%r = add i64 %width, %start\n" + stored("%r"),
        other + stored("3"),
        assumed,
    )


def test_padding_returns_at_once():
    after = """
      %i = call i64 @nx.global_id.0()
      %size = call i64 @nx.input.global_size.0.0()
      %is_below = icmp slt i64 %i, %size
      %is_inside = and i1 true, %is_below
      br i1 %is_inside, label %body, label %padding
    padding:
      ret void
    body:
    """
    check(entry.skip_padding, stored("%x"), after + stored("%x"), 1)


def test_ids_are_offset_by_the_submission():
    own = "%i = call i64 @nx.global_id.1()\n"
    after = "%start = call i64 @nx.input.global_offset.1.0()\n%r = add nsw i64 %i, %start\n"
    check(entry.offset_ids, own + stored("%i"), own + after + stored("%r"))


def test_numbers_spill_when_the_parameters_are_too_many():
    def spill(function, most):
        entry.spill_numbers(function, most)

    before = "%n = call i64 @nx.input.value.4.0()\n" + stored("%n")
    after = """
      %buffer = call ptr addrspace(1) @nx.input.spill_buffer.0.0()
      %word = getelementptr i64, ptr addrspace(1) %buffer, i64 0
      %n = load i64, ptr addrspace(1) %word, align 8
    """
    check(spill, before, before, 1)
    check(spill, before, after + stored("%n"), 0)


def test_a_private_array_is_cleared_unless_it_is_written_first():
    array = "%a = alloca [4 x [2 x float]], align 4\n"
    memset = array + "call void @llvm.memset.p0.i64(ptr %a, i8 0, i64 32, i1 false)\nret void"
    clear = array + "call void @nx.clear(ptr %a, i64 8, float 0.0)\nret void"
    loop = """
      br label %loop
    loop:
      %k = phi i64 [ 0, %entry ], [ %next, %body ]
      %more = icmp slt i64 %k, 8
      br i1 %more, label %body, label %done
    body:
      %at = getelementptr float, ptr %a, i64 %k
      store float 0.0, ptr %at, align 4
      %next = add nsw i64 %k, 1
      br label %loop
    done:
      ret void
    """
    check(clearing.recognize_clears, memset, clear)
    check(clearing.lower_clears, clear, array + loop, 1)
    check(clearing.remove_needless_clears, clear, array + "ret void", facts("a", "WRITTEN_FIRST"))


@pytest.mark.parametrize(("bound", "stores"), [("3", 6), ("%x", 1)])
def test_a_nest_is_unrolled_if_its_counts_are_known(bound, stores):
    nest = function_of(f"""
      br label %outer
    outer:
      %j = phi i64 [ 0, %entry ], [ %j1, %row_done ]
      %more_rows = icmp slt i64 %j, 2
      br i1 %more_rows, label %inner, label %done
    inner:
      %k = phi i64 [ 0, %outer ], [ %k1, %body ]
      %more = icmp slt i64 %k, {bound}
      br i1 %more, label %body, label %row_done
    body:
      store i64 %k, ptr addrspace(1) %p, align 8
      %k1 = add i64 %k, 1
      br label %inner
    row_done:
      %j1 = add i64 %j, 1
      br label %outer
    done:
      ret void
    """)
    function = llvm_passes.tidy(module_text(unroll_nests(nest)))
    assert sum(inst.op is Op.STORE for inst in function) == stores
    assert bool(function.loops()) == (stores == 1)
