"""Checks how programs are cut up for more cores than are at hand. It runs nothing.

    python schedules.py [--threads N ...] [WORKLOAD ...]

A launch is taken to last as long as its busiest thread, by the compiler's own count of cycles, and
a shared one to end with a barrier. The speed-up is a bound: it leaves memory and packing out.
"""

import argparse
import ctypes
import math
from collections.abc import Iterator
from typing import NamedTuple

from gpu import Workload

from tf2hlo import xla
from tf2hlo.xla.cpu.compiler import compile_program
from tf2hlo.xla.cpu.runtime import native
from tf2hlo.xla.cpu.segments.cutting import decode
from tf2hlo.xla.host.steps import Step
from tf2hlo.xla.options import CompilerOptions

WITHOUT_LOOPS = (
    *("resnet50", "mobilenet_v2", "text_encoder", "train_mlp", "train_cnn", "train_transformer"),
    *("matmul", "norm_gelu_softmax", "black_scholes", "n_body", "message_passing"),
)
BARRIER_CYCLES = 3000


class Launch(NamedTuple):
    tasks: int
    cycles: int
    longest_task: float
    work: str

    def threads(self, most: int) -> int:
        amounts = map(ctypes.c_int64, (self.tasks, self.cycles))
        return native.library.tf2hlo_launch_threads(*amounts, most)

    def duration(self, most: int) -> float:
        threads = self.threads(most)
        busiest = math.ceil(self.tasks / threads) * self.cycles / self.tasks
        return max(busiest, self.longest_task) + BARRIER_CYCLES * (threads > 1)


def launches(module: xla.HloModule, threads: int) -> Iterator[Launch]:
    """A wave is one."""
    program = compile_program(module, CompilerOptions(threads=threads))
    wave: list[Launch] = []
    members = 1
    for x in decode(list(program.steps), 0, {}):
        if x.step is Step.WAVE:
            (members,) = x.operands
        elif x.step is Step.LAUNCH:
            tasks, cycles = (max(program.registers[n], 1) for n in x.operands[1:3])
            wave.append(
                Launch(tasks, cycles, cycles / tasks, program.descriptions[x.operands[0]][0])
            )
            if len(wave) == members:
                counts, amounts, longest, works = zip(*wave, strict=True)
                yield Launch(sum(counts), sum(amounts), max(longest), works[0])
                wave, members = [], 1


def summary(own: list[Launch], threads: int) -> dict[str, float]:
    """`balance` is the share of their time that the threads of the shared launches work."""
    shared = [x for x in own if x.threads(threads) > 1]
    held = sum((x.duration(threads) - BARRIER_CYCLES) * x.threads(threads) for x in shared)
    return {
        "barriers": len(shared),
        "balance": sum(x.cycles for x in shared) / held,
        "speed-up": sum(x.cycles for x in own) / sum(x.duration(threads) for x in own),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD")
    parser.add_argument("--threads", type=int, nargs="+", default=[16, 64])
    parser.add_argument("--worst", type=int, default=0, help="lists the launches that lose most")
    options = parser.parse_args()
    for name in options.names or WITHOUT_LOOPS:
        module = Workload(name, "highest").module
        for threads in options.threads:
            own = list(launches(module, threads))
            cells = (f"{key} {value:.3g}" for key, value in summary(own, threads).items())
            print(f"{name:18} {threads:3} threads", *cells, sep=" | ", flush=True)
            own.sort(key=lambda x, threads=threads: x.cycles / threads - x.duration(threads))
            for x in own[: options.worst]:
                print(f"{x.tasks:10} tasks {x.cycles:10} cycles  {x.work[:80]}")


if __name__ == "__main__":
    main()
