"""The text form: exact round trips, XLA's notation, and errors."""

from __future__ import annotations

import math
import re

import numpy as np
import pytest

from tests.xla.programs import PROGRAMS, assert_same, ints, module_of
from tf2hlo import xla
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.ir.errors import Source
from tf2hlo.xla.ir.instruction import RECORDS, Instruction, instruction
from tf2hlo.xla.ir.text.printer import print_module

each_form = pytest.mark.parametrize("compact", [False, True], ids=["plain", "compact"])


def round_trip(module, compact=False):
    text = print_module(module, compact)
    parsed = xla.parse_hlo(text)
    assert print_module(parsed, compact) == text
    assert [x.opcode for x in parsed.entry.instructions] == [
        x.opcode for x in module.entry.instructions
    ]
    return parsed


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.name)
def test_programs_survive(program):
    for bound in [None, 40, math.inf] if program.dynamic else [None]:
        module, twin = (module_of(program.body, program.arguments, bound) for _ in range(2))
        assert module.to_text() == twin.to_text()
        executable = xla.compile(round_trip(module), "interpreter")
        assert_same(executable(*program.arguments), program.expected)


@each_form
@pytest.mark.parametrize("dtype", dtypes.BY_NAME.values(), ids=dtypes.name)
def test_every_bit_of_a_constant_survives(dtype, compact):
    largest = 2 if dtype == dtypes.PRED else 2 ** min(dtypes.bit_width(dtype), 8)
    raw = np.random.default_rng(0).integers(0, largest, (256, dtype.itemsize), np.uint8)
    if dtype.itemsize == 1:
        raw[:, 0] = np.arange(256) % largest
    else:  # NaNs of both signs with payloads, and both zeros.
        raw[:8, -2:], raw[8:16, -2:], raw[16:18], raw[17, -1] = 255, [255, 127], 0, 128
    array = raw.view(dtype).reshape(2, 8, 16)
    for value in (array, array[0, 0, 0, ...], array[:, :0], array.T):
        parsed = round_trip(module_of(lambda b, v=value: b.constant(v), []), compact).entry.root
        assert (parsed.value.shape, parsed.value.tobytes()) == (value.shape, value.tobytes())


@pytest.mark.parametrize("name", ['a"b\\', "}\n/* x // y", "名前\0\udc80 7", "%a, b={(", "f32", ""])
def test_any_name_survives(name):
    b = xla.XlaBuilder(name)
    b.source = Source(name, name, name, 12)
    b.check(b.parameter(0, xla.Shape.parse("pred[]")), name)
    check = round_trip(xla.HloModule(name, b.build())).entry.root
    assert (check.source, check.message) == (b.source, (name,))


def test_the_form_of_a_module():
    b = xla.XlaBuilder("example")
    _, x = b.untuple(b.parameter(0, xla.Shape.parse("(s8[], f32[<=8])")))
    with b.sourced(Source("Neg", "a/neg", "model.py", 3)):
        y = -b.slice(x, [1], x.dims)
    module = xla.HloModule("example", b.build(b.tuple([b.constant(np.float32([0.1, -0.0])), y])))
    module.aliases[1] = 1
    metadata = 'metadata={op_type="Neg" op_name="a/neg" source_file="model.py" source_line=3}'
    assert module.to_text().splitlines() == [
        "HloModule example, input_output_alias={{1}: (0, {1}, may-alias)},"
        ' frontend_attributes={tf2hlo_format="1"}, sizes={n0=[0,8]}',
        "",
        "ENTRY %example.0 {",
        "  %parameter.0 = (s8[], f32[n0]) parameter(0)",
        "  %get-tuple-element.1 = f32[n0] get-tuple-element(%parameter.0), index=1",
        "  %check-size.2 = () check-size(), margin=min(n0-1,0), code=INVALID_ARGUMENT,"
        f' message={{"[",1,":",n0,"] is outside a size of ",n0}}, {metadata}',
        f"  %slice.3 = f32[n0-1] slice(%get-tuple-element.1), slice={{[1:n0]}}, {metadata}",
        f"  %negate.4 = f32[n0-1] negate(%slice.3), {metadata}",
        "  %constant.5 = f32[2] constant({0.1, -0.0})",
        "  ROOT %tuple.6 = (f32[2], f32[n0-1]) tuple(%constant.5, %negate.4)",
        "}",
    ]
    assert round_trip(module).aliases == {1: 1}


