"""The part of a GEMM's kernel that depends on which kind of instructions multiply."""

import abc
import contextlib
from contextlib import AbstractContextManager

from tf2hlo.xla.codegen.contraction import DotOrConvolution
from tf2hlo.xla.codegen.llvm import Function
from tf2hlo.xla.codegen.reader import At
from tf2hlo.xla.cpu.gemm.callbacks import Callback, Scratch
from tf2hlo.xla.cpu.gemm.micro_kernel import MicroKernel
from tf2hlo.xla.cpu.gemm.plan import GemmPlan, Setting
from tf2hlo.xla.cpu.machine.target import Target


class Multiplier(abc.ABC):
    """Emits the callbacks that compute a strip's sums."""

    def __init__(self, micro_kernel: MicroKernel, plan: GemmPlan, scratch: Scratch) -> None:
        self.micro_kernel, self.plan = micro_kernel, plan

    @staticmethod
    def make_plan(
        micro_kernel: MicroKernel, x: DotOrConvolution, at: At, target: Target, setting: Setting
    ) -> GemmPlan:
        return GemmPlan(micro_kernel, x, at, target, setting)

    def prepared(self, f: Function) -> AbstractContextManager[None]:
        """Surrounds all of a thread's tasks."""
        return contextlib.nullcontext()

    @abc.abstractmethod
    def pack_b(self, e: Callback) -> None:
        """Readies a block of `b` for the strips that follow."""

    @abc.abstractmethod
    def pack_a(self, e: Callback) -> None:
        """Readies a strip of `a`."""

    @abc.abstractmethod
    def multiply(self, e: Callback) -> None:
        """Stores a strip's sums at `e.sums`, or adds them there if `e.accumulates()`."""
