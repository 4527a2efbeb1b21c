"""XLA's instructions and dynamic sizes that our records express in other ways."""

from collections.abc import Callable, Sequence
from typing import Any

from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaBuilder, XlaOp
from tf2hlo.xla.ir.computation import Computation, paired_dims
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.errors import HloError
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.ir.text.attributes import Attributes, Fields
from tf2hlo.xla.ir.text.batch_norm import BatchNorm

Reader = Callable[[XlaBuilder, list[XlaOp], Attributes], XlaOp]
_EXTENTS: dict[type[Instruction], str] = {
    hlo.DynamicSlice: "sizes",
    hlo.Gather: "slice_sizes",
    hlo.Slice: "limits",
}


def exactly(count: int, operands: list[XlaOp]) -> list[XlaOp]:
    if len(operands) != count:
        raise HloError(f"expected {count} operands, found {len(operands)}")
    return operands


def _identity(b: XlaBuilder, operands: list[XlaOp], given: Attributes) -> XlaOp:
    return exactly(1, operands)[0]


def _clamp(b: XlaBuilder, operands: list[XlaOp], given: Attributes) -> XlaOp:
    return b.clamp(*trimmed(b, exactly(3, operands)))


def _bitcast_convert(b: XlaBuilder, operands: list[XlaOp], given: Attributes) -> XlaOp:
    (operand,) = exactly(1, operands)
    if operand.dtype == given.result.dtype and dtypes.kind(operand.dtype) in "suf":
        return b.emit(hlo.BitcastConvert, operand, operand.dtype)  # Kept, for an exact round trip.
    return b.bitcast_convert(operand, given.result.dtype)


def _get_dimension_size(b: XlaBuilder, operands: list[XlaOp], given: Attributes) -> XlaOp:
    (operand,), (axis,) = exactly(1, operands), given.take("dimensions", tuple[int])
    return b.get_dimension_size(operand, axis)


def _set_dimension_size(b: XlaBuilder, operands: list[XlaOp], given: Attributes) -> XlaOp:
    (operand, size), (axis,) = exactly(2, operands), given.take("dimensions", tuple[int])
    value = size.instruction.value.tolist() if isinstance(size.instruction, hlo.Constant) else None
    if 0 <= axis < operand.rank and isinstance(bound := dims.bounds(operand.dims[axis])[1], int):
        if (room := bound - operand.dims[axis]) != 0:  # XLA's arrays grow into their padding.
            operand = b.pad(operand, 0, [(0, room * (i == axis)) for i in range(operand.rank)])
            operand = b.refine(operand, (*operand.dims[:axis], bound, *operand.dims[axis + 1 :]))
        if (value,) == (bound,) == given.result.dims[axis : axis + 1]:
            return operand  # XLA keeps a size static when it is set to its bound.
    return b.set_dimension_size(operand, size, axis)


def _dynamic_reshape(b: XlaBuilder, operands: list[XlaOp], given: Attributes) -> XlaOp:
    operand, *values = exactly(given.result.rank + 1, operands)
    sizes = [
        size if isinstance(size, int) else b.define_size(value, *size.bounds)
        for size, value in zip(given.result.dims, values, strict=True)
    ]
    return b.reshape(operand, sizes)


def _batch_norm(method: Callable[..., XlaOp], operand_count: int) -> Reader:
    def read(b: XlaBuilder, operands: list[XlaOp], given: Attributes) -> XlaOp:
        operand, *others = exactly(operand_count, operands)
        if not dtypes.is_float(operand.dtype):
            raise HloError(f"batch norm needs floats, not {operand.shape}")
        axis, epsilon = given.take("feature_index", int), given.take("epsilon", float)
        return method(BatchNorm(operand, axis, epsilon), *others)

    return read


def _map(b: XlaBuilder, operands: list[XlaOp], given: Attributes) -> XlaOp:
    given.text("dimensions", "")
    to_apply = given.take("to_apply", Computation)
    taken = [x.shape for x in to_apply.parameters]
    if not operands or taken != [Shape(x.dtype) for x in operands] or to_apply.root.shape.is_tuple:
        raise HloError(f"cannot map {to_apply} over {[x.shape for x in operands]}")
    if not any(x.rank for x in operands):  # Copying maps within maps would take exponential time.
        return b.call(to_apply, operands)
    operands = trimmed(b, operands)
    return on_arrays(b, to_apply, operands, operands[0].dims)


