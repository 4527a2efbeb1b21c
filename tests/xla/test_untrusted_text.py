"""Text that names its sizes gets the checks that it lacks, and no others."""

import math
import random
import subprocess
import sys

import numpy as np
import pytest

from tests.xla.programs import PROGRAMS, assert_same, module_of
from tests.xla.run_damaged import arguments_for, without_checks
from tests.xla.test_damaged_input import SEEDS
from tf2hlo import xla
from tf2hlo.jit.runtime.stored import find_program
from tf2hlo.xla.ir import instructions as hlo

BACKENDS = pytest.mark.parametrize("backend", ["interpreter", "cpu", "gpu-emulator"])
FIRST_FOUR = "y = f32[4] slice(x), slice={[0:4]}"


def text_of(body, callees="", sizes="n=[0,inf]", header=""):
    return f"""HloModule m, frontend_attributes={{tf2hlo_format="1"}}, sizes={{{sizes}}}{header}
        {callees}  ENTRY e {{ x = f32[n] parameter(0)  {body} }}"""


def count_checks(module):
    everything = [x for c in module.entry.nested() for x in c.instructions]
    return sum(isinstance(x, hlo.CheckSize) for x in everything)


def outcome(module, arrays):
    try:
        return tuple(xla.compile(module, "interpreter").run(arrays))
    except xla.ExecutionError as error:
        return error.code


@pytest.mark.parametrize("program", [p for p in PROGRAMS if p.dynamic], ids=lambda p: p.name)
def test_checks_that_were_taken_out_come_back(program):
    whole, rng = module_of(program.body, program.arguments, math.inf), random.Random(0)
    read = xla.parse_hlo(without_checks(whole.to_text()))
    assert count_checks(read) <= count_checks(whole)
    may_not_end = any(isinstance(x, hlo.While) for x in whole.entry.instructions)
    others = [] if may_not_end else [arguments_for(whole, rng) for _ in range(4)]
    for arrays in (program.arguments, *others):
        got, want = outcome(read, arrays), outcome(whole, arrays)
        assert_same(got, want) if isinstance(want, tuple) else np.testing.assert_equal(got, want)


READS_FOUR = {
    "slice": text_of(FIRST_FOUR),
    "refine": text_of("y = f32[4] refine(x), sizes={4}"),
    "bound": text_of(FIRST_FOUR, sizes="n=[4,inf]"),
    "weak check": text_of(
        f'c = () check-size(), margin=n-3, code=INVALID_ARGUMENT, message={{""}}  {FIRST_FOUR}'
    ),
    "fusion": text_of(
        "y = f32[4] fusion(x), kind=kLoop, calls=f", f"f {{ x = f32[n] parameter(0) {FIRST_FOUR} }}"
    ),
    "defined size": text_of(
        "v = s64[] size-value(), size=n, dtype=s64  d = () define-size(v), symbol=m"
        "  r = f32[m] refine(x), sizes={m}  y = f32[4] slice(r), slice={[0:4]}",
        sizes="n=[0,inf], m=[4,inf]",
    ),
    "varying size": text_of(
        "i = s32[] constant(0)  c = f32[m] conditional(i, x), branch_computations={f}, varying={m}"
        "  y = f32[4] slice(c), slice={[0:4]}",
        "f { x = f32[n] parameter(0) }",
        "n=[0,inf], m=[4,inf]",
    ),
    "carried size": text_of(
        "k = s32[] constant(4)  z = f32[] constant(0)  p = f32[n+4] pad(x, z), padding=0_4"
        "  w = f32[m] while(p), condition=long, body=drop, carried={m}"
        "  y = f32[4] slice(w), slice={[0:4]}",
        "long { x = f32[m] parameter(0)  v = s32[] size-value(), size=m, dtype=s32"
        "  k = s32[] constant(4)  c = pred[] compare(v, k), direction=GT }"
        "drop { x = f32[m] parameter(0)  y = f32[m-4] slice(x), slice={[0:m-4]} }",
        "n=[0,inf], m=[4,inf]",
    ),
}


