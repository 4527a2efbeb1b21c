"""Conditionals and loops whose bodies read and write cells.

A cell that a body writes holds, afterwards, whatever the run left in it. The sizes that differ
between branches or trips become new symbols, and all others keep their names.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import cast

import numpy as np

from tf2hlo.expression.base import Cell, Constant, OptionalValue, Tensor, Undefined, XlaExpression
from tf2hlo.expression.errors import CompileError
from tf2hlo.expression.layouts import (
    Layout,
    Visibility,
    join,
    layout_of,
    leaves_of,
    pack,
    unpack,
)
from tf2hlo.expression.region import Region
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import BuildError, XlaOp
from tf2hlo.xla.ir.dims import Dim, Symbol
from tf2hlo.xla.ir.errors import NO_SOURCE, ErrorCode
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.shape import Shape

Body = Callable[[Region], None]
Condition = Callable[[Region], XlaOp]
Join = Callable[[Layout | None, Layout | None], Layout | None]
State = dict[Cell, Layout | None]

# Every pass widens some layout, so only a value that nests deeper on each trip gets this far.
_MOST_PASSES = 100


def _attempt(body: Body, region: Region) -> CompileError | None:
    """A body that is sure to fail may never run, so its failure waits for the run."""
    try:
        try:
            body(region)
        except BuildError as error:
            raise CompileError(error.cause) from error
    except CompileError as error:
        if not error.is_programs_fault:
            raise
        with region.sourced(region.source if error.source is NO_SOURCE else error.source):
            region.check(region.constant(False), error.cause, code=error.code)
        region.postponed.append(error)
        return error
    return None


def _visible_outside(
    inner: Region, trusted: Callable[[Dim], bool] = lambda size: False
) -> Visibility:
    """A size must also be valid where `inner` does not run, since zeros of it may stand in."""
    outer = inner.outer
    assert outer

    def value(size: Dim) -> bool:
        return not any(map(inner.defines, dims.symbols_of(size)))

    def size(size: Dim) -> bool:
        return value(size) and (trusted(size) or outer.is_valid_size(size))

    return Visibility(size, value, lambda region: region is not inner)


def build_conditional(
    region: Region,
    selector: XlaOp,
    branches: Sequence[Body],
    before_joining: Callable[[dict[int, Region]], None] = lambda returning: None,
) -> None:
    """`selector` is a pred that picks the first when true, or an s32 that picks by position."""
    if (choice := Tensor(selector).resolve_constant()) is not None:
        index = int(not choice) if choice.dtype == np.bool_ else int(choice)
        branches[index if 0 <= index < len(branches) else -1](region)
        return
    if (taken := region.taken_by(selector, len(branches))) is not None:
        branches[taken](region)
        return
    inner = [Region(f"branch_{index}", region) for index in range(len(branches))]
    for index, branch in enumerate(inner):
        branch.taken[region.origin(selector), len(branches)] = index
    errors = list(map(_attempt, branches, inner))
    returning = [branch for branch, error in zip(inner, errors, strict=True) if not error]
    if not returning and errors[0]:
        raise errors[0]
    before_joining({i: branch for i, branch in enumerate(inner) if branch in returning})
    state: State = {}
    for cell in dict.fromkeys(cell for branch in returning for cell in branch.written):
        if value := _same_in_all(returning, cell):
            region.write(cell, value)
            continue
        layouts = [layout_of(branch.read(cell), branch) for branch in returning]
        seen = [
            x and x.restricted_to(_visible_outside(r))
            for x, r in zip(layouts, returning, strict=True)
        ]
        state[cell] = functools.reduce(join, seen)
    computations, arguments = [], []
    for branch in inner:
        values = [branch.read(cell) if branch in returning else Undefined() for cell in state]
        root = branch.tuple(pack(branch, list(state.values()), values))
        captures = branch.live_captures(root)
        arguments.append(region.tuple(captures.values()))
        places = {parameter: place for place, parameter in enumerate(captures)}
        computations.append(branch.build_over_tuple(root, arguments[-1].shape, places))
    results = zip(*(computation.root.shape.all_dims() for computation in computations), strict=True)
    varying: list[Symbol] = []

    def declare(size: Dim | None) -> Dim:
        lowers, uppers = zip(*map(dims.bounds, next(results)), strict=True)
        if size is not None:
            return size
        varying.append(Symbol("n", max(min(lowers), 0), max(uppers)))
        return varying[-1].dim

    declared = Shape.tuple_of(
        Shape(leaf.dtype, tuple(map(declare, leaf.dims)))
        for leaf in leaves_of(list(state.values()))
    )
    result = region.emit(hlo.Conditional, selector, arguments, computations, declared, varying)
    _write_state(region, state, region.untuple(result))


def _same_in_all(branches: Sequence[Region], cell: Cell) -> XlaExpression | None:
    """The value from outside the branches that all of them leave in a cell, if there is one."""
    values = [x for branch in branches if not isinstance(x := branch.read(cell), Undefined)]
    if not values or any(value is not values[0] for value in values):
        return None
    first = values[0]
    is_outer = isinstance(first, Tensor) and first.op.builder not in branches
    return first if len(values) > 1 or is_outer or isinstance(first, Constant) else None


def _write_state(region: Region, state: State, arrays: Sequence[XlaOp]) -> None:
    region.written.update(
        zip(state, unpack(region, list(state.values()), iter(arrays)), strict=True)
    )


def build_loop(
    region: Region,
    condition: Condition,
    body: Body,
    changing: Sequence[Cell] = (),
    memory: State | None = None,
    cover: Join = join,
) -> None:
    """Compiles the body again until the state that it takes covers the state that it leaves.

    `changing` are cells that it is known to write. `memory` carries the final state to the next
    compilation of this loop; without it, nested loops would take exponential time.
    """
    memory = {} if memory is None else memory
    runs = _first_answer(region, condition)
    if runs is False:
        return
    first = {cell: _first_layout(region, cell) for cell in changing}
    state = _guided(region, first, memory)
    is_guess = state != first
    for _ in range(_MOST_PASSES):
        trial = _LoopPass(region, state)
        trial.compile_body(body)
        wider = trial.covering_state(cover)
        if wider == state:
            break
        state, is_guess = first if is_guess else wider, False
    else:
        cause = "the structure of the loop's state changes on every trip"
        raise CompileError(cause, ErrorCode.UNIMPLEMENTED)
    memory.update(state)
    if trial.error and runs:
        raise trial.error
    if not trial.emit(condition):
        _build_loop_with_effects(region, condition, body, list(state), memory, cover)


def _build_loop_with_effects(
    region: Region,
    condition: Condition,
    body: Body,
    changing: Sequence[Cell],
    memory: State,
    cover: Join,
) -> None:
    """HLO's conditions change nothing, so this one runs before the loop and after each trip."""
    go_on = Cell()

    def step(inner: Region) -> None:
        body(inner)
        inner.write(go_on, Tensor(condition(inner)))

    region.write(go_on, Tensor(condition(region)))
    build_loop(
        region, lambda r: r.read(go_on).as_op(r), step, [*changing, go_on], dict(memory), cover
    )
    region.take(go_on)


