"""Builds blocks into one computation. Calls are inlined, so that sizes keep their meaning."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from tf2hlo.xla.analysis.symbolic import resolve_sizes
from tf2hlo.xla.analysis.value_inference import ValueInference
from tf2hlo.xla.exchange.stablehlo.syntax import Block, Operation, Value
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import BuildError, XlaBuilder, XlaOp
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Dim, Symbol
from tf2hlo.xla.ir.errors import NO_SOURCE, HloError, Source, UnsupportedError
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.limits import MAX_INSTRUCTIONS, MAX_NESTING, LimitError, require_within
from tf2hlo.xla.ir.shape import Shape

Rule = Callable[..., XlaOp | Sequence[XlaOp]]
R = TypeVar("R", bound=Rule)
Rebuild = Callable[[XlaBuilder], XlaOp]
RULES: dict[str, Rule] = {}
_SHAPE_LIKE_SIZE = 64


def operation(*names: str) -> Callable[[R], R]:
    """Registers `build(site, *operands)`. A name with no dialect is StableHLO's."""

    def register(build: R) -> R:
        RULES.update({name if "." in name else f"stablehlo.{name}": build for name in names})
        return build

    return register


class _Placed(Exception):
    """Carries an error that names its operation past those around it."""


@dataclasses.dataclass
class Linkage:
    """What all scopes of a module share. `call_graph` builds a function of TensorFlow's graph."""

    functions: Mapping[str, Block]
    checks_shapes: bool = True
    call_graph: Callable[[int, Sequence[Shape]], Computation] | None = None
    node: Source = NO_SOURCE
    depth: int = 0
    count: int = 0


class Scope:
    def __init__(self, b: XlaBuilder, linkage: Linkage, inference: ValueInference | None = None):
        self.b, self.linkage = b, linkage
        self.inference = inference or ValueInference(b)
        self.asserted: dict[Symbol, Dim] = {}  # The sizes that are known to equal others.
        self._from_sizes, self._scanned = set[Instruction](), 0

    def function(self, name: str) -> Block:
        if name not in self.linkage.functions:
            raise HloError(f"the module does not define the function {name!r}")
        return self.linkage.functions[name]

    def run_outermost(self, block: Block, arguments: Sequence[XlaOp]) -> list[XlaOp]:
        try:
            with self.b.sourced(self.b.source):
                return self.run(block, arguments)
        except _Placed as placed:
            raise placed.args[0] from None

    def run(
        self, block: Block, arguments: Sequence[XlaOp], around: Mapping[Value, XlaOp] | None = None
    ) -> list[XlaOp]:
        if len(arguments) != len(block.arguments):
            raise HloError(f"it passes {len(arguments)} values for {len(block.arguments)}")
        linkage, source = self.linkage, self.b.source
        linkage.depth += 1
        linkage.count += len(block.operations)
        require_within(MAX_NESTING, linkage.depth, "calls are nested {} deep")
        require_within(MAX_INSTRUCTIONS, linkage.count, "with calls inlined, there are {} ops")
        values = {x: around[x] for x in block.captured} if around else {}
        values.update(zip(block.arguments, map(fitted, arguments, block.arguments), strict=True))
        for op in block.operations:
            try:
                values.update(zip(op.results, self._build(op, values), strict=True))
            except HloError as error:
                raise _Placed(_placed(error, op.source)) from None
        linkage.depth, self.b.source = linkage.depth - 1, source
        return [values[x] for x in block.results]

    def _build(self, op: Operation, values: dict[Value, XlaOp]) -> list[XlaOp]:
        if op.name not in RULES:
            raise UnsupportedError("this op is not supported")
        node, name = self.linkage.node, op.source.op_name
        if node.op_name:
            self.b.source = node._replace(op_name=f"{node.op_name}/{name}") if name else node
        else:
            self.b.source = op.source
        built = RULES[op.name](Site(self, op, values), *(values[x] for x in op.operands))
        results = [built] if isinstance(built, XlaOp) else built
        if len(results) != len(op.results):
            raise HloError(f"it has {len(results)} results, not {len(op.results)}")
        return list(map(fitted, results, op.results))

    def rebuilder(self, x: XlaOp) -> Rebuild | None:
        """How an inner scope builds a value again, since a parameter would hide what it is."""
        match x.instruction:
            case hlo.Constant(value=value) if value.size <= _SHAPE_LIKE_SIZE:
                return lambda b: b.constant(value)
            case hlo.Broadcast(operand=hlo.Constant(value=value)) if not value.ndim:
                return lambda b: b.broadcast(b.constant(value), x.dims)
        if x.dtype not in (dtypes.S32, dtypes.S64) or not self.is_from_sizes(x):
            return None
        sizes = resolve_sizes(self.inference, x)
        if not x.rank:
            return lambda b: b.scalar(sizes[0], x.dtype)
        return lambda b: b.reshape(b.size_vector(sizes, x.dtype), x.dims)

    def as_data(self, x: XlaOp) -> XlaOp:
        """An argument, which the module must not take for a size even if the caller knows it."""
        if not self.is_from_sizes(x):
            return x
        copy = self.b.emit(hlo.Reshape, x, x.dims)
        self._scanned = len(self.b.instructions)
        return copy

    def is_from_sizes(self, op: XlaOp) -> bool:
        """Whether it is a small array that only sizes and constants decide."""
        for x in self.b.instructions[self._scanned :]:
            is_small = x.shape.is_static and dims.at_least(_SHAPE_LIKE_SIZE, x.shape.size)
            is_array = not (x.shape.is_tuple or isinstance(x, hlo.Parameter))
            if is_small and is_array and self._from_sizes.issuperset(x.operands):
                self._from_sizes.add(x)
        self._scanned = len(self.b.instructions)
        return op.instruction in self._from_sizes


