"""The emulator as a `Device`. Its driver and its cuBLAS are the C library in driver/."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import importlib.util
import itertools
import weakref
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import llvmlite.binding as llvm
import numpy as np

from tf2hlo.xla.gpu.emulator.instrument import IMPORTS, instrumented
from tf2hlo.xla.gpu.runtime import structures
from tf2hlo.xla.gpu.runtime.device import Device, Functions, Target
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.ir.errors import ErrorCode, ExecutionError

_FEATURES = ("avx2", "fma", "f16c")
_CONTEXT, _CAPTURE_STREAM, _BLAS = 1, 2, 3  # Handles, which the driver only compares.


@dataclass(frozen=True, eq=False)
class EmulatedArray:
    address: int
    shape: tuple[int, ...]
    dtype: DType
    owner: object


class EmulatedDevice(Device):
    target = Target("sm_90", 132, checks_bounds=True)

    def __init__(self) -> None:
        spec = importlib.util.find_spec("tf2hlo.xla.gpu.emulator._driver")
        if spec is None:
            raise ImportError("tf2hlo's GPU emulator is not built: install the package with pip")
        self._driver = ctypes.CDLL(spec.origin)
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        features = list(filter(llvm.get_host_cpu_features().get, _FEATURES))
        self.name = f"the GPU emulator on {'+'.join([llvm.get_process_triple(), *features])}"
        self._machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
            features=",".join(f"+{x}" for x in features), opt=0, reloc="pic", codemodel="small"
        )
        self._jit, self._libraries = (
            llvm.create_lljit_compiler(use_jit_link=True),
            itertools.count(),
        )
        self._mailboxes = self.upload(np.zeros((structures.MAILBOXES, 2), np.int64))
        names = *structures.DRIVER_FUNCTIONS, "allocate", "free"
        self.queue = self.new_queue(
            {name: self.function(name) for name in names},
            context=_CONTEXT,
            capture_stream=_CAPTURE_STREAM,
            mailboxes=self._mailboxes.address,
        )

    def function(self, name: str) -> int:
        """The address of what stands in for a function of CUDA."""
        return ctypes.cast(self._driver[f"tf2hlo_emulated_{name}"], ctypes.c_void_p).value or 0

    @contextlib.contextmanager
    def with_blocks_in_order(self) -> Iterator[None]:
        """Inside, blocks run first to last."""
        ascends = ctypes.c_bool.in_dll(self._driver, "tf2hlo_emulated_blocks_ascend")
        ascends.value = True
        try:
            yield
        finally:
            ascends.value = False

    def compile(self, kernels: str) -> bytes:
        machine, text = self._machine, instrumented(kernels)
        with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
            module.triple, module.data_layout = machine.triple, str(machine.target_data)
            module.verify()
            passes = llvm.create_new_module_pass_manager()
            passes.add_global_dead_code_eliminate_pass()
            passes.add_sroa_pass()
            passes.add_simplify_cfg_pass()
            passes.run(module, llvm.create_pass_builder(machine, llvm.PipelineTuningOptions()))
            code: bytes = machine.emit_object(module)
        return code

    def load(self, code: bytes, shared_bytes: Mapping[str, int]) -> Functions:
        if not shared_bytes:
            return Functions({}, None)
        builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
        for name in IMPORTS:
            builder.import_symbol(f"gpu.{name}", self.function(name))
        for symbol in shared_bytes:
            builder.export_symbol(f"{symbol}.kernel")
        loaded = builder.link(self._jit, f"emulated{next(self._libraries)}")
        handles = {symbol: loaded[f"{symbol}.kernel"] for symbol in shared_bytes}
        for symbol, size in shared_bytes.items():
            self._driver.tf2hlo_emulated_grant(ctypes.c_void_p(handles[symbol]), size)
        return Functions(handles, loaded)

    def start_blas(self) -> None:
        for name in structures.BLAS_FUNCTIONS:
            setattr(self.queue, name, self.function(name))
        self.queue.blas = _BLAS

    def upload(self, array: np.ndarray) -> EmulatedArray:
        array, memory = np.asarray(array, order="C"), ctypes.c_void_p()
        size = ctypes.c_size_t(array.nbytes)
        if self._driver.tf2hlo_emulated_allocate(ctypes.byref(memory), size):
            message = f"the GPU has no {array.nbytes} bytes free"
            raise ExecutionError(ErrorCode.RESOURCE_EXHAUSTED, message)
        ctypes.memmove(memory, array.ctypes.data, array.nbytes)
        uploaded = EmulatedArray(memory.value or 0, array.shape, array.dtype, None)
        weakref.finalize(uploaded, self._driver.tf2hlo_emulated_free, memory).atexit = False
        return uploaded

    def download(self, array: EmulatedArray) -> np.ndarray:
        result = np.empty(array.shape, array.dtype)
        ctypes.memmove(result.ctypes.data, array.address, result.nbytes)
        return result

    def address_of(self, array: EmulatedArray) -> int:
        return array.address

    def view(
        self, address: int, shape: tuple[int, ...], dtype: DType, owner: object
    ) -> EmulatedArray:
        return EmulatedArray(address, shape, dtype, owner)


@functools.cache
def emulated_device() -> EmulatedDevice:
    return EmulatedDevice()
