"""Which float32 products use TF32, and how that follows TensorFlow's setting."""

import numpy as np
import pytest

tf = pytest.importorskip("tensorflow")

from tensorflow.compiler.tf2xla.python import xla as xla_ops  # noqa: E402
from tensorflow.compiler.xla import xla_data_pb2 as protos  # noqa: E402

import tf2hlo  # noqa: E402
from tests.gpu.devices import BACKEND  # noqa: E402
from tf2hlo import xla  # noqa: E402
from tf2hlo.xla import exchange  # noqa: E402
from tf2hlo.xla.ir import instructions as hlo  # noqa: E402
from tf2hlo.xla.options import changed_options  # noqa: E402

NEAR_ONE = 1 + 2**-12  # TF32 rounds it to 1.
X, ONES = np.full((16, 16), NEAR_ONE, "f4"), np.ones((16, 16), "f4")


@pytest.fixture(autouse=True)
def small_tiles():
    with changed_options(gpu_tiled_multiply_adds=0):
        yield
    tf.config.experimental.enable_tensor_float_32_execution(True)


def is_rough(y):
    """Each element is a sum of products of `NEAR_ONE` and 1."""
    y = np.real(y).astype(float)
    terms = np.round(y)
    assert terms.any() and ((y == terms).all() or (y == terms * NEAR_ONE).all())
    return bool((y == terms).all())


def xla_dot(*precisions):
    numbers = protos.DotDimensionNumbers(
        lhs_contracting_dimensions=[1], rhs_contracting_dimensions=[0]
    )
    config = protos.PrecisionConfig(operand_precision=precisions)
    return lambda x, y: xla_ops.dot_general(x, y, numbers, config)


def image(x):
    return tf.reshape(x, [1, 4, 4, 16])


def taps(y, side):
    return tf.tile(y[None, None], [side, side, 1, 1])


def sum_of(first, second):
    """Their weights are constants, so they become one product."""
    return lambda x, y: first(x, np.tril(ONES)) + second(x[::-1], np.triu(ONES))


PRODUCTS = {
    "MatMul": (True, tf.matmul),
    "BatchMatMul": (True, lambda x, y: tf.stack([x, x]) @ tf.stack([y, y])),
    "Einsum": (True, lambda x, y: tf.einsum("ij,kj->ik", x, y)),
    "summed batch": (True, lambda x, y: tf.reduce_sum(tf.stack([x, x]) @ tf.stack([y, y]), 0)),
    "merged": (True, sum_of(tf.matmul, tf.matmul)),
    "Conv2D": (True, lambda x, y: tf.nn.conv2d(image(x), taps(y, 3), 1, "SAME")),
    "transposed": (
        True,
        lambda x, y: tf.nn.conv2d_transpose(image(x), taps(y, 3), [1, 8, 8, 16], 2),
    ),
    "filter gradient": (
        True,
        lambda x, y: tf.compat.v1.nn.conv2d_backprop_filter(
            image(x), [3, 3, 16, 16], image(y), [1] * 4, "SAME"
        ),
    ),
    "XlaDot": (True, xla_dot()),
    "XlaDot, highest": (False, xla_dot("DEFAULT", "HIGHEST")),
    "merged with highest": (False, sum_of(tf.matmul, xla_dot("HIGHEST", "HIGHEST"))),
    "SparseMatMul": (False, lambda x, y: tf.matmul(x, y, a_is_sparse=True)),
    "complex": (False, lambda x, y: tf.complex(x, 0 * x) @ tf.complex(y, 0 * y)),
    "depthwise": (
        False,
        lambda x, y: tf.nn.depthwise_conv2d(image(x), taps(y, 3), [1] * 4, "SAME"),
    ),
}


@pytest.mark.parametrize(("rough", "product"), PRODUCTS.values(), ids=PRODUCTS)
def test_only_what_tensorflow_runs_in_tf32_is_rough(rough, product):
    assert is_rough(tf2hlo.jit_compile(product, backend=BACKEND)(X, ONES)) == rough


def marks(module):
    everything = (x for c in module.entry.nested() for x in c.instructions)
    return [x.allows_tf32 for x in everything if isinstance(x, hlo.Dot | hlo.Convolution)]


def test_the_products_inside_another_op_have_no_mark():
    solve = tf2hlo.jit_compile(
        lambda x, y: tf.raw_ops.MatrixSolveLs(matrix=x, rhs=y, l2_regularizer=0.0)
    )
    assert set(marks(solve.lower(X, ONES))) == {False}


@pytest.mark.parametrize("in_graph", [False, True])
@pytest.mark.parametrize(
    ("precision", "rough"),
    [("default", [True, False, True]), ("highest", [False] * 3), ("high", [True] * 3)],
)
def test_a_change_of_the_setting_counts_unless_a_precision_is_given(precision, rough, in_graph):
    f = tf2hlo.jit_compile(tf.matmul, backend=BACKEND, precision=precision)
    f, found = tf.function(f) if in_graph else f, []
    for enabled in (True, False, True):
        tf.config.experimental.enable_tensor_float_32_execution(enabled)
        found.append(is_rough(f(X, ONES)))
    assert found == rough


def test_the_cpu_is_exact_and_ignores_the_setting():
    f = tf2hlo.jit_compile(tf.matmul, backend="cpu")
    for enabled in (True, False):
        tf.config.experimental.enable_tensor_float_32_execution(enabled)
        assert not is_rough(f(X, ONES))
    assert f.cache_info().compilations + f.cache_info().disk_hits == 1


