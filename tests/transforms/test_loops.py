"""The passes that promote elements and make checks cheap, with IR in and IR out."""

from functools import partial

import pytest

from numba_ext.ir.assumptions import Fact, Property
from numba_ext.ir.intrinsics import Intrinsic
from numba_ext.transforms import checks, deferral, hoisting, merging, narrowing, speculation
from numba_ext.transforms.loop_form import normalize_loops
from numba_ext.transforms.promotion import promote_elements
from tests.ir_text import canonical, check, function_of

ARRAYS = """
  %a = call ptr addrspace(1) @nx.input.data.0.0()
  %b = call ptr addrspace(1) @nx.input.data.1.0()
  %n = call i64 @nx.input.shape.0.0()
  %i = call i64 @nx.global_id.0()
"""
FAILED = "failed:\ncall void @nx.fail.7()\nunreachable\n"


def loop(body, before="br label %start\nstart:", phis="", after="ret void", stop="%y"):
    """`body` ends in the block `latch`, and `before` in `start`."""
    return f"""{ARRAYS}{before}
      br label %loop
    loop:
      {phis}
      %k = phi i64 [ 0, %start ], [ %next, %latch ]
      %more = icmp slt i64 %k, {stop}
      br i1 %more, label %body, label %done
    body:
      {body}
      %next = add i64 %k, 1
      br label %loop
    done:
      {after}"""


def checked(index, name="at", passed="latch"):
    return f"""%{name} = call i64 @nx.index.-1(i64 {index}, i64 %n)
      %{name}.ok = icmp ult i64 %{name}, %n
      br i1 %{name}.ok, label %{passed}, label %failed
    {passed}:"""


def test_a_loop_gets_one_preheader_and_one_latch_that_takes_the_step():
    before = """
      br i1 %c, label %loop, label %done
    loop:
      %k = phi i64 [ 0, %entry ], [ %next, %loop ], [ %next, %arm ]
      %best = phi i64 [ 0, %entry ], [ %best, %loop ], [ %k, %arm ]
      %next = add i64 %k, 1
      br i1 %c, label %arm, label %loop
    arm:
      br i1 %c, label %loop, label %done
    done:
      ret void"""
    after = """
      br i1 %c, label %start, label %done
    start:
      br label %loop
    loop:
      %k = phi i64 [ 0, %start ], [ %step, %latch ]
      %best = phi i64 [ 0, %start ], [ %either, %latch ]
      %next = add i64 %k, 1
      br i1 %c, label %arm, label %latch
    arm:
      br i1 %c, label %latch, label %done
    latch:
      %either = phi i64 [ %best, %loop ], [ %k, %arm ]
      %step = add i64 %k, 1
      br label %loop
    done:
      ret void"""
    check(normalize_loops, before, after)


ADD_TO_A = """
  %old = load i64, ptr addrspace(1) %a, align 8
  %new = add i64 %old, %k
  store i64 %new, ptr addrspace(1) %a, align 8
"""


def test_a_promoted_element_is_read_if_the_loop_runs_and_written_on_each_way_out():
    test = "br i1 %c, label %latch, label %{}\nlatch:"
    before = loop(ADD_TO_A + test.format("failed")) + "\n" + FAILED
    after = loop(
        "%new = add i64 %value, %k\n" + test.format("failing"),
        before="""br label %first
        first:
          %runs = icmp slt i64 0, %y
          br i1 %runs, label %read, label %start
        read:
          %old = load i64, ptr addrspace(1) %a, align 8
          br label %start
        start:
          %initial = phi i64 [ %old, %read ], [ 0, %first ]""",
        phis="""%written = phi i1 [ false, %start ], [ true, %latch ]
          %value = phi i64 [ %initial, %start ], [ %new, %latch ]""",
        after=f"""br i1 %written, label %write, label %wrote
        write:
          store i64 %value, ptr addrspace(1) %a, align 8
          br label %wrote
        wrote:
          br label %end
        end:
          ret void
        failing:
          store i64 %new, ptr addrspace(1) %a, align 8
          br label %failed
        {FAILED}""",
    )
    check(partial(promote_elements, facts=set()), before, after)


