"""The instruction set that code is generated for."""

import ctypes
import dataclasses
import functools
import os

import llvmlite.binding as llvm

from tf2hlo.xla.codegen.llvm import POINTER
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.dtypes import DType

KERNEL_PARAMETERS = (POINTER, POINTER, dtypes.S64, dtypes.S64, POINTER)  # As in runtime.h.
_SSE4 = ("sse2", "sse3", "ssse3", "sse4.1", "sse4.2", "popcnt")
_AVX2 = (*_SSE4, "avx", "avx2", "fma", "f16c", "bmi", "bmi2", "lzcnt")
_AVX512 = (*_AVX2, "avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl")
_AMX = (*_AVX512, "amx-tile", "amx-bf16")
_ARCH_PRCTL, _REQUEST_PERMISSION, _TILE_DATA = 158, 0x1023, 18  # Linux on x86-64.


@dataclasses.dataclass(frozen=True)
class Target:
    """A level of processors. All code may use its `features`."""

    name: str
    features: tuple[str, ...]
    vector_bytes: int
    registers: int
    cache_bytes: int  # What a kernel may fill of one core's second-level cache.
    # This machine's features that belong to no level. Only a micro-kernel that needs one uses it.
    extensions: tuple[str, ...] = ()

    @property
    def triple(self) -> str:
        return f"{'aarch64' if 'neon' in self.features else 'x86_64'}-unknown-linux-gnu"

    def lanes(self, dtype: DType) -> int:
        return self.vector_bytes // dtype.itemsize

    @property
    def converts_halves(self) -> bool:
        return "f16c" in self.features or "neon" in self.features

    @property
    def has_amx(self) -> bool:
        return "amx-bf16" in self.features


# Widest first. They go by features, since virtual machines misreport the processor's name.
TARGETS = (
    Target("amx", _AMX, 64, 32, 512 * 1024),
    Target("avx512", _AVX512, 64, 32, 512 * 1024),
    Target("avx2", _AVX2, 32, 16, 256 * 1024),
    Target("sse4", _SSE4, 16, 16, 128 * 1024),
    Target("neon", ("neon",), 16, 32, 256 * 1024),
)


def is_extension(feature: str) -> bool:
    return not any(feature in target.features for target in TARGETS)


def _obtain_tiles() -> bool:
    """Linux ends a process that uses AMX without asking. The grant covers its threads and forks."""
    numbers = map(ctypes.c_long, (_ARCH_PRCTL, _REQUEST_PERMISSION, _TILE_DATA))
    status: int = ctypes.CDLL(None).syscall(*numbers)
    return status == 0


@functools.cache
def supported_targets() -> dict[str, Target]:
    """All code is compiled or looked up for one of these, so this process may then run it."""
    present = llvm.get_host_cpu_features()
    fitting = (t for t in TARGETS if all(present.get(feature) for feature in t.features))
    extensions = tuple(sorted(name for name in present if present[name] and is_extension(name)))
    return {
        t.name: dataclasses.replace(t, extensions=extensions)
        for t in fitting
        if not t.has_amx or _obtain_tiles()
    }


def current_target() -> Target:
    """The widest that this machine runs, or the one named by `TF2HLO_CPU_TARGET`."""
    supported = supported_targets()
    name = os.environ.get("TF2HLO_CPU_TARGET") or next(iter(supported), "")
    if name not in supported:
        raise ValueError(f"this machine has no CPU target {name!r}; it has {list(supported)}")
    return supported[name]
