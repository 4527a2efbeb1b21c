"""Winograd's minimal filtering, for 3x3 convolutions and both their gradients.

Tiles of the operands are evaluated, as polynomials, at a few points. One matrix product for each
point and an interpolation then take up to four times fewer multiplications.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.polynomial import polynomial

from tf2hlo.xla.codegen.indices import estimate
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaBuilder, XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.internal import CheckedConvolution, TileTransform
from tf2hlo.xla.options import options
from tf2hlo.xla.passes.expand import expansion
from tf2hlo.xla.passes.expansions.contractions import absorb_padding
from tf2hlo.xla.passes.rewrite import Rules

WINOGRAD = Rules(name="winograd")
_TAPS = 3
_FILTER_GRADIENT = hlo.ConvolutionNumbers(3, 0, (1, 2), 0, 3, (1, 2), 2, 3, (0, 1))

# For each length of tile, the points other than infinity. The usual 1 and 2 round 4 times worse.
_POINTS = {2: (0, 1, -1), 4: (0, 0.75, -0.75, 1.5, -1.5)}
# For each tile, the most terms in a sum of products that keep the error under about 3e-6.
_LONGEST_SUM = {(4, 4): 160, (2, 4): 512, (2, 2): 1024}

# Costs, in multiply-adds of a tiled GEMM.
_TRANSFORMED_ELEMENT = 35  # It is written once and read once.
_READ_WEIGHT = 14
_TRANSFORMED_WEIGHT = 21
_NOTICEABLE = 2**23  # A smaller batch than was likely may cost so much more.
_MOST_TRANSFORMED_ELEMENTS = 2**26  # Bounds the extra memory.

Tile = tuple[int, int]


class _Transforms(NamedTuple):
    """For one axis. Each matrix has a row for each point."""

    inputs: np.ndarray
    taps: np.ndarray
    outputs: np.ndarray


def _transforms(length: int) -> _Transforms:
    points = _POINTS[length]

    def powers(count: int) -> np.ndarray:
        return np.vstack([np.vander(points, count, increasing=True), np.eye(count)[-1]])

    inputs, taps = np.zeros((len(points) + 1,) * 2), powers(_TAPS)
    for i, point in enumerate(points):
        inputs[i, :-1] = polynomial.polyfromroots(points[:i] + points[i + 1 :])
        taps[i] /= polynomial.polyval(point, inputs[i])
    inputs[-1] = polynomial.polyfromroots(points)
    return _Transforms(inputs, taps, powers(length))


def _is_filter_gradient(x: hlo.Convolution) -> bool:
    reverses = any(w.reversal for w in x.window)
    return x.numbers == _FILTER_GRADIENT and x.shape.dims[:2] == (_TAPS, _TAPS) and not reverses


def _is_forward(x: hlo.Convolution) -> bool:
    """An input gradient is one too, with the filter's features exchanged."""
    last = hlo.ConvolutionNumbers.channels_last(2)
    exchanged = last._replace(kernel_input_feature=3, kernel_output_feature=2)
    return x.numbers in (last, exchanged) and all(w.size == _TAPS for w in x.window)


def _image(x: hlo.Convolution) -> tuple[Dim, ...]:
    """The sizes of the forward convolution's result."""
    return (x if _is_forward(x) else x.rhs).shape.dims


def _choose_tile(x: hlo.Convolution) -> Tile | None:
    """The cheapest tile, if one clearly beats the direct convolution."""
    # It would magnify the error of AMX's split GEMMs.
    if options().precision != "high" or (options().target and options().target.has_amx):
        return None
    dense = all((w.stride, w.base_dilation, w.window_dilation) == (1, 1, 1) for w in x.window)
    uncropped = all(dims.at_least(w.padding_high, 0) for w in x.window)
    ungrouped = x.feature_group_count == x.batch_group_count == 1
    single = all(y.shape.dtype == dtypes.F32 for y in (x, *x.operands))
    forward = _is_forward(x)
    if not (dense and uncropped and ungrouped and single and (forward or _is_filter_gradient(x))):
        return None
    (batch, *sides, outputs), inputs = _image(x), x.lhs.shape.dims[-1]
    if not (isinstance(inputs, int) and isinstance(outputs, int)):
        return None
    height, width = (
        side if isinstance(side, int) else options().typical_image_side for side in sides
    )
    fewest, likely = (batch, batch) if isinstance(batch, int) else (1, options().typical_batch)
    folded = forward and isinstance(x.rhs, hlo.Constant)
    per_weight = _READ_WEIGHT + (0 if folded else _TRANSFORMED_WEIGHT)

    def direct(images: int) -> float:
        return _TAPS**2 * inputs * outputs * (images * height * width + _READ_WEIGHT)

    def cost(tile: Tile, images: int) -> float:
        points = math.prod(length + _TAPS - 1 for length in tile)
        tiles = images * math.ceil(height / tile[0]) * math.ceil(width / tile[1])
        elements = points * tiles * (inputs + outputs)
        if elements > _MOST_TRANSFORMED_ELEMENTS or (forward and inputs > _LONGEST_SUM[tile]):
            return math.inf
        filters = 1 if forward else math.ceil(tiles / _LONGEST_SUM[tile])
        products = points * inputs * outputs * (tiles + filters * per_weight)
        return products + elements * _TRANSFORMED_ELEMENT

    if options().winograd_tile:
        return options().winograd_tile
    limit = min(
        direct(likely) * options().winograd_cost_share, direct(likely) - options().winograd_saving
    )
    safe = [tile for tile in _LONGEST_SUM if cost(tile, fewest) <= direct(fewest) + _NOTICEABLE]
    costs = {tile: cost(tile, likely) for tile in safe}
    return min((tile for tile in safe if costs[tile] <= limit), key=costs.__getitem__, default=None)


