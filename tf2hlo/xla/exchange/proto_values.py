"""Shapes and arrays, to and from XLA's protos."""

from typing import Any

import numpy as np

from tf2hlo.xla.exchange.bounds import bound
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.errors import HloError
from tf2hlo.xla.ir.shape import Shape

Proto = dict[str, Any]
_UNBOUNDED = -(2**63)
_CHUNK = 1 << 16  # Elements become Python's numbers this many at a time.


def messages() -> Any:
    """The module that defines the messages. TensorFlow ships it."""
    from tensorflow.compiler.xla.service import hlo_pb2

    return hlo_pb2


def enum_name(message: Any, field: str) -> str:
    number, kind = getattr(message, field), message.DESCRIPTOR.fields_by_name[field].enum_type
    if number not in kind.values_by_number:
        raise HloError(f"there is no {field} number {number}")
    return str(kind.values_by_number[number].name)


def shape_proto(shape: Shape) -> Proto:
    if shape.elements is not None:
        return {"element_type": "TUPLE", "tuple_shapes": list(map(shape_proto, shape.elements))}
    return {
        "element_type": dtypes.name(shape.dtype).upper(),
        "dimensions": list(map(bound, shape.dims)),
        "is_dynamic_dimension": [not isinstance(size, int) for size in shape.dims],
        "layout": {
            "minor_to_major": list(reversed(range(shape.rank))),
            "tail_padding_alignment_in_elements": 1,
        },
    }


def shape_text(proto: Any, at_bounds: bool = False) -> str:
    kind = enum_name(proto, "element_type").lower()
    if kind == "tuple":
        return f"({', '.join(shape_text(element, at_bounds) for element in proto.tuple_shapes)})"
    flags = () if at_bounds else proto.is_dynamic_dimension
    dynamic = {axis for axis, is_dynamic in enumerate(flags) if is_dynamic}
    sizes = (
        "?" if size == _UNBOUNDED else f"{'<=' * (axis in dynamic)}{size}"
        for axis, size in enumerate(proto.dimensions)
    )
    return f"{kind}[{','.join(sizes)}]{_layout_text(proto.layout)}"


def _layout_text(proto: Any) -> str:
    """It tells only that there are tiles, or that elements are packed."""
    if not proto.minor_to_major:
        return ""
    marks = ":T" if proto.tiles else ":E" if proto.element_size_in_bits else ""
    return f"{{{','.join(str(max(axis, 0)) for axis in proto.minor_to_major)}{marks}}}"


def write_literal(proto: Any, value: Any) -> Shape:
    """Fills a `LiteralProto` from an array or nested tuples, and gives their shape."""
    if isinstance(value, tuple):
        shape = Shape.tuple_of(write_literal(proto.tuple_literals.add(), x) for x in value)
    else:
        array = np.asarray(value, order="C")
        shape = Shape.array(array.dtype, array.shape)
        _write_elements(proto, array.reshape(-1))
    proto.MergeFrom(type(proto)(shape=shape_proto(shape)))
    return shape


def _write_elements(proto: Any, vector: np.ndarray) -> None:
    name = f"{dtypes.name(vector.dtype)}s"
    if isinstance(getattr(proto, name), bytes):
        setattr(proto, name, vector.tobytes())
    elif dtypes.kind(vector.dtype) in "fc":
        # On the wire, a list of floats is its bytes. This keeps every NaN and makes no objects.
        key = _varint(proto.DESCRIPTOR.fields_by_name[name].number << 3 | 2)
        proto.MergeFromString(b"".join([key, _varint(vector.nbytes), vector.view(np.uint8).data]))
    else:
        for start in range(0, vector.size, _CHUNK):
            getattr(proto, name).extend(vector[start : start + _CHUNK].tolist())


def _varint(number: int) -> bytes:
    *first, last = (number >> shift & 127 for shift in range(0, number.bit_length() or 1, 7))
    return bytes([*(part | 128 for part in first), last])


def read_literal(proto: Any) -> Any:
    """A row-major array with its real sizes, or nested tuples of them."""
    if enum_name(proto.shape, "element_type") == "TUPLE":
        return tuple(map(read_literal, proto.tuple_literals))
    shape = Shape.parse(shape_text(proto.shape, at_bounds=True))
    if shape.is_tuple:  # A token.
        return ()
    sizes, stored = shape.static_dims, getattr(proto, f"{dtypes.name(shape.dtype)}s")
    if isinstance(stored, bytes):
        raw = np.frombuffer(stored, np.uint8)
    else:
        raw = np.fromiter(stored, dtypes.real_of(shape.dtype), len(stored)).view(np.uint8)
    if raw.size != shape.byte_size:
        raise HloError(f"a literal of {shape} has {shape.byte_size} bytes, not {raw.size}")
    order = list(proto.shape.layout.minor_to_major)[::-1] or list(range(shape.rank))
    real = list(proto.dynamic_sizes) or sizes
    if sorted(order) != list(range(shape.rank)) or len(real) != shape.rank:
        raise HloError(f"a literal's layout or dynamic sizes do not fit {shape}")
    try:
        array = raw.view(shape.dtype).reshape([sizes[axis] for axis in order])
    except ValueError:  # An empty array whose other sizes overflow.
        raise HloError(f"a literal of {shape} is too large") from None
    array = array.transpose([order.index(axis) for axis in range(shape.rank)])
    within: Any = (*map(slice, real), ...)
    return np.asarray(array[within], order="C")
