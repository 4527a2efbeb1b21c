"""HLO: building it, reading it, analysing it and compiling it. Needs no TensorFlow."""

import warnings
from typing import Any

from tf2hlo.xla.analysis.value_inference import OptionalLiteral, ValueInference, ValueInferenceMode
from tf2hlo.xla.backends import compile
from tf2hlo.xla.executable import Executable
from tf2hlo.xla.ir.builder import XlaBuilder
from tf2hlo.xla.ir.builder_core import BuildError
from tf2hlo.xla.ir.computation import Computation as XlaComputation
from tf2hlo.xla.ir.computation import HloModule
from tf2hlo.xla.ir.errors import ErrorCode, ExecutionError, HloError
from tf2hlo.xla.ir.op import XlaOp
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.ir.text.graphviz import module_to_dot
from tf2hlo.xla.ir.text.parser import ParseError, parse_hlo
from tf2hlo.xla.ir.text.printer import print_module
from tf2hlo.xla.ir.verifier import verify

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


def _module_to_proto(module: HloModule) -> Any:
    from tf2hlo.xla.exchange import export  # Few programs need it, and it is slow to import.

    exported = export(module)
    for text in exported.warnings:
        warnings.warn(text, stacklevel=3)
    return exported.to_proto()


HloModule.WRITERS.update(text=print_module, dot=module_to_dot, proto=_module_to_proto)
