"""A last axis of a few elements, such as coordinates or colours, would leave most lanes idle."""

from collections.abc import Container, Sequence

from tf2hlo.xla.codegen.access import Nest
from tf2hlo.xla.codegen.indices import Loops
from tf2hlo.xla.codegen.nests import dims_of, result_stores, results_of
from tf2hlo.xla.codegen.reader import Reader
from tf2hlo.xla.codegen.reduction_rules import UNROLLED_REDUCTION
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.options import options


def may_be_long(operations: Dim) -> bool:
    """Whether this much work repays the longer code."""
    return dims.bounds(operations)[1] >= options().unrolled_axis_operations


def short_last_axis(sizes: Sequence[Dim]) -> tuple[int, int] | None:
    """The last axis that needs a loop and its size, if that is short."""
    axis = max((axis for axis, size in enumerate(sizes) if size != 1), default=None)
    if axis is None or not isinstance(size := sizes[axis], int):
        return None
    return (axis, size) if 1 < size <= UNROLLED_REDUCTION else None


def unrolled_nest(
    kernel: Computation, axis: int, size: int, outlined: Container[Instruction] = ()
) -> Nest:
    """A kernel's nest, with stores for each place along an axis instead of its loop."""
    loops, sizes = Loops(), dims_of(results_of(kernel)[0])
    variables, index = loops.nest(1 if a == axis else n for a, n in enumerate(sizes))
    reader = Reader(loops, kernel.parameters, outlined)
    places = ((*index[:axis], place, *index[axis + 1 :]) for place in range(size))
    stores = (store for place in places for store in result_stores(kernel, reader, place))
    return Nest(variables, list(dict.fromkeys(stores)))