@WINOGRAD(hlo.Convolution)
def read_unpadded_input(x: hlo.Convolution) -> Instruction | None:
    return absorb_padding(x) if isinstance(x.lhs, hlo.Pad) and _choose_tile(x) else None


@expansion(hlo.Convolution, rules=WINOGRAD)
def filter_minimally(b: XlaBuilder, x: hlo.Convolution, lhs: XlaOp, rhs: XlaOp) -> XlaOp | None:
    if (tile := _choose_tile(x)) is None:
        return None
    result = (_forward if _is_forward(x) else _filter_gradient)(x, lhs, rhs, tile)
    # A NaN or an infinity has spread over its tile by now.
    return b.emit(CheckedConvolution, result, lhs, rhs, x.window, x.numbers)


def _forward(x: hlo.Convolution, images: XlaOp, weights: XlaOp, tile: Tile) -> XlaOp:
    b, (batch, *sides, features) = images.builder, _image(x)
    inputs, taps, outputs = zip(*map(_transforms, tile), strict=True)
    counts = list(map(dims.ceildiv, sides, tile))
    tiles = _tiles(images, inputs, tile, counts, [w.padding_low for w in x.window])
    tiles = b.reshape(tiles, [batch * dims.product(counts), *tiles.dims[3:]])
    depth = x.numbers.kernel_input_feature
    products = b.dot_general(tiles, _filter(x, weights, taps), ([3], [depth]), ([1, 2], [0, 1]))
    products = b.reshape(products, [*products.dims[:2], batch, *counts, features])
    whole = _transform(products, [matrix.T for matrix in outputs], (0, 1), (4, 6))
    padded = [count * length for count, length in zip(counts, tile, strict=True)]
    return b.slice(b.reshape(whole, [batch, *padded, features]), [0] * 4, x.shape.dims)


def _filter_gradient(x: hlo.Convolution, images: XlaOp, gradients: XlaOp, tile: Tile) -> XlaOp:
    """Sums over groups of rows of tiles, or of whole images, so that no sum is too long."""
    b, (batch, *sides, _) = images.builder, _image(x)
    inputs, taps, outputs = zip(*map(_transforms, tile), strict=True)
    rows, columns = map(dims.ceildiv, sides, tile)
    most_rows = max(_LONGEST_SUM[tile] // max(estimate(columns), 1), 1)
    if isinstance(rows, int) and 0 < rows <= most_rows:
        group_images, group_rows = _even_group(batch, most_rows // rows), rows
    else:
        group_images, group_rows = 1, _even_group(rows, most_rows)
    groups = dims.ceildiv(batch, group_images), dims.ceildiv(rows, group_rows)

    def grouped(array: XlaOp, matrices: Sequence[np.ndarray], lows: Sequence[Dim]) -> XlaOp:
        array = b.pad(array, 0, [(0, groups[0] * group_images - batch), *[(0, 0)] * 3])
        tiles = _tiles(array, matrices, tile, [groups[1] * group_rows, columns], lows)
        sizes = [dims.product(groups), group_images * group_rows * columns, *tiles.dims[3:]]
        return b.reshape(tiles, sizes)

    lhs = grouped(images, inputs, [w.padding_low for w in x.window])
    products = b.dot_general(lhs, grouped(gradients, outputs, [0, 0]), ([1], [1]), [[0, 2, 3]] * 2)
    parts = _transform(products, [matrix.T for matrix in taps], (1, 2), (1, 2))
    return b.reduce_with("add", b.reshape(parts, [dims.product(groups), *x.shape.dims]), [0])


def _even_group(total: Dim, largest: int) -> int:
    if not (isinstance(total, int) and total):
        return min(largest, options().typical_batch)
    return math.ceil(total / math.ceil(total / largest))


def _tiles(
    images: XlaOp,
    matrices: Sequence[np.ndarray],
    steps: Sequence[int],
    counts: Sequence[Dim],
    lows: Sequence[Dim],
) -> XlaOp:
    """As [image, row, column, point, point, feature], so that a tile's stores are close."""
    b, sides, window = images.builder, images.dims[1:3], []
    for matrix, step, count, low, side in zip(matrices, steps, counts, lows, sides, strict=True):
        size = matrix.shape[1]
        window.append(hlo.WindowDim(size, step, low, (count - 1) * step + size - low - side))
    return b.emit(TileTransform, images, (1, 2), window, _as_tuples(matrices), (3, 4))


def _filter(x: hlo.Convolution, weights: XlaOp, taps: Sequence[np.ndarray]) -> XlaOp:
    taps = [t[:, ::-1] if w.reversal else t for t, w in zip(taps, x.window, strict=True)]
    b, sizes = weights.builder, [*map(len, taps), *weights.dims[2:]]
    if not isinstance(x.rhs, hlo.Constant):
        return b.reshape(_transform(weights, taps, (0, 1), (0, 1)), sizes)
    folded = np.kron(*taps) @ x.rhs.value.reshape(_TAPS**2, -1)
    return b.constant(folded.astype(x.dtype).reshape(sizes))


def _transform(
    x: XlaOp, matrices: Sequence[np.ndarray], axes: Sequence[int], places: Sequence[int]
) -> XlaOp:
    """For `axes` that hold one tile."""
    window = [hlo.WindowDim(matrix.shape[1]) for matrix in matrices]
    return x.builder.emit(TileTransform, x, axes, window, _as_tuples(matrices), places)


def _as_tuples(matrices: Sequence[np.ndarray]) -> tuple[tuple[tuple[float, ...], ...], ...]:
    return tuple(tuple(map(tuple, matrix.tolist())) for matrix in matrices)
