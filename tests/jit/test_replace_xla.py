"""`replace_xla`. XLA refuses `counts`, so a function that holds it has run elsewhere."""

import copy
import gc
import tempfile
import threading
import weakref

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

import tf2hlo
from tests.jit.agreement import assert_same, scenarios, wave
from tf2hlo.jit import replacement

IDS = tf.constant([3, 1, 3])


def for_xla(f, **options):
    return tf.function(f, jit_compile=True, **options)


def counts(x):
    return tf.unique_with_counts(x)[2]


def compilations():
    return replacement._counts.compilations


def is_refused_by_xla(call):
    try:
        call()
    except tf.errors.InvalidArgumentError as error:
        return "XLA_CPU_JIT" in error.message
    return False


def calls(compile):
    f = compile(lambda x, shift=1: counts(x) + shift)
    concrete = f.get_concrete_function(tf.TensorSpec([None], tf.int32))
    return (
        f(IDS),
        f(IDS),
        f(x=np.int32([1, 1]), shift=2),
        concrete(IDS),
        concrete.inference_fn(IDS, 1),
    )


def methods_that_make_variables(compile):
    class Tally:
        total = None

        @compile
        def add(self, x):
            self.total = tf.Variable(0) if self.total is None else self.total
            return self.total.assign_add(counts(x)[0])

    a, b = Tally(), Tally()
    return a.add(IDS), a.add(IDS), b.add(IDS), tf.function(lambda: b.add(IDS))()


def nested(compile):
    inner = compile(counts)
    middle = tf.function(lambda x: inner(x) * 2)
    return middle(IDS), compile(lambda x: middle(x) + 1)(IDS), tf.function(lambda x: middle(x))(IDS)


def in_plain_loops_and_branches(compile):
    f = compile(lambda x: counts(x)[0])

    @tf.function
    def outer(x):
        total = 0
        for i in tf.range(4):
            total += f(x * i) if i % 2 == 0 else -1
        return total

    return outer(IDS)


