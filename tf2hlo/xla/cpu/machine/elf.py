"""Joins object files into one, as `ld -r` does, for any 64-bit little-endian processor.

Loaded one by one, each function would take two pages and two of the process's memory maps.
"""

import struct
from collections.abc import Sequence
from typing import NamedTuple

_FILE = struct.Struct("<40sQ12sHH")  # The numbers say where the sections are.
_SECTION = struct.Struct("<IIQQQQIIQQ")
_SYMBOL = struct.Struct("<IBBHQQ")
_RELOCATION = struct.Struct("<QIIq")
_PROGBITS, _SYMTAB, _STRTAB, _RELA = 1, 2, 3, 4
_WRITE, _ALLOC, _EXECUTE, _INFO_LINK = 1, 2, 4, 0x40
_LOCAL_LABEL, _GLOBAL = 0, 1
_ALIGNMENT = 64
_TEXT, _DATA, _SYMBOLS, _NAMES = 1, 2, 5, 6  # The places of sections in the result.


class _Section(NamedTuple):
    name: int
    kind: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


class _Symbol(NamedTuple):
    name: int
    info: int
    visibility: int
    section: int
    value: int
    size: int


def join_objects(objects: Sequence[bytes]) -> bytes:
    """They hold code and constants only, and no two define the same global symbol."""
    joined = _Joined()
    for code in objects:
        joined.add(code)
    return joined.file(like=objects[0])


class _Joined:
    def __init__(self) -> None:
        self.contents = {_TEXT: bytearray(), _DATA: bytearray()}
        # A relocation names a local symbol by its number, and a global one by its name.
        self.relocations: dict[int, list[tuple[int, int, int | bytes, int]]] = {
            _TEXT: [],
            _DATA: [],
        }
        self.locals = [_Symbol(0, 0, 0, 0, 0, 0)]
        self.globals: dict[bytes, _Symbol] = {}

    def add(self, code: bytes) -> None:
        def data(section: _Section) -> bytes:
            return code[section.offset : section.offset + section.size]

        _, start, _, count, _ = _FILE.unpack_from(code)
        headers = code[start : start + count * _SECTION.size]
        sections = [_Section(*fields) for fields in _SECTION.iter_unpack(headers)]
        places: dict[int, tuple[int, int]] = {}
        for number, section in enumerate(sections):
            if section.flags & _ALLOC:
                assert not section.flags & _WRITE and section.alignment <= _ALIGNMENT
                part = _TEXT if section.flags & _EXECUTE else _DATA
                content = self.contents[part]
                content += bytes(-len(content) % max(section.alignment, 1))
                places[number] = part, len(content)
                content += data(section)
        (table,) = (section for section in sections if section.kind == _SYMTAB)
        names = data(sections[table.link])
        symbols = [
            self._add_symbol(_Symbol(*fields), names, places)
            for fields in _SYMBOL.iter_unpack(data(table))
        ]
        for section in sections:
            if section.kind == _RELA:
                part, base = places[section.info]
                self.relocations[part] += (
                    (base + offset, kind, symbols[symbol], addend)
                    for offset, kind, symbol, addend in _RELOCATION.iter_unpack(data(section))
                )

    def _add_symbol(
        self, symbol: _Symbol, names: bytes, places: dict[int, tuple[int, int]]
    ) -> int | bytes:
        part, base = places.get(symbol.section, (0, 0))
        moved = symbol._replace(section=part, value=base + symbol.value)
        if symbol.info >> 4 == _GLOBAL:
            name = names[symbol.name : names.index(0, symbol.name)]
            if part or name not in self.globals:
                self.globals[name] = moved
            return name
        if not part:
            return 0
        self.locals.append(moved._replace(name=0, info=_LOCAL_LABEL, size=0))
        return len(self.locals) - 1

    def file(self, like: bytes) -> bytes:
        names = bytearray(1)

        def named(name: bytes) -> int:
            names.extend(name + b"\0")
            return len(names) - len(name) - 1

        symbols = self.locals + [s._replace(name=named(name)) for name, s in self.globals.items()]
        numbers: dict[int | bytes, int] = {
            key: number for number, key in enumerate([*range(len(self.locals)), *self.globals])
        }
        parts: list[tuple[int, bytes | bytearray, int, int, int, int, int]] = [
            (named(b".text"), self.contents[_TEXT], _PROGBITS, _ALLOC | _EXECUTE, 0, 0, 0),
            (named(b".rodata"), self.contents[_DATA], _PROGBITS, _ALLOC, 0, 0, 0),
        ]
        for name, part in ((b".rela.text", _TEXT), (b".rela.rodata", _DATA)):
            entries = b"".join(
                _RELOCATION.pack(offset, kind, numbers[symbol], addend)
                for offset, kind, symbol, addend in self.relocations[part]
            )
            parts.append(
                (named(name), entries, _RELA, _INFO_LINK, _SYMBOLS, part, _RELOCATION.size)
            )
        table = b"".join(_SYMBOL.pack(*symbol) for symbol in symbols)
        parts += [
            (named(b".symtab"), table, _SYMTAB, 0, _NAMES, len(self.locals), _SYMBOL.size),
            (named(b".strtab"), names, _STRTAB, 0, 0, 0, 0),
            (named(b".note.GNU-stack"), b"", _PROGBITS, 0, 0, 0, 0),  # No executable stack.
        ]
        file, headers = bytearray(_FILE.size), bytes(_SECTION.size)
        for title, content, kind, flags, link, info, entry_size in parts:
            place = len(file), len(content)
            headers += _SECTION.pack(
                title, kind, flags, 0, *place, link, info, _ALIGNMENT, entry_size
            )
            file += content + bytes(-len(content) % _ALIGNMENT)
        identity, _, sizes, _, _ = _FILE.unpack_from(like)
        _FILE.pack_into(file, 0, identity, len(file), sizes, len(parts) + 1, _NAMES)
        return bytes(file + headers)
