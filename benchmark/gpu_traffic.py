"""Counts what one call of each workload asks of an `sm_80` GPU. It needs no GPU and no TensorFlow.

A launch counts as moving the whole of each operand, result and scratch array that it takes, so a
gather counts its table. The peak has the results in it, but no argument or constant. Where the data
decide, a loop counts one trip and a size is the compiler's guess, and the row is marked with a `*`.
"""

import argparse
import operator
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

sys.path.append(str(Path(__file__).parents[1]))  # It runs from a plain source tree.

from gpu_workloads import Workload, parse_options

from tf2hlo.xla.codegen.contraction import DotOrConvolution, contraction_of
from tf2hlo.xla.codegen.indices import estimate
from tf2hlo.xla.gpu import compiler
from tf2hlo.xla.gpu.codegen.kernel import GEMM, Launch, Plan
from tf2hlo.xla.gpu.host import GpuProgram
from tf2hlo.xla.gpu.passes.waves import members_of
from tf2hlo.xla.gpu.runtime.device import Target
from tf2hlo.xla.host.steps import Step
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import HloModule
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.options import CompilerOptions

_ARITHMETIC: dict[Step, Callable[[int, int], int]] = {
    Step.ADD: operator.add,
    Step.MULTIPLY: operator.mul,
    Step.FLOORDIV: lambda a, b: a // b if b else 0,
    Step.MIN: min,
    Step.MAX: max,
    Step.BROADCAST: lambda a, b: b if a == 1 else a,
}
_PLAIN_GEMM_TYPES = {(0, 0, 68), (1, 1, 70)}  # cuBLAS's numbers for all-float32 and all-float64.


class _Host(GpuProgram):
    """Its launches state their arrays' lengths, and it has a guess for each size's register."""

    def __init__(self, module: HloModule, plan_of: Callable[..., Plan], _: bool) -> None:
        self.plan_of, self.guesses = plan_of, dict[int, int]()
        super().__init__(module, plan_of, True)

    def _define(self, symbol: Any, register: int, source: Any) -> None:
        self.guesses[register] = estimate(symbol.dim)
        super()._define(symbol, register, source)


class _Block:
    def __init__(self, size: int) -> None:
        self.size = size


