"""Calls, loops and branches."""

from __future__ import annotations

from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.computation import Computation, paired_dims
from tf2hlo.xla.ir.dims import Symbol
from tf2hlo.xla.ir.instruction import Instruction, instruction
from tf2hlo.xla.ir.shape import Shape


@instruction("call")
class Call(Instruction):
    """The sizes that the callee defines are visible to the caller."""

    TAKES_TUPLES = True
    arguments: tuple[Instruction, ...]
    to_apply: Computation

    def infer_shape(self) -> Shape:
        self.expect_signature(self.to_apply, [x.shape for x in self.arguments], None)
        return self.to_apply.root.shape

    @property
    def defined_symbols(self) -> tuple[Symbol, ...]:
        return self.to_apply.defined_symbols


@instruction("fusion")
class Fusion(Instruction):
    """A call that a backend runs as one kernel. Only passes build it."""

    arguments: tuple[Instruction, ...]
    calls: Computation

    def infer_shape(self) -> Shape:
        self.expect_signature(self.calls, [x.shape for x in self.arguments], None)
        return self.calls.root.shape


@instruction("iterate")
class Iterate(Instruction):
    """A loop for each element, which gives the last value of one of the `inputs`.

    The first input is a pred. While it is true, for at most `most_trips`, `to_apply` turns one
    scalar of each input into the next.
    """

    inputs: tuple[Instruction, ...]
    index: int
    most_trips: int
    to_apply: Computation

    def infer_shape(self) -> Shape:
        scalars = [Shape(x.shape.dtype) for x in self.inputs]
        self.expect(scalars[:1] == [Shape(dtypes.PRED)], "the first input must be a pred")
        self.expect(0 <= self.index < len(scalars), "index is out of range")
        self.expect(0 <= self.most_trips <= 2**16, "most_trips is out of range")
        self.expect_signature(self.to_apply, scalars, Shape.tuple_of(scalars))
        sizes = self.same_dims(*(x.shape for x in self.inputs))
        return scalars[self.index].with_dims(sizes)


def _expect_flows(x: Instruction, given: Shape, into: Shape, bound: tuple[Symbol, ...]) -> None:
    """Sizes may differ only where `into` has one of the `bound` symbols, each in one place."""
    pairs = list(paired_dims([given], [into])) if given.same_structure(into) else None
    if pairs is None or any(a != b and dims.as_symbol(b) not in bound for a, b in pairs):
        x.fail(f"{given} does not match {into}")
    places = [symbol for _, b in pairs if (symbol := dims.as_symbol(b)) in bound]
    x.expect(len(places) == len(set(places)) == len(bound), "each defined size needs one place")


@instruction("while")
class While(Instruction):
    """`carried` are the sizes of the state that may change.

    Each takes its value from `init`, then from each result of the body, and keeps the last.
    """

    TAKES_TUPLES = True
    init: Instruction
    condition: Computation
    body: Computation
    carried: tuple[Symbol, ...] = ()

    def infer_shape(self) -> Shape:
        self.expect(len(self.body.parameters) == 1, "the body must take one parameter")
        state = self.body.parameters[0].shape
        self.expect_signature(self.condition, [state], Shape(dtypes.PRED))
        _expect_flows(self, self.init.shape, state, self.carried)
        _expect_flows(self, self.body.root.shape, state, self.carried)
        return state


@instruction("conditional")
class Conditional(Instruction):
    """Runs one branch on its argument. `varying` are the result's sizes that the branch decides.

    A pred selects the first branch when true. An s32 out of range selects the last.
    """

    TAKES_TUPLES = True
    selector: Instruction
    arguments: tuple[Instruction, ...]
    branches: tuple[Computation, ...]
    declared: Shape
    varying: tuple[Symbol, ...] = ()

    def infer_shape(self) -> Shape:
        is_pred = self.selector.shape == Shape(dtypes.PRED) and len(self.branches) == 2
        is_index = self.selector.shape == Shape(dtypes.S32) and bool(self.branches)
        self.expect(is_pred or is_index, "needs a pred[] and two branches, or an s32[]")
        self.expect(len(self.arguments) == len(self.branches), "needs an argument for each branch")
        for argument, branch in zip(self.arguments, self.branches, strict=True):
            self.expect_signature(branch, [argument.shape], None)
            _expect_flows(self, branch.root.shape, self.declared, self.varying)
        return self.declared
