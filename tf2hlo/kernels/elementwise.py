"""What the kernels of element-wise ops share."""

from collections.abc import Callable, Mapping

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.ir.builder import XlaOp

Formula = Callable[..., XlaOp]
Align = Callable[..., list[XlaOp]]

FORMULAS: dict[str, Formula] = {}  # By op, for the kernels of ops that stand for several others.


def broadcast(*operands: XlaOp) -> list[XlaOp]:
    return operands[0].builder.broadcast_together(*operands)


def same_shape(first: XlaOp, *others: XlaOp) -> list[XlaOp]:
    return [first, *(first.builder.refine(x, first.dims) for x in others)]


def same_size(first: XlaOp, *others: XlaOp) -> list[XlaOp]:
    return [first, *(first.builder.reshape(x, first.dims) for x in others)]


def opcode(name: str) -> Formula:
    """The formula that is one method of the builder."""
    return lambda *operands: getattr(operands[0].builder, name)(*operands)


def register_formulas(formulas: Mapping[str, Formula], align: Align = broadcast) -> None:
    """Registers ops whose one output is a function of their aligned inputs."""

    def kernel(ctx: XlaOpKernelContext) -> None:
        result = formulas[ctx.op_type](*align(*ctx.inputs()))
        if ctx.has_attr("Tout"):
            ctx.expect(ctx.attr("Tout") == result.dtype, f"Tout must be {result.dtype}")
        ctx.set_output(0, result)

    FORMULAS.update(formulas)
    register_kernel(*formulas)(kernel)
