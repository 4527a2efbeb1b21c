"""Targets that compute nothing: hints, fresh buffers, and the edges of XLA's padded arrays."""

from tf2hlo.xla.exchange.custom_calls.table import CustomCall, custom_call
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.errors import HloError


# Those that cut an array into shards keep its shape only on one device, which the caller checks.
@custom_call("Sharding", "SPMDFullToShardShape", "SPMDShardToFullShape", "LayoutConstraint")
@custom_call("xla.sdy.FuncResultSharding", "annotate_device_placement")
@custom_call("MoveToDevice", "MoveToHost")
def _hint(call: CustomCall, x: XlaOp) -> list[XlaOp]:
    return call.builder.untuple(x)


@custom_call("AllocateBuffer")
def _allocate(call: CustomCall) -> list[XlaOp]:
    return [call.unused(0)]


@custom_call("PadToStatic")
def _pad_to_static(call: CustomCall, x: XlaOp) -> list[XlaOp]:
    b, full = call.builder, call.result(0).static_dims
    if len(full) != x.rank:
        raise HloError(f"cannot pad {x.shape} to {call.result(0)}")
    padded = b.pad(x, 0, [(0, bound - size) for bound, size in zip(full, x.dims, strict=True)])
    return [b.refine(padded, full), *(b.get_dimension_size(x, axis) for axis in range(x.rank))]


@custom_call("SliceToDynamic")
def _slice_to_dynamic(call: CustomCall, x: XlaOp, *sizes: XlaOp) -> list[XlaOp]:
    for axis, (size, declared) in enumerate(zip(sizes, call.result(0).dims, strict=False)):
        if dims.symbols_of(declared):
            x = call.builder.set_dimension_size(x, size, axis)
    return [x]
