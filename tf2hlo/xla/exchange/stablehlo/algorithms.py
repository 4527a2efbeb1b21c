"""The ops that combine elements: products, reductions, sorts and other whole algorithms."""

from collections.abc import Callable, Sequence

from tf2hlo.xla.exchange.stablehlo.scope import Site, operation
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.errors import HloError, UnsupportedError
from tf2hlo.xla.ir.instructions.contractions import is_met_by_tf32
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.ir.text.batch_norm import BatchNorm
from tf2hlo.xla.lib import random
from tf2hlo.xla.lib.indexing import index_in_dim


def _product(site: Site, x: XlaOp, y: XlaOp, build: Callable[[dtypes.DType], XlaOp]) -> XlaOp:
    """Ours convert the operands to the result's type, which must not round them first."""
    wanted = site.result.dtype
    floats = {t for t in (x.dtype, y.dtype) if dtypes.is_float(t) and dtypes.is_float(wanted)}
    if all(dtypes.can_represent(wanted, t) for t in floats):
        return build(wanted)
    return build(dtypes.F64 if dtypes.F64 in floats else dtypes.F32).astype(wanted)


def _allows_tf32(site: Site) -> bool:
    has_algorithm = "algorithm" in site.op.attributes
    return is_met_by_tf32(site.get("precision_config", ())) and not has_algorithm


@operation("dot", "dot_general")
def _dot(site: Site, x: XlaOp, y: XlaOp) -> XlaOp:
    contracting, batch = site.get("dot_dimension_numbers", (([x.rank - 1], [0]), ((), ())))
    tf32 = _allows_tf32(site)
    return _product(site, x, y, lambda t: site.b.dot_general(x, y, contracting, batch, t, tf32))


def window_of(
    sizes: Sequence[Dim], strides: Sequence[int], padding: Sequence[Dim], *others: Sequence[int]
) -> list[hlo.WindowDim]:
    """`padding` is flat, low before high. `others` are the dilations and the reversals."""
    columns = sizes, strides, padding[::2], padding[1::2], *others
    if any(len(column) != len(sizes) for column in columns):
        raise HloError("the parts of the window have different lengths")
    return list(map(hlo.WindowDim, *columns))


def _window(site: Site, sizes: Sequence[Dim], *dilations: str) -> list[hlo.WindowDim]:
    strides, *others = (site.get(x, [1] * len(sizes)) for x in ("window_strides", *dilations))
    return window_of(sizes, strides, site.get("padding", [0, 0] * len(sizes)), *others)


@operation("convolution", "dynamic_conv")
def _convolution(site: Site, x: XlaOp, kernel: XlaOp, padding: XlaOp | None = None) -> XlaOp:
    numbers, b = site["dimension_numbers"], site.b
    sizes = [kernel.dims[axis] for axis in numbers.kernel_spatial]
    steps = (
        site.get(x, [1] * len(sizes)) for x in ("window_strides", "lhs_dilation", "rhs_dilation")
    )
    amounts = site.get("padding", [0, 0] * len(sizes)) if padding is None else site.sizes(padding)
    strides, *dilations = steps
    reversals = site.get("window_reversal", [False] * len(sizes))
    window = window_of(sizes, strides, amounts, *dilations, reversals)
    groups = site["feature_group_count"], site["batch_group_count"]
    tf32 = _allows_tf32(site)
    return _product(
        site, x, kernel, lambda t: b.convolution(x, kernel, window, numbers, *groups, t, tf32)
    )


def promoted(arrays: Sequence[XlaOp], combiner: Computation) -> list[XlaOp]:
    """A combiner may work in wider types than its arrays have."""
    return [x.astype(y.shape.dtype) for x, y in zip(arrays, combiner.parameters, strict=False)]


