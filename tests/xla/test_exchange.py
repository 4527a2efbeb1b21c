"""Real XLA runs what we export, and we read what it writes."""

import codecs
import io
import math
import re

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.compiler.xla.service import hlo_pb2

import tf2hlo
from tests.xla.programs import PROGRAMS, assert_same, floats, ints, module_of
from tests.xla.real_xla import printed_by_xla, read_by_xla, run_exported, run_on_xla
from tf2hlo import xla
from tf2hlo.xla import exchange
from tf2hlo.xla.executable import flatten
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.lib import distributions
from tf2hlo.xla.lib.random import Stream

BY_NAME = {program.name: program for program in PROGRAMS}
# Sizes that XLA cannot express, which `test_what_xla_cannot_express_is_an_error` covers.
UNBOUNDED = {"while-growing"}
GROUPED = {"feature-groups", "depthwise", "batch-groups"}
EXPORTABLE = [program for program in PROGRAMS if program.name not in UNBOUNDED]
BOUNDABLE = [program for program in EXPORTABLE if program.dynamic and program.name not in GROUPED]


def each(programs):
    return pytest.mark.parametrize("program", programs, ids=lambda program: program.name)


def named(name, bound=None):
    return module_of(BY_NAME[name].body, BY_NAME[name].arguments, bound)


def interpret(module, *arguments):
    return xla.compile(module, "interpreter")(*arguments)


def bound_for(arguments):
    return max(size for x in arguments for size in (0, *x.shape)) + 2


@each(EXPORTABLE)
def test_xla_runs_static_programs(program):
    got = run_exported(exchange.export(named(program.name)), program.arguments)
    assert_same(got, tuple(flatten([program.expected])))


@pytest.mark.slow
@each(BOUNDABLE)
def test_xla_runs_bounded_programs(program):
    exported = exchange.export(named(program.name, bound_for(program.arguments)))
    assert "<=" in exported.to_text()
    assert_same(run_exported(exported, program.arguments), tuple(flatten([program.expected])))


@pytest.mark.parametrize("is_bounded", [False, True])
@each(EXPORTABLE)
def test_text_and_proto_agree_and_come_back(program, is_bounded):
    bound = bound_for(program.arguments) if is_bounded and program in BOUNDABLE else None
    exported = exchange.export(named(program.name, bound))
    ours, theirs = exported.to_proto().SerializeToString(), read_by_xla(exported.to_text())
    bodies = [printed_by_xla(proto).partition("\n")[2] for proto in (ours, theirs)]
    assert re.sub(r"\.\d+", "", bodies[0]) == re.sub(r"\.\d+", "", bodies[1])
    for data in (exported.to_text().encode(), ours, theirs, printed_by_xla(ours).encode()):
        got = interpret(exchange.decode_hlo(data).module, *program.arguments)
        assert_same(got, program.expected)


@pytest.mark.parametrize("dtype", dtypes.BY_NAME.values(), ids=dtypes.name)
def test_constants_of_every_type_reach_xla(dtype):
    value = np.array([[1, 2, -1], [2, -2, 1]]).astype(dtype)
    module = module_of(lambda b: b.constant(value), [])
    ours = module.to_proto().SerializeToString()
    for data in (printed_by_xla(ours).encode(), read_by_xla(module.to_text())):
        got = interpret(exchange.decode_hlo(data).module)
        assert (got.dtype, got.tobytes()) == (dtype, value.tobytes())


@pytest.mark.parametrize("shape", [(70000,), (3, 2, 35000), (1, 300, 300)])
def test_large_constants_are_printed_whole(shape):
    value = np.arange(math.prod(shape), dtype=np.int32).reshape(shape)
    file = io.StringIO()
    exchange.export(module_of(lambda b: b.constant(value), [])).write_text(file)
    assert_same(interpret(exchange.decode_hlo(read_by_xla(file.getvalue())).module), value)


def run_both(body, arguments, is_bounded):
    module = module_of(body, arguments, bound_for(arguments) if is_bounded else None)
    expected = list(flatten([interpret(module, *arguments)]))
    return run_exported(exchange.export(module), arguments), expected


@pytest.mark.slow
@pytest.mark.parametrize("is_bounded", [False, True])
def test_random_streams(is_bounded):
    def body(b, state, like):
        stream = [b.reshape(b.slice(state, [i], [i + 1]), []) for i in range(3)]
        kinds = [(name, t) for name, types in hlo.random.DISTRIBUTIONS.items() for t in types]
        return [b.emit(hlo.Philox, *stream, name, like.dims[0], t) for name, t in kinds]

    state = np.uint64([0x123456789ABCDEF0, 2**64 - 3, 7])
    for got, want in zip(*run_both(body, [state, floats(41)], is_bounded), strict=True):
        if dtypes.is_integer(want.dtype):
            assert_same(got, want)
        else:
            np.testing.assert_allclose(got, want, 16 * np.finfo(want.dtype).eps, strict=True)


