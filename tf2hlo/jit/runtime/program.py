"""What a node of our op runs."""

from __future__ import annotations

import uuid
import weakref
from collections.abc import Mapping

from tf2hlo.compiler import as_tf_errors
from tf2hlo.jit.runtime import code_cache, garbage, gpu
from tf2hlo.jit.runtime.code_cache import CacheInfo
from tf2hlo.jit.runtime.settings import Settings
from tf2hlo.jit.runtime.streams import RandomStates
from tf2hlo.jit.runtime.table import Registration
from tf2hlo.jit.runtime.threads import with_threads
from tf2hlo.xla import backends
from tf2hlo.xla.executable import Executable
from tf2hlo.xla.ir.computation import HloModule
from tf2hlo.xla.ir.deferred import DeferredModule
from tf2hlo.xla.options import options
from tf2hlo.xla.stages import CompileTimes, compilation


class Program:
    """A module that is compiled on its first run, and whose code dies with it at the latest.

    The module's last parameters are the states of random nodes.

    `assignments` maps results to the variables, among the parameters, that take them. Unlike the
    module's aliases, they may change a variable's sizes.
    """

    def __init__(
        self,
        deferred: DeferredModule,
        states: RandomStates,
        backend: str,
        counts: CacheInfo,
        key: bytes | None = None,
        assignments: Mapping[int, int] | None = None,
    ) -> None:
        self.deferred, self.states, self.backend = deferred, states, backend
        self.assignments = dict(assignments or {})
        self.key = key or uuid.uuid4().hex.encode()
        self.executable: Executable | None = None
        self._settings = Settings(0)  # That it was compiled under.
        self._gpu: int | None = None  # TF's number for the one that it was made for.
        self._retirements: dict[bytes, weakref.finalize] = {}  # By its keys in the table.
        self._for_gpus: dict[int, Program] = {}
        self._counts, self.last_use = counts, 0
        self.title, self.front_end_times = deferred.name, CompileTimes()  # For the user to see.
        self._options = options()  # TF chooses the thread that compiles.
        _programs[self.key] = self

    @property
    def module(self) -> HloModule:
        return self.deferred.module

    @property
    def updates(self) -> dict[int, int]:
        """From each result that a parameter takes, to that parameter."""
        return {**self.deferred.aliases, **self.assignments}

    def compile(self) -> Executable:
        with code_cache.lock:
            settings = Settings.now(self.backend)
            if self.executable and settings != self._settings:
                self.unload()
            if self.executable is None:
                self._settings = settings
                code_cache.make_room()
                self.executable = self._load()
                self._register(self.key, self.executable)
                code_cache.add(self)
                if not self.executable.from_disk:
                    garbage.clear_after(self.module)
            return self.executable

    def serve(self, key: bytes) -> None:
        """Compiles it, and has the op find it under this key too."""
        with code_cache.lock:
            executable = self.compile()
            if key not in self._retirements:
                self._register(key, executable)

    def compile_times(self) -> CompileTimes:
        return CompileTimes(self.front_end_times, self.compile().compile_times)

    def _load(self) -> Executable:
        earlier = sum(self.front_end_times.values())
        with gpu.selected(self._gpu), compilation(self.title, earlier), as_tf_errors():
            given = self._settings.applied(with_threads(self._options))
            executable = backends.compile(self.deferred, self.backend, given)
        if executable.from_disk:
            self._counts.disk_hits += 1
        else:
            self._counts.compilations += 1
        return executable

    def _register(self, key: bytes, executable: Executable) -> None:
        is_placed = self._gpu is not None
        entry = Registration(
            key, executable, self.states, self.assignments, self.title, self._settings, is_placed
        )
        self._retirements[key] = weakref.finalize(self, entry.retire)
        self._retirements[key].atexit = False

    def unload(self) -> None:
        """The key stays, and with it the random states that TF's kernels keep."""
        self.executable = None
        while self._retirements:
            self._retirements.popitem()[1]()

    def prepare_call(self) -> None:
        self.last_use = next(code_cache.clock)
        if self.executable or self._for_gpus:
            self._counts.hits += 1
        elif not gpu.is_left_to_placement(self.backend):
            self.compile()

    def for_gpu(self, number: int) -> Program:
        """What a node runs that TF has placed on this GPU."""
        with code_cache.lock:
            if not gpu.computes_on(number, self.backend):
                return self
            if number not in self._for_gpus:
                key = b"%s%s%d" % (self.key, gpu.ON_GPU, number)
                placed = Program(
                    self.deferred, self.states, "gpu", self._counts, key, self.assignments
                )
                placed._options = self._options
                placed.title, placed.front_end_times = self.title, self.front_end_times
                placed._gpu, self._for_gpus[number] = number, placed
            return self._for_gpus[number]

    def placed(self, device: str) -> Program:
        """What a node on this device runs. "" stands for the default one."""
        number = gpu.likely_number(self.backend, device)
        return self if number is None else self.for_gpu(number)


_programs: weakref.WeakValueDictionary[bytes, Program] = weakref.WeakValueDictionary()


def living_program(key: bytes) -> Program | None:
    return _programs.get(key)