class Traffic:
    """Follows a program's steps as the executor would, with no data."""

    def __init__(self, module: HloModule) -> None:
        hosts: list[_Host] = []

        def make_host(*arguments: Any) -> _Host:
            hosts.append(_Host(*arguments))
            return hosts[-1]

        with mock.patch.object(compiler, "GpuProgram", make_host):
            program = compiler.compile_program(module, CompilerOptions(target=Target("sm_80")))
        self._host, self._r = hosts[0], list(program.registers)
        self._with_mma = _functions_with_mma(program.code.decode())
        self._blocks: dict[int, _Block] = {}  # By slot.
        self._from_data: set[int] = set()  # Registers.
        self._entered: set[int] = set()  # The jumps on data that were last passed by.
        self._runs: Counter[int] = Counter()  # By launch.
        self.bytes_moved = self.peak_bytes = self.copies = 0
        self.has_guesses = False
        sizes = [size for shape in self._host.inputs for size in shape.static_dims]
        self._r[: len(sizes)] = sizes
        self._follow(program.steps)

    @property
    def launches(self) -> int:
        return self._runs.total() + self.copies

    def flops(self) -> tuple[int, int]:
        """Of the dots and convolutions as they are written: all, and those on tensor cores."""
        runs: dict[Instruction, int] = {}
        for number, count in self._runs.items():
            x = self._host.launches[number]
            runs[x] = max(runs.get(x, 0), count)
        totals: Counter[bool] = Counter()
        for x, count in runs.items():
            for kernel, plan in self._parts(x):
                products = (y for y in _inside(kernel) if isinstance(y, DotOrConvolution))
                work = sum(2 * estimate(_multiply_adds(y)) for y in products)
                totals[any(map(self._uses_tensor_cores, plan.launches))] += count * work
        return totals.total(), totals[True]

    def _parts(self, x: Instruction) -> list[tuple[Instruction, Plan]]:
        members = [(y, self._host.plan_of(y, True)) for y in members_of(x)]
        return members or [(x, self._host.kernels[x])]

    def _uses_tensor_cores(self, x: Launch) -> bool:
        if x.symbol == GEMM:
            return x.sizes[-3:] not in _PLAIN_GEMM_TYPES
        return x.symbol in self._with_mma

    def _follow(self, steps: list[int]) -> None:
        at = 0
        while (step := Step(steps[at])) != Step.STOP:
            operands = steps[at + 2 : (end := at + 2 + steps[at + 1])]
            jumps = step == Step.JUMP or (step == Step.JUMP_UNLESS and self._jumps(at, *operands))
            self._perform(step, operands)
            at = operands[0] if jumps else end

    def _jumps(self, at: int, target: int, register: int, number: int) -> bool:
        if register not in self._from_data:
            return self._r[register] != number
        if number < 0:  # It leads to a failed check.
            return True
        self.has_guesses = True
        self._entered ^= {at}
        return at not in self._entered

    def _perform(self, step: Step, operands: list[int]) -> None:
        r, blocks = self._r, self._blocks
        match step, operands:
            case _, [result, a, b] if step in _ARITHMETIC:
                r[result] = _ARITHMETIC[step](r[a], r[b])
                self._from_data -= {result} - {a, b}
                self._from_data |= {result for x in (a, b) if x in self._from_data}
            case Step.RECEIVE, [register, _]:
                r[register] = self._host.guesses.get(register, 1)
                self._from_data.add(register)
            case Step.LAUNCH, [number, count, _, _, buffers, *rest] if r[count] > 0:
                lengths = rest[len(rest) - buffers :]
                self._runs[number] += 1
                self.bytes_moved += sum(r[length] for length in lengths)
                self.has_guesses |= not self._from_data.isdisjoint(lengths)
            case Step.REUSE, [slot, other, _, _] if self._is_sole_owner(other):
                blocks[slot] = blocks.pop(other)
            case (Step.ALLOCATE, [slot, size, _]) | (Step.REUSE, [slot, _, size, _]):
                self._allocate(slot, r[size], 0)
            case Step.OWN, [slot, kept, size, _] if not self._is_sole_owner(slot):
                self._allocate(slot, r[size], r[kept])
            case Step.OWN, [slot, kept, size, _] if blocks[slot].size < r[size]:
                self._allocate(slot, max(r[size], 2 * r[kept]), r[kept])
            case Step.OUTPUT, [_, slot, size, _] if slot not in blocks:
                self._allocate(slot, r[size], r[size])
            case Step.RELEASE, [slot]:
                blocks.pop(slot, None)
            case Step.SHARE | Step.MOVE, [slot, other, *_]:
                block = blocks.pop(other, None) if step == Step.MOVE else blocks.get(other)
                blocks.pop(slot, None)
                blocks |= {slot: block} if block else {}
            case Step.COPY, [*_, size]:
                self._copy(r[size])

    def _is_sole_owner(self, slot: int) -> bool:
        return slot in self._blocks and [*self._blocks.values()].count(self._blocks[slot]) == 1

    def _allocate(self, slot: int, size: int, kept: int) -> None:
        live = sum(block.size for block in set(self._blocks.values()))
        self.peak_bytes = max(self.peak_bytes, live + size)
        self._blocks[slot] = _Block(size)
        self._copy(kept)

    def _copy(self, size: int) -> None:
        self.copies += size > 0
        self.bytes_moved += 2 * size


def _inside(x: Instruction) -> Iterator[Instruction]:
    if isinstance(x, hlo.Fusion):
        yield from (y for computation in x.calls.nested() for y in computation.instructions)


def _multiply_adds(x: DotOrConvolution) -> dims.Dim:
    return x.shape.size * dims.product(contraction_of(x).depth)


def _functions_with_mma(code: str) -> set[str]:
    """Callees come before their callers."""
    found: set[str] = set()
    for text in re.findall(r"^define .*?^}", code, re.MULTILINE | re.DOTALL):
        own, *called = re.findall(r"@([\w.]+)\(", text)
        if any(name in found or name.startswith("gpu.mma") for name in called):
            found.add(own)
    return found


def main() -> None:
    options = parse_options(argparse.ArgumentParser(description=__doc__))
    row = "{:26} {:>9} {:>11} {:>10} {:>10} {:>13}".format
    print(row("workload", "launches", "moved, MB", "peak, MB", "GFLOP", "tensor cores"))
    for name in options.names:
        t = Traffic(Workload(name, options.precision, options.folder).module)
        flops, on_tensor_cores = t.flops()
        amounts = (f"{x:,.2f}" for x in (t.bytes_moved / 1e6, t.peak_bytes / 1e6, flops / 1e9))
        share = f"{on_tensor_cores / flops:.0%}" if flops else "-"
        print(row(name + " *" * t.has_guesses, t.launches, *amounts, share), flush=True)


if __name__ == "__main__":
    main()
