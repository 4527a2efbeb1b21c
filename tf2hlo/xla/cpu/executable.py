"""Compiles a module for the CPU, and runs it on NumPy arrays."""

from __future__ import annotations

import ctypes
import itertools
import weakref
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from tf2hlo.xla.codegen.llvm import Module
from tf2hlo.xla.cpu import native
from tf2hlo.xla.cpu.explain import describe_program
from tf2hlo.xla.cpu.host import HostProgram
from tf2hlo.xla.cpu.kernel import Kernel
from tf2hlo.xla.cpu.loop_kernel import emit_comparator, emit_loop_kernel
from tf2hlo.xla.cpu.machine_code import compile_object, load_object
from tf2hlo.xla.cpu.product_kernel import emit_product_kernel
from tf2hlo.xla.cpu.product_plan import is_tiled
from tf2hlo.xla.cpu.routines import routine_call
from tf2hlo.xla.cpu.target import Target, current_target
from tf2hlo.xla.executable import Executable
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import HloModule
from tf2hlo.xla.ir.errors import ErrorCode, ExecutionError
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.passes.dump import Dump
from tf2hlo.xla.passes.pipeline import optimise
from tf2hlo.xla.passes.rewrite import structure


class KernelGenerator:
    """Equal fusions get one kernel."""

    def __init__(self, target: Target) -> None:
        self.target, self.module = target, Module()
        self._generated: dict[Hashable, Kernel] = {}

    def __call__(self, x: Instruction) -> Kernel:
        if isinstance(x, hlo.Routine):
            call = routine_call(x)
            order = call.comparator and emit_comparator(call.comparator, self.module, self.target)
            amounts = call.tasks, call.work, call.scratch_bytes
            return Kernel(call.symbol, call.sizes, *amounts, comparator=order, generated=False)
        (body,) = x.computations
        if (key := structure(body)) not in self._generated:
            product = next(filter(is_tiled, body.instructions), None)
            if isinstance(product, hlo.Dot | hlo.Convolution):
                threads = native.default_threads()
                kernel = emit_product_kernel(body, product, self.module, self.target, threads)
            else:
                kernel = emit_loop_kernel(body, self.module, self.target)
            self._generated[key] = kernel
        return self._generated[key]


class CpuExecutable(Executable):
    def __init__(self, module: HloModule) -> None:
        super().__init__(module)
        dump, self.target = Dump(module.name), current_target()
        generator = KernelGenerator(self.target)
        self._host = host = HostProgram(optimise(module, is_tiled, dump), generator)
        kernels = [host.kernels[x] for x in host.launches]
        symbols = {k.symbol for k in kernels if k.generated} | {
            k.comparator for k in kernels if k.comparator
        }
        if symbols:
            code = compile_object(generator.module.text(), self.target, dump)
            self._code = load_object(code, symbols)
        self._texts = [
            ctypes.create_string_buffer(t.encode(errors="replace")) for t in host.writer.texts
        ]
        self._tables = [
            _table(host.writer.steps),
            _table(host.writer.registers),
            _table(self._code[c] if isinstance(c, str) else c.ctypes.data for c in host.constants),
            _table(
                self._code[k.symbol] if k.generated else native.address_of(k.symbol)
                for k in kernels
            ),
            _table(map(ctypes.addressof, self._texts)),
        ]
        self._results = list(self.result_shape.leaves())
        self._program = native.Program(
            *(table.ctypes.data for table in self._tables),
            None,
            *(len(host.writer.registers), host.slot_count, len(host.constants), len(host.inputs)),
            *(host.input_size_count, len(self._results), host.widest_launch),
        )

    @property
    def program_address(self) -> int:
        """A `tf2hlo_program *`, valid while this object lives."""
        return ctypes.addressof(self._program)

    def run(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        return self._run(self._program, arrays)

    def profile(self, arrays: Sequence[np.ndarray]) -> list[tuple[Instruction, float]]:
        """Runs once, and gives each kernel with its seconds."""
        program, times = (
            native.Program.from_buffer_copy(self._program),
            _table([0] * len(self._host.launches)),
        )
        program.nanoseconds = times.ctypes.data
        self._run(program, arrays)
        return list(zip(self._host.launches, (times * 1e-9).tolist(), strict=True))

    def _run(self, program: native.Program, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        donated = set(self.aliases.values())
        inputs = [array.copy() if i in donated else array for i, array in enumerate(arrays)]
        tables = [
            _table(array.ctypes.data for array in inputs),
            _table(size for array in inputs for size in array.shape),
            _table(0 for _ in self._results),
            _table(0 for _ in self.result_shape.all_dims()),
        ]
        call = native.Call(*(table.ctypes.data for table in tables), native.default_threads())
        if status := native.library.tf2hlo_run(program, call):
            raise ExecutionError(ErrorCode(status), call.message.decode(errors="replace"))
        sizes = iter(tables[3].tolist())
        results = []
        for number, (leaf, address) in enumerate(
            zip(self._results, tables[2].tolist(), strict=True)
        ):
            shape = tuple(itertools.islice(sizes, leaf.rank))
            if number in self.aliases:
                results.append(inputs[self.aliases[number]])
                continue
            memory = (ctypes.c_char * (int(np.prod(shape)) * leaf.dtype.itemsize)).from_address(
                address
            )
            weakref.finalize(memory, native.library.tf2hlo_release, address)
            array = np.ndarray(shape, leaf.dtype, memory)
            results.append(array.copy() if address in tables[2][:number] else array)
        return results

    def explain(self) -> str:
        return describe_program(self._host, self.target)


def _table(numbers: Iterable[int]) -> np.ndarray:
    return np.fromiter(numbers, np.int64)
