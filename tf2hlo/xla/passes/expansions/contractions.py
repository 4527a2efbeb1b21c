"""Dots and convolutions in the forms that the tiled kernels run well."""

from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaBuilder, XlaOp
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.passes.expand import CPU_EXPANSIONS, EXPANSIONS, expansion
from tf2hlo.xla.passes.simplify import is_zero, zero_like

_FEW_FEATURES = 16


@expansion(hlo.Dot, hlo.Convolution)
def complex_as_real(
    b: XlaBuilder, x: hlo.Dot | hlo.Convolution, lhs: XlaOp, rhs: XlaOp
) -> XlaOp | None:
    if not dtypes.is_complex(x.dtype):
        return None

    def product(left: XlaOp, right: XlaOp) -> XlaOp:
        """Exact, since TF promises TF32 for few complex products."""
        return b.emit(type(x), left, right, *x.attributes[:-2], dtypes.real_of(x.dtype))

    (p, q), (r, s) = ((b.real(z), b.imag(z)) for z in (lhs.astype(x.dtype), rhs.astype(x.dtype)))
    return b.complex(product(p, r) - product(q, s), product(p, s) + product(q, r))


def _with(x: hlo.Convolution, lhs: Instruction, window: list[hlo.WindowDim]) -> hlo.Convolution:
    return x.rebuilt([lhs, x.rhs], (), window=tuple(window))


@EXPANSIONS(hlo.Convolution)
def features_last(x: hlo.Convolution) -> Instruction | None:
    """The features are the lanes of the vectors that a kernel stores."""
    n, rank = x.numbers, x.shape.rank
    if n.output_feature == rank - 1:
        return None
    moved = [rank - 1 if a == n.output_feature else a - (a > n.output_feature) for a in range(rank)]
    numbers = n._replace(
        output_batch=moved[n.output_batch],
        output_feature=rank - 1,
        output_spatial=tuple(moved[axis] for axis in n.output_spatial),
    )
    return hlo.Transpose(x.rebuilt(x.operands, (), numbers=numbers), tuple(moved))


def _wants_padded_input(x: hlo.Convolution) -> bool:
    """Whether the runs of input between two tests for the border would be short."""
    n, shape = x.numbers, x.lhs.shape
    last = max((n.input_feature, *n.input_spatial))
    return last != n.input_feature or not dims.at_least(shape.dims[last], _FEW_FEATURES)


@CPU_EXPANSIONS(hlo.Convolution)
def place_padding(x: hlo.Convolution) -> Instruction | None:
    """Padding goes into the window, or into a padded copy where that is faster."""
    spatial, lhs = x.numbers.input_spatial, x.lhs
    if any(w.base_dilation > 1 for w in x.window):
        return None
    if _wants_padded_input(x):
        padding = [hlo.Padding()] * lhs.shape.rank
        for axis, w in zip(spatial, x.window, strict=True):
            padding[axis] = hlo.Padding(w.padding_low, w.padding_high)
        if all(p == (0, 0, 0) for p in padding):
            longer = _in_long_rows(lhs) if isinstance(lhs, hlo.Pad) else None
            return longer and _with(x, longer, list(x.window))
        padded = hlo.Pad(lhs, zero_like(lhs), tuple(padding))
        return _with(x, padded, [w._replace(padding_low=0, padding_high=0) for w in x.window])
    return absorb_padding(x)


def _in_long_rows(x: hlo.Pad) -> Instruction | None:
    """The same with its last two axes as one, so that a few features fill whole vectors."""
    *outer, (low, high, interior), last = x.padding
    *sizes, length, features = x.operand.shape.dims
    if last != (0, 0, 0) or interior != 0 or not dims.at_least(_FEW_FEATURES, features):
        return None
    rows = hlo.Reshape(x.operand, (*sizes, length * features))
    padded = hlo.Pad(rows, x.value, (*outer, hlo.Padding(low * features, high * features)))
    return hlo.Reshape(padded, x.shape.dims)


def absorb_padding(x: hlo.Convolution) -> hlo.Convolution | None:
    """Moves a pad of the input into a window that has no base dilation."""
    spatial, lhs = x.numbers.input_spatial, x.lhs
    if not (isinstance(lhs, hlo.Pad) and is_zero(lhs.value)):
        return None
    for axis, p in enumerate(lhs.padding):
        grows = p.interior == 0 and dims.at_least(p.low, 0) and dims.at_least(p.high, 0)
        if not (grows if axis in spatial else p == (0, 0, 0)):
            return None
    window = [
        w._replace(padding_low=w.padding_low + p.low, padding_high=w.padding_high + p.high)
        for w, p in zip(x.window, (lhs.padding[axis] for axis in spatial), strict=True)
    ]
    return _with(x, lhs.operand, window)
