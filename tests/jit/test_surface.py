"""A compiled function does what the documentation and the guide of `tf.function` show."""

import copy
import gc
import inspect
import weakref

import keras
import pytest
import tensorflow as tf

import tf2hlo
from tests.jit.agreement import assert_same, assert_scenario_agrees, scenarios, wave

ROWS = tf.TensorSpec([None, 3], name="x")


def module_of(decorate):
    class Net(tf.Module):
        def __init__(self):
            self.w, self.calls = tf.Variable(wave(3, 2)), tf.Variable(0)
            self.attribute = decorate(lambda x, scale=2.0: {"y": x @ self.w * scale})

        @decorate(input_signature=[ROWS])
        def __call__(self, x):
            self.calls.assign_add(1)
            return tf.tanh(x @ self.w)

        @decorate
        def traced_by_use(self, x, training=False):
            return self(x) * (2.0 if training else 1.0)

    return Net()


def concrete_functions(compile):
    f = compile(lambda x, power=2, *, shift=0.0: x**power + shift)
    squared, cubed = f.get_concrete_function(ROWS), f.get_concrete_function(wave(2), 3)
    assert squared is f.get_concrete_function(ROWS) and squared is not cubed
    assert isinstance(squared, tf.types.experimental.ConcreteFunction)
    assert squared.structured_input_signature == ((ROWS, 2), {"shift": 0.0})
    assert squared.structured_outputs.shape.as_list() == [None, 3]
    assert "Pow" in [op.type for op in squared.graph.get_operations()]
    assert "ConcreteFunction" in str(squared) and squared.function_def.signature.input_arg
    with pytest.raises(TypeError):
        cubed(wave(2), 4)
    return (
        squared(wave(2, 3)),
        squared(x=wave(1, 3)),
        cubed(wave(2)),
        tf.function(lambda: cubed(wave(2)))(),
    )


def a_concrete_function_of_any_rank(compile):
    f = compile(tf.cumsum).get_concrete_function(tf.TensorSpec(None))
    return f(wave(3)), f(wave(2, 2)), compile(lambda x: f(x) + 1)(wave(2))


def the_gradient_of_a_concrete_function(compile):
    net, x = module_of(compile), wave(2, 3)
    f = net.__call__.get_concrete_function()
    assert len(f.variables) == 2 and f.trainable_variables[-1] in (net.w, net.calls)
    with tf.GradientTape() as tape:
        y = f(x)
    return y, tape.gradient(y, net.w)


def describing_itself(compile):
    def double(a):
        """Doubles."""
        return a + a

    f = compile(double)
    assert isinstance(f, tf.types.experimental.PolymorphicFunction)
    assert (f.python_function, f.name, f.__doc__, f.input_signature) == (
        double,
        "double",
        "Doubles.",
        None,
    )
    assert list(f.function_type.parameters) == f.function_spec.arg_names == ["a"]
    f(tf.constant(1)), f(tf.constant(2)), f(tf.constant(1.5))
    text = f.pretty_printed_concrete_signatures()
    assert "tf.int32" in text and "tf.float32" in text
    assert "def tf__double" in tf.autograph.to_code(f.python_function)
    assert compile(double, input_signature=[ROWS]).input_signature == (ROWS,)
    return f.experimental_get_tracing_count()


def without_autograph(compile):
    with pytest.raises(TypeError, match="symbolic"):
        compile(lambda x: x if x > 0 else -x, autograph=False)(tf.constant(1))
    options = tf.autograph.experimental.Feature.EQUALITY_OPERATORS
    return compile(tf.sin, experimental_autograph_options=options)(wave(2))


def methods(compile):
    net = module_of(compile)
    assert net.traced_by_use == net.traced_by_use != module_of(compile).traced_by_use
    assert list(inspect.signature(net.traced_by_use).parameters) == ["x", "training"]
    outer = tf.function(lambda f, x: f(x))
    results = [outer(net.traced_by_use, wave(2, 3)) for _ in range(2)]
    return (
        results,
        outer.experimental_get_tracing_count(),
        net.traced_by_use.experimental_get_tracing_count(),
    )


def a_copy_has_its_own_variables(compile):
    class Counter(tf.Module):
        def __init__(self):
            self.n, self.twice = tf.Variable(0), compile(_twice)

        @compile
        def add(self):
            return self.n.assign_add(1)

    first = Counter()
    first.add()
    second = copy.deepcopy(first)
    return second.add(), second.add(), first.add(), second.twice(3)


def _twice(x):
    return tf.multiply(x, 2)


def custom_types(compile):
    class Masked(tf.experimental.ExtensionType):
        __name__ = f"Masked{id(compile)}"
        values: tf.Tensor
        mask: tf.Tensor

        @compile
        def total(self):
            return tf.reduce_sum(tf.where(self.mask, self.values, 0.0))

    x = Masked(wave(3), tf.constant([True, False, True]))
    negated = compile(lambda x: Masked(-x.values, x.mask))
    return x.total(), negated.get_concrete_function(x)(x).values


