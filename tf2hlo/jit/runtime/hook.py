"""The function that the op calls when its table lacks a node's program."""

import atexit
import ctypes
import functools
import os
import time
from typing import Any

import tensorflow as tf

from tf2hlo.jit.runtime import gpu, interrupts, late
from tf2hlo.jit.runtime.library import CompileHook, address_of, library_path, load_library
from tf2hlo.jit.runtime.stored import find_program
from tf2hlo.xla.ir.errors import ErrorCode


def op_library_path() -> str:
    """The file for `tf.load_op_library`. Asking for it lets the op compile what graphs carry."""
    install_hook()
    return library_path()


@functools.cache
def install_hook() -> None:
    slot = ctypes.c_void_p.in_dll(load_library(), "tf2hlo_op_compile_hook")
    users = ctypes.c_int.in_dll(load_library(), "tf2hlo_op_hook_users")
    slot.value = address_of(_compile_hook)
    interrupts.install()
    os.register_at_fork(after_in_child=lambda: setattr(users, "value", 0))

    @atexit.register
    def remove_hook() -> None:
        """Python would end a thread of TF's in the hook, and TF would wait for it for ever."""
        slot.value = None
        while users.value:
            time.sleep(0.01)


@CompileHook
def _compile_hook(
    key: bytes, stored: int, length: int, acquired: Any, message: int, capacity: int
) -> int:
    def reply(text: bytes, code: int) -> int:
        terminated = text[: capacity - 1] + b"\0"
        ctypes.memmove(message, terminated, len(terminated))
        return code

    try:
        if not acquired:
            return reply(*late.reply_to(key))
        own_key, _, number = key.partition(gpu.ON_GPU)
        program = find_program(own_key, ctypes.string_at(stored, length))
        program = program.for_gpu(int(number)) if number else program
        while not acquired[0]:  # Another thread may change TF's settings meanwhile.
            program.serve(key)
            acquired[0] = load_library().tf2hlo_op_acquire(key)
    except tf.errors.OpError as error:
        return reply(error.message.encode(errors="replace"), error.error_code)
    except BaseException as error:  # Nothing may unwind into C.
        text = f"cannot compile the node's program: {type(error).__name__}: {error}"
        code = ErrorCode.INVALID_ARGUMENT if isinstance(error, ValueError) else ErrorCode.INTERNAL
        return reply(text.encode(errors="replace"), code)
    return 0
