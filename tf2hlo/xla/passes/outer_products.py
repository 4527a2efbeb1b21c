"""Adds up a loop's thin products several trips at a time.

The gradient of a recurrent layer's weights gains a product of a few rows on each trip, which costs
a pass over all of it. Here the rows wait in a log, until they make one deep product.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from tf2hlo.xla.codegen.indices import estimate
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.cloning import Cloner, replace_instructions
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Symbol
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.options import CompilerOptions, options
from tf2hlo.xla.passes.loop_state import element_of, local_symbols, open_loops, with_state
from tf2hlo.xla.passes.pipeline import computation_pass
from tf2hlo.xla.passes.simplify import zero_like

_FEWEST_TRIPS, _MOST_TRIPS = 4, 32
Products = Mapping[int, hlo.Dot]  # By the places of their totals in the state.


@computation_pass("gather-outer-products")
def gather_outer_products(computation: Computation, options: CompilerOptions) -> Computation:
    loops = open_loops(computation)
    users = computation.users() if loops else {}
    replacements: dict[Instruction, Instruction | Sequence[Instruction]] = {}
    for x in loops:
        taken = [y for y in users[x] if isinstance(y, hlo.GetTupleElement)]
        if products := dict(_thin_products(x)):
            replacements[x] = loop = _logging(x, products)
            totals = _final_totals(loop, products, len(x.init.operands))
            replacements |= {y: totals[y.index] for y in taken if y.index in totals}
    return replace_instructions(computation, replacements)


def _thin_products(loop: hlo.While) -> Iterator[tuple[int, hlo.Dot]]:
    """Those that are added to a part of the state which nothing else reads."""
    state, results = loop.body.parameters[0], loop.body.root.operands
    sums = [(n, x) for n, x in enumerate(results) if isinstance(x, hlo.Binary) and x.op == "add"]
    users, local = loop.body.users() if sums else {}, local_symbols(loop)
    tested = {element_of(x, loop.condition.parameters[0]) for x in loop.condition.instructions}
    for number, x in sums:
        total, product = x.operands if isinstance(x.rhs, hlo.Dot) else x.operands[::-1]
        if not (isinstance(product, hlo.Dot) and _is_thin(product)) or number in tested:
            continue
        reads = [y for y in users[state] if element_of(y, state) == number]
        is_alone = results.count(x) == 1 and all(len(users[y]) == 1 for y in (x, *x.operands))
        is_fixed = all(local.isdisjoint(y.shape.symbols) for y in product.operands)
        if reads == [total] and is_alone and is_fixed:
            yield number, product


def _depth(x: hlo.Dot) -> int:
    return max(estimate(dims.product(x.lhs.shape.dims[axis] for axis in x.lhs_contracting)), 1)


def _is_thin(x: hlo.Dot) -> bool:
    """Logging its operands must also move far less than the pass over its result."""
    depth, least_elements = options().gathered_product_sizes
    if x.lhs_batch or x.dtype not in (dtypes.F32, dtypes.F64) or _FEWEST_TRIPS * _depth(x) > depth:
        return False
    logged = sum(estimate(y.shape.size) for y in x.operands)
    return estimate(x.shape.size) >= max(least_elements, 2 * logged)


def _factors(products: Products) -> list[Instruction]:
    return list({y: None for x in products.values() for y in x.operands})


def _index(value: int) -> Instruction:
    return hlo.Constant(np.array(value, np.int64))


def _logging(loop: hlo.While, products: Products) -> hlo.While:
    """Its state also has a log for each factor, and then the count of trips in the logs."""
    depth = max(map(_depth, products.values()))
    trips = min(options().gathered_product_sizes[0] // depth, _MOST_TRIPS)
    empty = [hlo.Broadcast(zero_like(x), (trips, *x.shape.dims), ()) for x in _factors(products)]
    loop, _ = with_state(loop, [*empty, _index(0)])
    condition, body = loop.condition, loop.body
    products, (*results, count) = dict(_thin_products(loop)), body.root.operands
    factors, first_log = _factors(products), len(results) - len(empty)
    for place, x in enumerate(factors, first_log):
        row, starts = hlo.Reshape(x, (1, *x.shape.dims)), (count, *[_index(0)] * x.shape.rank)
        results[place] = hlo.DynamicUpdateSlice(results[place], row, starts, source=x.source)
    count = hlo.Binary("add", count, _index(1))
    is_full = hlo.Compare("EQ", count, _index(trips))
    before = [hlo.GetTupleElement(body.parameters[0], number) for number in products]
    given = hlo.Tuple((*before, *results[first_log:]))
    adding, waiting = (_branch(given.shape, products, adds) for adds in (True, False))
    after = hlo.Conditional(is_full, (given, given), (adding, waiting), adding.root.shape)
    for place, number in enumerate(products):
        results[number] = hlo.GetTupleElement(after, place)
    root = hlo.Tuple((*results, hlo.Select(is_full, _index(0), count)))
    return loop.rebuilt([loop.init], [condition, replace_instructions(body, {body.root: root})])


def _added(
    products: Products, totals: Sequence[Instruction], logs: Sequence[Instruction]
) -> list[Instruction]:
    log_of, sums = dict(zip(_factors(products), logs, strict=True)), list[Instruction]()
    for x, total in zip(products.values(), totals, strict=True):
        left, right = ((0, *(a + 1 for a in own)) for own in (x.lhs_contracting, x.rhs_contracting))
        deep = hlo.Dot(log_of[x.lhs], log_of[x.rhs], left, right, (), (), x.dtype, source=x.source)
        sums.append(hlo.Binary("add", total, deep, source=x.source))
    return sums


def _branch(given: Shape, products: Products, adds: bool) -> Computation:
    state, cloner = hlo.Parameter(0, given), Cloner()
    arrays = [hlo.GetTupleElement(state, number) for number in range(len(given.elements or ()))]
    totals, logs = arrays[: len(products)], arrays[len(products) :]
    root = hlo.Tuple(tuple(_added(products, totals, logs) if adds else totals))
    return cloner.build("add_logs" if adds else "wait", [state], root)


def _final_totals(
    loop: hlo.While, products: Products, first_log: int
) -> dict[int, Sequence[Instruction]]:
    """With what is still in the logs."""
    *logs, count = (hlo.GetTupleElement(loop, n) for n in range(first_log, len(loop.init.operands)))
    trips = Symbol("trips", 0, estimate(logs[0].shape.dims[0]))
    filled = [
        hlo.Slice(x, (0,) * x.shape.rank, (trips.dim, *x.shape.dims[1:]), (1,) * x.shape.rank)
        for x in logs
    ]
    totals = [hlo.GetTupleElement(loop, number) for number in products]
    define = hlo.DefineSize(count, trips)
    return {n: [define, x] for n, x in zip(products, _added(products, totals, filled), strict=True)}
