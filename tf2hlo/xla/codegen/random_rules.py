"""Rules for random numbers, and for the loop in which each element draws until it accepts."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tf2hlo.xla.codegen import access
from tf2hlo.xla.codegen.elementwise import expr
from tf2hlo.xla.codegen.elementwise.expr import Element, Expr, Subroutine, const, rarely, select
from tf2hlo.xla.codegen.elementwise.logarithms import log
from tf2hlo.xla.codegen.elementwise.toolkit import at_least
from tf2hlo.xla.codegen.elementwise.trigonometry import cosine_within_turn, sine_within_turn
from tf2hlo.xla.codegen.reader import At, element, split_parts
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.dtypes import F32, S32, S64, U32, U64, DType
from tf2hlo.xla.ir.instructions.internal import PhiloxElements
from tf2hlo.xla.lib import philox


class Maths(NamedTuple):
    """For `philox.normal_pairs`."""

    log: Callable[[Expr], Expr] = log
    sin: Callable[[Expr], Expr] = sine_within_turn
    cos: Callable[[Expr], Expr] = cosine_within_turn
    sqrt: Callable[[Expr], Expr] = functools.partial(expr.unary, "sqrt")
    max: Callable[[Expr, float], Expr] = at_least


OWN_MATHS = Maths()
# LLVM makes them calls of the C library, whose roundings TensorFlow's kernels have too.
_LIBM = Maths(*(functools.partial(expr.unary, name) for name in ("log", "sin", "cos")))
_DOUBT = 2.0**-18  # Many times what the two can differ by, near the limit of 2.


@element.register
def _philox(x: PhiloxElements, at: At) -> Element:
    stream = [at.read(operand)[0] for operand in x.operands]
    return (access.interleave(_block_of(x.distribution, x.dtype), at.index[0], stream),)


@functools.cache
def _block_of(distribution: str, dtype: DType) -> Subroutine:
    """From its number and the stream, to 16 bytes of results."""

    def body(number: Expr, *stream: Expr) -> Element:
        if distribution == "bits":
            return tuple(philox.bits(philox.block(stream, number), dtype))
        if distribution == "normal":
            return _normals(stream, number, dtype, OWN_MATHS)
        return _truncated_normals(stream, number, dtype)

    return Subroutine(f"philox_{distribution}", (S64, U64, U64, U64), body)


def _normals(stream: Sequence[Expr], steps: Expr, dtype: DType, maths: Maths) -> Element:
    words = [word.astype(U32 if dtype == F32 else U64) for word in philox.block(stream, steps)]
    return tuple(itertools.chain(*philox.normal_pairs(words, dtype, maths)))


def _truncated_normals(stream: Sequence[Expr], number: Expr, dtype: DType) -> Element:
    width = philox.results_per_block(dtype)

    def step(steps: Expr, filled: Expr, *kept: Expr) -> list[Expr]:
        """A last place could move the results that follow, so TF's roundings settle any doubt."""
        both = (_normals(stream, steps, dtype, maths) for maths in (OWN_MATHS, _LIBM))
        for fast, exact in zip(*both, strict=True):
            x = rarely(abs(abs(fast) - 2) < _DOUBT, exact, fast)
            place = select(abs(x) < 2, filled, -1)
            kept = tuple(select(place.eq(i), x, old) for i, old in enumerate(kept))
            filled += (place >= 0).astype(S32)
        return [steps + 1, filled, *kept]

    first = number * (width * philox.BLOCKS_PER_TRUNCATED_NORMAL)
    state = [first, const(0, S32), *[const(0, dtype)] * width]
    return tuple(expr.repeat(state, lambda _, filled, *kept: filled < width, step)[2:])


@element.register
def _iterate(x: hlo.Iterate, at: At) -> Element:
    shape, root = x.to_apply.root.shape, x.to_apply.root
    inputs = [at.read(y, at.index) for y in x.inputs]
    following = root.elements if isinstance(root, hlo.Tuple) else [None] * len(inputs)
    unchanged = [new is old for new, old in zip(following, x.to_apply.parameters, strict=True)]

    def step(trips: Expr, *state: Expr) -> list[Expr]:
        sources = zip(unchanged, inputs, split_parts(shape, state), strict=True)
        arguments = [first if is_same else current for is_same, first, current in sources]
        return [trips + 1, *at.call(x.to_apply, arguments)]

    def unfinished(trips: Expr, busy: Expr, *_: Expr) -> Expr:
        return busy & (trips < x.most_trips)

    state = [const(0, S32), *itertools.chain(*inputs)]
    return split_parts(shape, tuple(expr.repeat(state, unfinished, step, x.to_apply)[1:]))[x.index]