@pytest.mark.slow
@pytest.mark.parametrize("is_bounded", [False, True])
def test_rejection_sampling(is_bounded):
    def body(b, state, alpha):
        stream = Stream(*(b.reshape(b.slice(state, [i], [i + 1]), []) for i in range(3)))
        return distributions.gamma(stream, b.iota(alpha.shape.with_dtype(dtypes.U64)), alpha)

    arguments = [np.uint64([0x123456789ABCDEF0, 5, 7]), np.linspace(0.2, 3, 200)]
    (got,), (want,) = run_both(body, arguments, is_bounded)
    np.testing.assert_allclose(got, want, 1e-12, strict=True)


def matrices(dtype, m, n):
    """A random matrix, one of rank 1, and zeros."""
    real, imaginary = np.random.default_rng(0).normal(size=(2, m, n))
    a = real + 1j * imaginary if dtypes.is_complex(dtype) else real
    return np.stack([a, a[:, :1] * np.ones(n), 0 * a]).astype(dtype)


def assert_close(got, want):
    np.testing.assert_allclose(got, want, 0, 100 * np.finfo(got.dtype).eps)
    assert got.shape == want.shape


def assert_orthonormal(basis):
    assert_close(basis.mT.conj() @ basis, np.tile(np.eye(basis.shape[-1]), (len(basis), 1, 1)))


MATRICES = [(dtypes.F32, False), (dtypes.C128, False), (dtypes.F64, True)]


@pytest.mark.slow
@pytest.mark.parametrize(("dtype", "is_bounded"), MATRICES)
def test_square_factorisations(dtype, is_bounded):
    a = matrices(dtype, 5, 5)
    a[1] = a[0, ::-1] * np.tri(5)

    def body(b, x):
        return [*b.untuple(b.emit(hlo.Lu, x)), *b.untuple(b.emit(hlo.Eigh, x, True))]

    (factors, swaps, origins, values, basis), expected = run_both(body, [a], is_bounded)
    assert_close(factors, expected[0])
    assert_same((swaps, origins), tuple(expected[1:3]))
    assert_close(values, expected[3])
    assert_orthonormal(basis)
    assert_close(np.tril(basis * values[:, None] @ basis.mT.conj(), -1), np.tril(a, -1))


@pytest.mark.slow
@pytest.mark.parametrize(("dtype", "is_bounded"), MATRICES)
def test_tridiagonal_systems(dtype, is_bounded):
    def body(b, diagonals, sides):
        return [b.emit(hlo.TridiagonalSolve, diagonals, sides)]

    got, expected = run_both(body, [matrices(dtype, 3, 6), matrices(dtype, 6, 2)], is_bounded)
    assert_close(got[0], expected[0])


@pytest.mark.slow
@pytest.mark.parametrize(("m", "n", "is_full"), [(6, 3, False), (5, 2, True), (2, 4, True)])
@pytest.mark.parametrize(("dtype", "is_bounded"), MATRICES)
def test_rectangular_factorisations(dtype, is_bounded, m, n, is_full):
    a, least = matrices(dtype, m, n), min(m, n)

    def body(b, x):
        return [
            *b.untuple(b.emit(hlo.Qr, x, is_full)),
            *b.untuple(b.emit(hlo.Svd, x, True, is_full)),
        ]

    got, expected = run_both(body, [a], is_bounded)
    assert [y.shape for y in got] == [y.shape for y in expected]
    q, r, values, u, v = got
    assert_close(r, expected[1])
    assert_close(q @ r, a)
    assert_close(values, expected[2])
    assert_close(u[..., :least] * values[:, None] @ v[..., :least].mT.conj(), a)
    for basis in (q, u, v):
        assert_orthonormal(basis)


@pytest.mark.parametrize(
    ("name", "bound", "cause"),
    [
        ("arithmetic", math.inf, r"parameter.*no bound; give the input .* --input 'NAME=f32\[<=8"),
        ("while-growing", None, "while.*no bound; it depends on values or grows in a loop"),
        *((name, 9, "split into groups must be static") for name in sorted(GROUPED)),
    ],
)
def test_what_xla_cannot_express_is_an_error(name, bound, cause):
    with pytest.raises(exchange.ExportError, match=f"XLA cannot express .*{cause}"):
        named(name, bound).to_proto()


