"""Random numbers as elements. XLA's bit generator is Philox, or else ThreeFry 2x32-20."""

from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaBuilder, XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.instructions.internal import PhiloxElements
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.lib import random
from tf2hlo.xla.lib.indexing import index_in_dim, replaced, stack
from tf2hlo.xla.passes.expand import CPU_EXPANSIONS, expansion

_ROTATIONS = (13, 15, 26, 6, 17, 29, 16, 24)
_KEY_PARITY = 0x1BD11BDA


@CPU_EXPANSIONS(hlo.Philox)
def draw_by_element(x: hlo.Philox) -> PhiloxElements | None:
    if x.distribution == "permutation":
        return None
    return PhiloxElements(x.key, x.counter_low, x.counter_high, x.distribution, x.count, x.dtype)


@expansion(hlo.RngBitGenerator)
def generate_bits(b: XlaBuilder, x: hlo.RngBitGenerator, state: XlaOp) -> XlaOp:
    (length,), wanted = state.shape.static_dims, x.declared
    stream = random.Stream(*(index_in_dim(state, i % length, 0) for i in range(3)))
    if x.algorithm == "rng_three_fry":
        bits, steps = _three_fry_bits(x, stream)
    else:
        bits = random.bits(stream, wanted.dims, wanted.dtype)
        steps = dims.ceildiv(wanted.size, 2 if wanted.dtype.itemsize == 8 else 4)
    after = random.as_vector(stream.skipped(b.scalar(steps, dtypes.U64))[:length])
    return b.tuple([after, b.reshape(bits.astype(wanted.dtype), wanted.dims)])


def _three_fry_bits(x: hlo.RngBitGenerator, stream: random.Stream) -> tuple[XlaOp, Dim]:
    """The bits, and how many steps of the counter they took."""
    b, sizes, axis = stream.key.builder, x.declared.dims or (1,), x.paired_axis
    if x.declared.dtype.itemsize == 8:
        low, high = _three_fry(stream, x.declared.size)
        return low.astype(dtypes.U64) | high.astype(dtypes.U64) << 32, x.declared.size
    halved = replaced(sizes, axis, dims.ceildiv(sizes[axis], 2))
    words = [b.reshape(word, halved) for word in _three_fry(stream, dims.product(halved))]
    paired = b.reshape(stack(words, axis + 1), replaced(sizes, axis, 2 * halved[axis]))
    return b.slice_in_dim(paired, 0, sizes[axis], axis), dims.product(halved)


def _three_fry(stream: random.Stream, count: Dim) -> tuple[XlaOp, XlaOp]:
    keys = _halves(stream.key)
    keys.append(keys[0] ^ keys[1] ^ _KEY_PARITY)
    first, second = _halves(stream.low + stream.key.builder.iota(Shape(dtypes.U64, (count,))))
    for group in range(6):
        first, second = first + keys[group % 3], second + keys[(group + 1) % 3] + group
        for distance in _ROTATIONS[group % 2 * 4 :][: 4 * (group < 5)]:
            first += second
            second = first ^ (second << distance | second >> 32 - distance)
    return first, second


def _halves(x: XlaOp) -> list[XlaOp]:
    return [x.astype(dtypes.U32), (x >> 32).astype(dtypes.U32)]
