"""What every instruction record shares.

A record is a dataclass that is never changed once built. Its fields' annotations give their roles:
`Instruction` marks operands, `Computation` called computations and `Symbol` the sizes that it
defines, each alone or in a tuple. All other fields are attributes.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self, TypeAlias, TypeVar
from typing import dataclass_transform as transforms_dataclass

from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.caching import cached
from tf2hlo.xla.ir.dims import NO_SYMBOLS, Dim, Symbol, SymbolicDim
from tf2hlo.xla.ir.errors import NO_SOURCE, HloError, Source
from tf2hlo.xla.ir.shape import Shape

if TYPE_CHECKING:
    from tf2hlo.xla.ir.computation import Computation

Message: TypeAlias = tuple[str | Dim, ...]  # Sizes are written out when the message is shown.
RECORDS: list[type[Instruction]] = []
_SIZELESS_TYPES = {"bool", "int", "str", "DType", "ErrorCode", "np.ndarray"}


@dataclasses.dataclass(eq=False, repr=False)
class Instruction:
    source: Source = dataclasses.field(default=NO_SOURCE, kw_only=True)

    OPCODE: ClassVar[str]
    OPERAND_FIELDS: ClassVar[tuple[str, ...]]
    COMPUTATION_FIELDS: ClassVar[tuple[str, ...]]
    SYMBOL_FIELDS: ClassVar[tuple[str, ...]]
    ATTRIBUTE_FIELDS: ClassVar[tuple[str, ...]]
    TAKES_TUPLES: ClassVar[bool] = False
    # `@instruction` writes these for each record, since every pass calls them on every instruction.
    _operands: ClassVar[Callable[[Any], tuple[Instruction, ...]]]
    _sized_attributes: ClassVar[Callable[[Any], tuple[Any, ...]]]

    def __post_init__(self) -> None:
        self.operands: tuple[Instruction, ...] = self._operands()
        # Conditions on run-time sizes that must be checked first. The builder adds the checks.
        self.needs: tuple[tuple[Dim, Message], ...] = ()
        if not self.TAKES_TUPLES:
            for operand in self.operands:
                if operand.shape.is_tuple:
                    self.fail("an operand is a tuple")
        self.shape: Shape = self.infer_shape()

    def infer_shape(self) -> Shape:
        """Checks the operands and attributes, and gives the result's shape."""
        raise NotImplementedError

    @property
    def opcode(self) -> str:
        return self.OPCODE

    # `@instruction` derives the next three from the fields, unless the record defines them.

    @property
    def computations(self) -> tuple[Computation, ...]:
        raise NotImplementedError

    @property
    def attributes(self) -> tuple[Any, ...]:
        raise NotImplementedError

    @property
    def defined_symbols(self) -> tuple[Symbol, ...]:
        raise NotImplementedError

    @property
    def has_effect(self) -> bool:
        """Whether it must run even when nothing uses its result."""
        return any(computation.has_effect for computation in self.computations)

    @cached
    def used_symbols(self) -> frozenset[Symbol]:
        found = _with_symbols(self.shape.symbols, self._sized_attributes())
        for computation in self.computations:
            found |= computation.free_symbols
        return found.difference(self.defined_symbols) if found else NO_SYMBOLS

    def copy(self) -> Self:
        clone = object.__new__(type(self))
        clone.__dict__ = self.__dict__.copy()
        return clone

    def with_operands(self, operands: Sequence[Instruction]) -> Self:
        """The same instruction on other operands of the same shapes."""
        operands = tuple(operands)
        if operands == self.operands:
            return self
        if len(operands) != len(self.operands):
            raise ValueError(f"{self} cannot take {len(operands)} operands")
        clone = self.copy()
        fields = clone.__dict__
        fields["operands"], start = operands, 0
        for name in self.OPERAND_FIELDS:
            if type(old := fields[name]) is tuple:
                fields[name] = operands[start : start + len(old)]
                start += len(old)
            else:
                fields[name] = operands[start]
                start += 1
        return clone

    def rebuilt(
        self,
        operands: Sequence[Instruction],
        computations: Sequence[Computation],
        sizes: Mapping[Symbol, Dim] | None = None,
        /,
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
        if type(constraint) is int and constraint >= 0:
            return
        if dims.bounds(constraint)[1] < 0:
            self.fail("".join(map(str, message)))
        if not dims.at_least(constraint, 0):
            self.needs += ((constraint, message),)

    def need_sizes(self, sizes: Iterable[Dim]) -> None:
        for size in sizes:
            if type(size) is not int or size < 0:
                self.need(size, "the size ", size, " is negative")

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
        for x in operands[1:]:
            if x.shape.dtype != operands[0].shape.dtype:
                self.fail("element types differ")

    def expect_axes(self, axes: Sequence[int], rank: int, what: str = "dimensions") -> None:
        if len(axes) and (len(set(axes)) != len(axes) or min(axes) < 0 or max(axes) >= rank):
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
        roles: dict[str, list[dataclasses.Field[Any]]] = {
            role: [] for role in ("Instruction", "Computation", "Symbol", "attribute")
        }
        for field in dataclasses.fields(cls)[1:]:
            assert isinstance(field.type, str), "records need postponed annotations"
            roles.get(_item_type(field), roles["attribute"]).append(field)
        cls.OPCODE = opcode
        cls.OPERAND_FIELDS, cls.COMPUTATION_FIELDS, cls.SYMBOL_FIELDS, cls.ATTRIBUTE_FIELDS = (
            tuple(field.name for field in fields) for fields in roles.values()
        )
        _add_accessors(cls, *roles.values())
        RECORDS.append(cls)
        return cls

    return register


def _item_type(field: dataclasses.Field[Any]) -> str:
    return str(field.type).removeprefix("tuple[").removesuffix(", ...]")


def _add_accessors(cls: type[Instruction], *roles: Sequence[dataclasses.Field[Any]]) -> None:
    operands, computations, symbols, attributes = roles
    cls._operands = _getter(operands, flattens=True)
    cls._sized_attributes = _getter([x for x in attributes if _item_type(x) not in _SIZELESS_TYPES])
    defaults = {
        "opcode": cls.OPCODE,
        "computations": property(_getter(computations, flattens=True)) if computations else (),
        "defined_symbols": property(_getter(symbols, flattens=True)) if symbols else (),
        "attributes": property(_getter(attributes)) if attributes else (),
        "has_effect": Instruction.has_effect if computations else False,
    }
    for name, default in defaults.items():
        if getattr(cls, name) is getattr(Instruction, name):
            setattr(cls, name, default)


def _getter(fields: Iterable[dataclasses.Field[Any]], flattens: bool = False) -> Any:
    """A function from a record to a tuple of these fields."""
    items = (f"{'*' * (flattens and _item_type(x) != x.type)}x.{x.name}, " for x in fields)
    return eval(f"lambda x: ({''.join(items)})")


def _with_symbols(found: frozenset[Symbol], values: Iterable[Any]) -> frozenset[Symbol]:
    for value in values:
        if type(value) is int:
            continue
        if isinstance(value, tuple):
            found = _with_symbols(found, value)
        elif isinstance(value, (SymbolicDim, Shape)):
            found |= value.symbols
    return found


def _map_dims(value: Any, change: Callable[[Dim], Dim]) -> Any:
    if isinstance(value, SymbolicDim):
        return change(value)
    if isinstance(value, Shape):
        return value.map_dims(change)
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(_map_dims(item, change) for item in value)
    return value
