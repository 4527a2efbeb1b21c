import functools

import numpy as np
import tensorflow as tf

from tests.kernels.array_inputs import i32, with_gradients
from tests.kernels.cudnn_networks import Network, with_plain_ops, with_the_op
from tests.kernels.harness import case
from tests.kernels.samples import BF16, raw, samples

LENGTHS = i32([3, 0, 2])
DEEP = Network(layers=2, directions=2, steps=2)
PROJECTED = Network(layers=2, num_proj=3)


def trained(run, network):
    """The gradients too. Only an LSTM reads `c`."""

    def fn(x, h, c, params, *lengths):
        if network.rnn_mode == "lstm":
            return with_gradients(functools.partial(run, network))(x, h, c, params, *lengths)
        without_c = with_gradients(lambda x, h, *rest: run(network, x, h, c, *rest))
        return without_c(x, h, params, *lengths)

    return fn


def in_float64(fn):
    def run(*arrays):
        wide = (tf.cast(x, tf.float64) if x.dtype.is_floating else x for x in arrays)
        return [tf.cast(y, arrays[0].dtype) for y in tf.nest.flatten(fn(*wide))]

    return run


def row(id, network, *lengths, version="V3", dtype=np.float32, **options):
    (arrays,) = samples([dtype], *network.shapes(len(LENGTHS)), low=-0.5, high=0.5)
    ops = f"CudnnRNN{version}", f"CudnnRNNBackprop{version}"
    fn = trained(functools.partial(with_the_op, op=ops[0]), network)
    oracle = in_float64(trained(with_plain_ops, network))
    return case(ops, fn, *arrays, *lengths, id=id, oracle=oracle, **options)


def conversions(network, version, **counts):
    """The three ops on weights. The counts of units and of inputs are arguments."""
    ops = (
        "CudnnRNNParamsSize",
        *(f"CudnnRNN{name}{version}" for name in ("ParamsToCanonical", "CanonicalToParams")),
    )
    attributes = network.attributes | ({"num_proj": network.num_proj} if version else {})

    def fn(params, units, input_size):
        sizes = network.layers, network.units if network.num_proj else units, input_size
        matrices, biases = raw(ops[1], *sizes, params, **counts, **attributes)
        again = raw(ops[2], *sizes, [-x for x in matrices], biases, **attributes)
        return raw(ops[0], *sizes, T=tf.float32, S=tf.int64, **attributes), matrices, biases, again

    def oracle(params, units, input_size):
        matrices, biases = network.canonical(params)
        again = tf.concat([*(tf.reshape(-x, [-1]) for x in matrices), *biases], 0)
        return tf.shape(params, tf.int64), matrices, biases, again

    ((params,),) = samples([np.float32], network.shapes(0)[3])
    sizes = i32(network.units), i32(network.input_size)
    return case(ops, fn, params, *sizes, id=network.rnn_mode, oracle=oracle)


CASES = [
    row("lstm", Network(), version=""),
    row("gru", DEEP._replace(rnn_mode="gru", layers=1), LENGTHS.clip(0, 2)),
    row("tanh", DEEP._replace(rnn_mode="rnn_tanh", time_major=False), dtype=np.float64),
    row("relu", Network("rnn_relu", input_mode="auto_select"), version="V2", dynamic=False),
    row("projected", PROJECTED._replace(layers=1, time_major=False), LENGTHS),
    row("skipped", Network("gru", 1, 4, input_mode="auto_select"), dynamic=False),
    row("half", Network(steps=2), dtype=np.float16, dynamic=False),
    row("bfloat16", Network("gru", steps=2), dtype=BF16, dynamic=False),
    conversions(DEEP._replace(rnn_mode="rnn_tanh"), "", num_params=8),
    conversions(PROJECTED, "V2", num_params_weights=18, num_params_biases=16),
]
