"""Steps of random HLO in the forms that image and recurrent networks have."""

import numpy as np

from tests.cpu import random_programs
from tests.fuzz.hlo_steps import resized
from tf2hlo import xla
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo

STEPS = []
_NHWC = hlo.ConvolutionNumbers.channels_last(2)


def step(function):
    STEPS.append(lambda p, x: function(p, x) if dtypes.is_float(x.dtype) else None)
    return function


def _image(p, x):
    sizes = [p.size_of(p.random.randint(1, most)) for most in (2, 9, 9)]
    return resized(p, x, [*sizes, p.random.choice([3, 8, 17])])


def _convolved(p, x, filters, side=1, stride=1):
    window = [hlo.WindowDim(side, stride, side // 2, side // 2)] * 2
    return p.b.convolution(x, p.input([side, side, x.dims[3], filters], tame=True), window, _NHWC)


def _activated(p, x):
    scale = p.b.broadcast_in_dim(p.input(x.dims[-1:], tame=True), x.dims, [x.rank - 1])
    return p.b.max(x * scale, 0)


@step
def residual_block(p, x):
    x, choose = _image(p, x), p.random.choice
    if p.random.random() < 0.3:
        x = _activated(p, p.b.pad(x, choose([0, 1]), [(0, 0), (1, 2), (0, 1), (0, 0)]) + 1)
    inner = _activated(p, _convolved(p, x, 8, choose([1, 3])))
    y, stride = p.b.max(_convolved(p, inner, x.dims[3]) + x, 0), choose([2, 3])
    window = [hlo.WindowDim(1, n) for n in (1, stride, choose([stride, stride, 1]), 1)]
    pooled = p.b.reduce_window(y, -np.inf, "maximum", window)
    p.pool.append(_convolved(p, y, 5, choose([1, 1, 1, 3]), stride))
    return choose([pooled, p.pool[-1]])


@step
def dense_block(p, x):
    x = _image(p, x)
    for _ in range(p.random.randint(1, 3)):
        sources = [_activated(p, x), p.random.choice([x, x + 1])]
        pieces = [_convolved(p, y, p.random.choice([2, 8, 19])) for y in sources]
        pieces = [x, _activated(p, pieces[0]), *pieces[1 : p.random.randint(1, 2)]]
        p.pool += p.random.sample(pieces, p.random.randint(0, 1))
        x = p.b.concatenate(pieces[:: p.random.choice([1, -1])], 3)
    return x


@step
def sibling_products(p, x):
    x = resized(p, x, [p.random.choice([1, 7, 40]), 24])
    products = [p.b.dot(x, p.input([24, 24], tame=True)) for _ in range(3)]
    p.pool += [x + 1, x * 2, *products]
    return products[0] * products[1] + products[2]


@step
def weights_gradient(p, x):
    x, count = resized(p, x, [12, 3, 4, p.random.choice([1, 6, 9])]), p.random.choice([2, 17])
    if p.random.random() < 0.5:
        return p.b.dot_general(x, p.input([12, 3, 4, count]), ([0, 1, 2], [0, 1, 2]))
    numbers = hlo.ConvolutionNumbers(3, 0, (1, 2), 0, 3, (1, 2), 2, 3, (0, 1))
    window = [hlo.WindowDim(side, 1, 1, 1) for side in (3, 4)]
    return p.b.convolution(x, p.input([12, 3, 4, count], tame=True), window, numbers)


def _loop(b, state, trips, body, shapes=None):
    init = b.tuple([b.scalar(0, dtypes.S32), *state])
    shape = xla.Shape.tuple_of([init.shape.elements[0], *(shapes or [x.shape for x in state])])

    def trip(whole):
        count, *arrays = whole.builder.untuple(whole)
        return [count + 1, *body(whole.builder, count, *arrays)]

    more = b.computation("more", [shape], lambda s: s.builder.untuple(s)[0] < trips)
    return b.untuple(b.while_(more, b.computation("trip", [shape], trip), init))[1:]


def _row(b, x, place):
    return b.reshape(b.dynamic_slice(x, [place, 0, 0], [1, *x.dims[1:]]), x.dims[1:])


# All but the first mix the rows of the batch, or tell them apart.
_MIXES = [
    *[lambda b, h: h] * 8,
    lambda b, h: b.reverse(h, [0]),
    lambda b, h: h - b.reduce_with("add", h, [0], keep_dims=True),
    lambda b, h: h * b.iota(h.shape, 0),
    lambda b, h: b.reshape(b.transpose(h, (1, 0)), h.dims),
]


@step
@step
def recurrent_layer(p, x):
    """At times with a backward loop, which takes the states from a list and sums products."""
    b, choose = p.b, p.random.choice
    trips, width = choose([0, 1, 3, 7, 7]), choose([5, 16, 64])
    multiplies_inputs = p.random.random() < 0.6
    batch = p.size_of(choose([1, 2, 4, 5, 8, 16, 19]))
    inputs, weights = p.input([7, batch, width], tame=True), p.input([width, width], tame=True)
    first, mix = (
        choose([resized(p, x, [batch, width]), b.full_like(_row(b, inputs, 0), 0)]),
        choose(_MIXES),
    )
    empty = b.slice(inputs, [0, 0, 0], [0, batch, width])
    listed = empty.shape.with_dims([dims.new_size(), batch, width])

    def forward(b, t, h, states, inputs, w):
        given = b.dot(_row(b, inputs, t), w) if multiplies_inputs else _row(b, inputs, t)
        new = b.tanh((mix(b, b.dot(h, w)) + given) * 0.125)
        return new, b.concatenate([states, b.reshape(h, [1, *h.dims])], 0), inputs, w

    shapes = [first.shape, listed, inputs.shape, weights.shape]
    last, states, _, _ = _loop(b, [first, empty, inputs, weights], trips, forward, shapes)
    if not trips or p.random.random() < 0.4:
        return last

    def backward(b, t, back, total, states, w):
        term = b.dot_general(_row(b, states, trips - 1 - t), back, ([0], [0]))
        return b.tanh(b.dot_general(back, w, ([1], [1])) * 0.125), total + term, states, w

    total = choose([b.full_like(weights, 0)] * 3 + [weights])
    seed = choose([last, last, random_programs.add_broadcast(p, last)])
    back, total, _, _ = _loop(b, [seed, total, states, weights], trips, backward)
    p.pool.append(back)
    return total