def in_datasets(compile):
    rows, f = tf.data.Dataset.from_tensor_slices([IDS, IDS // 2]), compile(counts)
    return list(rows.map(f)), tf.function(lambda: rows.map(f).reduce(0, lambda a, b: a + b[0]))()


def in_a_dataset_that_is_checkpointed(compile):
    f = compile(counts)
    rows = iter(tf.data.Dataset.from_tensor_slices([IDS, IDS // 2]).map(lambda x: f(x)))
    with tempfile.TemporaryDirectory() as folder:
        checkpoint = tf.train.Checkpoint(rows=rows)
        first, path = next(rows), checkpoint.save(f"{folder}/rows")
        second = next(rows)
        checkpoint.restore(path)
        return first, second, next(rows)


def an_axis_and_a_rank_from_the_outer_run(compile):
    f = compile(lambda x, axis: tf.cumsum(x, axis) * tf.cast(counts(IDS)[0], x.dtype))
    outer = tf.function(lambda *a: f(*a), [tf.TensorSpec(None), tf.TensorSpec((), tf.int32)])
    return outer(wave(2, 3), 0), outer(wave(2, 3), 1), outer(wave(4), 0)


def gradients(compile):
    w = tf.Variable(wave(3, 3))

    @compile
    def f(x):
        for _ in tf.range(counts(IDS)[0]):
            x = tf.tanh(x @ w) if x[0, 0] > 0 else tf.transpose(tf.concat([x[1:], x[:1]], 0))
        return tf.reduce_sum(x, 1)

    def derive(f, x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = f(x) ** 2
        return tape.gradient(y, [x, w])

    x = wave(3, 3)
    return (
        derive(f, x),
        derive(tf.function(lambda x: f(x)), x),
        tf.function(lambda x: derive(f, x))(x),
    )


def dropout_and_its_gradient_in_a_plain_step(compile):
    f = compile(lambda x: tf.nn.dropout(x, 0.5))

    @tf.function
    def step(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = f(x)
        return tape.gradient(y, x) - y

    return step(tf.ones([64]))


def in_a_session(compile):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        f, x = compile(lambda x: x * tf.cast(counts([3, 3])[0], x.dtype)), tf.constant([1.0, 2.0])
        return session.run([f(x), tf.gradients(f(x), x), tf.function(lambda x: f(x) + 1)(x)])


def imported(compile):
    f = compile(counts)
    graph_def = (
        tf.function(lambda x: tf.identity(f(x), "y"))
        .get_concrete_function(IDS)
        .graph.as_graph_def()
    )

    def body(x):
        return tf.graph_util.import_graph_def(graph_def, {"x": x}, ["y:0"])

    return tf.compat.v1.wrap_function(body, [tf.TensorSpec([3], tf.int32)])(IDS)


def a_branch_that_cannot_compile_and_is_not_taken(compile):
    text = compile(lambda x: tf.strings.length(tf.as_string(x)))
    f = compile(lambda x: counts(x)[0])
    return tf.function(lambda x: text(x[0]) if x[0] < 0 else f(x))(IDS)


def around_a_compiled_function(compile):
    inner = tf2hlo.jit_compile(counts) if compile is for_xla else counts
    return compile(lambda x: inner(x) + 1)(IDS)


def under_a_strategy(compile):
    strategy, f = tf.distribute.MirroredStrategy(["CPU:0"]), compile(counts)
    return strategy.run(f, (IDS,)), tf.function(lambda: strategy.run(f, (IDS,)))()


def seeded_draws_of_tensorflow_probability(compile):
    import tensorflow_probability as tfp

    return compile(lambda seed: tfp.distributions.Gamma([0.5, 3.0], 1.0).sample(3, seed=seed))(
        IDS[:2]
    )


@pytest.mark.parametrize("scenario", scenarios(globals()))
def test_agrees_with_plain_tf(scenario):
    want, before = scenario(tf.function), compilations()
    with tf2hlo.replace_xla():
        assert_same(scenario(for_xla), want)
    assert compilations() > before


@pytest.mark.parametrize("wrap", [lambda f: f, lambda f: tf.function(lambda x: f(x))])
@pytest.mark.parametrize("is_traced_before", [False, True])
def test_it_holds_only_inside_its_block_and_traces_nothing_again(wrap, is_traced_before):
    f = wrap(for_xla(counts))
    assert not is_traced_before or is_refused_by_xla(lambda: f(IDS))
    for _ in range(2):
        with tf2hlo.replace_xla():
            assert_same([f(IDS), f(IDS)], [counts(IDS)] * 2)
        assert is_refused_by_xla(lambda: f(IDS))
    assert f.experimental_get_tracing_count() == 1


def test_leaving_restores_every_class():
    from keras.src.backend.tensorflow.trainer import Trainer

    f = for_xla(tf.sin)
    classes = (
        type(f),
        type(concrete := f.get_concrete_function(1.0)),
        type(concrete.inference_fn),
        *Trainer.__mro__,
    )
    before = [dict(vars(x)) for x in classes]
    with pytest.raises(ZeroDivisionError), tf2hlo.replace_xla():
        tf2hlo.replace_xla(precision="high")
        raise ZeroDivisionError
    assert [dict(vars(x)) for x in classes] == before


def test_the_innermost_options_hold_in_every_thread():
    f, seen = for_xla(lambda x: tf.strings.length(tf.as_string(x))), []
    with tf2hlo.replace_xla():
        with tf2hlo.replace_xla(fallback=True):
            thread = threading.Thread(
                target=lambda: seen.extend([f(12), tf.function(lambda: f(1))()])
            )
            thread.start(), thread.join()
        for call in (f, tf.function(lambda x: f(x))):
            for error in (tf.errors.UnimplementedError, tf.errors.InvalidArgumentError):
                with pytest.raises(error, match=r"(?s)unsupported operations.*AsString.*fallback"):
                    call(12)
    assert seen == [2, 1]


def test_a_block_outlasts_one_that_another_thread_began_earlier():
    first, later = tf2hlo.replace_xla(), []
    thread = threading.Thread(target=lambda: later.append(tf2hlo.replace_xla()))
    thread.start(), thread.join()
    with later[0]:
        first.__exit__()
        assert_same(for_xla(counts)(IDS), counts(IDS))
    assert is_refused_by_xla(lambda: for_xla(counts)(IDS))


@pytest.mark.parametrize(
    ("options", "error"), [({"input_signature": []}, TypeError), ({"backend": "tpu"}, ValueError)]
)
def test_a_bad_option_replaces_nothing(options, error):
    with pytest.raises(error, match=next(iter(options))):
        tf2hlo.replace_xla(**options)
    assert is_refused_by_xla(lambda: for_xla(counts)(IDS))


def test_plain_functions_are_untouched():
    @tf.function
    def outer(x):
        return tf.gather(wave(2), for_xla(tf.abs)(x))

    before = compilations()
    with tf2hlo.replace_xla():
        tf.function(tf.sin)(wave(2)), tf.function(tf.cos, jit_compile=False)(wave(2))
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"test_replace_xla.py.*in outer"):
            outer(IDS)
    assert compilations() == before + 1


def test_saved_models(tmp_path):
    module = tf.Module()
    module.w = tf.Variable([10, 100])
    module.inner = for_xla(
        lambda x: counts(x) * module.w, input_signature=[tf.TensorSpec([None], tf.int32)]
    )
    hidden = for_xla(lambda x: module.w.assign_add(counts(x)))
    module.outer = tf.function(lambda x: hidden(x) + 1, module.inner.input_signature)
    with tf2hlo.replace_xla():
        module.inner(IDS)
        tf.saved_model.save(module, tmp_path, module.inner)
    assert b"Tf2hloCall" not in (tmp_path / "saved_model.pb").read_bytes()
    loaded = tf.saved_model.load(tmp_path)
    served = loaded.signatures["serving_default"]
    assert is_refused_by_xla(lambda: served(x=IDS))
    with tf2hlo.replace_xla():
        got = loaded.inner(IDS), loaded.outer(IDS), loaded.inner(IDS), served(x=IDS)["output_0"]
    assert_same(got, tuple(np.int32([[20, 100], [13, 102], [24, 101], [24, 101]])))


def test_freeze():
    w = tf.Variable(2.0)
    f = for_xla(lambda x: x * w)
    calls = f, tf.function(lambda x: f(x))
    with tf2hlo.replace_xla(freeze=True):
        first = [call(wave(2)) for call in calls]
        w.assign(3.0)
        assert_same([call(wave(2)) for call in calls], first)


def test_functions_can_be_copied_and_freed():
    w = tf.Variable(2.0)
    f, alive = for_xla(lambda x, own=w: x * own), weakref.ref(w)
    outer = tf.function(lambda x, f=f: f(x))
    with tf2hlo.replace_xla():
        f(wave(2)), f(wave(2)), outer(wave(2))
        assert not copy.deepcopy(vars(f)["_tf2hlo"])
        del w, f, outer
        gc.collect()
        gc.collect()
        assert alive() is None


def test_without_it_xla_names_the_remedy():
    inner = tf2hlo.jit_compile(tf.sin)
    outer = for_xla(lambda x: inner(x))
    for call in (outer, tf.function(lambda x: outer(x))):
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"tf2hlo\.replace_xla\(\)"):
            call(wave(2))
    with tf2hlo.replace_xla():
        assert_same(outer(wave(2)), tf.sin(wave(2)))


def trained(library, layer="Dense", **options):
    library.utils.set_random_seed(0)
    model = library.Sequential(
        [library.Input((2, 4)), getattr(library.layers, layer)(3), library.layers.Flatten()]
    )
    model.compile("adam", "mse", **options)
    tf.random.set_seed(None)
    x = wave(10, 2, 4)
    history = model.fit(x, wave(10, *model.output_shape[1:]), 4, epochs=2, shuffle=False, verbose=0)
    return model, (history.history["loss"], model.predict(x, verbose=0))


@pytest.mark.parametrize(
    ("library", "layer", "options"),
    [
        (keras, "Dense", {"jit_compile": True}),
        (keras, "Dense", {"jit_compile": True, "steps_per_execution": 2}),
        (keras, "Dense", {}),
        (keras, "GRU", {"jit_compile": True}),
        (tf_keras, "Dense", {"jit_compile": True}),
    ],
)
def test_keras(library, layer, options):
    _, want = trained(library, layer, **options | {"jit_compile": False})
    before = compilations()
    with tf2hlo.replace_xla():
        model, got = trained(library, layer, **options)
    assert_same(got, want)
    assert (inside := compilations()) > before
    model.fit(wave(3, 2, 4), wave(3, *model.output_shape[1:]), verbose=0)
    assert model.jit_compile == bool(options)
    assert compilations() == inside and "train_step" not in vars(model)


@pytest.mark.parametrize("options", [{}, {"jit_compile": True}])
def test_a_loaded_keras_model_trains_on(options, tmp_path):
    def resumed(**options):
        trained(keras, **options)[0].save(tmp_path / "a.keras")
        model = keras.models.load_model(tmp_path / "a.keras")
        return model.train_on_batch(wave(3, 2, 4), wave(3, 6)), model.optimizer.iterations.numpy()

    want = resumed(jit_compile=False)
    with tf2hlo.replace_xla():
        assert_same(resumed(**options), want)


@pytest.mark.parametrize("adopt", [lambda model: model, tf2hlo.jit_compile_model])
def test_a_keras_step_may_be_replaced_after_compile(adopt):
    with tf2hlo.replace_xla():
        model = adopt(keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)]))
        model.compile("sgd", "mse")
        model.predict_step = lambda x: counts(IDS)[None] + 7
        assert_same(model.predict(wave(1, 2), verbose=0), np.int32([[9, 8]]))
    assert_same(model.predict(wave(1, 2), verbose=0), np.int32([[9, 8]]))


def test_the_steps_of_a_keras_model_stay_its_own():
    with tf2hlo.replace_xla():
        model, _ = trained(keras)
        assert model.train_step.__func__ is keras.Model.train_step


def test_keras_by_default_keeps_what_does_not_compile_and_can_opt_out(tmp_path):
    class Spelled(keras.layers.Layer):
        def call(self, x):
            return tf.strings.to_number(tf.as_string(x)) * 2

    with tf2hlo.replace_xla():
        model, before = keras.Sequential([keras.Input((2,)), Spelled()]), compilations()
        assert_same(model.predict(wave(1, 2), verbose=0), wave(1, 2) * 2)
        assert compilations() == before + 1
        model.compile("sgd", "mse", jit_compile=False)
        model.predict(wave(3, 2), verbose=0)
        assert compilations() == before + 1
        model.layers[0].supports_jit = False
        with pytest.warns(UserWarning, match="doesn't support"):
            model.compile("sgd", "mse", jit_compile=True)
        model.predict(wave(3, 2), verbose=0)
        assert compilations() == before + 2
        model, _ = trained(keras)
        model.save(tmp_path / "a.keras"), model.export(tmp_path / "b", verbose=False)
    assert not keras.models.load_model(tmp_path / "a.keras").jit_compile
    assert b"Tf2hloCall" not in (tmp_path / "b" / "saved_model.pb").read_bytes()