def a_tensor_array_as_argument_and_result(compile):
    step = compile(lambda out, i, x: out.write(i, tf.tanh(x + out.read(i - 1))))

    @tf.function
    def run(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            out = tf.TensorArray(tf.float32, 3, element_shape=[2], clear_after_read=False)
            out = out.write(0, x[0])
            for i in tf.range(1, 3):
                out = step(out, i, x[i])
            y = out.stack()
        return y, tape.gradient(y, x)

    return run(wave(3, 2))


def a_tensor_array_of_uneven_rows_from_a_loop(compile):
    @compile
    def prefixes(out, x):
        for i in tf.range(3):
            out = out.write(i, x[: i + 1] * 2)
        return out

    total = compile(lambda rows: tf.reduce_sum(rows.concat()) * tf.cast(rows.size(), tf.float32))

    @tf.function
    def run(x):
        out = tf.TensorArray(x.dtype, 0, dynamic_size=True, infer_shape=False, element_shape=[None])
        for _ in tf.range(2):
            out = prefixes(out, x)
        return out.concat(), total(out)

    return run(wave(4))


def optionals(compile):
    f = compile(lambda x: tf.experimental.Optional.from_value(tf.sin(x.get_value())))
    return f(tf.experimental.Optional.from_value(wave(3))).get_value()


def a_random_generator(compile):
    generator = tf.random.Generator.from_seed(1)
    f = compile(lambda g: g.uniform([2]))
    return f(generator), f(generator), generator.uniform([2])


def a_keras_layer(compile):
    class Scale(keras.layers.Layer):
        def build(self, shape):
            self.w = self.add_weight(shape[-1:], "ones")

        @compile
        def call(self, x, training=False):
            return x * self.w * (2.0 if training else 1.0)

    return Scale()(wave(2, 3), training=True)


@pytest.mark.parametrize("scenario", scenarios(globals()))
def test_agrees_with_tf_function(scenario):
    assert_scenario_agrees(scenario)


SIGNATURES = {
    "none": lambda net: None,
    "function": lambda net: net.__call__,
    "concrete": lambda net: {"a": net.attribute.get_concrete_function(ROWS)},
}


@pytest.mark.parametrize("signatures", SIGNATURES)
def test_a_saved_module_keeps_its_functions_compiled(signatures, tmp_path):
    def scenario(compile):
        net, x = module_of(compile), wave(2, 3)
        net.attribute(x), net.attribute(x, 3.0), net.traced_by_use(x, True), net.traced_by_use(x)
        net.bare = net.attribute.get_concrete_function(x)
        tf.saved_model.save(net, tmp_path, SIGNATURES[signatures](net))
        loaded = tf.saved_model.load(tmp_path)
        loaded.w.assign(loaded.w * 2)
        served = {key: f(x=wave(4, 3)) for key, f in loaded.signatures.items()}
        called = loaded(wave(5, 3)), loaded.attribute(x, 3.0), loaded.traced_by_use(x, True)
        return served, called, loaded.bare(x), loaded.calls.value()

    want = scenario(tf.function)
    assert_same(scenario(tf2hlo.jit_compile), want)
    stored = (tmp_path / "saved_model.pb").read_bytes()
    assert b"Tf2hloCall" in stored and b"\x06MatMul" not in stored


def test_a_function_for_xla_is_saved_without_its_mark(tmp_path):
    module = tf.Module()
    module.f = tf2hlo.jit_compile(
        tf.function(
            tf.sin,
            [
                ROWS,
            ],
            jit_compile=True,
        )
    )
    tf.saved_model.save(module, tmp_path)
    assert_same(tf.saved_model.load(tmp_path).f(wave(2, 3)), tf.sin(wave(2, 3)))


def test_a_checkpoint_passes_over_it(tmp_path):
    net, other = module_of(tf2hlo.jit_compile), module_of(tf.function)
    net(wave(2, 3))
    tf.train.Checkpoint(other).restore(
        tf.train.Checkpoint(net).save(tmp_path / "a")
    ).assert_consumed()
    assert other.calls == 1 and len(net.variables) == 2


def test_a_concrete_function_shares_its_code_and_dies_with_its_owner():
    net = module_of(tf2hlo.jit_compile)
    net(wave(2, 3)), net.__call__.get_concrete_function()(wave(4, 3))
    assert net.__call__.cache_info().compilations == 1
    alive = weakref.ref(net.w)
    del net
    gc.collect()
    gc.collect()
    assert alive() is None


def test_compiler_ir():
    ir = tf2hlo.jit_compile(tf.tanh).experimental_get_compiler_ir(wave(2))
    assert "tanh" in ir() and b"tanh" in ir("hlo_serialized")
    with pytest.raises(ValueError, match="TF2HLO_DUMP_DIR"):
        ir(stage="optimized_hlo")


def test_only_the_list_of_a_tensor_array_stays_in_tf():
    step = tf2hlo.jit_compile(lambda rows: tf.sin(rows.read(0)))

    @tf.function
    def run(shape):
        return step(
            tf.TensorArray(tf.float32, 1, element_shape=shape, infer_shape=False).write(0, wave(2))
        )

    assert_same(run([2]), tf.sin(wave(2)))
    assert step.cache_info().compilations == 1
    with pytest.raises(
        tf.errors.UnimplementedError, match=r"(?s)Sin.*element_shape.*fallback=True"
    ):
        run(None)
