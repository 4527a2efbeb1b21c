"""What a node of our op runs, the portable form that graphs carry, and the compile hook."""

from __future__ import annotations

import atexit
import ctypes
import functools
import itertools
import json
import os
import threading
import time
import uuid
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tf2hlo.jit import garbage, gpu, interrupts
from tf2hlo.jit.library import CompileHook, address_of, library_path, load_library
from tf2hlo.jit.table import Registration
from tf2hlo.xla import backends
from tf2hlo.xla.executable import Executable
from tf2hlo.xla.ir.computation import HloModule
from tf2hlo.xla.ir.errors import ErrorCode
from tf2hlo.xla.ir.text.parser import parse_hlo
from tf2hlo.xla.ir.text.printer import print_module
from tf2hlo.xla.options import options

FORMAT_VERSION = 1
MAX_LOADED = 1024  # Beyond this many programs, the least recently called gives up its code.


@dataclass
class CacheInfo:
    hits: int = 0
    compilations: int = 0
    disk_hits: int = 0


class Program:
    """A module that is compiled on its first run, and whose code dies with it at the latest.

    The module's last parameters are the states of random nodes, which the op's kernel keeps. Each
    starts from its entry of `initial_states`, or from random bits where that is None. `unseeded`
    names such a node.

    `assignments` maps results to the variables, among the parameters, that take them. Unlike the
    module's aliases, they may change a variable's sizes.
    """

    def __init__(
        self,
        module: HloModule,
        initial_states: Sequence[np.ndarray | None],
        backend: str,
        counts: CacheInfo,
        key: bytes | None = None,
        assignments: Mapping[int, int] | None = None,
        unseeded: str = "",
    ) -> None:
        _install_hook()
        self.module, self.initial_states, self.backend = module, initial_states, backend
        self.assignments, self.unseeded = dict(assignments or {}), unseeded
        self.key = key or uuid.uuid4().hex.encode()
        self.executable: Executable | None = None
        self._gpu: int | None = None  # TF's number for the one that it was made for.
        self._for_gpus: dict[int, Program] = {}
        self._counts = counts
        self._options = options()  # TF chooses the thread that compiles.
        _programs[self.key] = self

    @property
    def updates(self) -> dict[int, int]:
        """From each result that a parameter takes, to that parameter."""
        return {**self.module.aliases, **self.assignments}

    def compile(self) -> Executable:
        with _compiling:
            if self.executable is None:
                if len(_loaded) >= MAX_LOADED:
                    min(_loaded, key=lambda program: program._last_use)._unload()
                self.executable = self._load()
                garbage.clear_after(self.module)
            return self.executable

    def _load(self) -> Executable:
        with gpu.selected(self._gpu):
            executable = backends.compile(self.module, self.backend, self._options)
        registration = Registration(
            self.key, executable, self.initial_states, self.assignments, self.unseeded
        )
        self._retire = weakref.finalize(self, registration.retire)
        self._retire.atexit = False
        if executable.from_disk:
            self._counts.disk_hits += 1
        else:
            self._counts.compilations += 1
        self._last_use = next(_clock)
        _loaded.add(self)
        return executable

    def _unload(self) -> None:
        """The key stays, and with it the random states that TF's kernels keep."""
        _loaded.remove(self)
        self.executable = None
        self._retire()

    def prepare_call(self) -> None:
        self._last_use = next(_clock)
        if self.executable or self._for_gpus:
            self._counts.hits += 1
        elif not gpu.is_left_to_placement(self.backend):
            self.compile()

    def for_gpu(self, number: int) -> Program:
        """What a node runs that TF has placed on this GPU."""
        with _compiling:
            if number not in self._for_gpus:
                key = b"%s%s%d" % (self.key, gpu.ON_GPU, number)
                placed = Program(
                    self.module,
                    self.initial_states,
                    "gpu",
                    self._counts,
                    key,
                    self.assignments,
                    self.unseeded,
                )
                placed._options = self._options
                placed._gpu, self._for_gpus[number] = number, placed
            return self._for_gpus[number]

    def placed(self) -> Program:
        """What a call on the default device runs."""
        number = gpu.default_number(self.backend)
        return self if number is None else self.for_gpu(number)

    @functools.cached_property
    def stored(self) -> bytes:
        """One line of JSON, then the module's text."""
        states = [None if x is None else x.tobytes().hex() for x in self.initial_states]
        header = {"version": FORMAT_VERSION, "backend": self.backend, "states": states}
        header |= {"assignments": list(self.assignments.items()), "unseeded": self.unseeded}
        return f"{json.dumps(header)}\n{print_module(self.module, compact=True)}".encode()

    @staticmethod
    def from_stored(key: bytes, stored: bytes) -> Program:
        line, _, text = stored.decode().partition("\n")
        header = json.loads(line)
        if header["version"] != FORMAT_VERSION:
            raise ValueError(
                f"it has format version {header['version']}, and this tf2hlo reads {FORMAT_VERSION}"
            )
        module = parse_hlo(text)
        parameters, states = module.entry.parameters, header["states"]
        if any(x.shape.is_tuple for x in parameters):
            raise ValueError("a parameter is a tuple, which no node can feed")
        shapes = [x.shape for x in parameters[len(parameters) - len(states) :]]
        initial = [
            digits and np.frombuffer(bytes.fromhex(digits), shape.dtype).reshape(shape.static_dims)
            for digits, shape in zip(states, shapes, strict=True)
        ]
        assignments = dict(header.get("assignments", ()))
        _check_assignments(module, assignments, len(parameters) - len(states))
        unseeded = str(header.get("unseeded", ""))
        return Program(module, initial, header["backend"], CacheInfo(), key, assignments, unseeded)


