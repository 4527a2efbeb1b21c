"""Loads a compiled program onto a device, and runs it there."""

from __future__ import annotations

import array
import contextlib
import ctypes
import itertools
import threading
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tf2hlo.xla.executable import Executable
from tf2hlo.xla.gpu.autotune import Autotuner
from tf2hlo.xla.gpu.codegen.kernel import GEMM, Launch
from tf2hlo.xla.gpu.compiler import compile_program
from tf2hlo.xla.gpu.emulator import emulated_device
from tf2hlo.xla.gpu.program import CompiledProgram
from tf2hlo.xla.gpu.runtime import structures
from tf2hlo.xla.gpu.runtime.device import Device, KernelTable
from tf2hlo.xla.gpu.runtime.library import library
from tf2hlo.xla.host import disk_cache
from tf2hlo.xla.ir.computation import HloModule
from tf2hlo.xla.ir.errors import ErrorCode, ExecutionError
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.options import CompilerOptions, options_for
from tf2hlo.xla.profile import KernelProfile, Profile, kernel_line


class _Output:
    """Holds a block of the runtime's for an array."""

    __slots__ = ("block", "release")

    def __init__(self, block: int, release: Any) -> None:
        self.block, self.release = block, release

    def __del__(self) -> None:
        self.release(self.block)


class _Request(threading.local):
    """A thread's `Call`, and the tables that it points to."""

    def __init__(self, inputs: Sequence[Shape], result: Shape) -> None:
        count = len(list(result.leaves()))
        lengths = len(inputs), sum(x.rank for x in inputs), count, len(list(result.all_dims()))
        tables = [array.array("q", [0]) * length for length in (*lengths, count)]
        self.inputs, self.input_sizes, self.outputs, self.output_sizes, self.blocks = tables
        *first, blocks = (table.buffer_info()[0] for table in tables)
        self.call = structures.Call(*first, blocks=blocks)
        self.address = ctypes.addressof(self.call)
        self.layouts: object = None  # Of the arguments whose sizes it holds.


