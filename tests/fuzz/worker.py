"""Runs cases in another process, which may crash or hang."""

import ctypes
import faulthandler
import functools
import gc
import importlib
import multiprocessing
import os
import signal
import tempfile
import traceback
from pathlib import Path

from tests.fuzz.cases import Outcome

_ON_TRIAL = "on trial"
_CASES_IN_A_PROCESS = 2500  # TF keeps something of every graph.
_M_PERTURB = -6  # glibc then scribbles on memory that is fresh or freed.
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",  # On a busy machine, more would spin away the time of a case.
    "TF2HLO_CACHE_DIR": os.devnull,
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "TF_ENABLE_ONEDNN_OPTS": "0",
    "TF_NUM_INTEROP_THREADS": "1",
    "TF_NUM_INTRAOP_THREADS": "1",
}


class Worker:
    """A case may use `seconds` of CPU time. One that only waits is given ten times as long."""

    def __init__(self, seconds=60):
        self.seconds, self._process, self._asked = seconds, None, 0
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "log")

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._stop()
        self._folder.cleanup()

    def run(self, case):
        return self._ask("run", case)

    def describe(self, case):
        return self._ask("describe", case)

    def _ask(self, action, case):
        self._asked += 1
        if self._asked % _CASES_IN_A_PROCESS == 0:
            self._stop()
        if self._process is None:
            context = multiprocessing.get_context("spawn")
            self._pipe, far_end = context.Pipe()
            self._process = context.Process(target=_serve, args=(far_end, self._log, self.seconds))
            self._process.start()
            far_end.close()
        self._pipe.send((action, case))
        on_trial, status = False, "hang"
        try:
            while self._pipe.poll(10 * self.seconds):
                if (reply := self._pipe.recv()) != _ON_TRIAL:
                    return reply
                on_trial = True
        except (EOFError, ConnectionError):
            self._process.join()
            status = "hang" if self._process.exitcode == -signal.SIGPROF else "crash"
        code, log = self._stop(), self._log.read_text(errors="replace")
        if on_trial:
            return Outcome(status, f"exit code {code}\n{log[:3000]}")
        return Outcome("skipped", f"a {status} in the reference")

    def _stop(self):
        process, self._process = self._process, None
        if process:
            process.kill()
            process.join()
        return process and process.exitcode


@functools.cache
def _imported(name):
    module = importlib.import_module(name)
    gc.freeze()  # Or each full collection walks all of TensorFlow.
    gc.set_threshold(20_000)
    return module


def _serve(pipe, log, seconds):
    os.environ.setdefault("TF2HLO_GUARD_PAGES", "1")
    os.environ.update(_ENVIRONMENT)
    ctypes.CDLL(None).mallopt(_M_PERTURB, 0x5A)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent ends this process.
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
    faulthandler.enable(all_threads=False)
    faulthandler.register(signal.SIGPROF, all_threads=False, chain=True)
    while True:
        action, case = pipe.recv()
        os.ftruncate(2, 0)
        try:
            kind = _imported(case.kind)
            signal.setitimer(signal.ITIMER_PROF, seconds)
            if action == "run":
                reply = kind.run(case, lambda: pipe.send(_ON_TRIAL))
            else:
                reply = kind.describe(case)
        except Exception as error:
            reply = Outcome(type(error).__name__, traceback.format_exc(limit=-8))
        signal.setitimer(signal.ITIMER_PROF, 0)
        pipe.send(reply)
