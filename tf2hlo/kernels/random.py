"""Random ops. Each pairs a source of a Philox stream with something to draw from it."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.errors import ErrorCode
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.lib import random
from tf2hlo.xla.lib.indexing import index_in_dim
from tf2hlo.xla.lib.random import Stream
from tf2hlo.xla.lib.three_fry import ThreeFry

Source = Callable[[XlaOpKernelContext, Dim], Stream]  # Takes how many blocks to set aside.

_PHILOX, _THREE_FRY, _AUTO_SELECT = 1, 2, 3
BLOCKS_PER_RESULT = 256  # What TF sets aside, which leaves room for rejected samples.


# Sources.


def from_node(ctx: XlaOpKernelContext, blocks: Dim) -> Stream:
    key, high = ctx.attr("seed"), ctx.attr("seed2")
    initial = np.array([key, 0, high], np.int64).view(np.uint64)
    stream = Stream(*_words(ctx.node_state(initial, entropy=key == high == 0), 3))
    ctx.set_node_state(random.as_vector(stream.skipped(ctx.builder.scalar(blocks, dtypes.U64))))
    return stream


def from_seed(ctx: XlaOpKernelContext, blocks: Dim) -> Stream:
    return Stream.from_seeds(*_words(_vector(ctx, "seed", 2), 2))


def from_key_and_counter(ctx: XlaOpKernelContext, blocks: Dim) -> Stream:
    _expect_philox(ctx, "alg", blocks)
    counter = _at_least(ctx, "counter", ctx.input("counter"), 2)
    return Stream(*_words(_vector(ctx, "key", 1), 1), *_words(counter, 2))


def from_variable(ctx: XlaOpKernelContext, blocks: Dim) -> Stream:
    return _advance_variable(ctx, ctx.builder.scalar(blocks, dtypes.U64))


def _advance_variable(ctx: XlaOpKernelContext, blocks: XlaOp) -> Stream:
    """The stream before the move. A generator's state is its counter, then its key."""
    _expect_philox(ctx, 1)
    low, high, key = _words(_state(ctx, 3), 3)
    after = Stream(key, low, high).skipped(blocks)
    _assign_state(ctx, [after.low, after.high, key])
    return Stream(key, low, high)


def _expect_philox(ctx: XlaOpKernelContext, key: str | int, work: Dim = 1) -> None:
    b, algorithm = ctx.builder, _scalar(ctx, key, "the algorithm")
    is_known = (algorithm >= _PHILOX) & (algorithm <= _AUTO_SELECT)
    b.check(is_known, "there is no random algorithm ", algorithm)
    is_idle = b.scalar(work, dtypes.S64).eq(0)
    cause = "ThreeFry must be chosen while compiling, and this op may lack it; use 'philox'"
    b.check(algorithm.ne(_THREE_FRY) | is_idle, cause, code=ErrorCode.UNIMPLEMENTED)


def _three_fry(ctx: XlaOpKernelContext, source: Source) -> ThreeFry | None:
    """The generator, if the op asks for this algorithm. `_keep_counter` follows the draws."""
    if source not in (from_key_and_counter, from_variable):
        return None
    algorithm = _scalar(ctx, 1 if source is from_variable else "alg", "the algorithm")
    if ctx.try_constant(algorithm) != _THREE_FRY:
        return None
    if source is from_variable:
        return ThreeFry(*reversed(_words(_state(ctx, 2), 2)))
    counter = _at_least(ctx, "counter", ctx.input("counter"), 1)
    return ThreeFry(*_words(_vector(ctx, "key", 1), 1), *_words(counter, 1))


def _keep_counter(ctx: XlaOpKernelContext, source: Source, generator: ThreeFry) -> None:
    if source is from_variable:
        _assign_state(ctx, [generator.counter])


def _state(ctx: XlaOpKernelContext, length: int) -> XlaOp:
    state = ctx.read_variable(0)
    ctx.expect(state.dtype == dtypes.S64, f"a generator's state must be int64, not {state.dtype}")
    return _at_least(ctx, "a generator's state", state, length)


