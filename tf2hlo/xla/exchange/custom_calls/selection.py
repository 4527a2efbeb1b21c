"""The largest elements along an axis. The approximate forms are exact here."""

from tf2hlo.xla.exchange.custom_calls.table import CustomCall, custom_call
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.errors import HloError
from tf2hlo.xla.lib.indexing import take


@custom_call("TopK", "mhlo.topk")
def _top_k(call: CustomCall, x: XlaOp) -> list[XlaOp]:
    b, largest = call.builder, bool(call.config.get("largest", True))
    return b.untuple(b.top_k(x, call.result(0, least_rank=1).dims[-1], largest))


@custom_call("ApproxTopK")
def _approximate_top_k(call: CustomCall, *operands: XlaOp) -> list[XlaOp]:
    b, axis = call.builder, call.setting("reduction_dim")
    inputs = operands[: len(call.results)]  # The others are initial values.
    if len(call.callees) != 1 or not inputs or not 0 <= axis < inputs[0].rank:
        raise HloError(f"{call.target} needs arrays, one of their axes and a comparator")
    k, (comparator,) = call.result(0, axis + 1).dims[axis], call.callees
    if (direction := _plain_direction(comparator)) not in ("GT", "LT"):
        return [b.slice_in_dim(x, 0, k, axis) for x in b.untuple(b.sort(inputs, comparator, axis))]
    last = inputs[0].rank - 1
    swap = [{axis: last, last: axis}.get(i, i) for i in range(last + 1)]
    keys, *others = (b.transpose(x, swap) for x in inputs)
    values, places = b.untuple(b.top_k(keys, k, direction == "GT"))
    return [b.transpose(x, swap) for x in (values, *(take(y, places, last, last) for y in others))]


def _plain_direction(comparator: Computation) -> str | None:
    root = comparator.root
    is_plain = isinstance(root, hlo.Compare) and root.operands == comparator.parameters[:2]
    return root.direction if is_plain and isinstance(root, hlo.Compare) else None
