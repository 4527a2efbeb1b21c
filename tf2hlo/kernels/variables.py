"""Reading and assigning whole variables."""

import numpy as np

from tf2hlo.expression import Cell, Constant, Resource, Undefined, XlaExpression
from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.errors import ErrorCode

# TF's name for a variable that lives only as long as its handle.
ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"


def _current(ctx: XlaOpKernelContext) -> XlaExpression:
    """The variable's value, which must be of the node's type."""
    value = ctx.variable_expression(0)
    dtype = value.value.dtype if isinstance(value, Constant) else ctx.read_variable(0).dtype
    ctx.expect(dtype == ctx.attr("dtype"), f"the variable holds {dtype}, not {ctx.attr('dtype')}")
    return value


def _shaped_like_variable(ctx: XlaOpKernelContext, rule: str = "") -> XlaOp:
    old, value = _current(ctx).as_op(ctx.builder), ctx.input("value")
    ctx.expect(
        old.rank == value.rank, f"the variable is {old.shape}, but the value is {value.shape}"
    )
    for wanted, given in zip(old.dims, value.dims, strict=True):
        ctx.builder.require_equal(
            wanted, given, f"{rule}the variable and the value differ in shape"
        )
    return ctx.builder.refine(value, old.dims)


@register_kernel("VarHandleOp")
def local_variable(ctx: XlaOpKernelContext) -> None:
    if ctx.attr("shared_name") != ANONYMOUS:
        cause = "a variable with a name lives in TF between calls, so it must be an argument"
        ctx.fail(cause, ErrorCode.UNIMPLEMENTED)
    variable = ctx.remembered(Cell(ctx.name.removesuffix("/handle"), is_set=Cell()))
    ctx.builder.written.update({variable: Undefined(), variable.is_set: Constant(np.array(False))})
    ctx.set_output(0, Resource(variable))


@register_kernel("ReadVariableOp")
def read_variable(ctx: XlaOpKernelContext) -> None:
    ctx.set_output(0, _current(ctx))


@register_kernel("AssignVariableOp")
def assign_variable(ctx: XlaOpKernelContext) -> None:
    variable = ctx.variable(0)
    has_value = not variable.is_set or ctx.builder.read(variable.is_set).resolve_constant()
    if has_value:
        _current(ctx)
    validates = has_value and ctx.attr("validate_shape")
    rule = "Shape of a variable cannot be changed after initialization: "  # In XLA's words.
    value = _shaped_like_variable(ctx, rule) if validates else ctx.expression("value")
    ctx.assign_variable(0, value)


@register_kernel("AssignAddVariableOp", "AssignSubVariableOp")
def update_variable(ctx: XlaOpKernelContext) -> None:
    change, old = _shaped_like_variable(ctx), ctx.read_variable(0)
    ctx.assign_variable(0, old + change if ctx.op_type == "AssignAddVariableOp" else old - change)


@register_kernel("VariableShape")
def variable_shape(ctx: XlaOpKernelContext) -> None:
    ctx.set_output(0, ctx.builder.size_vector(ctx.read_variable(0).dims, ctx.output_dtype(0)))


@register_kernel("VarIsInitializedOp")
def is_initialized(ctx: XlaOpKernelContext) -> None:
    """A variable must have a value to be an argument."""
    is_set = ctx.variable(0).is_set
    ctx.set_output(0, ctx.builder.read(is_set) if is_set else np.array(True))


@register_kernel("DisableCopyOnRead")
def disable_copy_on_read(ctx: XlaOpKernelContext) -> None:
    """This tunes TF's own kernels, and changes no value."""
    ctx.variable(0)