def _assign_state(ctx: XlaOpKernelContext, first_words: Sequence[XlaOp]) -> None:
    state, moved = ctx.read_variable(0), random.as_vector(first_words).astype(dtypes.S64)
    is_whole = state.dims == moved.dims
    ctx.assign_variable(
        0, moved if is_whole else ctx.builder.dynamic_update_slice(state, moved, [0])
    )


def _scalar(ctx: XlaOpKernelContext, key: str | int, name: str = "") -> XlaOp:
    x = ctx.input(key)
    ctx.expect(x.rank == 0, f"{name or key} must be a scalar, not {x.shape}")
    return x


def _vector(ctx: XlaOpKernelContext, name: str, length: int) -> XlaOp:
    x = _at_least(ctx, name, ctx.input(name), length)
    ctx.builder.require_equal(x.dims[0], length, f"{name} must have {length} elements")
    return x


def _at_least(ctx: XlaOpKernelContext, name: str, x: XlaOp, length: int) -> XlaOp:
    ctx.expect(x.rank == 1, f"{name} must be a vector, not {x.shape}")
    ctx.builder.require(x.dims[0] - length, f"{name} needs {length} elements, not ", x.dims[0])
    return x


def _words(vector: XlaOp, count: int) -> list[XlaOp]:
    return [index_in_dim(vector, place, 0).astype(dtypes.U64) for place in range(count)]


# What is drawn.


def _fill(draw: Callable[..., XlaOp], source: Source, ctx: XlaOpKernelContext) -> None:
    dtype = ctx.output_dtype(0)
    is_of_kind = dtypes.is_integer if draw is random.bits else dtypes.is_float
    ctx.expect(is_of_kind(dtype), f"cannot draw numbers of the dtype {dtype}")
    if generator := _three_fry(ctx, source):
        ctx.set_output(0, getattr(generator, draw.__name__)(ctx.constant_shape("shape"), dtype))
        _keep_counter(ctx, source, generator)
        return
    sizes, stream = _sizes_and_stream(ctx, source)
    ctx.set_output(0, draw(stream, sizes, dtype))


def _fill_integers(source: Source, ctx: XlaOpKernelContext) -> None:
    b, count = ctx.builder, dims.product(ctx.shape_input("shape"))
    start, stop = _scalar(ctx, "minval"), _scalar(ctx, "maxval")
    holds = start < stop
    if source is not from_variable:  # The others accept any range for an empty result.
        holds |= b.scalar(count, dtypes.S64).eq(0)
    b.check(holds, "minval must be less than maxval, but ", start, " >= ", stop)
    if generator := _three_fry(ctx, source):
        ctx.set_output(0, generator.integers(ctx.constant_shape("shape"), start, stop))
        _keep_counter(ctx, source, generator)
        return
    sizes, stream = _sizes_and_stream(ctx, source)
    ctx.set_output(0, random.uniform_integers(stream, sizes, start, stop))


def _sizes_and_stream(ctx: XlaOpKernelContext, source: Source) -> tuple[Sequence[Dim], Stream]:
    sizes = ctx.shape_input("shape")
    ctx.require_allocatable(sizes, ctx.output_dtype(0))
    return sizes, source(ctx, dims.product(sizes) * BLOCKS_PER_RESULT)


def _shuffle(source: Source, ctx: XlaOpKernelContext) -> None:
    x = ctx.input("value")
    if x.rank and (generator := _three_fry(ctx, source)):
        ctx.set_output(0, generator.shuffle(x, ctx.constant_size(x.dims[0], "the length")))
        return
    swaps = dims.maximum(x.dims[0] - 1, 0) * dims.minimum(x.shape.size, 1) if x.rank else 0
    ctx.set_output(0, random.shuffle(source(ctx, dims.ceildiv(swaps, 4)), x))