def test_a_new_record_needs_no_change_to_the_text_form():
    @instruction("novel")
    class Novel(Instruction):
        few: tuple[Instruction, ...]
        many: tuple[Instruction, ...]
        flags: tuple[bool, str, float]
        extents: tuple[tuple[Dim, ...], ...]
        inner: DType
        limit: int | None

        def infer_shape(self):
            return self.few[0].shape

    def body(b, x):
        extents = ((dims.maximum(x.dims[0] - 2, 0), -1), ())
        return b.emit(Novel, [x], [x, x], (True, "a, b", 0.1), extents, dtypes.BF16, None)

    try:
        module = module_of(body, [ints(1)], math.inf)
        parsed = round_trip(module).entry.root
    finally:
        RECORDS.remove(Novel)
    assert len(parsed.many) == 2
    assert str(parsed.attributes).replace("n0", "n") == str(module.entry.root.attributes)


def test_long_chains_need_no_recursion():
    def chain(b, x):
        for _ in range(3001):
            x = -x
        return x

    assert xla.compile(round_trip(module_of(chain, [ints(1)])), "interpreter")(ints(4)) == -4


CALLEES = """HloModule m, entry_computation_layout={(s32[4]{0})->s32[4]{0}}

FileNames
1 "model.py"

StackFrames
1 {file_location_id=1 parent_frame_id=1}

%twice (a: s32[4]) -> s32[4] { %a = s32[4]{0} parameter(0)  ROOT %b = s32[4]{0} add(%a, %a) }
same { a = s32[4] parameter(0) }
plus { a = s32[] parameter(0)  b = s32[] parameter(1)  ROOT c = s32[] add(a, b) }
next { a = s32[] parameter(0)  one = s32[] constant(1)  b = s32[] call(a, one), to_apply=plus }
drop { a = s32[<=4] parameter(0)  n = s32[] get-dimension-size(a), dimensions={0}
  less = s32[] constant(-1)  m = s32[] add(n, less)
  b = s32[<=4] set-dimension-size(a, m), dimensions={0} }
long { a = s32[<=4] parameter(0)  n = s32[] get-dimension-size(a), dimensions={0}
  one = s32[] constant(1)  b = pred[] compare(n, one), direction=GT }
ENTRY main {
  x = s32[4]{0:T(128)} parameter(0), sharding={replicated} // A comment.
  two = s32[] constant(2), metadata={op_name="a//b" stack_frame_id=1}
"""
SHORT = "d = s32[<=4] set-dimension-size(x, two), dimensions={0}\n"