@pytest.mark.parametrize(
    "other",
    [
        "%q = getelementptr i64, ptr addrspace(1) %a, i64 %k\n%v = load i64, ptr addrspace(1) %q",
        "%q = getelementptr i64, ptr addrspace(1) %a, i64 %x\n%v = load i64, ptr addrspace(1) %q",
        "%q = getelementptr i8, ptr addrspace(1) %a, i64 4\n%v = load i32, ptr addrspace(1) %q",
        "%v = load double, ptr addrspace(1) %a",
        "%q = inttoptr i64 %x to ptr addrspace(1)\n%v = load i64, ptr addrspace(1) %q",
        "call void @nx.barrier.work_group.work_group.-1()",
        "%v = call i64 @nx.atomic_load.relaxed.device(ptr addrspace(1) %b)",
    ],
)
def test_an_element_stays_in_memory_if_something_else_may_see_it(other):
    other += ", align 8" * ("= load" in other)
    body = loop(f"{ADD_TO_A}{other}\nbr label %latch\nlatch:")
    check(partial(promote_elements, facts=set()), body, body)


def indices(function):
    return {inst for inst in function if inst.op is Intrinsic.INDEX}


def test_an_index_that_follows_the_counter_is_checked_at_its_ends():
    before = loop("%j = sub i64 %x, %k\n" + checked("%j")) + "\n" + FAILED
    after = loop(
        "%j = sub i64 %x, %k\n%ok = icmp ult i64 %j, %n\nbr label %latch\nlatch:",
        before="""br label %first
        first:
          %runs = icmp slt i64 0, %y
          %last = sub i64 %y, 1
          %low = sub i64 %x, %last
          %high = sub i64 %x, 0
          br i1 %runs, label %ends, label %start
        ends:
          %0 = call i64 @nx.unsigned_index.0(i64 %low, i64 %n)
          %1 = call i64 @nx.unsigned_index.0(i64 %high, i64 %n)
          br label %start
        start:""",
    )
    function = function_of(before)
    assert hoisting.hoist_checks(function, indices(function), True, 1)
    assert canonical(function) == canonical(function_of(after))


GATHER = """
  %q = getelementptr i64, ptr addrspace(1) %b, i64 {}
  %j = load i64, ptr addrspace(1) %q, align 8
"""
READ = """
  %r = getelementptr i64, ptr addrspace(1) %a, i64 {}
  %v = load i64, ptr addrspace(1) %r, align 8"""


def test_an_id_plus_shared_data_is_checked_for_the_first_and_the_last_item():
    start = GATHER.format("%k") + "%sum = add i64 %i, %j\n"
    after = loop(
        start
        + """%size = call i64 @nx.input.global_size.0.0()
        %last = sub i64 %size, 1
        %low = add i64 0, %j
        %high = add i64 %last, %j
        %0 = call i64 @nx.unsigned_index.0(i64 %low, i64 %n)
        %1 = call i64 @nx.unsigned_index.0(i64 %high, i64 %n)
        %ok = icmp ult i64 %sum, %n
        br label %latch
        latch:"""
    )
    function = function_of(loop(start + checked("%sum")) + "\n" + FAILED)
    assert hoisting.hoist_checks(function, indices(function), True, 1)
    assert canonical(function) == canonical(function_of(after))


def defer(function):
    (failed,) = (block for block in function.blocks if block.name == "failed")
    deferral.defer_checks(function, checks.bounds_checks(function), failed)


def test_a_gather_reads_the_first_element_until_its_loop_has_ended():
    start = GATHER.format("%i")
    after = loop(
        start
        + """%at = call i64 @nx.index.-1(i64 %j, i64 %n)
        %ok = icmp ult i64 %at, %n
        %safe = select i1 %ok, i64 %at, i64 0
        %later = select i1 %ok, i32 %state, i32 1
        br label %latch
        latch:"""
        + READ.format("%safe"),
        before="""br label %first
        first:
          %has_first = icmp sgt i64 %n, 0
          br i1 %has_first, label %start, label %failed
        start:""",
        phis="%state = phi i32 [ 0, %start ], [ %later, %latch ]",
        after="%ok2 = icmp eq i32 %state, 0\nbr i1 %ok2, label %end, label %failed\nend:\nret void",
        stop="%n",
    )
    before = loop(start + checked("%j") + READ.format("%at"), stop="%n")
    check(defer, f"{before}\n{FAILED}", f"{after}\n{FAILED}")


