"""What an executable needs of a GPU, real or emulated."""

from __future__ import annotations

import abc
import contextlib
import ctypes
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tf2hlo.xla.gpu.codegen.kernel import Launch, new_module
from tf2hlo.xla.gpu.runtime import structures
from tf2hlo.xla.gpu.runtime.structures import KernelEntry, Queue
from tf2hlo.xla.gpu.runtime.transfers import transfer_kernels
from tf2hlo.xla.ir.dtypes import DType


class Target(NamedTuple):
    """What code is generated for."""

    architecture: str = "sm_80"  # One of `ptx.ARCHITECTURES`.
    processors: int = 108  # Streaming multiprocessors.
    threads: int | None = None  # In each block, where kernels share a launch.
    checks_bounds: bool = False  # Then the buffers' lengths follow a launch's arguments.


class Functions(NamedTuple):
    """Each kernel's CUfunction, which is valid while `owner` lives."""

    handles: Mapping[str, int]
    owner: object


class Device(abc.ABC):
    """Its arrays have a `shape` and a `dtype`, and are dense."""

    name: str
    target: Target
    queue: Queue

    @abc.abstractmethod
    def compile(self, kernels: str) -> bytes:
        """From LLVM IR to what `load` takes. The disk cache stores it."""

    @abc.abstractmethod
    def load(self, code: bytes, shared_bytes: Mapping[str, int]) -> Functions:
        """Loads the kernels that are named, and grants each so much shared memory."""

    @abc.abstractmethod
    def start_blas(self) -> None:
        """Fills in the queue's fields for cuBLAS, if they are still empty."""

    @abc.abstractmethod
    def upload(self, array: np.ndarray) -> Any: ...

    @abc.abstractmethod
    def download(self, array: Any) -> np.ndarray: ...

    @abc.abstractmethod
    def address_of(self, array: Any) -> int: ...

    @abc.abstractmethod
    def view(self, address: int, shape: tuple[int, ...], dtype: DType, owner: object) -> Any:
        """An array in memory that `owner` keeps alive."""

    def selected(self) -> contextlib.AbstractContextManager[Any]:
        """Inside, it is the calling thread's device."""
        return contextlib.nullcontext()

    def stream(self) -> int:
        """The calling thread's CUstream."""
        return 0

    def synchronize(self) -> None:  # noqa: B027
        """Waits for the work on the calling thread's stream."""

    def new_queue(self, functions: Mapping[str, int], **fields: int) -> Queue:
        """`functions` has the driver's, `allocate` and `free`. `fields` have the context, a stream
        to capture on, and the address of `structures.MAILBOXES` pairs of words."""
        assert functions.keys() >= {*structures.DRIVER_FUNCTIONS, "allocate", "free"}
        module = new_module()
        launches = transfer_kernels(module)
        loaded = self.load(self.compile(module.text()), {x.symbol: 0 for x in launches})
        self._transfers = KernelTable(launches, ["a copy", "reading a value"], loaded)
        return Queue(
            **functions,
            **fields,
            copy_kernel=ctypes.addressof(self._transfers.entries[0]),
            send_kernel=ctypes.addressof(self._transfers.entries[1]),
            overlaps_launches=self.target.architecture >= "sm_90",
            # A graph would hide which kernel failed.
            uses_graphs=os.environ.get("CUDA_LAUNCH_BLOCKING") != "1",
        )


class KernelTable:
    """The `KernelEntry` of each launch, with all that they point to."""

    def __init__(self, launches: Sequence[Launch], names: Sequence[str], code: Functions) -> None:
        self._code = code
        self._names = [ctypes.create_string_buffer(n.encode(errors="replace")) for n in names]
        entries = [
            KernelEntry(
                code.handles.get(x.symbol, 0), x.threads, x.shared_bytes, ctypes.addressof(n)
            )
            for x, n in zip(launches, self._names, strict=True)
        ]
        self.entries = (KernelEntry * len(entries))(*entries)
