"""The ops of `tf2xla.python.xla` that reduce, sort, or call a function of the graph."""

from collections.abc import Sequence

from tf2hlo.expression import Region, Tensor
from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.control_flow import if_, while_
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.kernels.xla_arrays import dimension_numbers, low_and_high, one_for_each
from tf2hlo.xla.exchange.proto_fields import SCATTER_NUMBERS
from tf2hlo.xla.exchange.rules import FLATTENING
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaBuilder, XlaOp
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.errors import ErrorCode
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.lib.ordering import sorted_by
from tf2hlo.xla.passes.expand import expansion
from tf2hlo.xla.passes.rewrite import Rules

register_kernel("XlaIf")(if_)
register_kernel("XlaWhile")(while_)

# A function on scalars runs in vector lanes, which neither stop nor branch. XLA has no checks.
_IN_LANES = Rules(FLATTENING)
_IN_LANES(hlo.Check)(lambda x: hlo.Tuple(()))


@expansion(hlo.Conditional, rules=_IN_LANES)
def _run_every_branch(b: XlaBuilder, x: hlo.Conditional, selector: XlaOp, *inputs: XlaOp) -> XlaOp:
    *options, chosen = (b.untuple(b.call(c, [y])) for c, y in zip(x.branches, inputs, strict=True))
    for number, option in enumerate(options):
        is_taken = selector if selector.dtype == dtypes.PRED else selector.eq(number)
        chosen = [b.select(is_taken, *pair) for pair in zip(option, chosen, strict=True)]
    return b.tuple(chosen)


def _on_scalars(ctx: XlaOpKernelContext, attribute: str, like: Sequence[XlaOp]) -> Computation:
    """A function of the graph, on one element of each of these arrays."""
    region = Region(attribute, ctx.builder)
    arguments = [Tensor(region.add_parameter(Shape(x.dtype))) for x in like]
    results = [y.as_op(region) for y in ctx.call(ctx.attr(attribute), arguments, region)]
    computation = region.build(results[0] if len(results) == 1 else region.tuple(results))
    if region.captures or region.written:
        ctx.fail(f"the function in {attribute!r} must have no state", ErrorCode.UNIMPLEMENTED)
    return _IN_LANES.apply(computation)


@register_kernel("XlaReduce", "XlaVariadicReduce", "XlaVariadicReduceV2")
def reduce(ctx: XlaOpKernelContext) -> None:
    b, count = ctx.builder, ctx.num_inputs // 2
    inputs, inits = ctx.inputs()[:count], ctx.inputs()[count:]
    reducer = _on_scalars(ctx, "reducer", inputs * 2)
    ctx.set_outputs(b.untuple(b.reduce(inputs, inits, reducer, ctx.attr("dimensions_to_reduce"))))


def _window(ctx: XlaOpKernelContext, rank: int, *dilations: str) -> list[hlo.WindowDim]:
    names = "window_dimensions", "window_strides", *dilations
    sizes, strides, *others = (one_for_each(ctx, name, rank) for name in names)
    ctx.expect(min(sizes, default=1) > 0, f"window_dimensions must be positive, not {sizes}")
    return list(map(hlo.WindowDim, sizes, strides, *low_and_high(ctx, rank), *others))


@register_kernel("XlaReduceWindow")
def reduce_window(ctx: XlaOpKernelContext) -> None:
    x, init = ctx.input("input"), ctx.input("init_value")
    window = _window(ctx, x.rank, "base_dilations", "window_dilations")
    combiner = _on_scalars(ctx, "computation", [x, x])
    ctx.set_output(0, ctx.builder.reduce_window(x, init, combiner, window))


@register_kernel("XlaSelectAndScatter")
def select_and_scatter(ctx: XlaOpKernelContext) -> None:
    x, values, init = map(ctx.input, ("operand", "source", "init_value"))
    select, scatter = (_on_scalars(ctx, name, [x, x]) for name in ("select", "scatter"))
    window = _window(ctx, x.rank)
    ctx.set_output(0, ctx.builder.select_and_scatter(x, values, init, window, select, scatter))


@register_kernel("XlaScatter")
def scatter(ctx: XlaOpKernelContext) -> None:
    x, indices, updates = ctx.inputs()
    numbers = hlo.SliceNumbers(*dimension_numbers(ctx, "Scatter", SCATTER_NUMBERS))
    combiner = _on_scalars(ctx, "update_computation", [x, x])
    ctx.set_output(0, ctx.builder.scatter(x, indices, updates, numbers, combiner))


@register_kernel("XlaSort", "XlaKeyValueSort")
def sort(ctx: XlaOpKernelContext) -> None:
    keys, *values = ctx.inputs()
    is_valid = keys.rank > 0 and not dtypes.is_complex(keys.dtype)
    ctx.expect(is_valid, f"needs at least a vector of real keys, not {keys.shape}")
    ctx.set_outputs(sorted_by(keys, values))


@register_kernel("XlaVariadicSort")
def variadic_sort(ctx: XlaOpKernelContext) -> None:
    """Always stable, which also serves where that is not asked for."""
    b, inputs = ctx.builder, ctx.inputs("inputs")
    comparator = _on_scalars(ctx, "comparator", [x for x in inputs for _ in range(2)])
    axis = ctx.axis(ctx.constant_int("dimension"), inputs[0].rank)
    ctx.set_outputs(b.untuple(b.sort(inputs, comparator, axis)))
