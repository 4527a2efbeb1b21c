"""`If`, `Case` and `While`."""

import functools
from collections.abc import Sequence

import numpy as np

from tf2hlo.expression import Cell, Constant, Region, Tensor, TensorList, Undefined, XlaExpression
from tf2hlo.expression.branching import branch_results, join_ranks, mapped
from tf2hlo.expression.control import State, build_loop
from tf2hlo.expression.region import SHAPE_LIKE_SIZE, is_shape_like
from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.builder import XlaOp

_MOST_UNROLLED = 8


def _truth(x: XlaOp) -> XlaOp:
    """A scalar is true unless it is zero, and any other tensor unless it is empty."""
    if x.rank:
        return x.builder.scalar(x.shape.size, dtypes.S64) > 0
    return x if x.dtype == dtypes.PRED else x.ne(0)


def _branch(ctx: XlaOpKernelContext, selector: XlaOp, functions: Sequence[str]) -> None:
    def run(branch: int, region: Region) -> list[XlaExpression]:
        function, outer_branch, region.branch = functions[branch], region.branch, branch
        values = ctx.call(function, ctx.expressions()[1:], region, ctx.used_outputs)
        region.branch = outer_branch
        ctx.expect(len(values) == ctx.num_outputs, f"{function!r} has {len(values)} results")
        return values

    branches = [functools.partial(run, i) for i in range(len(functions))]
    for index, value in branch_results(ctx.builder, selector, branches, ctx.used_outputs).items():
        ctx.set_output(index, value)


@register_kernel("ToBool")
def to_bool(ctx: XlaOpKernelContext) -> None:
    ctx.set_output(0, _truth(ctx.input(0)))


@register_kernel("DeviceIndex")
def device_index(ctx: XlaOpKernelContext) -> None:
    """Every backend gives the CPU's answers, so each takes the CPU's branch."""
    ctx.set_output(0, np.array([*ctx.attr("device_names"), "CPU"].index("CPU"), np.int32))


@register_kernel("If", "StatelessIf")
def if_(ctx: XlaOpKernelContext) -> None:
    _branch(ctx, _truth(ctx.input("cond")), [ctx.attr("then_branch"), ctx.attr("else_branch")])


@register_kernel("Case", "StatelessCase")
def case(ctx: XlaOpKernelContext) -> None:
    index = ctx.input("branch_index")
    ctx.expect(not index.rank, f"branch_index must be a scalar, not {index.shape}")
    _branch(ctx, index, ctx.attr("branches"))


def _live_variables(ctx: XlaOpKernelContext) -> frozenset[int]:
    """The loop variables that the results, the condition or an effect depend on."""
    body = ctx.function(ctx.attr("body"))
    live = ctx.used_outputs | ctx.function(ctx.attr("cond")).needed_inputs(None)
    while not (needed := body.needed_inputs(live)) <= live:
        live |= needed
    return live


def _is_few_integers(region: Region, value: XlaExpression) -> bool:
    if isinstance(value, TensorList):
        is_short = isinstance(value.length, int) and value.length <= _MOST_UNROLLED
        arrays = [Tensor(column.rows) for column in value.columns]
        is_integer = value.dtype in (dtypes.S32, dtypes.S64)
        return is_short and is_integer and all(_is_few_integers(region, x) for x in arrays)
    if isinstance(value, Constant):
        return value.value.dtype.kind == "i" and value.value.size <= SHAPE_LIKE_SIZE
    is_small = isinstance(value, Tensor) and is_shape_like(value.op.shape)
    return is_small and value.resolve_constant() is not None


def _unroll_axis_arithmetic(ctx: XlaOpKernelContext, live: frozenset[int]) -> list[XlaExpression]:
    """The loop variables after the trips that run now, as when TF maps a function over axes."""
    values = ctx.expressions()
    maps = ctx.op_type == "StatelessWhile" and any(isinstance(x, TensorList) for x in values)
    if maps and all(_is_few_integers(ctx.builder, values[index]) for index in live):
        for _ in range(_MOST_UNROLLED):
            if not Tensor(_goes_on(ctx, values, ctx.builder)).resolve_constant():
                break
            values = ctx.call(ctx.attr("body"), values, wanted=live)
    return values


def _goes_on(ctx: XlaOpKernelContext, values: Sequence[XlaExpression], region: Region) -> XlaOp:
    results = ctx.call(ctx.attr("cond"), values, region)
    ctx.expect(len(results) == 1, "the condition must have one result")
    return mapped(region, lambda x, inner: Tensor(_truth(x.as_op(inner))), results[0]).as_op(region)


@register_kernel("While", "StatelessWhile")
def while_(ctx: XlaOpKernelContext) -> None:
    outer, live = ctx.builder, _live_variables(ctx)
    first = _unroll_axis_arithmetic(ctx, live)
    first = [x.settled(outer) if isinstance(x, TensorList) else x for x in first]
    memory: State
    cells, memory = ctx.remembered(([Cell() for _ in first], {}))
    unchanged = ctx.function(ctx.attr("body")).unchanged_inputs()
    changing = {index: cells[index] for index in sorted(live - unchanged)}

    def variables(region: Region) -> list[XlaExpression]:
        return [
            region.read(changing[i]) if i in changing else value if i in live else Undefined()
            for i, value in enumerate(first)
        ]

    def condition(region: Region) -> XlaOp:
        return _goes_on(ctx, variables(region), region)

    def body(region: Region) -> None:
        results = ctx.call(ctx.attr("body"), variables(region), region, live)
        ctx.expect(len(results) == len(first), "the body must return each loop variable")
        for index, cell in changing.items():
            region.write(cell, results[index])

    for index, cell in changing.items():
        outer.write(cell, first[index])
    build_loop(outer, condition, body, list(changing.values()), memory, join_ranks)
    ctx.set_outputs(outer.take(changing[i]) if i in changing else x for i, x in enumerate(first))
