"""The loop nests of a kernel. Its buffers are its parameters, then its results."""

import itertools
import operator
from collections.abc import Container, Sequence

from tf2hlo.xla.codegen import access, small_matrices
from tf2hlo.xla.codegen.access import Address, Nest, Store
from tf2hlo.xla.codegen.element_rules import guarded, sliced_index, window_index
from tf2hlo.xla.codegen.elementwise import expr
from tf2hlo.xla.codegen.elementwise.expr import Element, Expr
from tf2hlo.xla.codegen.indices import (
    Computed,
    Index,
    Loops,
    Variable,
    compounds_in,
    ravel,
    unravel,
    variables_of,
)
from tf2hlo.xla.codegen.reader import At, Reader, split_parts
from tf2hlo.xla.codegen.reduction_rules import window_element
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.internal import Append, Insert, SmallMatrices, TileTransform
from tf2hlo.xla.ir.shape import Shape

_SHORTEST_INNER_LOOP = 4
_MOST_SPLITS = 4
_WITH_OWN_NESTS = (hlo.Concatenate, hlo.Scan, Insert, SmallMatrices, TileTransform)


def updated_in_place(x: Instruction) -> Sequence[Instruction]:
    """The operands whose contents the results must already hold when the kernel starts."""
    match x:
        case hlo.DynamicUpdateSlice() | Append():
            return [x.operand]
        case hlo.Scatter():
            return x.inputs
        case Insert():
            return x.into
        case hlo.Pad(padding=(first, *others)) if not isinstance(x.operand.shape.dims[0], int):
            appends = first == (0, first.high, 0) and all(p == (0, 0, 0) for p in others)
            return [x.operand] if appends else []
    return []


def has_own_nests(x: Instruction) -> bool:
    """Whether it does something other than fill one array by an element rule."""
    return isinstance(x, _WITH_OWN_NESTS) or bool(updated_in_place(x))


def own_nests(x: Instruction, at: At, result: int) -> list[Nest]:
    match x:
        case hlo.Concatenate():
            return _concatenate(x, at, result)
        case hlo.Scan():
            return [_scan(x, at, result)]
        case TileTransform():
            return [_tile_transform(x, at, result)]
        case SmallMatrices():
            return [_small_matrices(x, at, result)]
        case Append():
            variables, index = at.loops.nest(x.rows.shape.dims)
            target = _shifted(index, 0, x.operand.shape.dims[0])
            return [Nest(variables, access.stores(result, x.shape, target, at.read(x.rows, index)))]
        case Insert():
            variables, index = at.loops.nest(x.piece.shape.dims)
            return [Nest(variables, _inserting(x, result, index, at.read(x.piece, index)))]
        case hlo.Scatter():
            return [scatter_nest(x, at, result)]
        case hlo.DynamicUpdateSlice():
            variables, index = at.loops.nest(x.update.shape.dims)
            target = window_index(at, x.starts, index, x.update.shape, x.shape)
            return [
                Nest(variables, access.stores(result, x.shape, target, at.read(x.update, index)))
            ]
    assert isinstance(x, hlo.Pad)
    variables, index = at.loops.nest((dims.maximum(x.padding[0].high, 0), *x.shape.dims[1:]))
    target = (x.operand.shape.dims[0] + index[0], *index[1:])
    return [Nest(variables, access.stores(result, x.shape, target, at.read(x.value)))]


def _shifted(index: Index, axis: int, by: Dim) -> Index:
    return (*index[:axis], index[axis] + by, *index[axis + 1 :])


def _inserting(x: Insert, result: int, index: Index, value: Element) -> list[Store]:
    return access.stores(result, x.shape, _shifted(index, x.dimension, x.offset), value)


def _concatenate(x: hlo.Concatenate, at: At, result: int) -> list[Nest]:
    nests = []
    start: Dim = 0
    for piece in x.pieces:
        variables, index = at.loops.nest(piece.shape.dims)
        target = _shifted(index, x.dimension, start)
        nests.append(Nest(variables, access.stores(result, x.shape, target, at.read(piece, index))))
        start += piece.shape.dims[x.dimension]
    return nests


