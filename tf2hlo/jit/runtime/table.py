"""Puts executables in the op's table, and takes them out once no kernel uses them."""

import ctypes
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf2hlo.jit.runtime import gpu, interpreted
from tf2hlo.jit.runtime.library import ArraySpec, StateSpec, TableEntry, address_of, load_library
from tf2hlo.jit.runtime.settings import Settings
from tf2hlo.jit.runtime.streams import RandomStates
from tf2hlo.xla.analysis.evaluator import InterpretedExecutable
from tf2hlo.xla.cpu.runtime import native
from tf2hlo.xla.executable import Executable
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.profile import span_name


class Registration:
    """An entry of the table, with all that it points to."""

    def __init__(
        self,
        key: bytes,
        executable: Executable,
        random_states: RandomStates,
        assignments: Mapping[int, int],
        title: str,
        settings: Settings,
        is_placed: bool,
    ) -> None:
        """The arguments mean what they mean to `Program`, and `is_placed` to the op."""
        remove_retired()
        parameters, results = executable.parameter_shapes, list(executable.result_shape.leaves())
        initial_states, unseeded, family, numbers = random_states
        input_count = len(parameters) - len(initial_states)
        numbers = numbers or range(len(initial_states))
        states = map(_state_spec, parameters[input_count:], initial_states, numbers)
        self.executable = executable
        self._run, release, program, threads = _entry_points(executable)
        self._entry = TableEntry(
            key=key,
            run=address_of(self._run),
            release=address_of(release),
            program=program,
            parameters=_array_specs(
                parameters, {*executable.aliases.values(), *assignments.values()}, {}
            ),
            states=(StateSpec * len(initial_states))(*states),
            results=_array_specs(results, set(executable.aliases), assignments),
            input_count=input_count,
            state_count=len(initial_states),
            result_count=len(results),
            threads=threads,
            gpu=gpu.driver_address(executable),
            unseeded=unseeded.encode(errors="replace"),
            span_name=span_name(title, "Tf2hloFunction"),
            family=family,
            settings=settings,
            unload=gpu.unload_address() if is_placed else None,
            is_placed=is_placed,
        )
        _registered.add(self)
        load_library().tf2hlo_op_add(ctypes.byref(self._entry))

    def retire(self) -> None:
        _retired.add(self)
        remove_retired()

    def try_to_remove(self) -> bool:
        return bool(load_library().tf2hlo_op_remove(ctypes.byref(self._entry)))


# Kernels may outlive the interpreter's modules, so this set is never freed.
_registered: set[Registration] = set()
ctypes.pythonapi.Py_IncRef(ctypes.py_object(_registered))
# A kernel may die on any thread and under TensorFlow's locks, so it cannot call Python to say so.
_retired: set[Registration] = set()


def remove_retired() -> None:
    for registration in list(_retired):
        if registration.try_to_remove():
            _retired.discard(registration)
            _registered.discard(registration)


def _entry_points(executable: Any) -> tuple[Any, Any, int | None, int]:
    """The run function, the release function, the program and the default number of threads."""
    if isinstance(executable, InterpretedExecutable):
        return interpreted.run_function(executable), interpreted.release, None, 1
    if gpu.driver_address(executable):
        return gpu.entry_points(executable)
    run, release = native.library.tf2hlo_run, native.library.tf2hlo_release
    return run, release, executable.program_address, executable.threads


def _array_specs(shapes: Sequence[Shape], aliased: set[int], assignments: Mapping[int, int]) -> Any:
    specs = [
        ArraySpec(
            tf.as_dtype(shape.dtype).as_datatype_enum,
            shape.rank,
            i in aliased,
            assignments.get(i, -1),
        )
        for i, shape in enumerate(shapes)
    ]
    return (ArraySpec * len(specs))(*specs)


def _state_spec(shape: Shape, initial: np.ndarray | None, number: int) -> StateSpec:
    sizes = (ctypes.c_int64 * shape.rank)(*shape.static_dims)
    return StateSpec(None if initial is None else initial.tobytes(), sizes, shape.byte_size, number)