class GpuExecutable(Executable):
    def __init__(
        self,
        module: HloModule,
        device: Device,
        compiled: CompiledProgram | None = None,
        options: CompilerOptions | None = None,
    ) -> None:
        super().__init__(module, options)
        self.device, self._library = device, library()
        self.compiled = c = compiled or self._find_or_compile(module)
        launches = [
            Launch(symbol, 0, threads, size, (), ()) for symbol, threads, size in c.launches
        ]
        by_need = sorted(launches, key=lambda x: x.shared_bytes)  # Some share their code.
        shared = {x.symbol: x.shared_bytes for x in by_need if x.symbol != GEMM}
        if uses_blas := any(x.symbol == GEMM for x in launches):
            device.start_blas()
        names = [f"the kernel for {kernel_line(*description)}" for description in c.descriptions]
        self._kernels = KernelTable(launches, names, device.load(c.code, shared))
        self._texts = [ctypes.create_string_buffer(t.encode(errors="replace")) for t in c.texts]
        constants = (n for x in c.constants for n in (x.ctypes.data, x.nbytes))
        texts = map(ctypes.addressof, self._texts)
        rows = c.steps, c.registers, [0] * len(c.constants), texts, constants
        self._tables = [np.fromiter(row, np.int64) for row in rows]
        *tables, text_table, constant_table = (table.ctypes.data for table in self._tables)
        inputs = list(Shape.tuple_of(self.parameter_shapes).leaves())
        self._results = [(leaf.rank, leaf.dtype) for leaf in self.result_shape.leaves()]
        self._program = structures.Program(
            *(ctypes.addressof(device.queue), *tables, ctypes.addressof(self._kernels.entries)),
            *(text_table, len(c.registers), c.slot_count, len(c.constants), len(inputs)),
            *(sum(leaf.rank for leaf in inputs), len(self._results)),
            constants_on_host=constant_table,
            uses_blas=uses_blas,
        )
        self.program_address = ctypes.addressof(self._program)  # Valid while this object lives.
        self._request = _Request(inputs, self.result_shape)
        in_use = self._program, self._kernels, c.constants
        weakref.finalize(self, _unload, self.program_address, in_use).atexit = False

    def _find_or_compile(self, module: HloModule) -> CompiledProgram:
        device, options = self.device, options_for(module, self.options, target=self.device.target)
        tuner = Autotuner(device, options, GpuExecutable) if options.autotune else None
        key = disk_cache.key_of(module, options, device.name)
        if stored := None if options.dump_dir else disk_cache.load(key, CompiledProgram.read):
            self.from_disk = True
            return stored
        compiled = compile_program(module, options, tuner, device.compile)
        disk_cache.store(key, compiled.write)
        return compiled

    def run(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        return list(map(self.device.download, self.enqueue(list(map(self.device.upload, arrays)))))

    def enqueue(self, inputs: Sequence[Any]) -> list[Any]:
        """On the device's arrays. Those that results are aliased to are updated in place."""
        self._describe(inputs)
        self._request.inputs[:] = array.array("q", map(self.device.address_of, inputs))
        return self._launch(inputs)

    def _describe(self, inputs: Sequence[Any]) -> None:
        sizes = [size for x in inputs for size in x.shape]
        self._request.input_sizes[:], self._request.layouts = array.array("q", sizes), None

    def _launch(self, inputs: Sequence[Any]) -> list[Any]:
        device, request, aliases = self.device, self._request, self.aliases
        request.call.stream = device.stream()
        if status := self._library.run(self.program_address, request.address):
            raise ExecutionError(ErrorCode(status), request.call.message.decode(errors="replace"))
        sizes, results = iter(request.output_sizes), []
        for number, (rank, dtype) in enumerate(self._results):
            shape = tuple(itertools.islice(sizes, rank))
            if number in aliases:
                results.append(inputs[aliases[number]])
            else:
                owner = _Output(request.blocks[number], self._library.release)
                results.append(device.view(request.outputs[number], shape, dtype, owner))
        return results

    @contextlib.contextmanager
    def profiling(self) -> Iterator[Profile]:
        profile, entries = Profile([]), self._kernels.entries
        for x in entries:
            x.launches = x.nanoseconds = x.flops = x.bytes = 0
        self._program.is_timed, self._program.nanoseconds = True, 0
        try:
            yield profile
        finally:
            self._program.is_timed = False
        rows = zip(self.compiled.descriptions, entries, strict=True)
        for (work, nodes), group in itertools.groupby(rows, key=lambda row: row[0]):
            parts = [entry for _, entry in group]
            if ran := [x for x in parts if x.launches]:
                kernel = KernelProfile(
                    work,
                    nodes,
                    sum(x.launches for x in ran),
                    ran[0].start / 1e9,
                    seconds=sum(x.nanoseconds for x in ran) / 1e9,
                    flops=sum(x.flops for x in parts),
                    bytes=sum(x.bytes for x in parts),
                )
                profile.kernels.append(kernel)

    def explain(self) -> str:
        c, constant_bytes = self.compiled, sum(x.nbytes for x in self.compiled.constants)
        kernels = zip(c.launches, c.descriptions, strict=True)
        lines = [kernel_line(*d) + " (cuBLAS)" * (symbol == GEMM) for (symbol, *_), d in kernels]
        return "\n".join(
            [
                f"GPU code for {self.device.name}: {len(lines)} kernels",
                f"memory: {c.arena_bytes:,} bytes of temporaries, {constant_bytes:,} of constants",
                *(f"{number:5} {line}" for number, line in enumerate(lines)),
            ]
        )


def _unload(program: int, in_use: object) -> None:
    library().unload(program)


def on_emulator(module: HloModule, options: CompilerOptions | None = None) -> GpuExecutable:
    return GpuExecutable(module, emulated_device(), options=options)
