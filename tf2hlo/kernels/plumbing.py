"""Ops that compute nothing: constants, identities and function calls."""

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.ir.errors import ErrorCode


@register_kernel("Const")
def const(ctx: XlaOpKernelContext) -> None:
    if ctx.attr("value") is None:
        ctx.fail("variant and resource constants do not compile", ErrorCode.UNIMPLEMENTED)
    ctx.set_output(0, ctx.attr("value"))


@register_kernel(
    "ControlTrigger",
    "DeepCopy",
    "GuaranteeConst",
    "Identity",
    "IdentityN",
    "NoOp",
    "PlaceholderWithDefault",
    "PreventGradient",
    "Snapshot",
    "StopGradient",
    "XlaClusterOutput",
)
def identity(ctx: XlaOpKernelContext) -> None:
    ctx.set_outputs(ctx.expressions())


@register_kernel("PartitionedCall", "StatefulPartitionedCall", "SymbolicGradient")
def call(ctx: XlaOpKernelContext) -> None:
    ctx.set_outputs(ctx.call(ctx.attr("f"), ctx.expressions(), wanted=ctx.used_outputs))
