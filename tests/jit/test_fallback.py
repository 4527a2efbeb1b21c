"""`fallback=True`: what TF computes, with all that can compile in as few clusters as may be."""

import functools
import gc
import re

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf2hlo
from tests.jit.agreement import assert_same, in_tf, scenarios, wave

fallback = functools.partial(tf2hlo.jit_compile, fallback=True)
WORDS = tf.constant(["oak", "elm", "fir", "oak"])


def table():
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["oak", "fir"], [1, 2]), 0)


def strings_in_and_out(compile):
    f = compile(lambda s, x: tf.strings.join([s, tf.as_string(tf.argmax(x * x, 1))]))
    return f(WORDS, wave(4, 3)) == ["oak1", "elm1", "fir1", "oak0"], f(WORDS, wave(4, 3))[0] == ""


def a_table_before_variables(compile):
    rows, weights = table(), tf.Variable(wave(3, 2))
    f = compile(lambda s: tf.tanh(tf.gather(weights, rows.lookup(s))))
    return [f(WORDS), weights.assign(weights * 2), f(WORDS), f(WORDS[:1])]


def a_mutable_table_keeps_its_order(compile):
    seen = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, -1.0)

    @compile
    def f(key, x):
        before = seen.lookup(key + 1)
        seen.insert(key + 1, tf.sin(x) + before)
        return before * 2, seen.lookup(key + 1) * 3

    return [f(tf.constant([3], tf.int64), wave(1)) for _ in range(3)]


def updates_around_tf_nodes(compile):
    v, log = tf.Variable(1.0), []

    @compile
    def f(x):
        for _ in range(3):
            v.assign_add(in_tf(v * x, log))
            v.assign(v * 2)
        return v + 0

    return [f(tf.constant(2.0)), f(tf.constant(0.5)), tf.constant(log)]


def a_variable_that_tf_writes_too(compile):
    v = tf.Variable([1.0, 2.0, 3.0])

    @compile
    def f():
        first = v * 2
        tf.raw_ops.ResourceScatterNdUpdate(ref=v.handle, indices=[[0]], updates=in_tf(first[2:]))
        return first, v.assign(v + 1) * 3

    return [f(), f()]


def a_variable_that_changes_shape(compile):
    v = tf.Variable(wave(1), shape=[None])
    f = compile(lambda: tf.sin(v.assign(tf.concat([v, in_tf(v.assign(tf.tile(v, [2])))], 0))))
    return [f(), f()]


def one_variable_twice(compile):
    v = tf.Variable(1.0)
    f = compile(lambda a, x: in_tf(x) + a.assign_add(v * x))
    return [f(v, tf.constant(2.0)) for _ in range(2)]


def variables_made_on_the_first_call(compile):
    layer = keras.layers.Dense(2, kernel_initializer="ones")
    return compile(lambda x: layer(in_tf(x)))(wave(2, 3))


def a_result_of_unknown_rank(compile):
    f = compile(lambda x: tf.tanh(tf.reshape(tf.py_function(tf.sin, [x * 2], x.dtype) + 1, [-1])))
    return f(wave(2, 3))


def arguments_of_unknown_rank(compile):
    f = compile(lambda x: tf.sin(in_tf(x * 2)) + x, input_signature=[tf.TensorSpec(None)])
    return [f(wave(*shape)) for shape in [(2,), (2, 3), (3,)]]


def unknown_sizes(compile):
    def f(x):
        return tf.reshape(in_tf(x * 2), [tf.shape(x)[1], -1]) + 1

    f = compile(f, input_signature=[tf.TensorSpec([None, 3])])
    return [f(wave(rows, 3)) for rows in (1, 4)]


def an_axis_that_tf_computes(compile):
    f = compile(lambda x, order: tf.sin(tf.transpose(x + 1, in_tf(order))))
    return [f(wave(2, 3), tf.constant(order)) for order in ([0, 1], [1, 0])]


def an_axis_from_an_earlier_cluster(compile):
    def f(x):
        order = tf.range(tf.rank(x))[::-1] + tf.zeros_like(x, tf.int32)[0, 0]
        return tf.transpose(in_tf(tf.transpose(x, order)), order) * 2

    return compile(f)(wave(2, 3))


def a_loop_with_effects(compile):
    v, log = tf.Variable(0.0), []

    @compile
    def f(x):
        for i in tf.range(25):
            x = tf.sin(x) + in_tf(v.assign_add(tf.cast(i, tf.float32)), log)
            v.assign(v / 2)
        return x

    return [f(wave(3)), tf.constant(log)]


def nested_loops_and_branches(compile):
    rows, w = table(), tf.Variable(wave(3, 3))

    @compile
    def f(words, x):
        results = tf.TensorArray(tf.float32, 0, dynamic_size=True)
        for word in words:
            for _ in tf.range(rows.lookup(word)):
                x = tf.tanh(x @ w)
            if tf.reduce_sum(x) > 0:
                x = x * tf.cast(tf.strings.length(word), tf.float32)
            results = results.write(results.size(), x)
        return results.stack() + 1

    return f(WORDS, wave(2, 3))