@operation("reduce", "reduce_window")
def _reduce(site: Site, *operands: XlaOp) -> list[XlaOp]:
    b, combiner, count = site.b, site.on_scalars(*site.op.regions), len(operands) // 2
    inputs, inits = promoted(operands[:count], combiner), promoted(operands[count:], combiner)
    if site.op.name == "stablehlo.reduce":
        return b.untuple(b.reduce(inputs, inits, combiner, site["dimensions"]))
    window = _window(site, site["window_dimensions"], "base_dilations", "window_dilations")
    return b.untuple(b.reduce_window(inputs, inits, combiner, window))


@operation("select_and_scatter")
def _select_and_scatter(site: Site, x: XlaOp, values: XlaOp, init: XlaOp) -> XlaOp:
    select, scatter = map(site.on_scalars, site.op.regions)
    window = _window(site, site.get("window_dimensions", [1] * x.rank))
    values, init = promoted([values, init], scatter)
    return site.b.select_and_scatter(x, values, init, window, select, scatter)


@operation("scatter")
def _scatter(site: Site, *operands: XlaOp) -> list[XlaOp]:
    combiner, count = site.on_scalars(*site.op.regions), len(operands) // 2
    inputs, updates = (promoted(x, combiner) for x in (operands[:count], operands[count + 1 :]))
    numbers = site["scatter_dimension_numbers"]
    return site.b.untuple(
        site.b.emit(hlo.Scatter, inputs, operands[count], updates, numbers, combiner)
    )


@operation("sort")
def _sort(site: Site, *inputs: XlaOp) -> list[XlaOp]:
    axis = site.get("dimension", -1) % max(inputs[0].rank, 1)
    return site.b.untuple(site.b.sort(inputs, site.on_scalars(*site.op.regions), axis))


@operation("chlo.top_k")
def _top_k(site: Site, x: XlaOp) -> list[XlaOp]:
    return site.b.untuple(site.b.top_k(x, site["k"]))


@operation("fft")
def _fft(site: Site, x: XlaOp) -> XlaOp:
    return site.b.emit(hlo.Fft, x, site["fft_type"], site["fft_length"])


@operation("cholesky")
def _cholesky(site: Site, a: XlaOp) -> XlaOp:
    return site.b.emit(hlo.Cholesky, a, site.get("lower", False))


@operation("triangular_solve")
def _triangular_solve(site: Site, a: XlaOp, rhs: XlaOp) -> XlaOp:
    options = (site[name] for name in ("left_side", "lower", "unit_diagonal", "transpose_a"))
    return site.b.emit(hlo.TriangularSolve, a, rhs, *options)


@operation("batch_norm_grad", "batch_norm_inference", "batch_norm_training")
def _batch_norm(site: Site, x: XlaOp, *others: XlaOp) -> list[XlaOp]:
    norm = BatchNorm(x, site["feature_index"], site["epsilon"])
    return site.b.untuple(getattr(norm, site.op.name.rpartition("_")[2])(*others))


def random_bits(site: Site, state: XlaOp, sizes: Sequence[Dim]) -> list[XlaOp]:
    b, wanted = site.b, Shape(site.op.results[-1].shape.dtype, tuple(sizes))
    algorithm = f"rng_{site['rng_algorithm'].lower()}"
    if wanted.is_static:
        return b.untuple(b.emit(hlo.RngBitGenerator, state, algorithm, wanted))
    if algorithm == "rng_three_fry":  # It pairs its words along the first axis of an even size.
        raise UnsupportedError("XLA's ThreeFry needs sizes that are known while compiling")
    if state.dtype != dtypes.U64 or state.dims not in ((2,), (3,)):
        raise HloError(f"the state must be u64[2] or u64[3], not {state.shape}")
    (length,) = state.shape.static_dims
    stream = random.Stream(*(index_in_dim(state, i % length, 0) for i in range(3)))
    steps = dims.ceildiv(wanted.size, 2 if wanted.dtype.itemsize == 8 else 4)
    after = stream.skipped(b.scalar(steps, dtypes.U64))
    return [random.as_vector(after[:length]), random.bits(stream, sizes, wanted.dtype)]


@operation("rng_bit_generator")
def _rng_bit_generator(site: Site, state: XlaOp) -> list[XlaOp]:
    return random_bits(site, state, site.op.results[1].shape.static_dims)
