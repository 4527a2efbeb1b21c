"""Random ops whose distribution has parameters."""

from collections.abc import Callable, Sequence
from functools import partial

from tf2hlo.kernels.casts import to_integer
from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.random import (
    BLOCKS_PER_RESULT,
    Source,
    from_key_and_counter,
    from_node,
    from_seed,
    from_variable,
)
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.lib import distributions, random
from tf2hlo.xla.lib.arithmetic import all_true, widen
from tf2hlo.xla.lib.indexing import flatten
from tf2hlo.xla.lib.quantization import stochastic_round

Sampler = Callable[..., XlaOp]


def _parameters(ctx: XlaOpKernelContext, sizes: Sequence[Dim], *names: str) -> list[XlaOp]:
    """Broadcast together. The result's shape must end with theirs."""
    b, parameters = ctx.builder, ctx.builder.broadcast_together(*map(ctx.input, names))
    first = len(sizes) - parameters[0].rank
    cause = "shape must end with the shape of the parameters"
    ctx.expect(first >= 0, cause)
    for own, wanted in zip(parameters[0].dims, sizes[first:], strict=True):
        b.require_equal(own, wanted, cause)
    return [b.refine(x, sizes[first:]) for x in parameters]


def _sample(sampler: Sampler, source: Source, names: str, ctx: XlaOpKernelContext) -> None:
    b, sizes, dtype = ctx.builder, ctx.shape_input("shape"), ctx.output_dtype(0)
    if source is from_node:
        sizes += ctx.input(names).dims
    ctx.require_allocatable(sizes, dtypes.F64)
    parameters = _parameters(ctx, sizes, *names.split())
    leading = sizes[: len(sizes) - parameters[0].rank]
    samples, batch = dims.product(leading), parameters[0].shape.size
    blocks = samples * batch * BLOCKS_PER_RESULT
    if source is from_variable:
        blocks = batch * 50 * (samples + 3) * BLOCKS_PER_RESULT

    # TF draws all the samples for one set of parameters before those for the next.
    grid = Shape(dtypes.U64, (samples, batch))
    ranks = flatten(b.iota(grid, 1) * samples + b.iota(grid, 0))
    vectors = [flatten(b.broadcast(flatten(x), [samples])) for x in parameters]
    options = [dtype] if sampler is distributions.poisson else []
    drawn = b.reshape(sampler(source(ctx, blocks), ranks, *vectors, *options), sizes)
    if dtypes.is_integer(dtype):
        drawn = to_integer(b.select(drawn.eq(float("inf")), 0, drawn), dtype)
    ctx.set_output(0, drawn.astype(dtype))


_SAMPLERS: dict[str, tuple[Sampler, Source, str]] = {
    "RandomGamma": (distributions.gamma, from_node, "alpha"),
    "StatelessRandomGammaV2": (distributions.gamma, from_seed, "alpha"),
    "StatelessRandomGammaV3": (distributions.gamma, from_key_and_counter, "alpha"),
    "RandomPoissonV2": (distributions.poisson, from_node, "rate"),
    "StatelessRandomPoisson": (distributions.poisson, from_seed, "lam"),
    "StatelessRandomBinomial": (distributions.binomial, from_seed, "counts probs"),
    "StatefulRandomBinomial": (distributions.binomial, from_variable, "counts probs"),
}
for _name, _arguments in _SAMPLERS.items():
    register_kernel(_name)(partial(_sample, *_arguments))


@register_kernel("ParameterizedTruncatedNormal")
def truncated_normal(ctx: XlaOpKernelContext) -> None:
    sizes, parameters = ctx.shape_input("shape"), ctx.inputs()[1:]
    ctx.expect(sizes, "shape must not be empty")
    ctx.expect(max(x.rank for x in parameters) <= 1, "a parameter must be a scalar or a vector")
    _truncated_normal(ctx, from_node, sizes, ctx.builder.broadcast_together(*parameters), 0)


@register_kernel("StatelessParameterizedTruncatedNormal")
def stateless_truncated_normal(ctx: XlaOpKernelContext) -> None:
    sizes = ctx.shape_input("shape")
    parameters = _parameters(ctx, sizes, "means", "stddevs", "minvals", "maxvals")
    _truncated_normal(ctx, from_seed, sizes, parameters, len(sizes) - parameters[0].rank)


def _truncated_normal(
    ctx: XlaOpKernelContext,
    source: Source,
    sizes: Sequence[Dim],
    parameters: Sequence[XlaOp],
    first_axis: int,
) -> None:
    """TF's stream depends on how its threads share the work, so this one is our own."""
    b, (mean, deviation, least, most), count = ctx.builder, parameters, dims.product(sizes)
    ctx.require_allocatable(sizes, dtypes.F64)
    is_valid = (deviation > 0) & (least < most) & (b.is_finite(least) | b.is_finite(most))
    cause = "needs a positive deviation, and limits in order of which one is finite"
    b.check(all_true(is_valid) | b.scalar(count, dtypes.S64).eq(0), cause)
    stream, axes = source(ctx, count * BLOCKS_PER_RESULT), range(first_axis, first_axis + mean.rank)
    ctx.set_output(0, distributions.truncated_normal(stream, sizes, axes, *parameters))


@register_kernel("StochasticCastToInt")
def stochastic_cast(ctx: XlaOpKernelContext) -> None:
    """TF's threads share one stream without a lock, so this one is our own."""
    x = widen(ctx.input("input"))
    uniform = random.uniform(from_key_and_counter(ctx, x.shape.size), x.dims, x.dtype)
    ctx.set_output(0, stochastic_round(x, uniform).astype(ctx.output_dtype(0)))