def a_loop_whose_state_grows(compile):
    def f(x):
        def body(y):
            return [tf.concat([y, in_tf(y * 2)], 0)]

        return tf.while_loop(lambda y: tf.size(y) < 9, body, [x], [tf.TensorShape([None])])

    return compile(f)(wave(2))


def a_switch_with_strings(compile):
    def f(i, x):
        branches = [lambda: tf.as_string(x * 2), lambda: tf.as_string(-x), lambda: WORDS[:3]]
        return tf.strings.length(tf.switch_case(i, branches)) * 2

    return [compile(f)(tf.constant(i), wave(3)) for i in range(3)]


def branches_of_different_rank(compile):
    f = compile(lambda x: tf.cond(x[0] > 0, lambda: x[None] * 2, lambda: tf.sin(x)) + 1)
    return [f(wave(3)), f(-wave(3))]


def a_loop_over_a_dataset(compile):
    total = tf.Variable(0.0)

    @compile
    def f(x):
        for row in tf.data.Dataset.from_tensor_slices(x * 2).map(lambda y: y + 1):
            total.assign_add(tf.reduce_sum(tf.sin(row)))
        return total * 2

    return [f(wave(4, 3)), f(wave(4, 3))]


def a_list_that_spans_a_tf_node(compile):
    def f(x):
        items = tf.TensorArray(x.dtype, 2).write(0, x * 2)
        return items.write(1, in_tf(items.read(0) + 1)).stack() * 3

    return compile(f)(wave(3))


def nested_functions(compile):
    v, log = tf.Variable(1.0), []
    inner = tf.function(lambda x: v.assign_add(in_tf(x * v, log)) * 2)
    f = compile(lambda x: [inner(x), tf.function(lambda: inner(x + 1))(), v.assign(v * 3)])
    return [f(tf.constant(2.0)), tf.constant(log)]


def inside_a_graph_and_its_loop(compile):
    v = tf.Variable(1.0)
    f = compile(lambda x: v.assign_add(in_tf(x * v)))

    @tf.function
    def outer(x):
        for _ in tf.range(3):
            x = f(x) + v.assign(v / 4)
        return x, v + 0

    return outer(tf.constant(2.0))


def seeded_streams_on_both_sides(compile):
    tf.random.set_seed(3)
    f = compile(lambda x: in_tf(x + tf.random.uniform([3], seed=1)) * tf.random.normal([3], seed=2))
    results = [f(wave(3)), f(wave(3))]
    tf.random.set_seed(None)
    return results


def composite_tensors(compile):
    def f(text, x):
        lengths = tf.strings.length(tf.strings.split(text))
        return lengths * 2, tf.sparse.reorder(tf.sparse.from_dense(tf.nn.relu(x))), None

    return compile(f)(tf.constant(["an old oak", "elm"]), wave(2, 3))


def an_iterator_as_an_argument(compile):
    batches = iter(tf.data.Dataset.range(9).batch(2))
    f = compile(lambda batches: tf.reduce_sum(next(batches) * 2) + next(batches)[0])
    return f(batches), f(batches)


def a_critical_section(compile):
    section, v = tf.CriticalSection(), tf.Variable(1.0)
    f = compile(lambda x: section.execute(lambda: v.assign_add(v * x) + 1) * 2)
    return f(tf.constant(2.0)), f(tf.constant(2.0))


def no_result(compile):
    log = []
    return [compile(lambda x: [in_tf(x * 2, log)].clear())(wave(2)), tf.constant(log)]


@pytest.mark.parametrize("scenario", scenarios(globals()))
def test_agrees_with_tf_function(scenario):
    assert_same(scenario(fallback), scenario(tf.function))


def layout(f, *args):
    """The number of clusters, and the ops that stay in TF."""
    text = f.explain(*args)
    return int(re.search(r"clusters (\d+)", text)[1]), re.findall(r"^  (\w+) '", text, re.MULTILINE)


def test_parallel_paths_share_clusters():
    w = tf.Variable(wave(3, 3))

    def f(x):
        return tf.add_n([in_tf(tf.sin(x @ w + i)) @ w for i in range(5)]) + tf.cos(x)

    assert layout(fallback(f), wave(2, 3)) == (2, ["PyFunc"] * 5)


def test_weights_are_read_where_they_are_used():
    rows, model = table(), keras.Sequential([keras.layers.Embedding(3, 4), keras.layers.Dense(2)])
    assert layout(fallback(lambda s: model(rows.lookup(s))), WORDS) == (1, ["LookupTableFindV2"])


def test_a_loop_that_compiles_is_not_split():
    def f(x):
        return tf.map_fn(tf.cumsum, in_tf(x))

    assert layout(fallback(f), wave(2, 3)) == (1, ["PyFunc"])


