"""`--emit so`: a shared library and its C header."""

from __future__ import annotations

import collections
import json
import re
import string
from collections.abc import Sequence
from pathlib import Path

from tf2hlo.aot.interface import NamedArray, NamedModule, check_symbol
from tf2hlo.aot.linking import SOURCES, Linker
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.shape import Shape

_STATIC = """
// Reads the inputs and fills the outputs, which the caller allocates.
int ${name}_run(const void *const *inputs, void *const *outputs);
"""
_STATEFUL = """
// The library keeps these from call to call, so calls take turns:
${states}
// This gives them their first values again.
void ${name}_reset(void);
"""


def build_c_library(named: NamedModule, name: str, linker: Linker) -> tuple[Path, Path]:
    """Gives the library and its header, in the linker's folder."""
    header = linker.folder / "library.h"
    header.write_text(_header(named, check_symbol(name), linker.target.name), encoding="ascii")
    flags = [f"-DLIBRARY={name}_", "-iquote", "."]
    functions = ["run_sized", "release", "error", "set_threads"]
    if named.is_static:
        flags.append("-DIS_STATIC")
        functions.append("run")
    if named.states:
        flags.append("-DIS_STATEFUL")
        functions.append("reset")
    exported = [f"{name}_{function}" for function in functions]
    return linker.link(named, [*flags, SOURCES / "c_library.c"], exported), header


def shape_text(shape: Shape) -> str:
    """As `--input` takes it: `?` or `<=8` stands for a run-time size."""

    def size_text(size: dims.Dim) -> str:
        upper = dims.bounds(size)[1]
        return str(size) if isinstance(size, int) else f"<={upper}" if upper < 2**63 else "?"

    return f"{dtypes.name(shape.dtype)}[{','.join(map(size_text, shape.dims))}]"


def _header(named: NamedModule, name: str, level: str) -> str:
    states = "\n".join(f"//   {_quoted(state.name)}" for state in named.states)
    optional = _STATIC * named.is_static, _STATEFUL * bool(named.states)
    static, stateful = (string.Template(t).substitute(name=name, states=states) for t in optional)
    return string.Template((SOURCES / "library.h.in").read_text()).substitute(
        name=name,
        NAME=name.upper(),
        level=level,
        inputs=_describe(f"{name.upper()}_INPUT", named.inputs),
        outputs=_describe(f"{name.upper()}_OUTPUT", named.outputs),
        static=static,
        stateful=stateful,
    )


def _describe(prefix: str, arrays: Sequence[NamedArray]) -> str:
    lines = [f"#define {prefix}_COUNT {len(arrays)}"]
    indices = _index_names([name for name, _ in arrays])
    for number, (name, shape) in enumerate(arrays):
        sizes = ", ".join(str(size if isinstance(size, int) else -1) for size in shape.dims)
        macros = {"RANK": shape.rank, "SIZES": f"{{{sizes or 0}}}"}
        if shape.is_static:
            macros |= {"ELEMENTS": shape.size, "BYTES": shape.byte_size}
        lines += ["", f"// {shape_text(shape)} {_quoted(name)}"]
        lines.append(f"#define {prefix}_{indices[number]} {number}")
        lines += [f"#define {prefix}{number}_{key} {value}" for key, value in macros.items()]
    return "\n".join(lines)


def _index_names(names: Sequence[str]) -> list[str]:
    """Names that give one identifier all get their numbers, so none passes for another."""
    words = (re.findall(r"[A-Za-z0-9]+", name.removesuffix(":0")) for name in names)
    plain = ["_".join([*parts, "INDEX"]).upper() for parts in words]
    counts = collections.Counter([*plain, "INDEX"])
    return [name if counts[name] == 1 else f"{name}{i}" for i, name in enumerate(plain)]


def _quoted(name: str) -> str:
    """One line of ASCII that ends in a quote, so that it cannot leave or extend a comment."""
    return json.dumps(name)
