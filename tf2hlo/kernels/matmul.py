"""Matrix products."""

import re
from collections.abc import Hashable

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.lib.arithmetic import conjugate
from tf2hlo.xla.lib.einsum import Term, broadcast_labels, einsum

_ELLIPSIS = "..."


@register_kernel("MatMul", "SparseMatMul")
def matmul(ctx: XlaOpKernelContext) -> None:
    ctx.set_output(0, product(ctx, *ctx.inputs()))


def product(ctx: XlaOpKernelContext, x: XlaOp, y: XlaOp) -> XlaOp:
    ctx.expect(x.rank == y.rank == 2, f"needs two matrices, not {x.shape} and {y.shape}")
    contracting = [0 if ctx.attr("transpose_a") else 1], [1 if ctx.attr("transpose_b") else 0]
    _expect_contractible(ctx, x, y, contracting[0][0], contracting[1][0])
    allows_tf32 = ctx.op_type != "SparseMatMul"  # TF runs that one on the CPU alone.
    return ctx.builder.dot_general(x, y, contracting, ((), ()), ctx.output_dtype(0), allows_tf32)


@register_kernel("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def batch_matmul(ctx: XlaOpKernelContext) -> None:
    ctx.set_output(0, batch_product(ctx, *ctx.inputs()))


def batch_product(ctx: XlaOpKernelContext, x: XlaOp, y: XlaOp) -> XlaOp:
    ctx.expect(min(x.rank, y.rank) >= 2, f"needs matrices, not {x.shape} and {y.shape}")
    if ctx.op_type == "BatchMatMul":  # The first version does not broadcast.
        y = ctx.builder.refine(y, x.dims[:-2] + y.dims[-2:])
    lhs, rhs = _matrices(x, "ik", ctx.attr("adj_x")), _matrices(y, "kj", ctx.attr("adj_y"))
    _expect_contractible(ctx, x, y, lhs.labels.index("k"), rhs.labels.index("k"))
    output = [*broadcast_labels(max(x.rank, y.rank) - 2), *"ij"]
    return einsum([lhs, rhs], output, ctx.output_dtype(0), allows_tf32=True)


def _matrices(x: XlaOp, labels: str, adjoint: bool) -> Term:
    batch = broadcast_labels(x.rank - 2)
    return Term(conjugate(x), [*batch, *labels[::-1]]) if adjoint else Term(x, [*batch, *labels])


def _expect_contractible(ctx: XlaOpKernelContext, x: XlaOp, y: XlaOp, *axes: int) -> None:
    sizes = x.dims[axes[0]], y.dims[axes[1]]
    ctx.builder.require_equal(*sizes, f"cannot contract {x.shape} with {y.shape}")


@register_kernel("Einsum")
def einsum_kernel(ctx: XlaOpKernelContext) -> None:
    operands, equation = ctx.inputs(), ctx.attr("equation")
    left, arrow, right = equation.partition("->")
    subscripts = left.split(",")
    is_valid = bool(arrow) and len(subscripts) == len(operands) <= 2
    ctx.expect(is_valid, f"the equation {equation!r} does not fit {len(operands)} operands")
    terms, broadcast_rank = [], 0
    for x, text in zip(operands, subscripts, strict=True):
        hidden = x.rank - len(text.replace(_ELLIPSIS, ""))
        terms.append(Term(x, _labels(ctx, text, hidden)))
        ctx.expect(len(terms[-1].labels) == x.rank, f"{text!r} does not label {x.shape}")
        broadcast_rank = max(broadcast_rank, hidden)
    ctx.expect(_ELLIPSIS in right or not broadcast_rank, "the output needs an ellipsis")
    output = _labels(ctx, right, broadcast_rank)
    unknown = [label for label in output if all(label not in term.labels for term in terms)]
    ctx.expect(not unknown, f"no operand has the output's labels {unknown}")
    ctx.set_output(0, einsum(terms, output, ctx.output_dtype(0), allows_tf32=True))


def _labels(ctx: XlaOpKernelContext, text: str, hidden: int) -> list[Hashable]:
    """`hidden` is the number of axes that an ellipsis stands for."""
    before, ellipsis, after = text.partition(_ELLIPSIS)
    ctx.expect(not re.search(r"[-.,>]", before + after), f"{text!r} is not a valid subscript")
    return [*before, *broadcast_labels(hidden if ellipsis else 0), *after]
