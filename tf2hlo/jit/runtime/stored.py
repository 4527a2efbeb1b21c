"""The portable form of a program that a graph carries: one line of JSON, then the module's text."""

import json
import weakref
from collections.abc import Mapping

import numpy as np

from tf2hlo.jit.runtime import code_cache
from tf2hlo.jit.runtime.code_cache import CacheInfo
from tf2hlo.jit.runtime.program import Program, living_program
from tf2hlo.jit.runtime.streams import RandomStates
from tf2hlo.xla.ir.computation import HloModule
from tf2hlo.xla.ir.deferred import DeferredModule
from tf2hlo.xla.ir.text.parser import parse_hlo
from tf2hlo.xla.ir.text.printer import print_module

FORMAT_VERSION = 1
_written: weakref.WeakKeyDictionary[Program, bytes] = weakref.WeakKeyDictionary()


def stored_form(program: Program) -> bytes:
    if program not in _written:
        states = [None if x is None else x.tobytes().hex() for x in program.states.initial]
        header = {"version": FORMAT_VERSION, "backend": program.backend, "states": states}
        header |= {
            "assignments": list(program.assignments.items()),
            "unseeded": program.states.unseeded,
        }
        header["title"] = program.title
        text = print_module(program.module, compact=True)
        _written[program] = f"{json.dumps(header)}\n{text}".encode()
    return _written[program]


def find_program(key: bytes, stored: bytes) -> Program:
    """The program of a graph's node. Only one from another process has to be parsed."""
    with code_cache.lock:
        program = living_program(key)
        if program is None and not stored:
            raise ValueError("the compiled function no longer exists")
        try:
            return program or _read(key, stored)
        except (KeyError, TypeError, RecursionError) as error:
            raise ValueError(f"its header is damaged: {error!r}") from None


def _read(key: bytes, stored: bytes) -> Program:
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
    random = RandomStates(initial, str(header.get("unseeded", "")))
    deferred = DeferredModule.of(module)
    program = Program(deferred, random, header["backend"], CacheInfo(), key, assignments)
    program.title = str(header.get("title", program.title))
    return program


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
