"""A module as text. Names depend only on the order of things, so equal modules print alike."""

import functools
from collections.abc import Iterator

from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation, HloModule
from tf2hlo.xla.ir.errors import Source
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.scanner import quote
from tf2hlo.xla.ir.text import STRETCH_KEY
from tf2hlo.xla.ir.text.attributes import operand_lists, spellings_of
from tf2hlo.xla.ir.text.header import header_to_text, plain_name
from tf2hlo.xla.ir.text.literals import literal_pieces, literal_to_base64
from tf2hlo.xla.ir.text.values import ValueWriter, braced

_LARGEST_SPELLED_OUT = 16


def print_module(module: HloModule, compact: bool = False) -> str:
    """`compact` writes large constants in base64, which is short and fast, but is not XLA's."""
    return Printer(module, compact).module_to_text()


def squeezed(x: hlo.Broadcast) -> hlo.Broadcast | None:
    """Where a broadcast stretches sizes of 1, which XLA's cannot: the same after a reshape."""
    if not (x.dimensions and x.operand.shape.is_static):
        return None
    sizes = dict(zip(x.dimensions, x.operand.shape.dims, strict=True))
    kept = {axis: size for axis, size in sizes.items() if size != 1 or x.sizes[axis] == 1}
    if kept == sizes:
        return None
    reshaped = hlo.Reshape(x.operand, tuple(kept.values()), source=x.source.with_sharding(""))
    return hlo.Broadcast(reshaped, x.sizes, tuple(kept), source=x.source)


class Printer:
    def __init__(self, module: HloModule, compact: bool = False, portable: bool = True) -> None:
        self.module, self.compact = module, compact
        self.computations = module.entry.nested()
        symbols = module.entry.free_symbols.union(*(c.defined_symbols for c in self.computations))
        # Sizes are canonical given the order of their symbols, so the reader must get the same.
        ordered = sorted(symbols, key=lambda symbol: symbol.key)
        self.writer = ValueWriter(
            {symbol: f"n{number}" for number, symbol in enumerate(ordered)},
            {c: f"%{plain_name(c.name)}.{number}" for number, c in enumerate(self.computations)},
        )
        self._metadata = functools.cache(lambda x: _metadata(x.portable() if portable else x))

    def module_to_text(self) -> str:
        return "".join(self.pieces())

    def pieces(self) -> Iterator[str]:
        yield f"{header_to_text(self.module, self.writer.symbols)}\n"
        for computation in self.computations:
            prefix = "ENTRY " if computation is self.module.entry else ""
            yield f"\n{prefix}{self.writer.computations[computation]} {{\n"
            yield from self._body(computation)
            yield "}\n"

    def _body(self, computation: Computation) -> Iterator[str]:
        names: dict[Instruction, str] = {}
        for number, x in enumerate(computation.instructions):
            name = names[x] = f"%{x.opcode}.{number}"
            result = f"ROOT {name}" if x is computation.root else name
            if isinstance(x, hlo.Broadcast) and not self.compact and (legal := squeezed(x)):
                names[legal.operand] = f"%squeezed.{number}"
                yield from self._line(names[legal.operand], legal.operand, names)
                stretches = quote(self.writer.write(x.dimensions).strip("{}"))
                note = f"frontend_attributes={{{STRETCH_KEY}={stretches}}}"
                yield from self._line(result, legal, names, note)
            else:
                yield from self._line(result, x, names)

    def _line(
        self, result: str, x: Instruction, names: dict[Instruction, str], *notes: str
    ) -> Iterator[str]:
        yield f"  {result} = {self.writer.shape(x.shape)} {x.opcode}("
        if isinstance(x, hlo.Constant):
            is_packed = self.compact and x.value.size > _LARGEST_SPELLED_OUT
            yield from [literal_to_base64(x.value)] if is_packed else literal_pieces(x.value)
        elif isinstance(x, hlo.Parameter):
            yield str(x.number)
        else:
            yield ", ".join([names[operand] for operand in x.operands])
        yield ", ".join([")", *self.attributes(x), *self._metadata(x.source), *notes]) + "\n"

    def attributes(self, x: Instruction) -> list[str]:
        """Each as `name=value`."""
        found = [
            f"{name}={text}"
            for spelling in spellings_of(type(x))
            for name, text in spelling.write(x, self.writer).items()
        ]
        counts = tuple(len(getattr(x, name)) for name in operand_lists(type(x)))
        if len(set(counts)) > 1:
            found.append(f"operand_counts={self.writer.write(counts)}")
        return found


def _metadata(source: Source) -> list[str]:
    texts = {"op_type": source.op_type, "op_name": source.op_name, "source_file": source.file}
    parts = [f"{name}={quote(text)}" for name, text in texts.items() if text]
    parts += [f"source_line={source.line}"] if source.line else []
    sharding = [f"sharding={source.sharding}"] if source.sharding else []
    return sharding + ([f"metadata={braced(parts, ' ')}"] if parts else [])
