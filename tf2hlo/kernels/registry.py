"""Which function compiles which TF op."""

from __future__ import annotations

import functools
import importlib
import pkgutil
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from tf2hlo.kernels.context import XlaOpKernelContext

Kernel = Callable[["XlaOpKernelContext"], None]
K = TypeVar("K", bound=Kernel)

# These have no kernels: they are rewritten as a graph is read, the references only in files.
DATAFLOW_OPS = {"Enter", "Exit", "LoopCond", "Merge", "NextIteration", "Switch", "_SwitchN"}
_REFERENCE_OPS = {
    *("Assign", "AssignAdd", "AssignSub", "IsVariableInitialized", "Variable", "VariableV2"),
    *(f"Scatter{kind}" for kind in ("Add", "Div", "Max", "Min", "Mul", "Sub", "Update")),
}

_PACKAGE = __name__.rpartition(".")[0]
_built_in: dict[str, Kernel] = {}
_added: dict[str, Kernel] = {}


def register_kernel(*op_types: str) -> Callable[[K], K]:
    """Makes a function the kernel of these ops. A user's kernel replaces a built-in one."""
    if not op_types or not all(isinstance(op_type, str) for op_type in op_types):
        raise TypeError('register_kernel takes the names of ops: @register_kernel("MyOp")')

    def register(kernel: K) -> K:
        module = getattr(kernel, "func", kernel).__module__ or ""
        table = _built_in if module.startswith(_PACKAGE) else _added
        table.update(dict.fromkeys(op_types, kernel))
        return kernel

    return register


@functools.cache
def _import_kernels() -> None:
    for module in pkgutil.walk_packages(importlib.import_module(_PACKAGE).__path__, f"{_PACKAGE}."):
        importlib.import_module(module.name)


def find_kernel(op_type: str) -> Kernel | None:
    _import_kernels()
    return _added.get(op_type) or _built_in.get(op_type)


def built_in_ops() -> set[str]:
    _import_kernels()
    return set(_built_in)


def added_ops() -> set[str]:
    return set(_added)


def rewritten_ops() -> set[str]:
    return DATAFLOW_OPS | _REFERENCE_OPS


def supported_ops() -> set[str]:
    """The names of the TF ops that compile."""
    return built_in_ops().union(_added, rewritten_ops())
