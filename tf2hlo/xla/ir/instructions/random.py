"""Instructions that compute pseudo-random numbers from a key and a counter."""

from __future__ import annotations

import dataclasses

from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.ir.instruction import Instruction, instruction
from tf2hlo.xla.ir.instructions.routines import Routine
from tf2hlo.xla.ir.shape import Shape

DISTRIBUTIONS = {
    "bits": (dtypes.U32, dtypes.U64),
    "normal": (dtypes.F32, dtypes.F64),
    "truncated_normal": (dtypes.F32, dtypes.F64),
    "permutation": (dtypes.S64,),
}
ALGORITHMS = ("rng_default", "rng_philox", "rng_three_fry")


@dataclasses.dataclass(eq=False, repr=False)
class PhiloxDraw(Instruction):
    """A vector drawn from Philox 4x32-10, in the way of TensorFlow's CPU kernels.

    The operands are u64 scalars. Each step of the 128-bit counter gives a block of four words.
    - `bits` are the words in order, the low half of a u64 first.
    - `normal` turns pairs of uniform numbers into pairs of results by the Box-Muller transform.
    - `truncated_normal` keeps those within (-2, 2). Each 16 bytes of results start afresh, at 64
      blocks for each result before them.
    - `permutation` is a Fisher-Yates shuffle from the front, with one word for each swap.
    """

    key: Instruction
    counter_low: Instruction
    counter_high: Instruction
    distribution: str
    count: Dim
    dtype: DType

    def infer_shape(self) -> Shape:
        is_state = all(x.shape == Shape(dtypes.U64) for x in self.operands)
        self.expect(is_state, "the key and the halves of the counter must be u64[]")
        if self.dtype not in DISTRIBUTIONS.get(self.distribution, ()):
            self.fail(f"there is no {self.distribution!r} of {dtypes.name(self.dtype)}")
        self.need(self.count, "the size ", self.count, " is negative")
        return Shape(self.dtype, (self.count,))


@instruction("philox")
class Philox(PhiloxDraw, Routine):
    """As programs hold it."""


@instruction("rng-bit-generator")
class RngBitGenerator(Instruction):
    """The next state, and bits. A state is a key, then a counter. The default is Philox."""

    state: Instruction
    algorithm: str
    declared: Shape

    def infer_shape(self) -> Shape:
        state, bits = self.state.shape, self.declared
        self.expect(self.algorithm in ALGORITHMS, f"unknown algorithm {self.algorithm!r}")
        lengths = [(2,)] if self.algorithm == "rng_three_fry" else [(2,), (3,)]
        is_state = state.dtype == dtypes.U64 and state.dims in lengths
        self.expect(is_state, "the state must be u64[2], or u64[3] for Philox")
        self.expect(bits.is_static and dtypes.is_integer(bits.dtype), "gives static integer arrays")
        return Shape.tuple_of([state, bits])

    @property
    def paired_axis(self) -> int:
        """A scalar counts as a vector."""
        return paired_axis(self.declared.static_dims or (1,))


def paired_axis(sizes: tuple[int, ...]) -> int:
    """Along this axis, ThreeFry's two words become neighbours."""
    even = (axis for axis, size in enumerate(sizes) if size % 2 == 0)
    return next(even, sizes.index(max(sizes)))
