"""Loads a compiled program, and runs it on NumPy arrays."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import itertools
import math
import weakref
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from tf2hlo.xla.analysis.verifier import verify
from tf2hlo.xla.cpu.machine.loading import load_object
from tf2hlo.xla.cpu.machine.target import current_target
from tf2hlo.xla.cpu.options import cpu_options
from tf2hlo.xla.cpu.program import CompiledProgram
from tf2hlo.xla.cpu.runtime import native
from tf2hlo.xla.executable import Executable
from tf2hlo.xla.host import disk_cache
from tf2hlo.xla.ir.computation import HloModule
from tf2hlo.xla.ir.deferred import DeferredModule
from tf2hlo.xla.ir.errors import ErrorCode, ExecutionError
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.options import CompilerOptions
from tf2hlo.xla.profile import KernelProfile, Profile, Roofline, kernel_line, span_name
from tf2hlo.xla.stages import stage


class CpuExecutable(Executable):
    def __init__(
        self,
        module: HloModule | DeferredModule,
        compiled: CompiledProgram | None = None,
        options: CompilerOptions | None = None,
    ) -> None:
        super().__init__(module, options)
        self.compiled = compiled = compiled or self._find_or_compile(module)
        with stage("loading"):
            code = load_object(compiled.code, compiled.generated) if compiled.code else {}
        self._code = code
        addresses = {symbol: code[symbol] for symbol in compiled.generated}
        addresses |= {s: native.address_of(s) for s in compiled.kernels if s not in addresses}
        self._texts = [
            ctypes.create_string_buffer(t.encode(errors="replace")) for t in compiled.texts
        ]
        self._tables = [
            _table(compiled.steps),
            _table(compiled.registers),
            _table(
                addresses[c] if isinstance(c, str) else c.ctypes.data for c in compiled.constants
            ),
            _table(addresses[symbol] for symbol in compiled.kernels),
            _table(map(ctypes.addressof, self._texts)),
        ]
        inputs = list(Shape.tuple_of(self.parameter_shapes).leaves())
        self._results = list(self.result_shape.leaves())
        self._timed = [("copies of arguments and results", []), *compiled.descriptions]
        self._timings = np.zeros((len(self._timed), 5), np.int64)  # Each is a `timing` in C.
        self._span_names = [
            span_name(
                nodes[0] if nodes else "", "Tf2hloKernel", work=work, nodes=" ".join(nodes[:8])
            )
            for work, nodes in self._timed
        ]
        self._span_table = (ctypes.c_char_p * len(self._span_names))(*self._span_names)
        self._program = native.Program(
            *(table.ctypes.data for table in self._tables),
            None,
            ctypes.addressof(self._span_table) + ctypes.sizeof(ctypes.c_char_p),
            *(len(compiled.registers), compiled.slot_count, len(compiled.constants), len(inputs)),
            *(sum(leaf.rank for leaf in inputs), len(self._results), compiled.widest_launch),
        )

    @stage("disk-cache")
    def _find_or_compile(self, module: HloModule | DeferredModule) -> CompiledProgram:
        options = cpu_options(module, self.options)
        if isinstance(module, DeferredModule):
            key = disk_cache.key_of_text(module.key, "deferred", options)
        else:
            key = disk_cache.key_of(module, options)
        if stored := None if options.dump_dir else disk_cache.load(key, CompiledProgram.read):
            self.from_disk = True
            return stored
        with stage("imports"):  # They take longer than loading a stored program does.
            from tf2hlo.xla.cpu.autotune import Autotuner
            from tf2hlo.xla.cpu.compiler import compile_program
        if isinstance(module, DeferredModule):
            with stage("verify"):
                verify(module := module.module)
        tuner = Autotuner(options, CpuExecutable) if options.autotune else None
        compiled = compile_program(module, options, tuner)
        disk_cache.store(key, compiled.write)
        return compiled

    @functools.cached_property
    def threads(self) -> int:
        return self.options.threads or native.default_threads()

    @property
    def program_address(self) -> int:
        """A `tf2hlo_program *`, valid while this object lives."""
        return ctypes.addressof(self._program)

    @contextlib.contextmanager
    def profiling(self) -> Iterator[Profile]:
        profile = Profile([], self._measure_machine)
        self._timings[:] = 0
        self._program.timings = self._timings.ctypes.data + self._timings.strides[0]
        try:
            yield profile
        finally:
            self._program.timings = None
        rows = zip(self._timed, self._timings.tolist(), strict=True)
        ran = [(description, timing) for description, timing in rows if timing[0]]
        origin = min((timing[1] for _, timing in ran), default=0)
        profile.kernels.extend(
            KernelProfile(
                work,
                nodes,
                launches,
                (start - origin) / 1e9,
                seconds=spent / 1e9,
                flops=flops,
                bytes=size,
            )
            for (work, nodes), (launches, start, spent, flops, size) in ran
        )

    def _measure_machine(self, footprint: int) -> Roofline:
        from tf2hlo.xla.cpu import roofline  # A program from the disk cache needs no generator.

        return roofline.measure(self.options.target or current_target(), self.threads, footprint)

    def run(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        donated = set(self.aliases.values())
        inputs = [array.copy() if i in donated else array for i, array in enumerate(arrays)]
        tables = [
            _table(array.ctypes.data for array in inputs),
            _table(size for array in inputs for size in array.shape),
            outputs := _table(0 for _ in self._results),
            output_sizes := _table(0 for _ in self.result_shape.all_dims()),
        ]
        call = native.Call(*(table.ctypes.data for table in tables), self.threads)
        if status := native.library.tf2hlo_run(self._program, call):
            raise ExecutionError(ErrorCode(status), call.message.decode(errors="replace"))
        sizes, results = iter(output_sizes.tolist()), []
        for number, (leaf, address) in enumerate(zip(self._results, outputs.tolist(), strict=True)):
            shape = tuple(itertools.islice(sizes, leaf.rank))
            if number in self.aliases:
                results.append(inputs[self.aliases[number]])
                continue
            memory = (ctypes.c_char * (math.prod(shape) * leaf.dtype.itemsize)).from_address(
                address
            )
            weakref.finalize(memory, native.library.tf2hlo_release, address)
            array = np.ndarray(shape, leaf.dtype, memoryview(memory))
            results.append(array.copy() if address in outputs[:number] else array)
        return results

    def explain(self) -> str:
        c = self.compiled
        constant_bytes = sum(x.nbytes for x in c.constants if not isinstance(x, str))
        return "\n".join(
            [
                f"CPU code for {c.target}: {len(c.kernels)} kernels, {len(c.generated)} generated",
                f"memory: {c.arena_bytes:,} bytes of temporaries, {constant_bytes:,} of constants",
                *(
                    f"{number:5} {kernel_line(*kernel)}"
                    for number, kernel in enumerate(c.descriptions)
                ),
            ]
        )


def _table(numbers: Iterable[int]) -> np.ndarray:
    return np.fromiter(numbers, np.int64)
