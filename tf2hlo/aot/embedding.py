"""Writes a compiled program, weights and all, as assembly for the C runtime."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from tf2hlo.aot.interface import NamedModule
from tf2hlo.xla.cpu.machine.target import Target
from tf2hlo.xla.cpu.program import CompiledProgram
from tf2hlo.xla.cpu.runtime.structures import Program
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.computation import HloModule
from tf2hlo.xla.ir.shape import Shape

Word = int | str  # A number, or an address in the assembler's notation.
_ALIGNMENT = 64
_DATA, _TABLES, _KERNELS = "data.bin", "tables.s", "kernels.o"


class Embedding:
    """Bytes go to a file that the assembler includes, so no user's text is ever read as code."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._data: list[np.ndarray] = []
        self._size = 0
        self._tables: list[str] = []
        self._files = [_TABLES]

    def array(self, value: np.ndarray) -> Word:
        data, start = np.ascontiguousarray(value).reshape(-1).view(np.uint8), self._size
        padding = np.zeros(-data.size % _ALIGNMENT, np.uint8)
        self._data += data, padding
        self._size += data.size + padding.size
        return f".Ldata+{start}"

    def text(self, text: str) -> Word:
        return self.array(np.frombuffer(text.encode(errors="replace") + b"\0", np.uint8))

    def table(self, words: Iterable[Word], symbol: str = "") -> Word:
        """A C array or structure whose members all take 8 bytes. C sees it if it has a symbol."""
        label = symbol or f".Ltable{len(self._tables)}"
        self._tables += [f".globl {label}", f".hidden {label}"] if symbol else []
        self._tables += [f"{label}:", *(f".quad {word}" for word in words)]
        return label

    def program(self, module: HloModule, compiled: CompiledProgram, symbol: str = "") -> Word:
        """A `tf2hlo_program`."""
        if compiled.code:
            (self._folder / _KERNELS).write_bytes(compiled.code)
            self._files.append(_KERNELS)
        inputs = [leaf for x in module.entry.parameters for leaf in x.shape.leaves()]
        constants = [c if isinstance(c, str) else self.array(c) for c in compiled.constants]
        fields = {
            "steps": self.array(np.array(compiled.steps, np.int64)),
            "registers": self.array(np.array(compiled.registers, np.int64)),
            "constants": self.table(constants),
            "kernels": self.table(compiled.kernels),
            "texts": self.table(map(self.text, compiled.texts)),
            "register_count": len(compiled.registers),
            "slot_count": compiled.slot_count,
            "constant_count": len(constants),
            "input_count": len(inputs),
            "input_size_count": sum(leaf.rank for leaf in inputs),
            "output_count": len(list(module.entry.root.shape.leaves())),
            "widest_launch": compiled.widest_launch,
        }
        return self.table([fields.get(name, 0) for name, *_ in Program._fields_], symbol)

    def write(self) -> list[str]:
        """Gives the names of the files to link, from within the folder."""
        with (self._folder / _DATA).open("wb") as file:
            file.writelines(data.data for data in self._data)
        lines = [
            '.section .note.GNU-stack,"",%progbits',
            # On x86-64 this section is placed last, where more than 2 GB stays out of the way.
            '.section .lrodata,"a"',
            f".balign {_ALIGNMENT}",
            ".Ldata:",
            *[f'.incbin "{_DATA}"'] * bool(self._size),
            '.section .data.rel.ro,"aw"',
            ".balign 8",
            *self._tables,
        ]
        (self._folder / _TABLES).write_text("\n".join([*lines, ""]))
        return self._files


def embed_model(
    embedding: Embedding, named: NamedModule, compiled: CompiledProgram, target: Target
) -> None:
    """`tf2hlo_model` in c/model.h."""
    e, inputs, outputs = embedding, len(named.input_names), len(named.output_names)
    state_names = [state.name for state in named.states]

    def arrays(names: Sequence[str], shapes: Sequence[Shape]) -> Word:
        words: list[Word] = []
        for name, shape in zip(names, shapes, strict=True):
            sizes = e.table(size if isinstance(size, int) else -1 for size in shape.dims)
            words += e.text(name), shape.dtype.itemsize, shape.rank, sizes
        return e.table(words)

    def origin(size: dims.Dim) -> tuple[int, int]:
        """An input, and an axis of it, that always has this size."""
        return places.get(size, (-1, -1)) if dims.as_symbol(size) else (-1, -1)

    places = {
        size: (i, a) for i, x in enumerate(named.inputs) for a, size in enumerate(x.shape.dims)
    }
    fields = [
        e.program(named.module, compiled),
        e.text(target.name),
        e.table([*map(e.text, target.features), 0]),
        arrays([*named.input_names, *state_names], named.parameters),
        arrays([*named.output_names, *state_names], named.results),
        e.table(0 if state.entropy else e.array(state.initial) for state in named.states),
        e.table(word for x in named.outputs for size in x.shape.dims for word in origin(size)),
        *(inputs, outputs, len(named.states)),
    ]
    e.table(fields, "tf2hlo_model")
