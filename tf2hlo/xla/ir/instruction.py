"""What every instruction record shares.

A record is a dataclass that is never changed once built. Its fields' annotations give their roles:
`Instruction` marks operands, `Computation` called computations and `Symbol` the sizes that it
defines, each alone or in a tuple. All other fields are attributes.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self, TypeAlias, TypeVar
from typing import dataclass_transform as transforms_dataclass

from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.dims import Dim, Symbol, SymbolicDim
from tf2hlo.xla.ir.errors import NO_SOURCE, HloError, Source
from tf2hlo.xla.ir.shape import Shape

if TYPE_CHECKING:
    from tf2hlo.xla.ir.computation import Computation

Message: TypeAlias = tuple[str | Dim, ...]  # Sizes are written out when the message is shown.
RECORDS: list[type[Instruction]] = []


@dataclasses.dataclass(eq=False, repr=False)
class Instruction:
    source: Source = dataclasses.field(default=NO_SOURCE, kw_only=True)

    OPCODE: ClassVar[str]
    OPERAND_FIELDS: ClassVar[tuple[str, ...]]
    COMPUTATION_FIELDS: ClassVar[tuple[str, ...]]
    SYMBOL_FIELDS: ClassVar[tuple[str, ...]]
    ATTRIBUTE_FIELDS: ClassVar[tuple[str, ...]]
    TAKES_TUPLES: ClassVar[bool] = False

    def __post_init__(self) -> None:
        self.operands: tuple[Instruction, ...] = self._collect(self.OPERAND_FIELDS)
        # Conditions on run-time sizes that must be checked first. The builder adds the checks.
        self.needs: tuple[tuple[Dim, Message], ...] = ()
        if not self.TAKES_TUPLES and any(x.shape.is_tuple for x in self.operands):
            self.fail("an operand is a tuple")
        self.shape: Shape = self.infer_shape()

    def infer_shape(self) -> Shape:
        """Checks the operands and attributes, and gives the result's shape."""
        raise NotImplementedError

    @property
    def opcode(self) -> str:
        return self.OPCODE

    @property
    def computations(self) -> tuple[Computation, ...]:
        return self._collect(self.COMPUTATION_FIELDS)

    @property
    def attributes(self) -> tuple[Any, ...]:
        return tuple(getattr(self, name) for name in self.ATTRIBUTE_FIELDS)

    @property
    def has_effect(self) -> bool:
        """Whether it must run even when nothing uses its result."""
        return any(computation.has_effect for computation in self.computations)

    @property
    def defined_symbols(self) -> tuple[Symbol, ...]:
        return self._collect(self.SYMBOL_FIELDS)

    @functools.cached_property
    def used_symbols(self) -> frozenset[Symbol]:
        found: set[Symbol] = set()
        _add_symbols([self.shape, *(getattr(self, name) for name in self.ATTRIBUTE_FIELDS)], found)
        for computation in self.computations:
            found |= computation.free_symbols
        return frozenset(found.difference(self.defined_symbols))

    def with_operands(self, operands: Sequence[Instruction]) -> Self:
        """The same instruction on other operands of the same shapes."""
        if all(new is old for new, old in zip(operands, self.operands, strict=True)):
            return self
        clone = object.__new__(type(self))
        vars(clone).update(vars(self), **self._spread(self.OPERAND_FIELDS, operands))
        clone.operands = tuple(operands)
        return clone

    def rebuilt(
        self,
        operands: Sequence[Instruction],
        computations: Sequence[Computation],
        sizes: Mapping[Symbol, Dim] | None = None,
        **attributes: Any,
    ) -> Self:
        """A copy with these parts, sizes and attributes, and its shape inferred again."""
        fields = self._spread(self.OPERAND_FIELDS, operands)
        fields |= self._spread(self.COMPUTATION_FIELDS, computations)
        if sizes:
            renamed = [dims.as_symbol(sizes.get(s, s.dim)) for s in self.defined_symbols]
            fields |= self._spread(self.SYMBOL_FIELDS, renamed)
            for name in self.ATTRIBUTE_FIELDS:
                fields[name] = _map_dims(getattr(self, name), lambda d: dims.substitute(d, sizes))
        return dataclasses.replace(self, **fields | attributes)

    def _collect(self, names: Iterable[str]) -> tuple[Any, ...]:
        found: tuple[Any, ...] = ()
        for name in names:
            value = getattr(self, name)
            found += value if isinstance(value, tuple) else (value,)
        return found

    def _spread(self, names: Iterable[str], values: Iterable[Any]) -> dict[str, Any]:
        remaining = iter(values)
        return {
            name: tuple(next(remaining) for _ in old)
            if isinstance(old := getattr(self, name), tuple)
            else next(remaining)
            for name in names
        }

    # For shape inference.

    def fail(self, cause: str) -> NoReturn:
        raise HloError(f"{self._signature()}: {cause}")

    def expect(self, condition: bool, cause: str) -> None:
        if not condition:
            self.fail(cause)

    def need(self, constraint: Dim, *message: str | Dim) -> None:
        """Requires `constraint >= 0`: now if that can be decided, else at run time."""
        if dims.bounds(constraint)[1] < 0:
            self.fail("".join(map(str, message)))
        if not dims.at_least(constraint, 0):
            self.needs += ((constraint, message),)

    def same_size(self, a: Dim, b: Dim) -> Dim:
        """Requires equal sizes, and gives the more telling one."""
        if a != b:
            self.need(dims.equality(a, b), "sizes must be equal (", a, " != ", b, ")")
        return b if isinstance(b, int) else a

    def same_dims(self, *shapes: Shape) -> tuple[Dim, ...]:
        result = shapes[0].dims
        for shape in shapes[1:]:
            if shape.dims != result:
                self.expect(shape.rank == len(result), "ranks differ")
                result = tuple(map(self.same_size, result, shape.dims))
        return result

    def expect_same_dtype(self, *operands: Instruction) -> None:
        self.expect(len({x.shape.dtype for x in operands}) == 1, "element types differ")

    def expect_axes(self, axes: Sequence[int], rank: int, what: str = "dimensions") -> None:
        if len(set(axes)) != len(axes) or not all(0 <= axis < rank for axis in axes):
            self.fail(f"{what} {list(axes)} are not distinct axes of a rank-{rank} array")

    def expect_signature(
        self, computation: Computation, parameters: Sequence[Shape], result: Shape | None
    ) -> None:
        found = [parameter.shape for parameter in computation.parameters]
        if found != list(parameters):
            self.fail(f"{computation.name} takes {found}, not {list(parameters)}")
        if result is not None and computation.root.shape != result:
            self.fail(f"{computation.name} returns {computation.root.shape}, not {result}")

    def _signature(self) -> str:
        return f"{self.opcode}({', '.join(repr(x.shape) for x in self.operands)})"

    def __repr__(self) -> str:
        return f"{self.shape} {self._signature()}"