@dataclasses.dataclass
class Site:
    """An operation that is being built."""

    scope: Scope
    op: Operation
    values: Mapping[Value, XlaOp]

    @property
    def b(self) -> XlaBuilder:
        return self.scope.b

    @property
    def result(self) -> Shape:
        return self.op.results[0].shape

    def __getitem__(self, name: str) -> Any:
        if (value := self.op.attributes.get(name)) is None:
            raise HloError(f"the attribute {name} is missing")
        return value

    def get(self, name: str, default: Any) -> Any:
        return default if (value := self.op.attributes.get(name)) is None else value

    def sizes(self, x: XlaOp) -> list[Dim]:
        return resolve_sizes(self.scope.inference, x)

    def numbers(self, x: XlaOp, what: str) -> list[int]:
        sizes = self.sizes(x)
        if len(known := [size for size in sizes if isinstance(size, int)]) < len(sizes):
            raise UnsupportedError(f"{what} must not depend on a run-time size")
        return known

    def call(self, name: str, arguments: Sequence[XlaOp]) -> list[XlaOp]:
        """Sizes that were asserted to be equal get one name, which spares checks further on."""
        if known := self.scope.asserted:
            arguments = [
                self.b.refine(x, (dims.substitute(size, known) for size in x.dims))
                for x in arguments
            ]
        return self.scope.run(self.scope.function(name), arguments)

    def on_scalars(self, block: Block) -> Computation:
        """A combiner or a comparator."""
        inner = self.b.sub_builder(self.op.name.rpartition(".")[2])
        arguments = [
            inner.parameter(i, Shape(x.shape.dtype)) for i, x in enumerate(block.arguments)
        ]
        around = {}
        for x in block.captured:
            if not (rebuild := self.scope.rebuilder(self.values[x])):
                raise UnsupportedError("its region uses a value from outside that is not constant")
            around[x] = rebuild(inner)
        results = Scope(inner, self.scope.linkage).run(block, arguments, around)
        return inner.build(results[0] if len(results) == 1 else inner.tuple(results))


def fits(shape: Shape, declared: Value) -> bool:
    wanted = declared.shape
    if not declared.is_ranked:
        return shape.dtype == wanted.dtype and not shape.is_tuple
    if shape.is_tuple or wanted.is_tuple:
        return shape.same_structure(wanted)
    if (shape.dtype, shape.rank) != (wanted.dtype, wanted.rank):
        return False
    return all(
        dims.compare(*pair) is not False for pair in zip(shape.dims, wanted.dims, strict=True)
    )


def fitted(x: XlaOp, declared: Value) -> XlaOp:
    """With each size that the module states."""
    if x.shape == declared.shape:
        return x
    if not fits(x.shape, declared):
        raise HloError(f"{x.shape} does not fit the declared {type_text(declared)}")
    if x.shape.is_tuple or not declared.is_ranked:
        return x
    pairs = zip(x.dims, declared.shape.dims, strict=True)
    return x.builder.refine(x, (wanted if isinstance(wanted, int) else n for n, wanted in pairs))


def type_text(value: Value) -> str:
    if value.shape.is_tuple:
        return str(value.shape)
    sizes = (str(size) if isinstance(size, int) else "?" for size in value.shape.dims)
    return f"{dtypes.name(value.shape.dtype)}[{','.join(sizes) if value.is_ranked else '*'}]"


def _placed(error: HloError, source: Source) -> HloError:
    cause = error.cause if isinstance(error, BuildError) else str(error)
    place = f"{source.file}:{source.line}" if source.file else f"line {source.line}"
    where = f" at {place}" if source.line else ""
    is_valid = isinstance(error, (UnsupportedError, LimitError))
    return (UnsupportedError if is_valid else HloError)(f"{source.op_type}{where}: {cause}")