def test_bounds_reach_sizes_that_depend_on_values():
    def shrinking(x):
        kept = tf.cond(x[0] > 0, lambda: x[x > 0], lambda: x[1:])
        invariants = [tf.TensorShape([None])]
        return tf.while_loop(lambda y: tf.size(y) > 2, lambda y: [y[1:]], [kept], invariants)[0]

    entry = tf2hlo.jit_compile(shrinking).lower(tf.TensorSpec([None])).entry
    (symbol,) = entry.free_symbols
    bounded = xla.HloModule("bounded", entry.with_sizes({symbol: dims.new_size(upper=9)}))
    got = run_exported(exchange.export(bounded), [np.float32([1, 2, -3, 4, -5, 6, -7])])
    assert_same(got, (np.float32([4, 6]),))


def test_an_empty_result_keeps_its_other_sizes():
    module = xla.parse_hlo(
        "m { x = f32[<=8,2] parameter(0)  y = f32[<=8,0] slice(x), slice={[0:8],[0:0]} }"
    )
    assert_same(run_exported(exchange.export(module), [floats(3, 2)]), (floats(3, 0),))


def test_checks_that_are_left_out_are_reported():
    (warning,) = exchange.export(named("checks")).warnings
    assert 'a "negative" among 3 values' in warning and "--emit so" in warning
    assert not exchange.export(named("arithmetic")).warnings


def test_aliases_and_precision_survive():
    module = module_of(lambda b, x, y: [b.dot(x, y), -y], [floats(2, 2)] * 2)
    module.aliases, module.precision = {1: 1}, "high"
    serialised = module.to_proto().SerializeToString()
    assert "{1}: (1, {}, may-alias)" in printed_by_xla(serialised)
    assert "operand_precision={high,high}" in printed_by_xla(serialised)
    read = exchange.decode_hlo(serialised).module
    assert (read.aliases, read.precision) == ({1: 1}, "high")


SHARDINGS = [
    "{replicated}",
    "{manual}",
    "{unknown shard_as 3}",
    "{maximal device=1}",
    "{devices=[2,2]0,2,1,3}",
    "{devices=[2,2]<=[4]}",
    "{devices=[2,1,2]<=[2,2]T(1,0) last_tile_dim_replicate}",
    "{devices=[2,1,2,2]<=[8] last_tile_dims={manual, replicated}}",
]


@pytest.mark.parametrize("sharding", SHARDINGS)
def test_shardings_are_kept(sharding):
    module = xla.parse_hlo(f"""ENTRY main {{
      x = f32[4,4] parameter(0), sharding={sharding}
      low = f32[] constant(0)
      y = f32[4,4] clamp(low, x, x), sharding={sharding}
      z = f32[4,4] custom-call(y), custom_call_target="Sharding", sharding={sharding}
      ROOT t = (f32[4,4], f32[]) tuple(z, low), sharding={{{sharding}, {{replicated}}}}
    }}""")
    ours, theirs = module.to_proto().SerializeToString(), read_by_xla(module.to_text())
    texts = [exchange.export(module).to_text(), printed_by_xla(ours)]
    for text in [*texts, exchange.decode_hlo(theirs).module.to_text()]:
        assert text.count(f"sharding={sharding}") == 3
        assert f"sharding={{{sharding}, {{replicated}}}}" in text


def test_a_wrong_sharding_is_an_error():
    module = xla.parse_hlo("main { x = f32[4] parameter(0), sharding={devices=two} }")
    with pytest.raises(exchange.ExportError, match=r"sharding '\{devices=two\}' is not valid"):
        module.to_proto()


def test_infeed_becomes_a_parameter():
    text = """ENTRY main {
      t = token[] after-all()
      fed = (s32[2], token[]) infeed(t), infeed_config="queue"
      y = s32[2] get-tuple-element(fed), index=0
      x = s32[2] parameter(0)
      ROOT z = s32[2] subtract(x, y)
    }"""
    for data in (text.encode(), read_by_xla(text)):
        assert_same(interpret(exchange.decode_hlo(data).module, ints(5, 7), ints(1, 2)), ints(4, 5))


def test_constants_that_xla_left_out_are_an_error():
    module = module_of(lambda b: b.constant(floats(500)), [])
    text = printed_by_xla(module.to_proto().SerializeToString(), large_constants=False)
    with pytest.raises(xla.HloError, match=re.escape("elided as {...}")):
        exchange.decode_hlo(text.encode())
    proto = module.to_proto()
    proto.computations[0].instructions[0].ClearField("literal")
    with pytest.raises(xla.HloError, match=r"'constant\.2': the constant's value was left out"):
        exchange.decode_hlo(proto.SerializeToString())