def _scan(x: hlo.Scan, at: At, result: int) -> Nest:
    variables, index = at.loops.nest(x.shape.dims)
    step, axis = index[x.dimension], x.dimension
    if x.reverse:
        index = _shifted(index, axis, x.shape.dims[axis] - 1 - 2 * step)
    started = access.open_constraints([step - 1])
    before = access.load(result, x.shape, _shifted(index, axis, 1 if x.reverse else -1), started)
    value = at.read(x.operand, index)
    value = guarded(started, at.call(x.to_apply, [before, value]), value)
    serial = frozenset(v for v in variables if v.dim == step)
    return Nest(variables, access.stores(result, x.shape, index, value), serial)


def scatter_nest(x: hlo.Scatter, at: At, result: int, combines: bool = True) -> Nest:
    """Unless it `combines` them with what is there, it stores the updates as they are."""
    operand, numbers, sizes = x.inputs[0].shape, x.numbers, x.updates[0].shape.dims
    variables, index = at.loops.nest(sizes)
    spans = dict(zip(numbers.window_axes(operand.rank), numbers.window_dims, strict=True))
    guard: list[Dim] = []

    def place(start: Expr, axis: int) -> Dim:
        position = Computed(start).dim
        span = sizes[spans[axis]] if axis in spans else 1
        guard.extend([position, operand.dims[axis] - span - position])
        return position

    target = sliced_index(at, x, index, operand.rank, place)
    # An axis that no index addresses still needs a first element to write to.
    guard += access.open_constraints(operand.dims[axis] - 1 for axis in numbers.collapsed_dims)
    windows = variables_of(*(index[axis] for axis in numbers.window_dims))
    sliding = variables_of(*(index[spans[axis]] for axis in numbers.index_map if axis in spans))
    # Windows that start anywhere may overlap, so only whole axes can be shared out.
    serial = frozenset(v for v in variables if v not in windows or v in sliding)
    old = [
        access.reloaded(access.load(result + i, array.shape, target, tuple(guard)), serial)
        for i, array in enumerate(x.inputs)
    ]
    updates = [at.read(update, index) for update in x.updates]
    new = at.call(x.to_apply, old + updates) if combines else tuple(itertools.chain(*updates))
    return Nest(variables, _store_all(result, x.shape, target, new, tuple(guard)), serial)


def _tile_transform(x: TileTransform, at: At, result: int) -> Nest:
    """One trip loads a tile once, and stores all that comes of it."""
    sizes, zero = x.shape.dims, (expr.const(0, x.shape.dtype),)
    variables, index = at.loops.nest(1 if a in x.places else n for a, n in enumerate(sizes))
    tile_index = [i for axis, i in enumerate(index) if axis not in x.places]
    extents = [range(len(matrix[0])) for matrix in x.matrices]
    sources = [
        [window_element([w], [x.operand.shape.dims[axis]], (tile_index[axis],), (t,)) for t in taps]
        for axis, w, taps in zip(x.dimensions, x.window, extents, strict=True)
    ]

    def read(point: tuple[int, ...]) -> Expr:
        where, guard = list(tile_index), tuple[Dim, ...]()
        for axis, along, tap in zip(x.dimensions, sources, point, strict=True):
            (where[axis],), constraints = along[tap]
            guard += constraints
        return guarded(guard, at.read(x.operand, where, guard), zero)[0]

    tile = {point: read(point) for point in itertools.product(*extents)}
    for axis, matrix in enumerate(x.matrices):
        columns, extents[axis] = extents[axis], range(len(matrix))
        tile = {
            p: _weighted_sum(matrix[p[axis]], [tile[*p[:axis], j, *p[axis + 1 :]] for j in columns])
            for p in itertools.product(*extents)
        }
    first, strides = ravel(index, sizes), [dims.product(sizes[a + 1 :]) for a in x.places]
    offsets = (first + dims.total(map(operator.mul, point, strides)) for point in tile)
    return Nest(variables, list(map(Store, (Address(result, o) for o in offsets), tile.values())))


def _small_matrices(x: SmallMatrices, at: At, result: int) -> Nest:
    """One trip takes one matrix of each operand, so the batch gets the lanes."""
    batch = x.arguments[0].shape.dims[:-2]
    variables, index = at.loops.nest(batch)

    def matrix(y: Instruction) -> small_matrices.Matrix:
        rows, columns = map(range, y.shape.with_dims(y.shape.dims[-2:]).static_dims)
        return [[at.read(y, (*index, i, j))[0] for j in columns] for i in rows]

    results = small_matrices.entries(x, list(map(matrix, x.arguments)))
    return Nest(
        variables,
        [
            Store(Address(buffer, ravel(index, batch) * len(values) + place), value)
            for buffer, values in enumerate(results, result)
            for place, value in enumerate(values)
        ],
    )


