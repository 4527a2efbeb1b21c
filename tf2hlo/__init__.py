"""Compiles TensorFlow graphs through HLO to native code.

The names load on first use, so that `tf2hlo.xla` can be imported without TensorFlow.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tf2hlo import xla
    from tf2hlo.jit.function import jit_compile
    from tf2hlo.jit.keras_model import jit_compile_model
    from tf2hlo.jit.loaded import load
    from tf2hlo.jit.replacement import replace_xla
    from tf2hlo.jit.runtime.hook import op_library_path
    from tf2hlo.kernels.context import XlaOpKernelContext
    from tf2hlo.kernels.registry import register_kernel, supported_ops
    from tf2hlo.model import ModelError

__version__ = "0.1.0"
_MODULES = {
    "jit_compile": "tf2hlo.jit.function",
    "jit_compile_model": "tf2hlo.jit.keras_model",
    "load": "tf2hlo.jit.loaded",
    "ModelError": "tf2hlo.model",
    "op_library_path": "tf2hlo.jit.runtime.hook",
    "register_kernel": "tf2hlo.kernels.registry",
    "replace_xla": "tf2hlo.jit.replacement",
    "supported_ops": "tf2hlo.kernels.registry",
    "XlaOpKernelContext": "tf2hlo.kernels.context",
}
__all__ = [
    "ModelError",
    "XlaOpKernelContext",
    "jit_compile",
    "jit_compile_model",
    "load",
    "op_library_path",
    "register_kernel",
    "replace_xla",
    "supported_ops",
    "xla",
]


def __getattr__(name: str) -> Any:
    if name == "xla":
        return importlib.import_module("tf2hlo.xla")
    if name not in _MODULES:
        raise AttributeError(f"module 'tf2hlo' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(_MODULES[name]), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
