"""What the table cannot show of cuDNN's RNN ops: Keras's use of them, dropout, and mistakes."""

import contextlib
from unittest import mock

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from keras.src.backend.tensorflow import rnn

import tf2hlo
from tests.kernels.array_inputs import i32, wave, with_gradients
from tests.kernels.cudnn_networks import Network, with_plain_ops, with_the_op
from tests.kernels.harness import assert_same, traced_ops
from tests.kernels.samples import raw, samples
from tf2hlo.graph import from_concrete_function
from tf2hlo.xla.cpu.machine.target import current_target
from tf2hlo.xla.options import CompilerOptions
from tf2hlo.xla.passes.forks import fork_rows
from tf2hlo.xla.passes.pipeline import Pipeline
from tf2hlo.xla.passes.standard import early_passes

slow = pytest.mark.slow
PADDED = wave(3, 4, 5) * (np.arange(4)[:, None] < i32([4, 1, 3])[:, None, None])
ANY_SEQUENCES = [tf.TensorSpec([None, None, 5])]


@contextlib.contextmanager
def keras_sees_a_gpu():
    with mock.patch.object(rnn, "_is_gpu_available", lambda: True):
        yield


def assert_all_same(got, want):
    for x, y in zip(tf.nest.flatten(got), tf.nest.flatten(want), strict=True):
        assert_same(x, y, 1e-5, 1e-5)


def model_of(*stack):
    model = keras.Sequential([keras.Input((None, 5)), *stack])
    model.set_weights([wave(*x.shape) / 2 for x in model.weights])
    return model