def _weighted_sum(weights: Sequence[float], values: Sequence[Expr]) -> Expr:
    terms = [(weight, value) for weight, value in zip(weights, values, strict=True) if weight]
    (weight, total), *others = sorted(terms, key=lambda term: term[0] != 1)
    total = total if weight == 1 else total * weight
    for weight, value in others:
        total = expr.multiply_add(value, weight, total)
    return total


def _store_all(
    first: int, shape: Shape, index: Index, parts: Element, guard: access.Guard = ()
) -> list[Store]:
    arrays = enumerate(zip(shape.leaves(), split_parts(shape, parts), strict=True), first)
    return [s for i, (leaf, value) in arrays for s in access.stores(i, leaf, index, value, guard)]


def results_of(kernel: Computation) -> tuple[Instruction, ...]:
    """The first decides the loops. Each other one has the elements of some outer loops."""
    return kernel.root.elements if isinstance(kernel.root, hlo.Tuple) else (kernel.root,)


def dims_of(x: Instruction) -> tuple[Dim, ...]:
    return next(x.shape.leaves()).dims


def computed_part(x: Instruction) -> Instruction:
    """Of a kernel's first result."""
    return x.piece if isinstance(x, Insert) else x


def result_stores(kernel: Computation, reader: Reader, index: Index) -> list[Store]:
    """Stores of every result, given the index into the computed part of the first."""
    first, *others = results_of(kernel)
    buffer, sizes = len(kernel.parameters), dims_of(first)
    if isinstance(first, Insert):
        return _inserting(first, buffer, index, reader.read(first.piece, index, ()))
    found = _store_all(buffer, first.shape, index, reader.read(first, index, ()))
    for buffer, x in enumerate(others, len(kernel.parameters) + 1):
        own = outer_index(index, sizes, x.shape)
        assert own is not None
        found += access.stores(buffer, x.shape, own, reader.read(x, own, ()))
    return found


def outer_index(index: Index, sizes: Sequence[Dim], shape: Shape) -> Index | None:
    """An index into `shape`, if it has one element for each value of some first few axes."""
    if shape.dims == sizes:
        return index
    for count in range(len(sizes), 0, -1):
        # With no inner element, the outer loops may not run.
        if dims.product(sizes[:count]) == shape.size and dims.at_least(
            dims.product(sizes[count:]), 1
        ):
            return unravel(ravel(index[:count], sizes[:count]), shape.dims)
    return None


def nests_of(kernel: Computation, outlined: Container[Instruction] = ()) -> list[Nest]:
    first = results_of(kernel)[0]
    if has_own_nests(first):
        at = Reader(Loops(), kernel.parameters, outlined).at()
        return own_nests(first, at, len(kernel.parameters))
    factors = [[size] for size in dims_of(first)]
    for _ in range(_MOST_SPLITS + 1):
        loops = Loops()
        variables, flat = loops.nest(size for axis in factors for size in axis)
        remaining = iter(flat)
        index = tuple(ravel(tuple(next(remaining) for _ in axis), axis) for axis in factors)
        reader = Reader(loops, kernel.parameters, outlined)
        nest = Nest(variables, result_stores(kernel, reader, index))
        split = _useful_split(nest)
        if split is None:
            break
        places = [(axis, i) for axis in factors for i in range(len(axis))]
        axis, i = places[flat.index(split[0].dim)]
        axis[i : i + 1] = [axis[i] // split[1], split[1]]
    return [nest]


def _useful_split(nest: Nest) -> tuple[Variable, int] | None:
    """A variable that is divided by a factor of its extent. As two loops it needs no division."""
    for index in nest.indices():
        for atom in compounds_in(index):
            variable, divisor = dims.as_symbol(atom.args[0]), atom.args[-1]
            if (
                atom.function == "floordiv"
                and isinstance(variable, Variable)
                and variable in nest.variables
                and isinstance(divisor, int)
                and variable.extent % divisor == 0
                and (variable is not nest.variables[-1] or divisor >= _SHORTEST_INNER_LOOP)
            ):
                return variable, divisor
    return None
