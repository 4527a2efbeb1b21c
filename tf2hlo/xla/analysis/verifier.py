"""Checks what every pass and backend may assume about a module."""

from typing import NoReturn

from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import PRECISIONS, Computation, HloModule
from tf2hlo.xla.ir.dims import Symbol
from tf2hlo.xla.ir.errors import HloError
from tf2hlo.xla.ir.instruction import Instruction


def verify(module: HloModule) -> None:
    """Raises `HloError` for the first fault. It takes time linear in the module."""
    entry = module.entry
    given = (dims.as_symbol(size) for x in entry.parameters for size in x.shape.all_dims())
    bound = {symbol for symbol in given if symbol}
    defined = set(bound)
    for computation in entry.nested():
        _verify_parameters(computation)
        _verify_order(computation)
        _verify_symbols(computation, defined)
        for x in computation.instructions:
            _verify_shape(computation, x)
    if unbound := entry.free_symbols - bound:
        user = next(x for x in entry.instructions if x.used_symbols & unbound)
        _fail(entry, user, f"nothing defines the size {_first(user.used_symbols & unbound)}")
    _verify_aliases(module)
    if module.precision not in PRECISIONS:
        raise HloError(f"{module.name}: the precision must be one of {', '.join(PRECISIONS)}")


def _fail(computation: Computation, x: Instruction, cause: str) -> NoReturn:
    raise HloError(f"{x.source.prefix}in {computation.name}, {x}: {cause}{x.source.suffix}")


def _first(symbols: frozenset[Symbol]) -> Symbol:
    return min(symbols, key=lambda symbol: symbol.key)


def _verify_parameters(computation: Computation) -> None:
    listed = computation.parameters
    for number, x in enumerate(listed):
        if not (isinstance(x, hlo.Parameter) and x.number == number):
            _fail(computation, x, f"it is not parameter {number}")
    if computation.instructions[: len(listed)] != listed:
        raise HloError(f"{computation.name} does not start with its parameters")
    for x in computation.instructions[len(listed) :]:
        if isinstance(x, hlo.Parameter):
            _fail(computation, x, "it is not one of the computation's parameters")


def _verify_order(computation: Computation) -> None:
    seen: set[Instruction] = set()
    for x in computation.instructions:
        if x in seen:
            _fail(computation, x, "it is listed twice")
        if not seen.issuperset(x.operands):
            missing = next(operand for operand in x.operands if operand not in seen)
            _fail(computation, x, f"the operand {missing} does not come before it")
        seen.add(x)
    if computation.root not in seen:
        _fail(computation, computation.root, "the root is not one of the instructions")


def _verify_symbols(computation: Computation, defined: set[Symbol]) -> None:
    if not (pending := set(computation.defined_symbols)):
        return
    for x in computation.instructions:
        if early := x.used_symbols & pending:
            _fail(computation, x, f"the size {_first(early)} is used before it is defined")
        for symbol in x.defined_symbols:
            # A call only passes on what its callee defines.
            if symbol not in pending or (symbol in defined and not isinstance(x, hlo.Call)):
                _fail(computation, x, f"the size {symbol} is defined twice")
            if isinstance(x, hlo.Conditional) and any(symbol in c.free_symbols for c in x.branches):
                _fail(computation, x, f"a branch uses the size {symbol} before it is defined")
            pending.remove(symbol)
            defined.add(symbol)


def _verify_shape(computation: Computation, x: Instruction) -> None:
    try:
        inferred = x.copy().infer_shape()  # Inference adds to `needs`.
    except HloError as error:
        _fail(computation, x, str(error))
    if inferred != x.shape:
        _fail(computation, x, f"its operands give the shape {inferred}")


def _verify_aliases(module: HloModule) -> None:
    results = list(module.entry.root.shape.leaves())
    arguments = [leaf for x in module.entry.parameters for leaf in x.shape.leaves()]
    if len(set(module.aliases.values())) != len(module.aliases):
        raise HloError(f"{module.name}: two results overwrite the same argument")
    for result, argument in module.aliases.items():
        alias = f"{module.name}: result {result} cannot overwrite argument {argument}"
        if not (0 <= result < len(results) and 0 <= argument < len(arguments)):
            raise HloError(f"{alias}: there are {len(results)} and {len(arguments)} arrays")
        if results[result] != arguments[argument]:
            raise HloError(f"{alias}: they are {results[result]} and {arguments[argument]}")
