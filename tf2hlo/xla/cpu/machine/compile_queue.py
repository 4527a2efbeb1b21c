"""Runs LLVM on other cores while the caller still emits IR.

llvmlite holds one lock for all its calls, so that takes processes. They only ever help: the caller
compiles whatever they have not, and so meets any error itself.
"""

import contextlib
import os
import pickle
import subprocess
import sys
import threading
from collections import deque
from pathlib import Path

import llvmlite

from tf2hlo.xla.cpu.machine import llc
from tf2hlo.xla.stages import tick

_MOST_WORKERS = 8  # One thread emits no faster than these compile.
_MOST_BATCHED = 16


class CompileQueue:
    """Another worker starts for each `worker_bytes` of IR that wait, while there are cores."""

    def __init__(self, machine: llc.Machine, cores: int, worker_bytes: int) -> None:
        self._machine, self._worker_bytes = machine, worker_bytes
        # An application that embeds Python may name itself there.
        is_python = Path(sys.executable or "").name.startswith("python")
        self._spare_cores = min(cores - 1, _MOST_WORKERS) if is_python else 0
        self._workers: list[tuple[subprocess.Popen[bytes], threading.Thread]] = []
        self._changed = threading.Condition()
        self._waiting: deque[str] = deque()
        self._waiting_bytes = self._busy_workers = 0
        self._is_closed = False
        self._objects: dict[str, bytes] = {}

    def add(self, text: str) -> None:
        self._put([text])
        if self._spare_cores and self._waiting_bytes > self._worker_bytes * (
            len(self._workers) + 1
        ):
            self._spare_cores -= 1
            with contextlib.suppress(OSError):
                self._start_worker()

    def finish(self) -> dict[str, bytes]:
        """The object file for each text."""
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or not self._busy_workers)
                if not self._waiting:
                    return self._objects
                (text,) = self._take(1)
            self._objects[text] = llc.compile_ir(text, self._machine)
            tick()

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
        for process, thread in self._workers:
            process.kill()
            thread.join()

    def _put(self, texts: list[str]) -> None:
        with self._changed:
            self._waiting += texts
            self._waiting_bytes += sum(map(len, texts))
            self._changed.notify_all()

    def _take(self, count: int) -> list[str]:
        texts = [self._waiting.popleft() for _ in range(count)]
        self._waiting_bytes -= sum(map(len, texts))
        return texts

    def _start_worker(self) -> None:
        process = subprocess.Popen(
            [sys.executable, "-S", "-P", llc.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "PYTHONPATH": str(Path(llvmlite.__file__).parents[1])},
        )
        thread = threading.Thread(target=self._feed, args=[process], daemon=True)
        thread.start()
        self._workers.append((process, thread))

    def _feed(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout
        with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError), process:
            pickle.load(process.stdout)
            while texts := self._next_batch():
                try:
                    pickle.dump((texts, self._machine), process.stdin)
                    process.stdin.flush()
                    self._objects.update(zip(texts, pickle.load(process.stdout), strict=True))
                finally:
                    with self._changed:
                        self._busy_workers -= 1
                        self._put([text for text in texts if text not in self._objects])

    def _next_batch(self) -> list[str]:
        """Each batch costs waits for the GIL, and a late large one would leave the others idle."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._is_closed)
            if self._is_closed:
                return []
            self._busy_workers += 1
            share = len(self._waiting) // (2 * len(self._workers) + 2)
            return self._take(min(max(share, 1), _MOST_BATCHED))
