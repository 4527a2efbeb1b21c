"""An executable that takes and returns CuPy's arrays, with no copy and without waiting."""

from __future__ import annotations

import array
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from tf2hlo.xla.executable import nest
from tf2hlo.xla.gpu.codegen.kernel import VECTOR_BYTES
from tf2hlo.xla.gpu.executable import GpuExecutable
from tf2hlo.xla.gpu.runtime.cuda import CudaDevice, current_device
from tf2hlo.xla.ir.computation import HloModule
from tf2hlo.xla.options import CompilerOptions

_layout = operator.attrgetter("shape", "dtype", "strides", "data.device_id")
_address = operator.attrgetter("data.ptr")


class CupyExecutable(GpuExecutable):
    """Without any CuPy array among the arguments, the results are NumPy's.

    With `donate=True`, the arguments that results are aliased to are updated in place.
    """

    device: CudaDevice

    def __init__(self, module: HloModule, options: CompilerOptions | None = None) -> None:
        super().__init__(module, current_device(), options=options)
        self._is_flat = not any(shape.is_tuple for shape in self.parameter_shapes)
        parts = self.result_shape.elements
        self._gives_tuple = parts is not None and not any(shape.is_tuple for shape in parts)

    def __call__(self, *arguments: Any, donate: bool = False) -> Any:
        request = self._request
        try:
            layouts = list(map(_layout, arguments))
            addresses = array.array("q", map(_address, arguments))
        except AttributeError:
            layouts = []
        is_checked = layouts == request.layouts and (donate or not self.aliases)
        if is_checked and (addresses == request.inputs or not _any_unaligned(addresses)):
            request.inputs[:] = addresses
            return self._wrapped(self._launch(arguments))
        given = _leaves(arguments)
        if not any(isinstance(x, self.device.cupy.ndarray) for x in given):
            return super().__call__(*arguments)
        self.check_arguments(arguments)
        donated = set(self.aliases.values())
        inputs = [self._usable(x, number in donated, donate) for number, x in enumerate(given)]
        results = self._wrapped(self.enqueue(inputs))
        if self._is_flat and all(map(operator.is_, inputs, given)):
            request.layouts = layouts
        return results

    def _usable(self, x: Any, is_overwritten: bool, donate: bool) -> Any:
        """Kernels need a dense array on this device, at the start of a vector."""
        cupy, number = self.device.cupy, self.device.number
        is_own = isinstance(x, cupy.ndarray) and x.data.device_id == number
        fits = is_own and x.flags.c_contiguous and x.data.ptr % VECTOR_BYTES == 0
        if fits and (donate or not is_overwritten):
            return x
        if donate and is_overwritten:
            raise ValueError(f"a donated argument must be a dense, aligned array on GPU {number}")
        if not isinstance(x, cupy.ndarray):
            return self.device.upload(np.asarray(x))
        with cupy.cuda.Device(number):
            return x.copy(order="C")

    def _wrapped(self, results: Sequence[Any]) -> Any:
        ndarray, seen, arrays = self.device.cupy.ndarray, set(), []
        for x in results:
            if not isinstance(x, ndarray):
                x = ndarray(x.shape, x.dtype, x.data)
                x = x.copy() if x.data.ptr in seen else x  # Equal results are computed once.
                seen.add(x.data.ptr)
            arrays.append(x)
        return tuple(arrays) if self._gives_tuple else nest(self.result_shape, iter(arrays))


def _any_unaligned(addresses: Sequence[int]) -> bool:
    return any(address % VECTOR_BYTES for address in addresses)


def _leaves(value: Any) -> list[Any]:
    return [x for item in value for x in _leaves(item)] if isinstance(value, tuple) else [value]