def _check_assignments(module: HloModule, assignments: Mapping[int, int], inputs: int) -> None:
    results, taken = list(module.entry.root.shape.leaves()), set(module.aliases.values())
    for result, parameter in assignments.items():
        if (
            result not in range(len(results))
            or parameter not in range(inputs)
            or result in module.aliases
            or parameter in taken
            or results[result].dtype != module.entry.parameters[parameter].shape.dtype
        ):
            raise ValueError(f"its parameter {parameter} cannot take its result {result}")
        taken.add(parameter)


_programs: weakref.WeakValueDictionary[bytes, Program] = weakref.WeakValueDictionary()
_loaded: weakref.WeakSet[Program] = weakref.WeakSet()
_clock = itertools.count()
# A fork waits for it, or the child would inherit LLVM's locks from a thread that it lacks.
_compiling = threading.RLock()
os.register_at_fork(
    before=_compiling.acquire, after_in_parent=_compiling.release, after_in_child=_compiling.release
)


def find_program(key: bytes, stored: bytes) -> Program:
    """The program of a graph's node. Only one from another process has to be parsed."""
    with _compiling:
        program = _programs.get(key)
        if program is None and not stored:
            raise ValueError("the compiled function no longer exists")
        try:
            return program or Program.from_stored(key, stored)
        except (KeyError, TypeError, RecursionError) as error:
            raise ValueError(f"its header is damaged: {error!r}") from None


def op_library_path() -> str:
    """The file for `tf.load_op_library`. Asking for it lets the op compile what graphs carry."""
    _install_hook()
    return library_path()


@functools.cache
def _install_hook() -> None:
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
    try:
        key, _, number = key.partition(gpu.ON_GPU)
        program = find_program(key, ctypes.string_at(stored, length))
        program = program.for_gpu(int(number)) if number else program
        program.compile()
        acquired[0] = load_library().tf2hlo_op_acquire(program.key)
    except BaseException as error:  # Nothing may unwind into C.
        text = f"cannot compile the node's program: {type(error).__name__}: {error}"
        terminated = text.encode()[: capacity - 1] + b"\0"
        ctypes.memmove(message, terminated, len(terminated))
        invalid = isinstance(error, ValueError)
        return ErrorCode.INVALID_ARGUMENT if invalid else ErrorCode.INTERNAL
    return 0