def test_a_newer_proto_is_refused():
    proto = named("arithmetic").to_proto()
    proto.frontend_attributes.map["tf2hlo_format"] = "2"
    with pytest.raises(xla.HloError, match="format 2, and this tf2hlo reads up to 1"):
        exchange.decode_hlo(proto.SerializeToString())


@pytest.mark.parametrize("name", ["argmax", "call", "bitcast-complex"])
def test_a_snapshot_replays(name, tmp_path):
    program, path = BY_NAME[name], tmp_path / "call.pb"
    data = exchange.snapshot_bytes(named(name, math.inf), program.arguments, program.expected)
    path.write_bytes(data)
    file = exchange.read_hlo(path)
    assert_same(file.arguments, program.arguments)
    assert_same(file.result, program.expected)
    assert_same(interpret(file.module, *file.arguments), program.expected)
    if file.module.entry.root.shape.is_static:
        serialised = hlo_pb2.HloSnapshot.FromString(data).hlo.hlo_module.SerializeToString()
        assert_same(run_on_xla(serialised, file.arguments), program.expected)


def test_a_literal_may_be_column_major_and_dynamic():
    snapshot = hlo_pb2.HloSnapshot()
    text = "ENTRY main { x = s32[2,<=3] parameter(0) }"
    snapshot.hlo.hlo_module.MergeFromString(read_by_xla(text))
    literal = """shape { element_type: S32 dimensions: [2, 3] is_dynamic_dimension: [false, true]
        layout { minor_to_major: [0, 1] } } s32s: [1, 2, 3, 4, 5, 6] dynamic_sizes: [2, 2]"""
    text_format.Parse(literal, snapshot.arguments.add())
    file = exchange.decode_hlo(snapshot.SerializeToString())
    assert_same(file.arguments, (ints([1, 3], [2, 4]),))
    assert file.result is None


def test_a_snapshot_must_fit_its_module():
    with pytest.raises(xla.HloError, match=r"arguments are \(f32\[2\]\), but the module takes"):
        exchange.snapshot_bytes(named("arithmetic"), [floats(2)], floats(2))


def test_files_are_known_by_their_content(tmp_path):
    module, program, path = named("arithmetic"), BY_NAME["arithmetic"], tmp_path / "file"
    proto, text = module.to_proto(), module.to_text()
    wrapped = hlo_pb2.HloProto(hlo_module=proto)
    protos = [proto, wrapped, hlo_pb2.HloSnapshot(hlo=wrapped)]
    commented = (f"// A comment.\n{text}".replace("\n", end) for end in ("\r\n", "\r"))
    texts = [text, text.partition("\n")[2], *commented]
    for data in [
        *(x.encode(encoding) for x in texts for encoding in ("utf-8", "utf-8-sig", "utf-16")),
        *(x.SerializeToString() for x in protos),
        *(codecs.BOM_UTF8 + str(x).encode() for x in protos),
        # Text may give its fields in any order, with either brackets and quotes.
        f"# A comment.\nhlo_module < id: 1; name: 'x' {proto} >".encode(),
        f"execution_platform: 'Host' hlo {{ {wrapped} }}".encode(),
    ]:
        path.write_bytes(data)
        assert exchange.is_hlo_file(path)
        assert_same(interpret(exchange.read_hlo(path).module, *program.arguments), program.expected)
        path.write_bytes(data[: len(data) * 3 // 4])
        with pytest.raises(xla.HloError, match=f"^{re.escape(str(path))}: [^\n]*$"):
            exchange.read_hlo(path)


def test_other_files_are_not_taken_for_hlo(tmp_path):
    graph = tf.function(lambda: -tf.constant(1.0)).get_concrete_function().graph.as_graph_def()
    graph.node.reverse()  # A node with an input starts much as a module does.
    meta_graph = tf.compat.v1.MetaGraphDef(graph_def=graph)
    pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"
    messages = [graph.SerializeToString(), str(graph).encode(), meta_graph.SerializeToString()]
    # In binary, these lengths read as the start of a computation's signature.
    node = {"name": "n" * 40, "op": "Placeholder", "device": "d" * 8}
    messages += [tf.compat.v1.GraphDef(node=[node]).SerializeToString(), b'name: "x" op: "Sin"']
    for data in [*messages, pointer, b""]:
        (tmp_path / "file").write_bytes(data)
        assert not exchange.is_hlo_file(tmp_path / "file")
    assert not exchange.is_hlo_file(tmp_path)
