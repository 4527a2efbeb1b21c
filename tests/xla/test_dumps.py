"""What TensorFlow's XLA writes, before and after its passes. tests/from_jax has JAX's."""

import numpy as np
import pytest
import tensorflow as tf

from tests.kernels.harness import assert_same
from tf2hlo import xla
from tf2hlo.xla import exchange

X = np.random.default_rng(0).normal(size=(4, 4)).astype(np.float32)
LONG = np.sin(np.arange(200, dtype=np.float32)).reshape(2, 100)


def pooled_gradient(x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.nn.conv2d(
            tf.reshape(x, [1, 5, 10, 4]), tf.reshape(x[0, :48], [2, 2, 4, 3]), 1, "SAME"
        )
        y = tf.nn.max_pool2d(y, 2, 2, "SAME") ** 2
    return tape.gradient(y, x)


FUNCTIONS = {
    "loop": (lambda x: tf.scan(lambda a, b: tf.tanh(a + b), x), X),
    "solve": (lambda x: tf.linalg.solve(x, tf.transpose(x)), X),
    "qr": (lambda x: tf.linalg.qr(x[:3])[:], X),
    "eigenvalues": (lambda x: tf.linalg.eigvalsh(x), X),
    "top_k": (lambda x: tf.math.top_k(x, 3)[:], LONG),
    "dynamic_result": (lambda x: x[x > 0], X),
    "layouts": (pooled_gradient, LONG),
}
STAGES = ["hlo_serialized", "optimized_hlo_serialized"]


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_agrees_with_xla(name, stage):
    fn, x = FUNCTIONS[name]
    function = tf.function(fn, jit_compile=True, autograph=False)
    dump = function.experimental_get_compiler_ir(x := tf.constant(x))(stage=stage)
    module = exchange.decode_hlo(dump).module
    results = xla.compile(module, "interpreter").run([x.numpy()])
    for got, want in zip(results, tf.nest.flatten(function(x)), strict=True):
        assert_same(got, want, 1e-5, 1e-5)


def run(body, x):
    text = f"ENTRY main {{\n  x = f32[2,3]{{0,1}} parameter(0)\n  {body}\n}}"
    return xla.compile(xla.parse_hlo(text), "interpreter")(x)


PAIR = "t = (f32[2,3]{0,1}) tuple(x)\n u = ((f32[2,3]{0,1}), f32[2,3]{1,0}) tuple(t, x)\n"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("y = f32[3,2]{1,0} bitcast(x)", lambda x: x.T),
        ("y = f32[6] bitcast(f32[2,3]{0,1} %x)", lambda x: x.T.ravel()),
        ("y = f32[1,2,3]{0,2,1:S(1)} bitcast(x)", lambda x: x.T.reshape(1, 2, 3)),
        ("y = u8[24] bitcast(x)", lambda x: x.T.ravel().view("u1")),
        ("y = c64[3] bitcast(x)", lambda x: x.T.ravel().view("c8")),
        (PAIR + "y = f32[6] bitcast(%u#0#0)", lambda x: x.T.ravel()),
        (PAIR + "y = f32[2,3] add(%u#1, f32[2,3]{0,1} t#0)", lambda x: 2 * x),
    ],
)
def test_bitcasts_and_tuple_elements(body, expected):
    assert_same(run(body, X[:2, :3]), expected(X[:2, :3]))


def call(target, result="f32[2,3]", operands="x"):
    return f'y = {result} custom-call({operands}), custom_call_target="{target}"'


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("y = f32[5] bitcast(x)", "cannot reshape 6 elements to 5"),
        ("y = f32[3,2]{1,0:T(8,128)} bitcast(x)", "tiled"),
        ("y = f32[3,2]{1,1} bitcast(x)", "does not order its axes"),
        ("y = f32[2,3] negate(x#0)", "there is no element 0"),
        ("y = f32[2,3] mulhi(x, x)", "mulhi does not take"),
        ("y = u64[2] rng-get-and-update-state(), delta=1", "XLA's own state"),
        (call("Qr"), "Qr has 2 results, not 1"),
        (call("Qr", operands="x, x"), "Qr does not take 2 operands"),
        (call("lapack_spotrf_ffi"), "needs the setting lower"),
    ],
)
def test_errors(body, cause):
    with pytest.raises(xla.ParseError, match=f"line 3: .*{cause}"):
        run(body, X)