def _first_answer(region: Region, condition: Condition) -> bool | None:
    """Whether there is a first trip, if that is known now and asking has no effect."""
    trial = Region("condition", region)
    answer = Tensor(condition(trial)).resolve_constant()
    has_effect = trial.written or any(x.has_effect for x in trial.instructions)
    return None if answer is None or has_effect else bool(answer)


def _first_layout(region: Region, cell: Cell) -> Layout | None:
    layout = layout_of(region.read(cell), region)
    return layout and layout.for_loop()


def _guided(region: Region, first: State, memory: State) -> State:
    def in_scope(size: Dim) -> bool:
        return all(map(region.sees, dims.symbols_of(size)))

    state, visibility = (
        dict(first),
        Visibility(in_scope, in_scope, list[object](region.enclosing()).__contains__),
    )
    for cell, earlier in memory.items():
        layout = first.get(cell) or _first_layout(region, cell)
        if layout and type(layout) is type(earlier):
            state[cell] = layout.guided_by(earlier, visibility)
    return state


class _LoopPass:
    """One compilation of a loop's body, for one guess at its state."""

    def __init__(self, region: Region, state: State) -> None:
        self.region, self.state, self.layouts = region, state, list(state.values())
        self.carried: list[Symbol] = []
        self.shapes = [leaf.shape(self._new_size) for leaf in leaves_of(self.layouts)]

    def _new_size(self) -> Dim:
        self.carried.append(Symbol())
        return self.carried[-1].dim

    def _enter(self, name: str) -> tuple[Region, list[XlaOp], dict[Cell, XlaExpression]]:
        inner = Region(name, self.region, self.carried)
        parameters = [inner.add_parameter(shape) for shape in self.shapes]
        _write_state(inner, self.state, parameters)
        return inner, parameters, dict(inner.written)

    def compile_body(self, body: Body) -> None:
        self.body, self.parameters, entering = self._enter("body")
        self.error = _attempt(body, self.body)
        if self.error:
            self.body.written = entering

    def covering_state(self, cover: Join) -> State:
        trusted: set[Dim] = set()

        def trust(size: Dim) -> bool:
            trusted.add(size)
            return True

        note = Visibility(trust, lambda _: True, lambda _: True)
        state = dict(self.state)
        for cell, value in self.body.written.items():
            before = state[cell] if cell in state else _first_layout(self.region, cell)
            before = before and before.restricted_to(note)
            after = layout_of(value, self.body)
            after = after and after.for_loop().restricted_to(
                _visible_outside(self.body, trusted.__contains__)
            )
            state[cell] = cover(before, after)
        return state

    def emit(self, condition: Condition) -> bool:
        """Adds the loop, unless the condition writes a cell."""
        region, body = self.region, self.body
        test, test_parameters, entering = self._enter("condition")
        go_on = condition(test)
        if test.written != entering:
            return False
        results = pack(body, self.layouts, [body.read(cell) for cell in self.state])
        captures = body.live_captures(body.tuple(results)), test.live_captures(go_on)
        invariants = {op.instruction: op for found in captures for op in found.values()}
        root = body.tuple([*results, *map(body.capture, invariants.values())])
        shape = Shape.tuple_of([*self.shapes, *(x.shape for x in invariants)])
        outer_places = {x: place for place, x in enumerate(invariants, len(self.shapes))}

        def places(inner: Region, parameters: list[XlaOp]) -> dict[Instruction, int]:
            own = {op.instruction: place for place, op in enumerate(parameters)}
            return own | {
                parameter: outer_places[op.instruction]
                for parameter, op in inner.captures.items()
                if op.instruction in outer_places
            }

        initial = pack(region, self.layouts, [region.read(cell) for cell in self.state])
        loop = region.emit(
            hlo.While,
            region.tuple([*initial, *invariants.values()]),
            test.build_over_tuple(go_on, shape, places(test, test_parameters)),
            body.build_over_tuple(root, shape, places(body, self.parameters)),
            self.carried,
        )
        final = [region.get_tuple_element(loop, place) for place in range(len(self.shapes))]
        _write_state(region, self.state, final)
        return True