def _multinomial(source: Source, ctx: XlaOpKernelContext) -> None:
    b, logits = ctx.builder, ctx.input("logits")
    ctx.expect(logits.rank == 2, f"logits must be a matrix, not {logits.shape}")
    (batch, classes), samples = logits.dims, ctx.size(_scalar(ctx, "num_samples"))
    b.require(samples, "num_samples is negative: ", samples)
    b.require(classes - 1, "there must be at least one class")
    ctx.require_allocatable([batch, samples], ctx.output_dtype(0))
    words = 2 * batch * dims.ceildiv(samples, 4) * 4
    drawn = random.categorical(source(ctx, words * BLOCKS_PER_RESULT), logits, samples)
    ctx.set_output(0, drawn.astype(ctx.output_dtype(0)))


_SOURCES = (from_node, from_seed, from_key_and_counter, from_variable)
_OPS: dict[Callable[[Source, XlaOpKernelContext], None], tuple[str, ...]] = {  # One per source.
    partial(_fill, random.uniform): (
        "RandomUniform",
        "StatelessRandomUniform",
        "StatelessRandomUniformV2",
        "StatefulUniform",
    ),
    partial(_fill, random.normal): (
        "RandomStandardNormal",
        "StatelessRandomNormal",
        "StatelessRandomNormalV2",
        "StatefulStandardNormalV2",
    ),
    partial(_fill, random.truncated_normal): (
        "TruncatedNormal",
        "StatelessTruncatedNormal",
        "StatelessTruncatedNormalV2",
        "StatefulTruncatedNormal",
    ),
    partial(_fill, random.bits): (
        "",
        "StatelessRandomUniformFullInt",
        "StatelessRandomUniformFullIntV2",
        "StatefulUniformFullInt",
    ),
    _fill_integers: (
        "RandomUniformInt",
        "StatelessRandomUniformInt",
        "StatelessRandomUniformIntV2",
        "StatefulUniformInt",
    ),
    _shuffle: ("RandomShuffle", "", "StatelessShuffle", ""),
    _multinomial: ("Multinomial", "StatelessMultinomial", "", ""),
}
for _kernel, _names in _OPS.items():
    for _name, _source in zip(_names, _SOURCES, strict=True):
        if _name:
            register_kernel(_name)(partial(_kernel, _source))


# Keys and counters.


@register_kernel("StatelessRandomGetKeyCounter", "StatelessRandomGetKeyCounterAlg")
def key_and_counter(ctx: XlaOpKernelContext) -> None:
    key, *counter = from_seed(ctx, 0)
    outputs = random.as_vector([key]), random.as_vector(counter), np.array(_PHILOX, np.int32)
    ctx.set_outputs(outputs[: ctx.num_outputs])


@register_kernel("StatelessRandomGetAlg")
def algorithm(ctx: XlaOpKernelContext) -> None:
    ctx.set_output(0, np.array(_PHILOX, np.int32))


@register_kernel("RngReadAndSkip", "RngSkip")
def skip(ctx: XlaOpKernelContext) -> None:
    blocks = _scalar(ctx, "delta").astype(dtypes.U64) * BLOCKS_PER_RESULT
    if generator := _three_fry(ctx, from_variable):
        before = [generator.counter, generator.key, ctx.builder.scalar(0, dtypes.U64)]
        _assign_state(ctx, [generator.counter + blocks])
    else:
        key, *counter = _advance_variable(ctx, blocks)
        before = [*counter, key]
    if ctx.num_outputs:
        ctx.set_output(0, random.as_vector(before).astype(dtypes.S64))


@register_kernel("XlaRngBitGenerator")
def xla_bit_generator(ctx: XlaOpKernelContext) -> None:
    names = {_PHILOX: "rng_philox", _THREE_FRY: "rng_three_fry", _AUTO_SELECT: "rng_default"}
    b, number = ctx.builder, ctx.constant_int("algorithm")
    ctx.expect(number in names, f"there is no random algorithm {number}")
    shape = Shape(ctx.attr("dtype"), ctx.constant_shape("shape"))
    state = ctx.input("initial_state")
    ctx.set_outputs(b.untuple(b.emit(hlo.RngBitGenerator, state, names[number], shape)))