def gradients_of(function, variables):
    def run(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = function(x)
            loss = tf.reduce_sum(tf.sin(y))
        return y, tape.gradient(loss, [x, *variables])

    return run


MODELS = {
    "lstm": lambda: model_of(layers.LSTM(3)),
    "gru": lambda: model_of(layers.GRU(3, return_sequences=True)),
    "masked": lambda: model_of(
        layers.Masking(),
        layers.Bidirectional(layers.LSTM(3, return_sequences=True)),
        layers.GRU(2, go_backwards=True),
    ),
}


@pytest.mark.parametrize(
    ("name", "tape"),
    [
        ("lstm", "inside"),
        ("gru", "outside"),
        pytest.param("masked", "inside", marks=slow),
        pytest.param("masked", "outside", marks=slow),
    ],
)
def test_keras_agrees_with_its_own_loop(name, tape):
    model = MODELS[name]()
    variables, batches = model.trainable_variables, [*map(tf.constant, (PADDED, PADDED[1:, :2]))]
    want = [gradients_of(model, variables)(x) for x in batches]
    function = gradients_of(model, variables) if tape == "inside" else lambda x: model(x)
    compiled = tf2hlo.jit_compile(function, input_signature=ANY_SEQUENCES)
    run = compiled if tape == "inside" else gradients_of(compiled, variables)
    with keras_sees_a_gpu():
        assert_all_same([run(x) for x in batches], want)
    graph = from_concrete_function(compiled.tf_function.get_concrete_function())
    assert "CudnnRNNV3" in traced_ops(graph)


def test_a_model_that_was_exported_beside_a_gpu_loads(tmp_path):
    model = model_of(layers.Masking(), layers.GRU(3))
    with keras_sees_a_gpu():
        model.export(tmp_path, verbose=False)
    assert b"CudnnRNNV3" in (tmp_path / "saved_model.pb").read_bytes()
    loaded = tf2hlo.load(tmp_path)
    assert_all_same(loaded(PADDED), model(PADDED))
    with pytest.raises(tf.errors.InvalidArgumentError, match="use_cudnn=False"):
        loaded(PADDED[:, ::-1])


@pytest.mark.parametrize("layer", [layers.LSTM, layers.GRU])
def test_a_keras_layer_forks_and_needs_no_mask_and_no_copies(layer):
    model = model_of(layer(64))
    with keras_sees_a_gpu():
        step = tf2hlo.jit_compile(gradients_of(model, model.trainable_variables))
        module = step.lower(*ANY_SEQUENCES)
    passes = Pipeline(*early_passes(for_loops=[fork_rows]))
    entry = passes.run(module, CompilerOptions(target=current_target())).entry
    everything = [x for computation in entry.nested() for x in computation.instructions]
    assert [x.opcode for x in entry.instructions].count("fork") == 2
    assert not {"select", "check"} & {x.opcode for x in everything}
    joined = [x.shape for x in entry.instructions if x.opcode == "concatenate"]
    assert not any(shape.is_static and shape.size > 8 * 64 for shape in joined), "beyond the biases"


@pytest.mark.parametrize("tape", ["inside", "outside"])
def test_dropout_and_its_gradient_share_a_mask(tape):
    """The second layer passes its positive input on, and so shows the mask."""
    network, rate = Network("rnn_relu", layers=2, units=8, steps=2), 0.25
    ((x, h, c, params),) = samples([np.float32], *network.shapes(64), low=0.1, high=1)
    matrices, biases = network.canonical(params)
    pieces = *matrices[:2], tf.eye(8), 0 * matrices[3], *biases[:2], tf.zeros(16)
    arguments = tf.constant(x), tf.concat([tf.reshape(y, [-1]) for y in pieces], 0)

    def output(x, params, **options):
        return with_the_op(network, x, h, c, params, dropout=rate, **options)[0]

    compile_ = tf2hlo.jit_compile(backend="interpreter")
    run = compile_(with_gradients(output)) if tape == "inside" else with_gradients(compile_(output))
    masks = []
    for _ in range(2):
        got = run(*arguments)
        masks.append(kept := got[0][0].numpy() > 0)
        assert abs(kept.mean() - (1 - rate)) < 0.08  # Six standard deviations.
        scales = [np.float32(kept / (1 - rate))]
        oracle = with_gradients(
            lambda x, w, s=scales: with_plain_ops(network, x, h, c, w, None, s)[0]
        )
        assert_all_same(got, oracle(*arguments))
    assert (masks[0] != masks[1]).any()
    inferred = compile_(lambda *given: output(*given, is_training=False))(*arguments)
    assert_all_same(inferred, with_plain_ops(network, x, h, c, arguments[1])[0])


def test_padding_may_hold_anything():
    network, lengths = Network(directions=2), i32([1, 3])
    ((x, *others),) = samples([np.float32], *network.shapes(2), low=-0.5, high=0.5)
    want = with_gradients(lambda *given: with_plain_ops(network, *given, lengths))(
        *map(tf.constant, (x, *others))
    )
    x[1:, 0] = np.nan
    run = with_gradients(lambda *given: with_the_op(network, *given, lengths))
    assert_all_same(tf2hlo.jit_compile(run, backend="interpreter")(x, *others), want)


def test_the_gradient_of_a_forward_op_that_cudnn_ran():
    network = Network()
    arrays = [*map(tf.constant, samples([np.float32], *network.shapes(2), low=-0.5, high=0.5)[0])]
    results, want = with_gradients(lambda *given: with_plain_ops(network, *given))(*arrays)

    @tf2hlo.jit_compile(backend="interpreter")
    def backward(opaque):
        return raw("CudnnRNNBackprop", *arrays, *results, *(2 * y for y in results), opaque)

    assert_all_same(backward(wave(77)), want)


@pytest.mark.parametrize("hides_rank", [False, True])
def test_tf_runs_both_the_op_and_its_gradient_or_neither(hides_rank):
    @tf.custom_gradient
    def through_python(y):
        def backward(dy):
            dy = tf.py_function(tf.identity, [dy], dy.dtype)
            return dy if hides_rank else tf.ensure_shape(dy, y.shape)

        return y, backward

    network = Network("rnn_tanh")
    x, h, c, params = map(tf.constant, (wave(*shape) for shape in network.shapes(2)))

    def step(run):
        return with_gradients(lambda x: through_python(run(network, x, h, c, params)[0]))

    compiled = tf2hlo.jit_compile(step(with_the_op), backend="interpreter", fallback=True)
    assert ("needs cuDNN's reserve_space" in compiled.explain(x)) == hides_rank
    if not hides_rank:
        assert_all_same(compiled(x), step(with_plain_ops)(x))


X, H, C, PARAMS = (wave(*shape) for shape in Network().shapes(2))
MISTAKES = {
    "params has the wrong size": {"params": PARAMS[1:]},
    "input_h does not fit": {"input_h": H[:, :1]},
    "input_c does not fit": {"input_c": C[..., :3]},
    "a state for each direction": {"direction": "bidirectional"},
    "at least one step": {"input": X[:0]},
    "at least one layer": {"input_h": H[:0], "input_c": C[:0]},
    "an input for each unit": {"input_mode": "skip_input"},
    "num_proj is 9, but there are 4 units": {"num_proj": 9},
    "dropout must be in": {"dropout": 1.5},
    "sequence_lengths does not fit": {"sequence_lengths": i32([3])},
    r"sequence length 4 is not in \[0, 4\)": {"sequence_lengths": i32([3, 4])},
    "sequence length -1": {"sequence_lengths": i32([-1, 2])},
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_mistake_names_the_node_and_the_cause(cause):
    usual = {"input": X, "input_h": H, "input_c": C, "params": PARAMS, "sequence_lengths": [3, 2]}
    run = tf2hlo.jit_compile(lambda: tf.raw_ops.CudnnRNNV3(**usual | MISTAKES[cause]).output)
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"CudnnRNNV3.*{cause}"):
        run()