@pytest.mark.parametrize(
    ("stop", "more"), [("%y", ""), ("%n", "\nstore i64 %v, ptr addrspace(1) %b, align 8")]
)
def test_a_check_stays_in_a_loop_that_may_be_endless_or_that_writes(stop, more):
    body = GATHER.format("%i") + checked("%j") + READ.format("%at") + more
    check(defer, *[f"{loop(body, stop=stop)}\n{FAILED}"] * 2)


def test_checks_are_merged_as_far_as_one_needs_a_load():
    last = """
      %v = load i64, ptr addrspace(1) %p, align 8
      {}
    third:
      %last = icmp ult i64 %v, %y
      br i1 %last, label %done, label %failed
    done:
      ret void
    failed:
      unreachable"""
    second = "%sum = add i64 %x, 1\n%is_out = icmp uge i64 %sum, %y\n"
    before = "br i1 %c, label %second, label %failed\nsecond:" + last.format(
        second + "br i1 %is_out, label %failed, label %third"
    )
    after = f"""{second}
      %is_in = xor i1 %is_out, true
      %both = select i1 %c, i1 %is_in, i1 false
      br i1 %both, label %second, label %failed
    second:{last.format("br label %third")}"""
    check(lambda function: merging.merge_checks(function, function.blocks[-1]), before, after)


def test_an_offset_and_a_check_that_fit_are_computed_in_32_bits():
    start = "%j = load i32, ptr addrspace(1) %p, align 4\n%wide = sext i32 %j to i64\n"
    before = """%row = mul i64 %wide, %x
      %ok = icmp ult i64 %wide, 100
      %q = getelementptr i8, ptr addrspace(1) %p, i64 %row
      %unproven = getelementptr i8, ptr addrspace(1) %p, i64 %row
      ret void"""
    after = """%stride = trunc i64 %x to i32
      %low = mul i32 %j, %stride
      %row = mul i64 %wide, %x
      %ok = icmp ult i32 %j, 100
      %offset = sext i32 %low to i64
      %q = getelementptr i8, ptr addrspace(1) %p, i64 %offset
      %unproven = getelementptr i8, ptr addrspace(1) %p, i64 %row
      ret void"""
    facts = {Fact(name, Property.FITS_32_BITS) for name in ("ok", "q")}
    check(narrowing.narrow_gathers, start + before, start + after, facts)


def test_the_fast_copy_has_no_wrap_around_until_its_first_effect():
    def copy(n, first, failed):
        return f"""
          %a{n} = call ptr addrspace(1) @nx.input.data.0.0()
          {first}
          br i1 %ok{n}, label %next{n}, label %{failed}
        next{n}:
          %old{n} = load i64, ptr addrspace(1) %a{n}, align 8
          store i64 %old{n}, ptr addrspace(1) %a{n}, align 8
          %late{n} = call i64 @nx.index.-1(i64 %y, i64 9)
          %fine{n} = icmp ult i64 %late{n}, 9
          br i1 %fine{n}, label %done{n}, label %failed{n}
        done{n}:
          ret void
        {FAILED.replace("failed", f"failed{n}")}"""

    wraps = "%at = call i64 @nx.index.-1(i64 %x, i64 %y)\n%ok1 = icmp ult i64 %at, %y"
    exact, fast = copy(1, wraps, "failed1"), copy(2, "%ok2 = icmp ult i64 %x, %y", "restart")
    restart = "restart:\ncall void @nx.restart()\nbr label %exact\nexact:"
    check(speculation.speculate, exact, fast + restart + exact, set(), True, 1)