Record = TypeVar("Record", bound=Instruction)


@transforms_dataclass(eq_default=False)
def instruction(opcode: str) -> Callable[[type[Record]], type[Record]]:
    """Makes a class an instruction record."""

    def register(cls: type[Record]) -> type[Record]:
        cls = dataclasses.dataclass(eq=False, repr=False)(cls)
        roles: dict[str, tuple[str, ...]] = dict.fromkeys(
            ["Instruction", "Computation", "Symbol", "attribute"], ()
        )
        for field in dataclasses.fields(cls)[1:]:
            assert isinstance(field.type, str), "records need postponed annotations"
            role = field.type.removeprefix("tuple[").removesuffix(", ...]")
            roles[role if role in roles else "attribute"] += (field.name,)
        cls.OPCODE = opcode
        cls.OPERAND_FIELDS, cls.COMPUTATION_FIELDS, cls.SYMBOL_FIELDS, cls.ATTRIBUTE_FIELDS = (
            roles.values()
        )
        RECORDS.append(cls)
        return cls

    return register


def _add_symbols(values: Iterable[Any], found: set[Symbol]) -> None:
    for value in values:
        if isinstance(value, SymbolicDim):
            found |= value.symbols
        elif isinstance(value, Shape):
            _add_symbols(value.all_dims(), found)
        elif isinstance(value, tuple):
            _add_symbols(value, found)


def _map_dims(value: Any, change: Callable[[Dim], Dim]) -> Any:
    if isinstance(value, SymbolicDim):
        return change(value)
    if isinstance(value, Shape):
        return value.map_dims(change)
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(_map_dims(item, change) for item in value)
    return value