@pytest.mark.parametrize("precision", ["default", "highest"])
def test_an_exact_function_stays_so_in_a_file_and_in_another(precision, tmp_path):
    inner = tf2hlo.jit_compile(tf.matmul, precision=precision)
    (tmp_path / "f.hlo").write_text(inner.lower(X, ONES).to_text())
    (loaded,) = tf2hlo.load(tmp_path / "f.hlo", backend=BACKEND)(X, ONES)
    graph = tf.function(lambda x, y: inner(x, y)).get_concrete_function(X, ONES)
    nested = tf2hlo.jit_compile(graph, backend=BACKEND)(tf.constant(X), tf.constant(ONES))
    assert is_rough(loaded) == is_rough(nested) == (precision == "default")


@pytest.mark.parametrize("replaced", [False, True])
def test_an_exact_function_and_its_gradient_stay_so_when_another_calls_it(replaced):
    weights = tf.Variable(X)
    inner = tf2hlo.jit_compile(lambda y: y @ weights, precision="highest")

    def outer(y):
        with tf.GradientTape() as tape:
            tape.watch(y)
            exact = inner(y)
        return exact, tape.gradient(exact, y), y @ weights

    if replaced:
        with tf2hlo.replace_xla(backend=BACKEND):
            results = tf.function(outer, jit_compile=True)(tf.constant(ONES))
    else:
        results = tf2hlo.jit_compile(outer, backend=BACKEND)(ONES)
    assert list(map(is_rough, results)) == [False, False, True]


def test_an_exact_function_may_need_an_axis_of_its_caller():
    inner = tf2hlo.jit_compile(lambda x, axis: tf.cumsum(x, axis), precision="highest")
    outer = tf2hlo.jit_compile(lambda x, axis: inner(x, axis + 1), backend=BACKEND)
    np.testing.assert_array_equal(outer(ONES, tf.constant(0)), ONES.cumsum(1))


HLO = """HloModule m{header}
ENTRY e {{
  x = f32[16,16] parameter(0)
  y = f32[16,16] parameter(1)
  ROOT z = f32[16,16] dot(x, y), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}{attribute}
}}"""
STABLEHLO = """func.func @main(%x: tensor<16x16xf32>, %y: tensor<16x16xf32>) -> tensor<16x16xf32> {{
  %z = stablehlo.dot_general %x, %y, contracting_dims = [1] x [0]{attribute}
    : (tensor<16x16xf32>, tensor<16x16xf32>) -> tensor<16x16xf32>
  return %z : tensor<16x16xf32>
}}"""
OURS = ', frontend_attributes={tf2hlo_format="1"}'
IN_F32 = """, algorithm = <lhs_precision_type = f32, rhs_precision_type = f32,
    accumulation_type = f32, lhs_component_count = 1, rhs_component_count = 1,
    num_primitive_operations = 1, allow_imprecise_accumulation = false>"""


@pytest.mark.parametrize(
    ("text", "header", "attribute", "rough"),
    [
        (HLO, "", "", True),
        (HLO, "", ", operand_precision={high,default}", True),
        (HLO, "", ", operand_precision={highest,highest}", False),
        (HLO, "", ", algorithm=dot_f32_f32_f32", False),
        (HLO, OURS, "", False),  # As every earlier release wrote it.
        (STABLEHLO, "", "", True),
        (STABLEHLO, "", ", precision = [DEFAULT, DEFAULT]", True),
        (STABLEHLO, "", ", precision = [HIGHEST, HIGHEST]", False),
        (STABLEHLO, "", IN_F32, False),
    ],
    ids=range(9),
)
def test_a_file_is_as_exact_as_it_asks(text, header, attribute, rough, tmp_path):
    if text is STABLEHLO:
        pytest.importorskip("jax")
    path = tmp_path / ("f.hlo" if text is HLO else "f.mlir")
    path.write_text(text.format(header=header, attribute=attribute))
    assert is_rough(tf2hlo.load(path, backend=BACKEND)(X, ONES)[0]) == rough
    assert not is_rough(xla.compile(exchange.read_hlo(path).module, BACKEND)(X, ONES))


@pytest.mark.parametrize(
    ("precision", "exported", "marked"),
    [
        ("default", ["default", "highest"], [True, False]),
        ("highest", ["highest", "highest"], [False, False]),
    ],
)
def test_the_marks_travel(precision, exported, marked, tmp_path):
    both = tf2hlo.jit_compile(lambda x, y: xla_dot("HIGHEST")(x @ y, y), precision=precision)
    module = both.lower(X, ONES)
    text = exchange.export(module).to_text()
    assert [x.partition(",")[0] for x in text.split("operand_precision={")[1:]] == exported
    (tmp_path / "f.pb").write_bytes(module.to_proto().SerializeToString())
    from_proto = exchange.read_hlo(tmp_path / "f.pb").module
    for read in (xla.parse_hlo(module.to_text()), xla.parse_hlo(text), from_proto):
        assert (read.precision, marks(read)) == (precision, marked)


@pytest.mark.parametrize("options", [{}, {"precision": "highest"}], ids=["default", "highest"])
def test_replace_xla_has_the_same_default(options):
    with tf2hlo.replace_xla(backend=BACKEND, **options):
        y = tf.function(lambda x, y: x @ y, jit_compile=True)(X, ONES)
    assert is_rough(y) == (not options)
