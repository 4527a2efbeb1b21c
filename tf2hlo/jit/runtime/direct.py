"""Eager calls that go straight to an executable, as `op/direct.c` describes."""

import ctypes
import functools
import os
from collections.abc import Callable
from typing import Any

from tf2hlo.jit.runtime import gpu
from tf2hlo.jit.runtime.library import load_library
from tf2hlo.jit.runtime.program import Program
from tf2hlo.tf_internals import eager
from tf2hlo.tf_internals.version import is_tested

_HOST_BACKENDS = ("auto", "cpu")


@functools.cache
def _entry_point() -> Callable[..., Any] | None:
    library = load_library()
    library.tf2hlo_op_find_direct.restype = ctypes.c_bool
    if not (is_tested() and library.tf2hlo_op_find_direct(os.fsencode(eager.EXTENSION_FILE))):
        return None
    prototype = ctypes.PYFUNCTYPE(*[ctypes.py_object] * 4)
    return prototype(("tf2hlo_op_call_directly", library))


def direct_call(program: Program) -> Callable[[list[Any]], Any] | None:
    """None if the op has to make every call. The function gives None where it has to make one."""
    call, key = _entry_point(), program.key
    on_host = program.backend in _HOST_BACKENDS and not gpu.is_left_to_placement(program.backend)
    if not (call and on_host) or program.states.initial or program.assignments:
        return None

    def run(operands: list[Any]) -> Any:
        context = eager.unobserved_host_context()
        outputs = context and call(key, operands, context)
        if type(outputs) is tuple:
            raise eager.op_error(outputs[0], outputs[1].decode(errors="replace"))
        return outputs

    return run