def test_explain_gives_reasons_and_looks_into_loops():
    @fallback
    def f(x):
        for _ in tf.range(2):
            x = tf.sin(x)
            tf.print(x, name="show")
        return tf.py_function(tf.sin, [x], x.dtype, name="opaque") + 1

    text = f.explain(wave(3))
    assert re.search(r"While 'while': it holds StringFormat", text)
    assert re.search(r"PrintV2 '.*' in while_body.*: the op has no kernel \(.*test_fallback", text)
    assert re.search(r"Add\w* '\w+': the rank of 'opaque' is not known", text), text
    assert "Sin '" not in text
    with pytest.raises(ValueError, match="split"):
        f.lower(wave(3))
    assert any("while/Sin" in str(kernel.nodes) for kernel in f.profile(wave(3)).kernels)


def test_a_function_that_compiles_whole_is_one_op():
    f = fallback(lambda x: tf.sin(x) + 1)
    assert "nothing stays in TF" in f.explain(wave(3)) and "sine" in f.lower(wave(3)).to_text()


def test_prints_in_order(capfd):
    @fallback
    def f(x):
        for i in tf.range(3):
            tf.print("trip", i * 2)
        tf.print("end", x + 1)

    f(tf.constant(6))
    assert re.findall(r"(?:trip|end) \d", capfd.readouterr().err) == [
        "trip 0",
        "trip 2",
        "trip 4",
        "end 7",
    ]


def test_a_failed_assertion_stops_later_effects():
    log = []

    @fallback
    def f(x):
        tf.debugging.assert_positive(x * 2, name="check")
        return in_tf(x, log)

    with pytest.raises(tf.errors.InvalidArgumentError, match="check"):
        f(-tf.ones(2))
    assert not log and f(tf.ones(2))[0] == 1


def test_a_wrong_declared_shape_is_an_error():
    def f(x):
        y = tf.numpy_function(lambda x: x[:1], [x], x.dtype)
        y.set_shape([1000])
        return y * 2

    with pytest.raises(tf.errors.InvalidArgumentError):
        fallback(f)(wave(1000))


def test_counts_compilations_and_hits():
    f = fallback(lambda x: in_tf(x * 2) + 1, input_signature=[tf.TensorSpec([None])])
    for size in (1, 2, 3):
        f(wave(size))
    assert (f.cache_info().compilations, f.cache_info().hits) == (2, 2)


def test_freeze_holds_on_both_sides():
    w, calls, names = tf.Variable(wave(3)), tf.Variable(0), tf.Variable(["a"])

    @fallback(freeze=True)
    def f(x):
        rows = tf.gather(w, tf.numpy_function(lambda: np.int32([1]), [], tf.int32))
        return in_tf(x * w) + w + rows, calls.assign_add(tf.strings.length(names)[0])

    first = f(wave(3))
    w.assign(tf.zeros(3))
    assert_same(f(wave(3)), (first[0], tf.constant(2)))


def test_the_error_without_it_mentions_it():
    for f in (tf.as_string, lambda x: tf.constant("text")):
        with pytest.raises(tf.errors.UnimplementedError, match="fallback=True"):
            tf2hlo.jit_compile(f)(wave(2))


def test_a_graph_outlives_the_function_and_is_saved(tmp_path):
    module = tf.Module()
    module.rows, module.weights = table(), tf.Variable(wave(3, 2))

    def f(words):
        return tf.tanh(tf.gather(module.weights, module.rows.lookup(words)))

    module.f = tf.function(lambda s: fallback(f)(s), [tf.TensorSpec([None], tf.string)])
    module.f.get_concrete_function()
    gc.collect()
    tf.saved_model.save(module, str(tmp_path))
    loaded = tf.saved_model.load(str(tmp_path))
    assert_same([module.f(WORDS), loaded.f(WORDS)], [f(WORDS)] * 2)


@pytest.mark.slow
def test_a_long_chain_needs_no_recursion():
    def f(x):
        for i in range(1500):
            x = tf.identity(x) + 1 if i % 500 else in_tf(x)
        return x

    assert fallback(f, backend="interpreter")(tf.constant(0)) == 1497


def test_keras_fits_a_model_that_takes_text():
    text, labels = tf.constant(["an old oak", "elm", "fir and oak", "an elm", "oak"]), wave(5)

    def scenario(prepare):
        keras.utils.set_random_seed(0)
        layers = [
            keras.layers.TextVectorization(vocabulary=["oak", "elm", "an"]),
            keras.layers.Embedding(5, 3, mask_zero=True),
            keras.layers.GlobalAveragePooling1D(),
            keras.layers.Dense(1),
        ]
        model = keras.Sequential([keras.Input((), dtype="string"), *layers])
        model.compile("sgd", "mse")
        prepare(model).fit(text, labels, epochs=3, shuffle=False, verbose=0)
        scores = model.evaluate(text, labels, verbose=0), model.predict(text, verbose=0)
        return model, [scores, model.get_weights()]

    model, results = scenario(functools.partial(tf2hlo.jit_compile_model, fallback=True))
    assert_same(results, scenario(lambda model: model)[1])
    assert model.train_step.cache_info().compilations
    tf.random.set_seed(None)
