"""Ctrl-C while the main thread waits for a graph, whose nodes run on TF's own threads.

TF does not say whose call such a thread serves. So a loop there goes on until the other Python
threads' calls have returned. If the main thread still waits then, the loop is taken for its own.
"""

import atexit
import ctypes
import signal
import sys
import threading
import time
from types import FrameType

from tf2hlo.jit.runtime.library import OP_NAME, address_of
from tf2hlo.tf_internals import eager
from tf2hlo.xla.cpu.runtime import native

_PATIENCE = 0.1  # In seconds. A call that is about to return needs no stopping.


def install() -> None:
    eager.mend_errors_of_calls(OP_NAME)
    hook = ctypes.c_void_p.in_dll(native.library, "tf2hlo_may_serve_main_thread")
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(_may_serve_main_thread))  # Asked during exit too.
    hook.value = address_of(_may_serve_main_thread)
    atexit.register(setattr, hook, "value", None)


@ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_int)
def _may_serve_main_thread(interrupt: int) -> bool:
    is_called_from_python = sys._getframe().f_back is not None
    if is_called_from_python or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        return False
    frames = sys._current_frames()
    main = frames.pop(threading.main_thread().ident or 0, None)
    if main is None or not eager.is_waiting_for_op(main):
        return False
    others = {frame for frame in frames.values() if _is_in_tensorflow(frame)}
    threading.Thread(target=_grant, args=(interrupt, main, others), daemon=True).start()
    return True


def _is_in_tensorflow(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith("tensorflow.")


def _grant(interrupt: int, main: FrameType, others: set[FrameType]) -> None:
    while True:
        time.sleep(_PATIENCE)
        frames = set(sys._current_frames().values())
        if main not in frames:
            return
        if frames.isdisjoint(others):
            granted = ctypes.c_int.in_dll(native.library, "tf2hlo_granted_interrupt")
            granted.value = max(granted.value, interrupt)
            return