def program(body):
    return f"{CALLEES}{body}\n}}"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("ROOT %y = s32[4]{0} add(s32[4]{0} %x, /*index=1*/s32[4] x) z = () tuple()", [2, 4, 6, 8]),
        ("y = s32[4] clamp(two, x, two)", [2, 2, 2, 2]),
        ("y = s32[4] copy(x)  z = s32[4] opt-barrier(y)", [1, 2, 3, 4]),
        ("y = s32[4] map(x), dimensions={0}, to_apply=next", [2, 3, 4, 5]),
        ('y = s32[4] fusion(x), kind=kLoop, calls=%twice, backend_config={"a":[]}', [2, 4, 6, 8]),
        ("y = u16[2] bitcast-convert(two)", [2, 0]),
        ("y = s32[4] conditional(two, x, x), branch_computations={same, twice}", [2, 4, 6, 8]),
        (
            "p = pred[] constant(true)\n"
            "y = s32[4] conditional(p, x, x), true_computation=same, false_computation=twice",
            [1, 2, 3, 4],
        ),
        (
            "t = (s32[], (f32[2])) constant((s32[] 1, ({-inf, 1e1})))\n"
            "u = (f32[2]) get-tuple-element(t), index=1  v = f32[2] get-tuple-element(u), index=0",
            [-math.inf, 10],
        ),
        (SHORT + "y = s32[] get-dimension-size(d), dimensions={0}", 2),
        (SHORT + "y = s32[<=4] add(d, x)", [2, 4]),
        (SHORT + "y = s32[] reduce(d, two), dimensions={0}, to_apply=plus", 5),
        (SHORT + "y = s32[1,<=4] broadcast(d), dimensions={1}", [[1, 2]]),
        (SHORT + "y = s32[<=2,2] reshape(d)", [[1, 2]]),
        (SHORT + "y = s32[<=4] slice(d), slice={[0:4]}", [1, 2]),
        (SHORT + "y = s32[<=4] while(d), condition=long, body=drop", [1]),
        ("y = s32[<=2,2] dynamic-reshape(x, two, two)", [[1, 2], [3, 4]]),
    ],
)
def test_what_xla_prints(body, expected):
    executable = xla.compile(round_trip(xla.parse_hlo(program(body))), "interpreter")
    assert executable(ints(1, 2, 3, 4)).tolist() == expected


def test_unbounded_parameters_are_checked_at_run_time():
    text = "main { a = s32[?] parameter(0)  b = s32[?] parameter(1)  c = s32[?] add(a, b) }"
    executable = xla.compile(xla.parse_hlo(text), "interpreter")
    assert_same(executable(ints(1, 2), ints(3, 4)), ints(4, 6))
    with pytest.raises(xla.ExecutionError, match=r"2 != 1"):
        executable(ints(1, 2), ints(3))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("y = s32[4] add(x, z)", "the operand 'z' is not defined"),
        ("y = s32[4] add(x)", "1 operands do not fit (lhs, rhs)"),
        ("y = s32[4] add(x, two)", "add(s32[4], s32[]): ranks differ"),
        ("y = f32[4] add(x, x)", "add gives s32[4], not f32[4]"),
        ("x = s32[4] negate(x)", "x is defined twice"),
        ("y = s32[4] all-reduce(x)", "the instruction all-reduce is not supported"),
        ("y = s32[4] negate(x), speed=9", "negate has no attribute speed"),
        ("y = s32[4] reverse(x)", "the attribute dimensions is missing"),
        ("y = s32[4] call(x), to_apply=main", "there is no computation 'main'"),
        ("y = s32[4] parameter(0)", "the number 0 is already taken"),
        ("y = opaque[] negate(x)", "'opaque' is not a supported element type"),
        ('y = s32[4] custom-call(x), custom_call_target="Ab"', "custom-call 'Ab' is not supported"),
        ("y = s32[-1] iota(), iota_dimension=0", "negative size"),
        ("y = s32[?] iota(), iota_dimension=0", "nothing gives the size ? a value"),
        ("y = s32[99] constant({...})", "elided as {...}"),
        ("y = s32[3] constant({1, 2})", "has 3 elements, not 2"),
        ("y = s32[2,1] constant({{1, 2}})", "braces do not match"),
        ("y = u8[] constant(256)", "256 is out of range for u8"),
        ('y = s32[2] constant("AAAA")', "has 8 bytes, not 3"),
        ("y = s32[4] negate(x", "is not closed"),
        ("y = " + "(" * 5000, "nested 65 deep, and the limit is 64"),
    ],
    ids=lambda text: text[:40],
)
def test_errors_give_the_line_and_the_cause(line, cause):
    number = CALLEES.count("\n") + 1
    with pytest.raises(xla.ParseError, match=f"^line {number}: .*{re.escape(cause)}"):
        xla.parse_hlo(program(line))


def test_a_newer_format_is_refused():
    with pytest.raises(xla.ParseError, match="format 2, and this tf2hlo reads up to 1"):
        xla.parse_hlo('HloModule m, frontend_attributes={tf2hlo_format="2"}, sizes=<new>\n@@@')
