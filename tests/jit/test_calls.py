"""Arguments, results, methods, options and the cache."""

import collections
import gc
import inspect
import subprocess
import sys
import weakref

import numpy as np
import pytest
import tensorflow as tf

import tf2hlo
from tests.jit.agreement import assert_same, assert_scenario_agrees, scenarios, wave

Pair = collections.namedtuple("Pair", "left right")


def nested_structures(compile):
    f = compile(lambda d, p: {"sum": d["b"] - d["a"][0], "pair": Pair(p.right, [p.left * 2, None])})
    x, y = wave(3), wave(3) + 5
    return [
        f({"b": x, "a": [y]}, Pair(x, y)),
        f({"a": [x], "b": y}, Pair(y, x)),
        f({"b": y, "a": [x]}, Pair(x, x)),
    ]


def keywords_and_defaults(compile):
    shift = wave(3)

    @compile
    def f(x, y=shift, *, z=None, scale=2, **more):
        return (x - y) * scale + (0.0 if z is None else z) - more.get("a", 0.0) * more.get("b", 1.0)

    x, y = wave(3) * 3, wave(3) + 1
    calls = [
        f(x),
        f(x, y),
        f(y=x, x=y),
        f(x, y, z=x, scale=3),
        f(x, y, b=x, a=y * 2),
        f(x, y, scale=2.5),
    ]
    return [*calls, f(y), f(y, x), f(y=y, x=x), f(y, x, z=y, scale=3), f(y, x, b=y, a=x)]


def ragged_and_sparse_arguments(compile):
    def halves(a, b):
        shape = tf.constant([-1 if size is None else size for size in a.shape])
        return (
            a.flat_values,
            b.row_splits,
            shape,
            tf.ones(tf.ones(tf.shape(a.flat_values)[:1], tf.int32)),
        )

    f, g = compile(halves), compile(lambda s: (tf.sparse.to_dense(s), s.shape.as_list()))
    a, b, c = map(tf.ragged.constant, ([[1], [2]], [[], [3, 4]], [[5, 6], [7]]))
    uniform = tf.RaggedTensor.from_uniform_row_length([8, 9], 1)
    pairs = [(a, a), (a, b), (b, a), (c, b), (uniform, a), (c, c), (a[:1], b)]
    sparse = [x.to_sparse() for x in (a, b, c, a, b)]
    return [f(*pair) for pair in pairs * 2], list(map(g, sparse))


def quantised_tensors(compile):
    q = tf.bitcast(tf.constant([[3, -4], [7, 9]], tf.int8), tf.qint8)
    stored = tf.Variable(tf.bitcast(tf.constant([5, 6]), tf.qint32))
    f = compile(lambda q, rows: (tf.gather(q, rows), tf.reverse(tf.bitcast(stored, tf.int32), [0])))
    calls = f, f, tf.function(lambda *args: f(*args))
    results = [x for call in calls for x in call(q, tf.constant([1, 0, 1]))]
    return [(x.dtype.as_datatype_enum, tf.bitcast(x, tf.int8)) for x in results]


def numerics_checks(compile):
    tf.debugging.enable_check_numerics()
    try:
        f = compile(tf.math.log)
        with pytest.raises(tf.errors.InvalidArgumentError, match="Detected Infinity or NaN"):
            f(wave(3) - 2)
        return f(wave(3) + 2)
    finally:
        tf.debugging.disable_check_numerics()


def one_tensor_twice_then_two(compile):
    f = compile(lambda a, b: a - 2 * b)
    x = wave(4)
    return [f(x, x), f(x, x + 1), f(x + 1, x)]


def numpy_and_python_arguments(compile):
    f = compile(lambda x, k: x * k)
    arrays = np.arange(6.0).reshape(2, 3), np.arange(6, dtype=np.int32).reshape(3, 2).T
    return [f(x, k) for _ in range(2) for x in (*arrays, np.float32(2), 3) for k in (2, 5)]


