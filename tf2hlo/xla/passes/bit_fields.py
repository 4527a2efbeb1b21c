"""Recognises bytes that are unpacked into integers of 4, 2 or 1 bits.

Libraries spell that with many different shifts and masks, so each piece is judged by its values on
all 256 bytes.
"""

import itertools

import numpy as np

from tf2hlo.xla.analysis.evaluator import evaluate_instruction
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.internal import BitFields
from tf2hlo.xla.passes.rewrite import Rules
from tf2hlo.xla.passes.simplify import repeated_constant

BIT_FIELDS = Rules(name="bit-fields")
_BYTES = (dtypes.S8, dtypes.U8)
_MOST_STEPS = 24


@BIT_FIELDS(hlo.Concatenate)
def find_fields(x: hlo.Concatenate) -> Instruction | None:
    count, dtype, first = len(x.pieces), x.shape.dtype, x.pieces[0].shape
    if count not in (2, 4, 8) or any(y.shape.dims[x.dimension] != 1 for y in x.pieces):
        return None
    if dtype not in (*_BYTES, dtypes.S32, dtypes.F32) or not (source := _common_source(x)):
        return None
    tables = np.stack([_table(piece, source) for piece in x.pieces])
    offset = tables[0, 0]
    for is_signed, lowest_first in itertools.product((False, True), repeat=2):
        fields = _fields(count, is_signed)[:: 1 if lowest_first else -1]
        if tables.tobytes() == (fields.astype(dtype) + offset).tobytes():
            packed = hlo.Reshape(source, first.dims)
            found = BitFields(packed, x.dimension, count, is_signed, lowest_first, dtypes.S8)
            return _plus(hlo.Convert(found, dtype), offset)
    return None


@BIT_FIELDS(hlo.Convert)
def unpack_to_floats(x: hlo.Convert) -> Instruction | None:
    fields = x.operand.operand if isinstance(x.operand, hlo.Reshape) else x.operand
    if x.dtype == dtypes.F32 and isinstance(fields, BitFields):
        return hlo.Reshape(fields.rebuilt(fields.operands, (), dtype=x.dtype), x.shape.dims)
    return None


def _plus(x: Instruction, offset: np.generic) -> Instruction:
    if not offset:
        return x
    return hlo.Binary("add", x, hlo.Broadcast(hlo.Constant(np.array(offset)), x.shape.dims, ()))


def _fields(count: int, is_signed: bool) -> np.ndarray:
    """For each place and each byte."""
    width = 8 // count
    values = np.arange(256) >> np.arange(0, 8, width)[:, None] & (1 << width) - 1
    return values - (values >> (width - 1) << width) if is_signed else values


def _inputs(x: Instruction) -> list[Instruction]:
    return [y for y in x.operands if repeated_constant(y) is None]


def _common_source(x: hlo.Concatenate) -> Instruction | None:
    """The latest array of bytes of which each piece is a function, element by element."""
    paths = [_chokepoints(piece) for piece in x.pieces]
    shared = (y for y in paths[0] if all(y in path for path in paths))
    return next((y for y in shared if y.shape.dtype in _BYTES), None)


def _chokepoints(x: Instruction) -> list[Instruction]:
    """`x`, then each earlier array that alone decides it."""
    found, frontier = list[Instruction](), {x: 0}  # With their distances from `x`.
    for _ in range(_MOST_STEPS):
        if len(frontier) == 1:
            found += frontier
        steps = [y for y in frontier if isinstance(y, hlo.Elementwise | hlo.Reshape)]
        if not steps:
            break
        distance = frontier.pop(y := min(steps, key=frontier.__getitem__))
        frontier |= dict.fromkeys(_inputs(y), distance + 1)
    return found


def _table(piece: Instruction, source: Instruction) -> np.ndarray:
    known = {source: np.arange(256, dtype=np.uint8).view(source.shape.dtype)}

    def values(x: Instruction) -> np.ndarray:
        if x not in known:
            if (constant := repeated_constant(x)) is not None:
                known[x] = np.full(256, constant)
            elif isinstance(x, hlo.Reshape):
                known[x] = values(x.operand)
            else:
                operands = list(map(values, x.operands))
                step = x.rebuilt(list(map(hlo.Constant, operands)), ())
                known[x] = np.asarray(evaluate_instruction(step, operands))
        return known[x]

    return values(piece)
