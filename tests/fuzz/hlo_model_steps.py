"""Steps of random HLO in the forms that language models have, which passes look for."""

import itertools

import numpy as np

from tests.cpu import random_programs, test_weights
from tests.fuzz.hlo_steps import iota, resized
from tf2hlo import xla
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.dtypes import BF16, F16, F32, S8, S32, U8

STEPS = []
_ATTENTION_SIZES = (
    [1, 2, 3, 6],
    [1, 17, 33, 64, 70, 129],
    [16, 33, 65, 140],
)  # Heads, queries, keys.
_FIELDS = [
    test_weights.signed_nibbles,
    test_weights.shifted_nibbles,
    test_weights.high_nibble_first,
    test_weights.pairs_of_bits,
    test_weights.no_fields,
]


def step(function):
    STEPS.append(lambda p, x: function(p, x) if dtypes.is_float(x.dtype) else None)
    return function


def _scaled(p, weights, axis):
    """By channel, by groups in order, or by any groups."""
    choose, depth = p.random.choice, p.actual(weights.dims[axis])
    if p.random.random() < 0.25:
        scales = p.input([weights.dims[1 - axis]], F32)
        return weights * p.b.broadcast_in_dim(scales, weights.dims, [1 - axis])
    size = choose([8, 16, 32, 64])
    groups = choose([np.arange(depth) // size] * 3 + [np.arange(depth) % 3]).astype(S32)
    groups, sizes = p.input([weights.dims[axis]], S32, groups), list(weights.dims)
    sizes[axis] = -(-depth // size)
    zeros, scales = (test_weights.taken(p.b, p.input(sizes, t), groups, axis) for t in (S8, F32))
    return choose([weights, weights - zeros.astype(F32)]) * scales


@step
@step
def narrow_weights(p, x):
    choose, axis = p.random.choice, p.random.randint(0, 1)
    sizes = [p.size_of(choose([9, 32, 48, 70, 96, 130])) for _ in range(2)]
    weights = p.input(sizes, choose([S8, S8, U8, BF16, F16, F32]), tame=True)
    if weights.dtype.itemsize == 1 and p.random.random() < 0.7:
        weights = test_weights.unpacked(p.b, choose(_FIELDS), weights, p.random.randint(0, 1))
    rows = [p.size_of(choose([1, 1, 1, 2, 5, 19, 40])), weights.dims[axis]]
    if weights.dtype.itemsize == 1 and p.random.random() < 0.3:
        x, dtype = p.input(rows, choose([S8, U8])), S32
    else:
        x, dtype, weights = resized(p, x, rows).astype(F32), F32, weights.astype(F32)
        weights = _scaled(p, weights, axis) if p.random.random() < 0.7 else weights
    if p.random.random() < 0.5:
        weights, axis = p.b.transpose(weights, (1, 0)), 1 - axis
    return p.b.dot_general(x, weights, ([1], [axis]), dtype=dtype)


def _masked(p, scores):
    b, shape = p.b, xla.Shape(S32, scores.dims)
    causal = b.iota(shape, 1) >= b.iota(shape, 2)
    given = b.broadcast_in_dim(p.input(scores.dims[2:], dtypes.PRED), scores.dims, [2])
    mask = p.random.choice([causal, ~causal, given, causal & given])
    return b.select(mask, *[scores, b.full_like(scores, 0)][:: p.random.choice([1, -1])])


def _per_head(p, heads, length, features):
    """Keys or values, which neighbouring heads may share."""
    if not isinstance(heads, int) or heads % 3 or p.random.random() < 0.5:
        return p.input([heads, length, features])
    own, sizes = p.input([heads // 3, length, features]), [heads // 3, 3, length, features]
    return p.b.reshape(p.b.broadcast_in_dim(own, sizes, [0, 2, 3]), [heads, length, features])


@step
@step
@step
def attention(p, x):
    b, choose = p.b, p.random.choice
    heads, queries, keys = (p.size_of(choose(sizes)) for sizes in _ATTENTION_SIZES)
    features = p.size_of(choose([1, 2, 3, 5, 20]))
    q, k = resized(p, x, [heads, queries, features]), _per_head(p, heads, keys, features)
    scores = b.dot_general(q, k, ([2], [2]), ([0], [0]))
    scores = choose([lambda p, y: y, iota, random_programs.add_broadcast, _masked, _masked])(
        p, scores
    )
    if p.random.random() < 0.7:
        scores = scores - b.reduce_with("maximum", scores, [2], keep_dims=True)
        if p.random.random() < 0.8:
            total = b.reduce_with("add", scores := b.exp(scores), [2], keep_dims=True)
            scores = choose([scores, scores / total, scores * (1 / total), scores / b.sqrt(total)])
    elif p.random.random() < 0.6:
        scores = random_programs.normalise(p, scores)
    scores = _masked(p, scores) if p.random.random() < 0.3 else scores
    v = _per_head(p, heads, keys, features)
    result = b.dot_general(scores, v, ([2], [1]), ([0], [0]))
    if p.random.random() < 0.5:
        return result
    back = choose([result, p.like(result)])
    of_scores = b.dot_general(back, v, ([2], [2]), ([0], [0])) * scores
    if p.random.random() < 0.5:
        of_scores -= b.reduce_with("add", of_scores, [2], keep_dims=True) * scores
    pairs = (of_scores, q), (scores, back)
    of_k, of_v = (b.dot_general(*pair, ([1], [1]), ([0], [0])) for pair in pairs)
    return b.concatenate([result, of_k, of_v], 1)


@step
def shared_weights_gradient(p, x):
    batch, depth = [p.new_size() for _ in range(2)], p.new_size()
    x = resized(p, x, [*batch, depth, p.new_size()])
    each = p.b.dot_general(x, p.input([*batch, depth, p.new_size()]), ([2], [2]), ([0, 1], [0, 1]))
    return p.b.reduce_with("add", each, p.random.choice([[0], [1], [0, 1], [0, 2]]))


def _part(p, x, axis, start, limit):
    starts = [start if a == axis else 0 for a in range(x.rank)]
    return p.b.slice(x, starts, [limit if a == axis else n for a, n in enumerate(x.dims)])


def _restacked(p, x, seen, levels):
    """`seen` collects what has been read of the parts, which later updates write."""
    b, choose = p.b, p.random.choice
    axes = [axis for axis, size in enumerate(x.dims) if isinstance(size, int) and 1 < size < 5]
    if levels and axes:
        axis, parts = choose(axes), []
        cuts = choose([range(x.dims[axis] + 1), [0, 1, x.dims[axis]]])
        for start, limit in itertools.pairwise(cuts):
            part = _part(p, x, axis, start, limit)
            own = b.reshape(part, [n for n in part.dims if n != 1] or [1])
            parts.append(b.reshape(_restacked(p, own, seen, levels - 1), part.dims))
        return b.concatenate(parts[:: choose([1, 1, 1, 1, -1])], axis)
    versions = [x]
    for _ in range(choose([0, 1, 1, 2])):
        update = b.broadcast(choose(seen), [choose([1, n]) for n in x.dims])
        starts = [p.input([], S32, np.array(p.random.randint(-1, 4), S32)) for _ in x.dims]
        versions.append(b.dynamic_update_slice(versions[-1], update, starts))
    seen.append(b.reduce_with("maximum", choose(versions), range(x.rank)))
    return versions[-1]


@step
@step
def restacked(p, x):
    sizes = [p.random.choice([1, 2, 3, 4]) for _ in range(2)] + [p.size_of(7), 3]
    cache, seen = resized(p, x, p.random.sample(sizes, 4)), [p.input([])]
    return _restacked(p, cache, seen, p.random.randint(1, 2)) + seen[-1]


@step
def appended(p, x):
    b, choose = p.b, p.random.choice
    length, width = p.size_of(choose([9, 70, 130])), choose([8, 33])
    keys = b.concatenate([p.input([2, length, width]), resized(p, x, [2, 1, width])], 1)
    if p.random.random() < 0.3:
        stack = b.concatenate([b.reshape(keys, [1, *keys.dims])] * 2, 0)
        return _part(p, stack, 2, *choose([(0, length), (length, length + 1), (1, length + 1)]))
    axis = choose([1, 2])
    q = p.input([2, 1, keys.dims[axis]])
    if p.random.random() < 0.5:
        keys, axis = b.transpose(keys, (0, 2, 1)), 3 - axis
    return b.dot_general(q, keys, ([2], [axis]), ([0], [0]))