def arguments_converted_by_a_signature(compile):
    f = compile(lambda x, k: x * k, input_signature=[tf.TensorSpec([None]), tf.TensorSpec([])])
    return [
        f(x, k) for x in ([1.0, 2.0], np.ones(3), wave(2), wave(0)) for k in (2, 3.5, wave(1)[0])
    ]


def composite_tensors(compile):
    f = compile(lambda r, s: (r * 2.0, tf.SparseTensor(s.indices, -s.values, s.dense_shape)))
    ragged, sparse = tf.ragged.constant([[1.0], [], [2.0, 3.0]]), tf.sparse.from_dense(wave(2, 2))
    return [f(ragged, sparse), f(ragged + 1.0, sparse)]


def unusual_results(compile):
    x = wave(2, 0, 3)
    return [
        compile(f)(x) for f in (lambda x: None, lambda x: (x, x, 3), lambda x: [], lambda x: -x)
    ]


def no_arguments(compile):
    table = wave(50, 40)
    return compile(lambda: table + 1)()


def every_element_type(compile):
    names = ["bool", "int8", "uint16", "uint64", "float16", "float64", "complex64", "complex128"]
    f = compile(lambda xs: [tf.reshape(x, [-1]) for x in xs])
    return f([tf.cast(abs(wave(2, 3)) * 4, name) for name in names])


def methods(compile):
    class Scaler:
        def __init__(self, factor):
            self.factor = tf.Variable(factor)

        @compile
        def apply(self, x, shift=1.0):
            return x * self.factor + shift

    a, b = Scaler(2.0), Scaler(3.0)
    return [a.apply(wave(3)), b.apply(wave(3)), a.apply(wave(3), shift=4.0), a.apply(wave(3))]


def compiled_inside_compiled(compile):
    inner = compile(lambda x, axis: tf.reduce_sum(x, axis))
    return compile(lambda x: inner(x, 0) + inner(x * x, 1))(wave(3, 3))


def unknown_rank(compile):
    f = compile(lambda x: tf.reduce_sum(x) + x, input_signature=[tf.TensorSpec(None)])
    return [f(wave(*shape)) for shape in [(2,), (2, 3), (5,), (1, 1, 2)]]


@pytest.mark.parametrize("scenario", scenarios(globals()))
def test_agrees_with_tf_function(scenario):
    assert_scenario_agrees(scenario)


def test_interpreter_runs_through_the_op():
    v = tf.Variable([1.0, 2.0])
    f = tf2hlo.jit_compile(lambda x, i: tf.gather(v.assign_add(x), i), backend="interpreter")
    assert f(tf.ones(2), tf.constant(1)) == 3
    assert tf.function(f)(tf.ones(2), tf.constant(0)) == 3
    with pytest.raises(tf.errors.InvalidArgumentError, match="Gather"):
        f(tf.ones(2), tf.constant(2))


def test_tf_functions_and_concrete_functions():
    plain = tf.function(lambda x, y: x * 2 + y, input_signature=[tf.TensorSpec([None])] * 2)
    for function in (plain, plain.get_concrete_function()):
        f = tf2hlo.jit_compile(function)
        for size in (1, 4, 4):
            assert_same(f(wave(size), y=tf.ones(size)), plain(wave(size), tf.ones(size)))
        assert f.cache_info().compilations == 1
        with pytest.raises((TypeError, tf.errors.InvalidArgumentError)):
            f(wave(2, 2), wave(2))


def test_loaded_signature(tmp_path):
    module = tf.Module()
    module.weight = tf.Variable(wave(3, 2))
    module.f = tf.function(
        lambda x: {"y": x @ module.weight}, input_signature=[tf.TensorSpec([None, 3])]
    )
    tf.saved_model.save(module, str(tmp_path), signatures=module.f)
    loaded = tf.saved_model.load(str(tmp_path))
    for function in (loaded.f, loaded.signatures["serving_default"]):
        assert_same(tf2hlo.jit_compile(function)(x=wave(4, 3)), module.f(wave(4, 3)))