@BACKENDS
@pytest.mark.parametrize("text", READS_FOUR.values(), ids=READS_FOUR)
def test_nothing_is_read_past_an_array(text, backend):
    executable, x = xla.compile(xla.parse_hlo(text), backend), np.float32([1, 2, 3, 4])
    assert executable.run([x])[0].tolist() == [1, 2, 3, 4]
    with pytest.raises(xla.ExecutionError, match="3"):
        executable(x[:3])


@BACKENDS
@pytest.mark.parametrize(
    "rest",
    [
        "r = f32[m,HUGE] reshape(b)  y = f32[m,1] slice(r), slice={[0:m],[0:1]}",
        "r = f32[HUGE,n] reshape(b)  y = f32[1,n] slice(r), slice={[HUGE-1:HUGE],[0:n]}",
    ],
)
def test_no_index_wraps_in_an_array_that_is_never_stored(rest, backend):
    body = f"z = f32[m] parameter(1)  b = f32[n,HUGE] broadcast(x), dimensions={{0}}  {rest}"
    module = xla.parse_hlo(text_of(body.replace("HUGE", str(2**62)), sizes="n=[0,inf], m=[0,inf]"))
    with pytest.raises(xla.ExecutionError, match=r"too many elements|cannot (allocate|reshape)"):
        xla.compile(module, backend)(np.ones(3, np.float32), np.ones(40, np.float32))


@pytest.mark.parametrize("margin", ["n-4", "n-9", "min(n-4,7-n)"])
def test_a_check_that_implies_the_need_is_enough(margin):
    check = f'c = () check-size(), margin={margin}, code=INVALID_ARGUMENT, message={{""}}'
    assert count_checks(xla.parse_hlo(text_of(f"{check}  {FIRST_FOUR}"))) == 1


def test_a_graphs_program_is_checked():
    stored = f'{{"version": 1, "backend": "cpu", "states": []}}\n{text_of(FIRST_FOUR)}'
    with pytest.raises(xla.ExecutionError, match="outside a size of 3"):
        find_program(b"unchecked", stored.encode()).compile()(np.ones(3, np.float32))
    with pytest.raises(ValueError, match="tuple"):
        tupled = stored.replace(FIRST_FOUR, "y = (f32[9]) parameter(1)")
        find_program(b"tupled", tupled.encode())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            text_of('y = f32[n] partial-reduce(x), dimensions={0}, block=1, op="add"'),
            "compiler's own",
        ),
        (text_of(FIRST_FOUR, sizes="n=[5,2]"), "no value within its bounds"),
        (
            text_of(
                "y = f32[2*n] concatenate(x, x), dimensions={0}",
                header=", input_output_alias={{}: (0, {})}",
            ),
            "cannot overwrite",
        ),
        (
            text_of(
                "k = s64[] constant(1)  y = () call(k), to_apply=f  i = s32[] constant(0)"
                "  z = () conditional(i, k), branch_computations={f}  t = ((), ()) tuple(y, z)",
                "f { k = s64[] parameter(0)  d = () define-size(k), symbol=m }",
                "n=[0,inf], m=[0,inf]",
            ),
            "only once",
        ),
    ],
    ids=["internal", "bounds", "alias", "redefined"],
)
def test_what_cannot_be_checked_is_refused(text, cause):
    with pytest.raises(xla.HloError, match=cause):
        xla.compile(xla.parse_hlo(text))


def test_an_alias_of_another_shape_changes_no_result():
    text = """HloModule m, input_output_alias={{}: (0, {})}
        ENTRY e { x = f32[1] parameter(0)  y = f32[3] concatenate(x, x, x), dimensions={0} }"""
    assert xla.compile(xla.parse_hlo(text))(np.float32([2])).tolist() == [2, 2, 2]


def test_damaged_modules_stay_within_their_buffers():
    seeds = str(SEEDS.start), str(SEEDS.start + len(SEEDS) // 8)
    subprocess.run([sys.executable, "-m", "tests.xla.run_damaged", *seeds], check=True)
