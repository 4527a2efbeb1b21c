"""cuDNN's recurrent networks, as TF's op and as plain ops. TF has no kernel of them for a CPU."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

GATES = {"lstm": 4, "gru": 3, "rnn_tanh": 1, "rnn_relu": 1}


class Network(NamedTuple):
    rnn_mode: str = "lstm"
    steps: int = 3
    input_size: int = 5
    units: int = 4
    layers: int = 1
    directions: int = 1
    num_proj: int = 0
    input_mode: str = "linear_input"
    time_major: bool = True

    @property
    def width(self):
        return self.num_proj or self.units

    @property
    def attributes(self):
        direction = "bidirectional" if self.directions == 2 else "unidirectional"
        return {"rnn_mode": self.rnn_mode, "input_mode": self.input_mode, "direction": direction}

    @property
    def skips_input(self):
        return self.input_mode != "linear_input" and self.input_size == self.units

    def canonical_shapes(self):
        """Of the matrices, and of the biases."""
        gates, matrices = GATES[self.rnn_mode], []
        for number in range(count := self.layers * self.directions):
            is_first = number < self.directions
            inputs = self.input_size if is_first else self.directions * self.width
            matrices += [(self.units, 0 if is_first and self.skips_input else inputs)] * gates
            matrices += [(self.units, self.width)] * gates
            matrices += [(self.width, self.units)] * (self.width != self.units)
        return matrices, [(self.units,)] * (2 * gates * count)

    def canonical(self, params):
        matrices, biases = self.canonical_shapes()
        pieces = tf.split(params, [int(np.prod(shape)) for shape in matrices + biases])
        arrays = list(map(tf.reshape, pieces, matrices + biases))
        return arrays[: len(matrices)], arrays[len(matrices) :]

    def shapes(self, batch):
        """Of the input, the two states and the params."""
        count, order = self.layers * self.directions, 1 if self.time_major else -1
        ends = (self.steps, self.input_size), (count, self.width), (count, self.units)
        size = sum(int(np.prod(shape)) for part in self.canonical_shapes() for shape in part)
        return [*((*(first, batch)[::order], last) for first, last in ends), (size,)]


def with_the_op(network, x, h, c, params, lengths=None, op="CudnnRNNV3", **attributes):
    """The output and the last state."""
    count = network.layers * network.directions  # It shapes the program.
    h = tf.ensure_shape(h, [count, None, None] if network.time_major else [None, count, None])
    if network.num_proj or network.input_mode == "auto_select":
        x, h, c = (
            tf.ensure_shape(y, [None, None, shape[2]])
            for y, shape in zip((x, h, c), network.shapes(0), strict=False)
        )
    if op == "CudnnRNNV3":
        steps, batch = tf.unstack(tf.shape(x)[:2], 2)[:: 1 if network.time_major else -1]
        attributes |= {"time_major": network.time_major, "num_proj": network.num_proj}
        attributes["sequence_lengths"] = tf.fill([batch], steps) if lengths is None else lengths
    has_memory = network.rnn_mode == "lstm"
    inputs = {"input": x, "input_h": h, "input_c": c if has_memory else 0, "params": params}
    return getattr(tf.raw_ops, op)(**inputs, **network.attributes, **attributes)[: 2 + has_memory]


def _cell(mode, x, h, state):
    """From each gate's share of the input and of the state, by the formulas in cuDNN's manual."""
    if mode == "gru":
        reset, update = tf.sigmoid(x[0] + h[0]), tf.sigmoid(x[1] + h[1])
        return [(1 - update) * tf.tanh(x[2] + reset * h[2]) + update * state[0]]
    if mode == "lstm":
        i, f, candidate, o = map(tf.add, x, h)
        c = tf.sigmoid(f) * state[1] + tf.sigmoid(i) * tf.tanh(candidate)
        return [tf.sigmoid(o) * tf.tanh(c), c]
    return [(tf.tanh if mode == "rnn_tanh" else tf.nn.relu)(x[0] + h[0])]


def _direction(network, rows, state, matrices, biases, lengths, times):
    """It takes its own matrices and biases from the two iterators."""
    gates, outputs = GATES[network.rnn_mode], {}
    w, r, w_bias, r_bias = (
        tf.concat([next(source) for _ in range(gates)], 0)
        for source in (matrices, matrices, biases, biases)
    )
    projection = next(matrices) if network.width != network.units else None
    for t in times:
        x = tf.matmul(rows[t], w, transpose_b=True) if w.shape[1] else tf.tile(rows[t], [1, gates])
        h = tf.matmul(state[0], r, transpose_b=True)
        shares = tf.split(x + w_bias, gates, 1), tf.split(h + r_bias, gates, 1)
        new = _cell(network.rnn_mode, *shares, state)
        if projection is not None:
            new[0] = tf.matmul(new[0], projection, transpose_b=True)
        outputs[t] = new[0]
        if lengths is not None:
            is_taken = t < lengths[:, None]
            outputs[t] = tf.where(is_taken, new[0], 0)
            new = [tf.where(is_taken, *pair) for pair in zip(new, state, strict=True)]
        state = new
    return [outputs[t] for t in sorted(outputs)], state


def with_plain_ops(network, x, h, c, params, lengths=None, scales=()):
    """`scales` multiplies the outputs of the first layers, as dropout does."""
    time_axis, count = int(not network.time_major), network.layers * network.directions
    rows, wholes = (
        tf.unstack(x, network.steps, time_axis),
        [h, c][: 1 + (network.rnn_mode == "lstm")],
    )
    # TF passes the states to cuDNN as they lie, whichever axis it calls the batch.
    firsts = [tf.unstack(tf.reshape(y, [count, -1, tf.shape(y)[2]]), count) for y in wholes]
    firsts, (matrices, biases) = zip(*firsts, strict=True), map(iter, network.canonical(params))
    lasts, forwards = [], range(network.steps)
    for level in range(network.layers):
        results = [
            _direction(network, rows, next(firsts), matrices, biases, lengths, times)
            for times in (forwards, forwards[::-1])[: network.directions]
        ]
        lasts += [state for _, state in results]
        rows = [tf.concat([outputs[t] for outputs, _ in results], 1) for t in forwards]
        if level < len(scales):
            rows = [row * scales[level][t] for t, row in enumerate(rows)]
    states = zip(zip(*lasts, strict=True), wholes, strict=True)
    return tf.stack(rows, time_axis), *(tf.reshape(tf.stack(y), tf.shape(z)) for y, z in states)
