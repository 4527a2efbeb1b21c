"""Sort, top-k, nonzero and unique."""

import ml_dtypes

from tf2hlo.xla.cpu.routines.call import RoutineCall, routine_call
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.dtypes import DType

_KEY_BLOCK = 64  # How many candidates top-k may add before it looks for room.
_LEAST_SLOTS = 256  # The hash table of unique starts with so many.


def _order(dtype: DType, descending: bool, total: bool) -> tuple[int, ...]:
    """The fields of the runtime's `Order`."""
    if dtypes.is_float(dtype):
        info = ml_dtypes.finfo(dtype)
        bits, is_signed = info.bits, bool(info.min < 0)
    else:
        lowest, highest = dtypes.integer_range(dtype)
        bits, is_signed = (highest - lowest).bit_length(), lowest < 0
    is_float = is_signed and dtypes.is_float(dtype)
    flags = is_signed, is_float, is_float and not total, descending
    return dtype.itemsize, bits, *map(int, flags)


def _entry_bytes(dtype: DType, count: Dim) -> Dim:
    """A key and a position share 64 bits where each fits in 32."""
    return 16 if dtype.itemsize > 4 else 8 + 8 * dims.minimum(count // 2**32, 1)


def _plain_key(x: hlo.Sort) -> tuple[int, tuple[int, ...]] | None:
    """Which input decides, and its order, where the comparator is only `<` or `>` on one."""
    root, parameters = x.to_apply.root, x.to_apply.parameters
    if not isinstance(root, hlo.Compare) or root.direction not in ("LT", "GT"):
        return None
    dtype = root.lhs.shape.dtype
    for key in range(len(x.inputs)):
        first, second = parameters[2 * key : 2 * key + 2]
        if {first, second} == {root.lhs, root.rhs} and not dtypes.is_complex(dtype):
            descending = (root.direction == "GT") == (root.lhs is first)
            return key, _order(dtype, descending, root.total_order)
    return None


@routine_call.register
def _sort(x: hlo.Sort) -> RoutineCall:
    shape, axis = next(x.shape.leaves()), x.dimension
    count, stride = shape.dims[axis], dims.product(shape.dims[axis + 1 :])
    rows = dims.product(shape.dims[:axis]) * stride * dims.minimum(count, 1)
    key, order = _plain_key(x) or (-1, ())
    element_bytes = [array.shape.dtype.itemsize for array in x.inputs]
    return RoutineCall(
        "tf2hlo_sort",
        (count, stride, len(x.inputs), key, *element_bytes, *order),
        tasks=rows,
        work=shape.size * (30 if order else 150),
        scratch_bytes=2 * count * (_entry_bytes(x.inputs[key].shape.dtype, count) if order else 8),
        comparator=None if order else x.to_apply,
    )


@routine_call.register
def _top_k(x: hlo.TopK) -> RoutineCall:
    shape = x.operand.shape
    count, rows = shape.dims[-1], dims.product(shape.dims[:-1])
    capacity = dims.minimum(count, 2 * x.k + _KEY_BLOCK)
    return RoutineCall(
        "tf2hlo_top_k",
        (count, x.k, capacity, *_order(shape.dtype, x.largest, total=True)),
        tasks=rows * dims.minimum(x.k, 1),
        work=rows * (2 * count + 60 * x.k),
        scratch_bytes=2 * capacity * _entry_bytes(shape.dtype, count),
    )


@routine_call.register
def _nonzero(x: hlo.Nonzero) -> RoutineCall:
    (length,) = x.operand.shape.dims
    return RoutineCall("tf2hlo_nonzero", (length,), tasks=1, work=2 * length)


@routine_call.register
def _unique(x: hlo.Unique) -> RoutineCall:
    rows, columns = x.operand.shape.dims
    sizes = rows, columns * x.operand.shape.dtype.itemsize
    slots = 4 * rows + _LEAST_SLOTS
    return RoutineCall("tf2hlo_unique", sizes, 1, rows * (20 + 4 * columns), 8 * slots)