def on_arrays(b: XlaBuilder, scalar: Computation, arguments: Any, sizes: Sequence[Dim]) -> Any:
    """Applies a computation on scalars to each element of arrays with these sizes."""
    values = dict(zip(scalar.parameters, arguments, strict=True))
    for x in scalar.instructions[len(arguments) :]:
        operands = [values[operand] for operand in x.operands]
        if isinstance(x, hlo.Tuple):
            values[x] = operands
        elif isinstance(x, hlo.GetTupleElement):
            values[x] = operands[0][x.index]
        elif isinstance(x, hlo.Call):
            values[x] = on_arrays(b, x.to_apply, operands, sizes)
        elif isinstance(x, hlo.Constant) and not x.shape.rank:
            values[x] = b.broadcast(b.constant(x.value), sizes)
        elif isinstance(x, hlo.Elementwise):
            values[x] = b.add_instruction(x.rebuilt([op.instruction for op in operands], []))
        else:
            raise HloError(f"map takes only element-wise instructions on scalars, not {x}")
    return values[scalar.root]


READERS: dict[str, Reader] = {
    "add-dependency": lambda b, operands, given: exactly(2, operands)[0],
    "after-all": lambda b, operands, given: b.tuple([]),
    "batch-norm-grad": _batch_norm(BatchNorm.grad, 5),
    "batch-norm-inference": _batch_norm(BatchNorm.inference, 5),
    "batch-norm-training": _batch_norm(BatchNorm.training, 3),
    "bitcast-convert": _bitcast_convert,
    "clamp": _clamp,
    "copy": _identity,
    "dynamic-reshape": _dynamic_reshape,
    "get-dimension-size": _get_dimension_size,
    "map": _map,
    "opt-barrier": _identity,
    "set-dimension-size": _set_dimension_size,
}


def trimmed(b: XlaBuilder, operands: list[XlaOp]) -> list[XlaOp]:
    """XLA lets an array that is as large as a bound meet one of a dynamic size under it."""
    dynamic: dict[tuple[int, int, Any], Dim] = {
        (x.rank, axis, size.bounds[1]): size
        for x in operands
        for axis, size in enumerate(x.dims)
        if not isinstance(size, int)
    }
    result = []
    for x in operands:
        sizes = tuple(dynamic.get((x.rank, axis, n), n) for axis, n in enumerate(x.dims))
        result.append(x if sizes == x.dims else b.slice(x, [0] * x.rank, sizes))
    return result


def build(b: XlaBuilder, record: type[Instruction], fields: Fields) -> XlaOp:
    """Builds from XLA's text, whose `<=8` and `?` do not say which sizes are the same."""
    if record is hlo.Call or record is hlo.Fusion:
        return b.call(fields.get("to_apply") or fields["calls"], fields["arguments"])
    if record is hlo.Conditional:
        return b.conditional(fields["selector"], fields["branches"], fields["arguments"])
    if record is hlo.While:
        return b.while_(fields["condition"], fields["body"], fields["init"])
    if record is hlo.Broadcast:
        known = dict(zip(fields["dimensions"], fields["operand"].dims, strict=False))
        fields["sizes"] = [
            _agreed(size, known.get(axis)) for axis, size in enumerate(fields["sizes"])
        ]
    elif record is hlo.Reshape:
        fields["sizes"] = _reshaped(fields["operand"].shape, fields["sizes"])
    elif record is hlo.Iota:
        fields["declared"] = fields["declared"].map_dims(_agreed)
    elif name := _EXTENTS.get(record):
        fields[name] = _whole_axes(fields["operand"].shape, fields[name])
    return b.emit(record, *fields.values())


def _whole_axes(operand: Shape, extents: Sequence[Dim]) -> list[Dim]:
    """In a slice, an axis's bound stands for its size."""
    sizes = dict(enumerate(operand.dims))
    pairs = ((extent, sizes.get(axis, extent)) for axis, extent in enumerate(extents))
    return [size if extent == dims.bounds(size)[1] else extent for extent, size in pairs]


def _agreed(declared: Dim, known: Dim | None = None) -> Dim:
    """A size that follows the operand's, or else is as large as its bound."""
    if isinstance(declared, int):
        return declared if known is None or isinstance(known, int) else known
    if known is not None:
        return known
    if not isinstance(bound := declared.bounds[1], int):
        raise HloError("nothing gives the size ? a value")
    return bound


def _reshaped(operand: Shape, declared: Sequence[Dim]) -> list[Dim]:
    fixed = [size for size in declared if isinstance(size, int)]
    unknown: list[Dim] = [size for size in operand.dims if not isinstance(size, int)]
    if len(declared) == len(fixed) + 1:
        unknown = [operand.size // dims.product(fixed)]
    elif len(declared) not in (len(fixed), len(fixed) + len(unknown)):
        raise HloError(f"the dynamic sizes of a reshape of {operand} are ambiguous")
    return [size if isinstance(size, int) else unknown.pop(0) for size in declared]


def fits(inferred: Shape, declared: Shape) -> bool:
    """XLA may declare a dynamic size as its bound, and a static one as dynamic."""
    return inferred.same_structure(declared) and all(
        dims.compare(a, b) is not False for a, b in paired_dims([inferred], [declared])
    )
