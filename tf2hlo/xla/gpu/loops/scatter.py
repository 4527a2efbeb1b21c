"""Scatters whose updates may meet. Sums go by atomics, and the last overwrite wins, as in order."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

from tf2hlo.xla.codegen import access, elementwise
from tf2hlo.xla.codegen.access import Address, Nest, Store
from tf2hlo.xla.codegen.accumulation import wide_dtype
from tf2hlo.xla.codegen.elementwise.expr import const
from tf2hlo.xla.codegen.indices import Computed, Loops, estimate, ravel
from tf2hlo.xla.codegen.llvm import Module
from tf2hlo.xla.codegen.nests import scatter_nest
from tf2hlo.xla.codegen.reader import Reader
from tf2hlo.xla.codegen.script import script
from tf2hlo.xla.codegen.script_values import Number, Pointer, given, writing_with
from tf2hlo.xla.gpu.codegen.kernel import Launch, Plan, stored_dtype
from tf2hlo.xla.gpu.loops.group_emitter import GroupEmitter, index_dtype_for
from tf2hlo.xla.gpu.loops.kernel import launches_of, plan_nest
from tf2hlo.xla.gpu.loops.schedule import USUAL_THREADS, NestShape, trips_of
from tf2hlo.xla.gpu.runtime.device import Target
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.ir.instructions.reductions import associative_op
from tf2hlo.xla.ir.shape import Shape

_MOST_IN_ORDER = 8  # Windows. So few cost less in turn than the passes that order them.
_INTEGER_ATOMICS = {"add": "add", "and": "and", "or": "or", "xor": "xor"}
_INTEGER_ATOMICS |= {"maximum": "max", "minimum": "min"}


def _window_count(x: hlo.Scatter) -> Dim:
    sizes = enumerate(x.updates[0].shape.dims)
    return dims.product(n for axis, n in sizes if axis not in x.numbers.window_dims)


def _atomic_op(x: hlo.Scatter) -> str | None:
    """None unless its updates are combined by atomics."""
    op = associative_op(x.to_apply)
    by_parts = op == "add" or not dtypes.is_complex(x.inputs[0].shape.dtype)
    return op if by_parts and not dims.at_least(_MOST_IN_ORDER, _window_count(x)) else None


def depends_on_timing(x: hlo.Scatter) -> bool:
    """Even a maximum of floats does, in the sign of a zero."""
    return bool(_atomic_op(x)) and dtypes.is_float(dtypes.real_of(x.shape.dtype))


def scatter_plan(kernel: Computation, module: Module, target: Target) -> Plan:
    x, result = kernel.root, len(kernel.parameters)
    assert isinstance(x, hlo.Scatter)

    def nest_of(combines: bool) -> Nest:
        return scatter_nest(x, Reader(Loops(), kernel.parameters).at(), result, combines)

    def plain(nest: Nest) -> tuple[Launch, ...]:
        return launches_of([plan_nest(nest, target)], module)

    sizes, op, windows = x.updates[0].shape.dims, _atomic_op(x), _window_count(x)
    overwrites = x.to_apply.root is x.to_apply.parameters[-1]
    if windows == 1:
        return Plan(plain(dataclasses.replace(nest_of(True), serial=frozenset())))
    if dims.at_least(_MOST_IN_ORDER, windows) or not (overwrites or op):
        return Plan(plain(nest_of(True)))
    nest = dataclasses.replace(nest_of(False), serial=frozenset())
    if op and (wide := wide_dtype(op, x.shape.dtype, windows)) != x.shape.dtype:
        launches = _add_in_f64(nest, x.shape, result, plain, module)
        return Plan(launches, (x.shape.size * wide.itemsize,))
    if op:
        return Plan(_atomically(nest, op, x.shape.dtype, module))
    # Each element that is written to learns the number of its last update.
    dtype = dtypes.S32 if access.fits_32_bits(dims.product(sizes)) else dtypes.S64
    index = tuple(variable.dim for variable in nest.variables)
    (number,) = access.index_value(ravel(index, [v.extent for v in nest.variables]), dtype)
    first = nest.stores[0].address
    owner = Address(result + 1, first.offset // len(nest.stores), first.guard)
    is_last = access.load_from(owner, dtype).eq(number).astype(dtypes.S32) - 1
    guard = (*first.guard, Computed(is_last).dim)
    winners = [Store(address._replace(guard=guard), value) for address, value in nest.stores]
    launches = (
        *plain(Nest(nest.variables, [Store(owner, const(-1, dtype))])),
        *_atomically(Nest(nest.variables, [Store(owner, number)]), "maximum", dtype, module),
        *plain(Nest(nest.variables, winners)),
    )
    return Plan(launches, (x.shape.size * dtype.itemsize,))


def _add_in_f64(
    nest: Nest,
    shape: Shape,
    result: int,
    plain: Callable[[Nest], tuple[Launch, ...]],
    module: Module,
) -> tuple[Launch, ...]:
    """The sums grow in scratch memory. Only the elements that change go there, if they are few."""
    variables, places = nest.variables, [store.address for store in nest.stores]
    if estimate(shape.size) <= estimate(dims.product(v.extent for v in variables)):
        variables, index = Loops().nest(shape.dims)
        places = access.addresses(result, shape, index)

    def copy(source: int, old: DType, target: int, new: DType) -> tuple[Launch, ...]:
        values = (access.load_from(x._replace(buffer=source), old).astype(new) for x in places)
        targets = (x._replace(buffer=target) for x in places)
        return plain(Nest(variables, list(map(Store, targets, values))))

    terms = [Store(x._replace(buffer=result + 1), y.astype(dtypes.F64)) for x, y in nest.stores]
    return (
        *copy(result, dtypes.F32, result + 1, dtypes.F64),
        *_atomically(Nest(nest.variables, terms), "add", dtypes.F64, module),
        *copy(result + 1, dtypes.F64, result, dtypes.F32),
    )


def _atomically(nest: Nest, op: str, dtype: DType, module: Module) -> tuple[Launch, ...]:
    """Combines the values of a nest's stores with what is in memory."""
    shape, dtype = NestShape(nest), dtypes.real_of(dtype) if dtypes.is_complex(dtype) else dtype
    loops = shape.outer + shape.inner
    if (count := trips_of(loops)) == 0:
        return ()
    e = GroupEmitter(module, USUAL_THREADS, index_dtype_for([*nest.indices(), count]))
    position = e.multiply_add(e.register("block"), e.threads, e.register("thread"))
    with e.f.when(e.f.compare("slt", position, e.first_index(count))), writing_with(e):
        e.place(loops, position)
        for address, value in nest.stores:
            update = given(e.value(value))
            with e.only_if(e.holds(address.guard)):
                place = Pointer(e.pointer(address, stored_dtype(value.dtype)), value.dtype)
                _combine(place, op, dtype, update)
    return (e.finish("scatter", dims.ceildiv(count, e.threads)),)


def _combine(place: Pointer, op: str, dtype: DType, update: Number) -> None:
    if op == "add" and dtype in (dtypes.F32, dtypes.F64):
        place.atomic("fadd", 0, update)
    elif dtypes.is_integer(dtype) and dtype.itemsize >= 4 and op in _INTEGER_ATOMICS:
        is_unsigned = dtype.kind == "u" and op in ("maximum", "minimum")
        place.atomic("u" * is_unsigned + _INTEGER_ATOMICS[op], 0, update)
    else:
        bits = dtypes.as_dtype(f"u{dtype.itemsize}")

        def changed(old: Number) -> Number:
            is_pred = dtype == dtypes.PRED
            old = old.ne(0) if is_pred else old.view(update.dtype)
            (new,) = elementwise.binary(op, dtype, (old,), (update,))
            return new.astype(bits) if is_pred else new.view(bits)

        _swap_until_done(place.view(bits), changed)


@script
def _swap_until_done(place: Pointer, changed: Callable[[Number], Number]) -> None:
    old = place[0]
    while True:
        found = place.compare_and_swap(0, old, changed(old))
        if found == old:
            break
        old = found
