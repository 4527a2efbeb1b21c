"""`--emit tf-op`: a library that defines one TensorFlow op."""

from __future__ import annotations

import keyword
import re
from pathlib import Path

from tf2hlo.aot.interface import ConversionError, NamedArray, NamedModule, check_symbol
from tf2hlo.aot.linking import SOURCES, Linker
from tf2hlo.xla.ir import dtypes

_TENSORFLOW_API = Path(__file__).parents[1] / "jit" / "op"
# The Python function that TensorFlow generates for an op has variables with these names.
_RESERVED = {"name", "ctx", "tld", "e", "dict", "len", *keyword.kwlist}


def build_tf_op(named: NamedModule, name: str, linker: Linker) -> Path:
    e, (inputs, outputs) = linker.embedding, argument_names(named)
    fields = [
        e.text(op_name(name)),
        e.table(map(e.text, map(_declaration, inputs, named.inputs))),
        e.table(map(e.text, map(_declaration, outputs, named.outputs))),
    ]
    e.table(fields, "tf2hlo_op")
    sources = SOURCES / "tf_op.c", _TENSORFLOW_API / "tensorflow.c"
    return linker.link(named, [f"-I{_TENSORFLOW_API}", "-DTF2HLO_EXPORTED_OP", *sources])


def op_name(name: str) -> str:
    """Drops just the underscores that TensorFlow restores when it names the op's function."""
    inner = r"(?<=[a-z])_([a-z])|_([a-z])(?=[a-z])"
    joined = re.sub(inner, lambda match: match[0][1].upper(), check_symbol(name))
    return joined[0].upper() + joined[1:]


def argument_names(named: NamedModule) -> tuple[list[str], list[str]]:
    """The op's keywords, and the names of its results."""
    taken = set(_RESERVED)
    inputs = [_argument_name(x, "input", taken) for x in named.inputs]
    return inputs, [_argument_name(x, "output", taken) for x in named.outputs]


def _declaration(name: str, array: NamedArray) -> str:
    return f"{name}: {array.shape.dtype.name}"


def _argument_name(array: NamedArray, role: str, taken: set[str]) -> str:
    dtype = array.shape.dtype
    if dtypes.bit_width(dtype) < 8 or (dtypes.is_float(dtype) and dtype.itemsize == 1):
        raise ConversionError(f"an op cannot have the {role} {array.name!r}, of type {dtype}")
    name = re.sub(r"[^a-z0-9]+", "_", array.name.removesuffix(":0").lower()).strip("_")
    name = name if name[:1].isalpha() else f"{role}_{name}"
    stem, number = name, 0
    while name in taken:
        name = f"{stem}_{(number := number + 1)}"
    taken.add(name)
    return name
