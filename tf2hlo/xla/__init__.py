"""HLO: building it, reading it, analysing it and compiling it. Needs no TensorFlow."""

import warnings
from typing import Any

from tf2hlo.xla.analysis.value_inference import OptionalLiteral, ValueInference, ValueInferenceMode
from tf2hlo.xla.analysis.verifier import verify
from tf2hlo.xla.backends import compile
from tf2hlo.xla.executable import Executable
from tf2hlo.xla.ir.builder import BuildError, XlaBuilder, XlaOp
from tf2hlo.xla.ir.computation import Computation as XlaComputation
from tf2hlo.xla.ir.computation import HloModule
from tf2hlo.xla.ir.errors import ErrorCode, ExecutionError, HloError
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.ir.text.parser import ParseError

__all__ = [
    "BuildError",
    "ErrorCode",
    "Executable",
    "ExecutionError",
    "HloError",
    "HloModule",
    "OptionalLiteral",
    "ParseError",
    "Shape",
    "ValueInference",
    "ValueInferenceMode",
    "XlaBuilder",
    "XlaComputation",
    "XlaOp",
    "compile",
    "parse_hlo",
    "verify",
]


# Each format is imported when a module is first read or written in it.


def parse_hlo(text: str) -> HloModule:
    from tf2hlo.xla.exchange import text_reading

    return text_reading.parse_hlo(text)


def _to_text(module: HloModule) -> str:
    from tf2hlo.xla.ir.text.printer import print_module

    return print_module(module)


def _to_dot(module: HloModule) -> str:
    from tf2hlo.xla.ir.text.graphviz import module_to_dot

    return module_to_dot(module)


def _to_proto(module: HloModule) -> Any:
    from tf2hlo.xla.exchange import export

    exported = export(module)
    for text in exported.warnings:
        warnings.warn(text, stacklevel=3)
    return exported.to_proto()


HloModule.WRITERS.update(text=_to_text, dot=_to_dot, proto=_to_proto)
