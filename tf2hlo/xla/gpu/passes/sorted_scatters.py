"""Gives a scatter of floats the same bits on every run, by sorting its updates by their places."""

from tf2hlo.xla.codegen.access import fits_32_bits
from tf2hlo.xla.gpu.loops.scatter import depends_on_timing
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaBuilder, XlaOp
from tf2hlo.xla.ir.instructions.internal import SortedScatter
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.lib.indexing import index_in_dim, positions, take
from tf2hlo.xla.lib.ordering import sorted_by
from tf2hlo.xla.options import options
from tf2hlo.xla.passes.expand import expansion
from tf2hlo.xla.passes.rewrite import Rules

SORTED_SCATTERS = Rules()


@expansion(hlo.Scatter, rules=SORTED_SCATTERS)
def sort_updates(b: XlaBuilder, x: hlo.Scatter, *operands: XlaOp) -> XlaOp | None:
    """A row is what a window has along the axes that no index moves it on. Two rows either meet
    whole or not at all, where windows may overlap in part."""
    if isinstance(x, SortedScatter) or not (options().deterministic and depends_on_timing(x)):
        return None
    (operand, indices, updates), n = operands, x.numbers
    spans = dict(zip(n.window_axes(operand.rank), n.window_dims, strict=True))
    in_row = [own for axis, own in spans.items() if axis not in n.index_map]
    among_rows = [own for own in range(updates.rank) if own not in in_row]
    sizes = [updates.dims[own] for own in among_rows]
    count = dims.product(sizes)
    places, is_inside = _places(x, indices, among_rows)

    key = b.full(sizes, 0, dtypes.S64)
    for axis, place in places.items():
        key = key * operand.dims[axis] + place
    is_short = fits_32_bits(dims.product(operand.dims[axis] for axis in places))
    key = b.select(is_inside, key, -1).astype(dtypes.S32 if is_short else dtypes.S64)
    key = b.reshape(key, [count])
    _, order = sorted_by(key, [positions(key, 0, dtypes.S32)])

    columns = [b.reshape(b.select(is_inside, place, -1), [count, 1]) for place in places.values()]
    points = b.concatenate(columns, 1) if columns else b.full([count, 0], 0, dtypes.S64)
    rows = b.transpose(updates, [*among_rows, *in_row])
    rows = b.reshape(rows, [count, *rows.dims[len(sizes) :]])
    numbers = hlo.SliceNumbers(tuple(range(1, rows.rank)), tuple(places), tuple(places), 1)
    arrays = [operand], take(points, order), [take(rows, order)]
    return b.emit(SortedScatter, *arrays, numbers, x.to_apply)


def _places(x: hlo.Scatter, indices: XlaOp, axes: list[int]) -> tuple[dict[int, XlaOp], XlaOp]:
    """Each row's index on the operand's other axes, and whether its whole window is inside.

    `axes` are those of the updates that count the rows.
    """
    b, n, operand = indices.builder, x.numbers, x.inputs[0].shape
    sizes = [x.updates[0].shape.dims[own] for own in axes]
    batch = [place for place, own in enumerate(axes) if own not in n.window_dims]
    counted = dict(zip(n.batch_axes(indices.rank), batch, strict=True))
    spans = dict(zip(n.window_axes(operand.rank), n.window_dims, strict=True))

    def counting(place: int) -> XlaOp:
        return b.iota(Shape(dtypes.S64, tuple(sizes)), place)

    places = dict.fromkeys(n.collapsed_dims, b.full(sizes, 0, dtypes.S64))
    for axis, other in zip(n.operand_batching_dims, n.indices_batching_dims, strict=True):
        places[axis] = counting(counted[other])
    is_inside, has_vectors = b.full(sizes, True, dtypes.PRED), n.index_vector_dim < indices.rank
    for component, axis in enumerate(n.index_map):
        start = index_in_dim(indices, component, n.index_vector_dim) if has_vectors else indices
        start = b.refine(start.astype(dtypes.S64), [sizes[place] for place in batch])
        start = b.broadcast_in_dim(start, sizes, batch)
        along = axes.index(spans[axis]) if axis in spans else None
        is_inside &= (start >= 0) & (
            start <= operand.dims[axis] - (1 if along is None else sizes[along])
        )
        places[axis] = start if along is None else start + counting(along)
    return dict(sorted(places.items())), is_inside
