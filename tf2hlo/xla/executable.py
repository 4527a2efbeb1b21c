"""What every backend gives back."""

import abc
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.computation import HloModule, bind_sizes, paired_dims
from tf2hlo.xla.ir.deferred import DeferredModule
from tf2hlo.xla.ir.errors import ErrorCode, ExecutionError
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.options import CompilerOptions
from tf2hlo.xla.options import options as options_in_force
from tf2hlo.xla.profile import Profile
from tf2hlo.xla.stages import CompileTimes


class Executable(abc.ABC):
    """Call it with an array for each parameter, or a tuple where the parameter is one."""

    from_disk = False  # Whether an earlier process generated its code.

    def __init__(
        self, module: HloModule | DeferredModule, options: CompilerOptions | None = None
    ) -> None:
        self.compile_times = CompileTimes()
        self.options = options or options_in_force()
        self.parameter_shapes, self.result_shape = module.parameter_shapes, module.result_shape
        self.aliases = dict(module.aliases)

    @abc.abstractmethod
    def run(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        """From the arguments' arrays to the result's, depth first. It changes no argument."""

    @abc.abstractmethod
    def explain(self) -> str:
        """What it runs, and the memory that takes."""

    def profiling(self) -> AbstractContextManager[Profile]:
        """Times the kernels of the runs inside. The profile is filled at the end."""
        raise NotImplementedError(f"{type(self).__name__} has no kernels to profile")

    def __call__(self, *arguments: Any) -> Any:
        self.check_arguments(arguments)
        return nest(self.result_shape, iter(self.run(list(flatten(arguments)))))

    def check_arguments(self, arguments: tuple[Any, ...]) -> None:
        declared = Shape.tuple_of(self.parameter_shapes)
        given = shape_of(arguments)
        if not (given.same_structure(declared) and sizes_fit(declared, given)):
            message = f"the arguments are {given}, but the parameters are {declared}"
            raise ExecutionError(ErrorCode.INVALID_ARGUMENT, message)


def nest(shape: Shape, leaves: Iterator[Any]) -> Any:
    if shape.elements is None:
        return next(leaves)
    return tuple(nest(element, leaves) for element in shape.elements)


def flatten(values: Iterable[Any]) -> Iterator[np.ndarray]:
    for value in values:
        if isinstance(value, tuple):
            yield from flatten(value)
        else:
            yield np.asarray(value, order="C")


def shape_of(value: Any) -> Shape:
    if isinstance(value, tuple):
        return Shape.tuple_of(map(shape_of, value))
    array = value if hasattr(value, "__cuda_array_interface__") else np.asarray(value)
    return Shape.array(array.dtype, array.shape)


def sizes_fit(declared: Shape, given: Shape) -> bool:
    sizes = bind_sizes([declared], [given])
    return all(
        symbol.lower <= dims.bounds(size)[0] <= symbol.upper for symbol, size in sizes.items()
    ) and all(dims.substitute(a, sizes) == b for a, b in paired_dims([declared], [given]))
