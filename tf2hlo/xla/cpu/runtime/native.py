"""The built runtime, as ctypes sees it."""

import _signal  # `signal` wraps it in Python code.
import ctypes
import functools
import importlib.util
import os
import threading

from tf2hlo.xla.cpu.runtime.structures import Call, Program

_spec = importlib.util.find_spec("tf2hlo.xla.cpu._runtime")
if _spec is None:
    raise ImportError("tf2hlo's CPU runtime is not built: install the package with pip")
library = ctypes.CDLL(_spec.origin)


library.tf2hlo_run.argtypes = [ctypes.POINTER(Program), ctypes.POINTER(Call)]
library.tf2hlo_release.argtypes = [ctypes.c_void_p]
library.tf2hlo_release.restype = None

# Ctrl-C stops the main thread's loop if Python is going to raise KeyboardInterrupt. The question
# runs no Python code, which would raise it there and then.
_handler = ctypes.CFUNCTYPE(ctypes.py_object)(functools.partial(_signal.getsignal, _signal.SIGINT))


def _stop_on_interrupt(thread: int | None) -> None:
    stopping = ctypes.py_object(_signal.default_int_handler)
    library.tf2hlo_stop_on_interrupt(ctypes.c_void_p(thread), _handler, stopping)


_stop_on_interrupt(threading.main_thread().ident)
os.register_at_fork(after_in_child=lambda: _stop_on_interrupt(threading.get_ident()))


def address_of(symbol: str) -> int:
    return ctypes.cast(library[symbol], ctypes.c_void_p).value or 0


def default_threads() -> int:
    threads: int = library.tf2hlo_usable_cpus()
    return threads