def for_each(
    region: Region,
    count: Dim,
    initial: XlaExpression,
    step: Callable[[Region, XlaOp, XlaExpression], XlaExpression],
) -> XlaExpression:
    """Folds `step(region, index, value)` over the s64 indices below `count`."""
    if count == 0:
        return initial
    counter, result = Cell(), Cell()

    def body(inner: Region) -> None:
        index = inner.read(counter).as_op(inner)
        inner.write(result, step(inner, index, inner.read(result)))
        inner.write(counter, Tensor(index + 1))

    region.write(counter, Constant(np.array(0, np.int64)))
    region.write(result, initial)
    build_loop(region, lambda r: r.read(counter).as_op(r) < count, body, [counter, result])
    region.take(counter)
    return region.take(result)


def fold(
    region: Region, count: Dim, arrays: Sequence[XlaOp], step: Callable[..., Sequence[XlaOp]]
) -> list[XlaOp]:
    """`for_each` over arrays, whose sizes may change. `step` takes a region, the index and them."""

    def unpacked(inner: Region, state: XlaExpression) -> list[XlaOp]:
        return [x.as_op(inner) for x in cast(OptionalValue, state).alternatives[0]]

    def trip(inner: Region, index: XlaOp, state: XlaExpression) -> XlaExpression:
        return OptionalValue.of(tuple(map(Tensor, step(inner, index, *unpacked(inner, state)))))

    first = OptionalValue.of(tuple(map(Tensor, arrays)))
    return unpacked(region, for_each(region, count, first, trip))


def choose(
    region: Region, selector: XlaOp, *options: Callable[[Region], XlaExpression]
) -> XlaExpression:
    """The value of the option that the selector picks."""
    result = Cell()

    def run(option: Callable[[Region], XlaExpression], inner: Region) -> None:
        inner.write(result, option(inner))

    build_conditional(region, selector, [functools.partial(run, option) for option in options])
    return region.take(result)
