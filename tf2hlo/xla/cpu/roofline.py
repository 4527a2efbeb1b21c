"""Measures what this machine's threads can do at best: float32 arithmetic, and reading memory."""

import concurrent.futures
import ctypes
import functools
import time

import numpy as np

from tf2hlo.xla.codegen.llvm import POINTER, Function, Module
from tf2hlo.xla.cpu.machine.llc import compile_ir
from tf2hlo.xla.cpu.machine.loading import load_object
from tf2hlo.xla.cpu.machine.target import Target
from tf2hlo.xla.cpu.program import aligned
from tf2hlo.xla.ir.dtypes import F32, S64
from tf2hlo.xla.profile import Roofline

_CHAINS = 12  # They hide the latency of two units, and fit the registers of every target.
_STEPS, _ROUNDS = 1 << 20, 6
_LEAST_FOOTPRINT, _MOST_FOOTPRINT = 1 << 16, 1 << 28


def measure(target: Target, threads: int, footprint: int) -> Roofline:
    """A program whose `footprint` is few bytes reads them from the caches."""
    footprint = 1 << (min(max(footprint, _LEAST_FOOTPRINT), _MOST_FOOTPRINT).bit_length() - 1)
    flops = 2 * target.lanes(F32) * _vectors_per_second(target, threads, 0)
    return Roofline(flops, target.vector_bytes * _vectors_per_second(target, threads, footprint))


@functools.cache
def _vectors_per_second(target: Target, threads: int, footprint: int) -> float:
    """That are multiplied and added, or with a footprint, that are read."""
    step_bytes = _CHAINS * target.vector_bytes
    steps = max(footprint // threads // step_bytes, 1)
    sweeps = max((_STEPS // 4 if footprint else _STEPS) // steps, 1)
    code = load_object(_object(target, reads=footprint > 0), ["sweep"])
    sweep = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 3)(code["sweep"])
    arrays = [aligned(np.full(steps * step_bytes, 0, np.uint8)) for _ in range(threads)]
    times = []
    with concurrent.futures.ThreadPoolExecutor(threads) as pool:
        for _ in range(_ROUNDS):
            start = time.perf_counter()
            list(pool.map(lambda x: sweep(x.ctypes.data, steps, sweeps), arrays))
            times.append(time.perf_counter() - start)
    return _CHAINS * steps * sweeps * threads / min(times)


def _object(target: Target, reads: bool) -> bytes:
    """Each chain reads its own part of the array, which suits the prefetchers best."""
    module, lanes = Module(), target.lanes(F32)
    f = Function(module, [POINTER, S64, S64])
    data, steps, sweeps = f.parameters
    starts = [f.offset(data, F32, f.binary("mul", steps, n * lanes)) for n in range(_CHAINS)]
    totals = [f.slot(f.load(start, F32, lanes)) for start in starts]
    with f.loop(0, sweeps), f.loop(0, f.binary("mul", steps, lanes), lanes) as place:
        for start, total in zip(starts, totals, strict=True):
            x = total.get()
            if reads:
                total.set(f.binary("fadd", x, f.load(f.offset(start, F32, place), F32, lanes)))
            else:
                total.set(f.intrinsic("fmuladd", x, x, x))
    for start, total in zip(starts, totals, strict=True):
        f.store(total.get(), start)
    module.export(f, "sweep", "")
    return compile_ir(module.text(), (target.triple, target.features))
