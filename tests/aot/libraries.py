"""Builds C libraries, and calls them through ctypes."""

import ctypes
import math

import numpy as np

from tf2hlo import xla
from tf2hlo.aot.c_library import build_c_library
from tf2hlo.aot.interface import NamedModule
from tf2hlo.aot.linking import Linker
from tf2hlo.xla.cpu.machine.target import current_target

AWKWARD_NAME = 'a "b" */ ü\n#error x \\'


def named_module(body, *shapes, states=()):
    b = xla.XlaBuilder("test")
    shapes = [*map(xla.Shape.parse, shapes)]
    shapes += [xla.Shape.array(x.initial.dtype, x.initial.shape) for x in states]
    results = body(b, *(b.parameter(i, shape) for i, shape in enumerate(shapes)))
    inputs = [f"{AWKWARD_NAME}{i or ''}" for i in range(len(shapes) - len(states))]
    outputs = [f"y{i}" for i in range(len(results) - len(states))]
    return NamedModule(xla.HloModule("test", b.build(b.tuple(results))), inputs, outputs, states)


def pointers(arrays):
    return (ctypes.c_void_p * len(arrays))(*(None if x is None else x.ctypes.data for x in arrays))


class Library:
    def __init__(self, named, folder, name="net", target=None):
        folder.mkdir(exist_ok=True)
        self.named, self.name = named, name
        linker = Linker(folder, target or current_target(), threads=4)
        self.path, self.header = build_c_library(named, name, linker)

    def __getitem__(self, function):
        return ctypes.CDLL(str(self.path))[f"{self.name}_{function}"]

    def check(self, status):
        if status:
            (error := self["error"]).restype = ctypes.c_char_p
            raise xla.ExecutionError(status, error().decode())

    def run(self, *arrays):
        outputs = [np.empty(x.shape.static_dims, x.shape.dtype) for x in self.named.outputs]
        self.check(self["run"](pointers(arrays), pointers(outputs)))
        return outputs

    def run_sized(self, *arrays):
        shapes = [x.shape for x in self.named.outputs]
        given = [np.array(x.shape, np.int64) for x in arrays]
        found = [np.zeros(shape.rank, np.int64) for shape in shapes]
        outputs, results = (ctypes.c_void_p * len(shapes))(), []
        self.check(self["run_sized"](pointers(arrays), pointers(given), outputs, pointers(found)))
        for address, sizes, shape in zip(outputs, found, shapes, strict=True):
            data = ctypes.string_at(address, int(math.prod(sizes)) * shape.dtype.itemsize)
            results.append(np.frombuffer(data, shape.dtype).reshape(sizes))
            self["release"](ctypes.c_void_p(address))
        return results
