"""With `fallback=True`, whatever TF runs does run: past our limits too."""

import functools

import pytest
import tensorflow as tf

import tf2hlo
from tests.jit.agreement import assert_same, scenarios, wave
from tf2hlo.xla import backends
from tf2hlo.xla.ir.limits import LimitError

fallback = functools.partial(tf2hlo.jit_compile, fallback=True)


def csr_product(values):
    indices = tf.constant([[0, 0], [1, 1]], tf.int64)
    m = tf.raw_ops.DenseToCSRSparseMatrix(dense_input=tf.linalg.diag(values * 2), indices=indices)
    return tf.sin(tf.raw_ops.SparseMatrixMatMul(a=m, b=tf.eye(2) + values))


def csr_matrices(compile):
    def in_a_loop(x):
        for _ in tf.range(2):
            x = csr_product(x)[0]
        return x

    f, x = compile(csr_product), wave(2)
    return f(x), tf.function(lambda x: f(x))(x), compile(in_a_loop)(x)


def too_many_axes(compile):
    f = compile(lambda x: tf.reduce_sum(tf.reshape(tf.reshape(tf.sin(x), [1] * 69 + [2]), [2])))
    with_constant = compile(lambda x: tf.reshape(tf.ones([1] * 65), []) + x)
    return f(wave(2)), with_constant(wave(2))


def too_deep(compile):
    def around(inner):
        return tf.function(lambda x: inner(x) + 1, autograph=False).get_concrete_function(wave(2))

    f = tf.sin
    for _ in range(66):
        f = around(f)
    return compile(f)(wave(2))


def an_axis_from_a_variable(compile):
    axis = tf.Variable(1)
    return compile(lambda x: tf.sin(tf.cumsum(x, axis)))(wave(2, 3))


def an_iterator_and_a_dataset_as_arguments(compile):
    rows = tf.data.Dataset.from_tensor_slices(wave(4, 2))
    step, iterator = compile(lambda it: tf.sin(next(it))), iter(rows)
    total = compile(lambda data: data.map(tf.cos).reduce(tf.zeros(2), tf.add))
    return step(iterator), step(iterator), total(rows)


def strings_in_variables_and_lists(compile):
    log = tf.Variable("")

    @compile
    def f(x):
        words = tf.TensorArray(tf.string, 2)
        for i in tf.range(2):
            words = words.write(i, tf.as_string(x[i] * 2))
        return tf.strings.length(log.assign(tf.strings.reduce_join(words.stack()) + log))

    return f(wave(2)), f(wave(2))


def ragged_and_sparse_tensors(compile):
    rows = tf.ragged.constant([[1.0, 2.0], [], [3.0]])
    return compile(lambda r: (tf.sin(r).to_tensor(), tf.sparse.softmax(r.to_sparse()), r[:, :1]))(
        rows
    )


@pytest.mark.parametrize("scenario", scenarios(globals()))
def test_agrees_with_tf_function(scenario):
    assert_same(scenario(fallback), scenario(tf.function))


def test_a_function_past_a_limit_reaches_no_xla_either():
    def f(x):
        return tf.unique_with_counts(x)[2] + tf.reshape(tf.ones([1] * 65, tf.int32), [])

    marked, x = tf.function(f, jit_compile=True), tf.constant([3, 1, 3])
    assert_same(fallback(marked)(x), f(x))
    assert "all of it stays in TF" in fallback(marked).explain(x)
    with tf2hlo.replace_xla(fallback=True):
        assert_same([marked(x), tf.function(lambda x: marked(x))(x)], [f(x)] * 2)


def test_a_limit_that_only_the_backend_meets(monkeypatch):
    def compile_or_refuse(module, *rest, original=backends.compile):
        if "tanh" in module.module.to_text():
            raise LimitError("a size is too long")
        return original(module, *rest)

    def f(x):
        return tf.sin(tf.strings.to_number(tf.as_string(tf.tanh(x))))

    monkeypatch.setattr(backends, "compile", compile_or_refuse)
    with pytest.raises(tf.errors.UnimplementedError, match="too long"):
        tf2hlo.jit_compile(tf.tanh)(wave(2))
    for g in (tf.tanh, f):
        assert_same([fallback(g)(wave(2)), tf.function(fallback(g))(wave(2))], [g(wave(2))] * 2)


def test_a_saved_model_keeps_the_shapes(tmp_path):
    module = tf.Module()
    module.f = fallback(csr_product, input_signature=[tf.TensorSpec([2])])
    tf.saved_model.save(module, tmp_path)
    assert_same(tf.saved_model.load(tmp_path).f(wave(2)), csr_product(wave(2)))


def summaries_in(folder):
    events = (
        x for path in folder.iterdir() for x in tf.compat.v1.train.summary_iterator(str(path))
    )
    values = [(x.tag, event.step, x.tensor) for event in events for x in event.summary.value]
    return {f"{tag} {step}": tf.make_ndarray(tensor) for tag, step, tensor in values}


@pytest.mark.parametrize("way", ["argument", "default step", "in a graph", "in place of XLA"])
def test_summaries(way, tmp_path):
    def train(compile, folder):
        w, count = tf.Variable(wave(3, 2)), tf.Variable(0, dtype=tf.int64)
        writer = tf.summary.create_file_writer(str(folder))

        @compile
        def step(x, number):
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum((x @ w) ** 2)
            w.assign_sub(0.1 * tape.gradient(loss, w))
            own = None if way == "default step" else number
            tf.summary.scalar("loss", loss, own)
            with tf.summary.record_if(number % 2 == 0):
                tf.summary.histogram("weights", w, own, buckets=3)
            count.assign_add(1)

        step = tf.function(lambda *a, f=step: f(*a)) if way == "in a graph" else step
        with writer.as_default(step=count):
            for number in tf.range(3, dtype=tf.int64):
                step(wave(4, 3), number)
        writer.close()
        return summaries_in(folder)

    want = train(tf.function, tmp_path / "tf")
    with tf2hlo.replace_xla(fallback=True):
        compile = tf.function(jit_compile=True) if "XLA" in way else fallback
        assert_same(train(compile, tmp_path / "ours"), want)
    assert len(want) == 5