def test_cache_counts_signatures():
    f = tf2hlo.jit_compile(lambda x: x + 1)
    for size in (2, 2, 3, 2, 3):
        f(wave(size))
    info = f.cache_info()
    assert (info.hits, info.compilations, info.disk_hits) == (3, 2, 0)


def test_code_from_the_disk_is_no_compilation(disk_cache_folder):
    plain = tf.function(lambda x: tf.sin(x))
    first, second = tf2hlo.jit_compile(plain), tf2hlo.jit_compile(plain)
    assert_same(first(wave(3)), second(wave(3)))
    counts = [(f.cache_info().compilations, f.cache_info().disk_hits) for f in (first, second)]
    assert counts == [(1, 0), (0, 1)]


def test_reduce_retracing_stops_compiling():
    f = tf2hlo.jit_compile(lambda x: x * x, reduce_retracing=True)
    for size in range(1, 9):
        assert_same(f(wave(size)), wave(size) ** 2)
    assert f.cache_info().compilations == 2


def test_specialises_on_what_must_be_constant():
    f = tf2hlo.jit_compile(lambda x, order: tf.transpose(x, order))
    for order in ([0, 1], [1, 0], [0, 1], [1, 0]):
        assert_same(f(wave(2, 3), tf.constant(order)), tf.transpose(wave(2, 3), order))
    assert f.cache_info().compilations == 2
    explanation = f.explain(wave(2, 3), tf.constant([1, 0]))
    assert "each value of the argument 'order'" in explanation and "'transpose'" in explanation
    assert_same(
        tf.function(lambda x: f(x, tf.constant([1, 0])))(wave(2, 3)), tf.transpose(wave(2, 3))
    )


def test_lower_compiles_nothing_and_takes_specs():
    f = tf2hlo.jit_compile(lambda x: tf.tanh(x))
    assert "f32[2,3]" in f.lower(wave(2, 3)).to_text()
    assert "tanh" in f.lower(tf.TensorSpec([None, 3])).to_text()
    assert f.cache_info().compilations == 0


def test_keeps_the_name_and_the_signature():
    class Layer:
        @tf2hlo.jit_compile
        def call(self, x, training=False):
            """Doubles."""
            return x * 2

    assert (Layer.call.__name__, Layer.call.__doc__) == ("call", "Doubles.")
    assert list(inspect.signature(Layer().call).parameters) == ["x", "training"]
    assert Layer().call(tf.constant(2)) == 4
    layer = Layer()
    layer.call(wave(2))
    assert layer.call.cache_info().compilations == 1
    alive = weakref.ref(layer)
    del layer
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"backend": "tpu"}, ValueError),
        ({"precision": "low"}, ValueError),
        ({"freeze": "yes"}, ValueError),
        ({"frozen": True}, TypeError),
        ({"backend": "cuda"}, ValueError),
        ({"fallback": "yes"}, ValueError),
    ],
)
def test_bad_options(options, error):
    with pytest.raises(error, match=next(iter(options))):
        tf2hlo.jit_compile(**options)


def test_unsupported_ops_are_listed():
    f = tf2hlo.jit_compile(lambda x: tf.strings.length(tf.strings.as_string(x)))
    with pytest.raises(tf.errors.UnimplementedError, match="AsString, StringLength"):
        f(wave(2))


def test_xla_imports_without_tensorflow():
    code = "import sys, tf2hlo; tf2hlo.xla.XlaBuilder; assert 'tensorflow' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_public_names_load():
    assert all(getattr(tf2hlo, name) for name in tf2hlo.__all__)


def test_a_graph_beyond_a_limit_is_refused():
    with pytest.raises(tf.errors.UnimplementedError, match="65"):
        tf2hlo.jit_compile(lambda x: x + tf.ones([1] * 65))(1.0)
