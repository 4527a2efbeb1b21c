"""`XlaOpKernelContext`: all that a kernel sees of its node and of the compilation."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NoReturn, Protocol

import numpy as np
import numpy.typing as npt

from tf2hlo.expression import (
    Cell,
    CompileError,
    Constant,
    Region,
    Resource,
    Tensor,
    XlaExpression,
    as_expression,
)
from tf2hlo.expression.branching import by_case
from tf2hlo.expression.origins import evaluate_if_closed
from tf2hlo.xla.analysis.value_inference import ValueInferenceMode
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.errors import ErrorCode

Key = str | int  # The name that the op's definition gives an input or an output, or a flat index.
Path = tuple[str, ...]  # A node's name, after those of the nodes and functions that call it.
VALUE = ValueInferenceMode.VALUE
LARGEST_ALLOCATION = 1 << 40


class NodeView(Protocol):
    name: str
    op: str
    attrs: dict[str, Any]
    input_ranges: Mapping[str, range]
    output_ranges: Mapping[str, range]
    output_dtypes: Sequence[np.dtype]


class FunctionView(Protocol):
    def needed_inputs(self, wanted: frozenset[int] | None) -> frozenset[int]: ...

    def unchanged_inputs(self) -> frozenset[int]: ...


class Compilation(Protocol):
    memory: dict[Path, Any]  # What a kernel keeps for when its node is compiled again.

    def function(self, name: str) -> FunctionView: ...

    def call(
        self,
        function: str,
        arguments: Sequence[XlaExpression],
        region: Region,
        path: Path,
        wanted: frozenset[int] | None,
    ) -> list[XlaExpression]: ...

    def state_cell(self, path: Path, initial: np.ndarray, entropy: bool) -> Cell: ...

    def not_constant(self, op: XlaOp, node: str, input: str) -> Exception: ...


class XlaOpKernelContext:
    def __init__(
        self,
        compilation: Compilation,
        builder: Region,
        node: NodeView,
        path: Path,
        arguments: Sequence[XlaExpression],
        used_outputs: frozenset[int],
    ) -> None:
        self.builder, self.op_type = builder, node.op
        self.num_inputs, self.num_outputs = len(arguments), len(node.output_dtypes)
        self.used_outputs = used_outputs
        self.outputs: list[XlaExpression | None] = [None] * self.num_outputs
        self._compilation, self._node, self._arguments = compilation, node, arguments
        self._callers = path
        self.is_pure = True  # Whether an equal node on equal inputs may take the same outputs.

    @property
    def name(self) -> str:
        """Whatever needs it, such as a state, makes this node differ from its equals."""
        self.is_pure = False
        return self._node.name

    @property
    def _path(self) -> Path:
        return (*self._callers, self.name)

    def attr(self, name: str) -> Any:
        if name not in self._node.attrs:
            self.fail(f"the attribute {name!r} is missing")
        return self._node.attrs[name]

    def has_attr(self, name: str) -> bool:
        return name in self._node.attrs

    # Inputs and outputs.

    def _index(self, key: Key, ranges: Mapping[str, range]) -> int:
        if not isinstance(key, str):
            return key
        if len(places := ranges.get(key, range(0))) != 1:
            raise KeyError(f"{self.op_type} has no single {key!r} among {list(ranges)}")
        return places[0]

    def _indices(self, name: str | None) -> range:
        return range(self.num_inputs) if name is None else self._node.input_ranges[name]

    def _input_name(self, key: Key) -> str:
        index = self._index(key, self._node.input_ranges) % self.num_inputs
        return next(name for name, places in self._node.input_ranges.items() if index in places)

    def expression(self, key: Key | XlaOp) -> XlaExpression:
        if isinstance(key, XlaOp):
            return Tensor(key)
        return self._arguments[self._index(key, self._node.input_ranges)]

    def expressions(self, name: str | None = None) -> list[XlaExpression]:
        return [self._arguments[index] for index in self._indices(name)]

    def input(self, key: Key | XlaOp) -> XlaOp:
        return self.expression(key).as_op(self.builder)

    def inputs(self, name: str | None = None) -> list[XlaOp]:
        """The tensors of a list input, or all inputs."""
        return [self._arguments[index].as_op(self.builder) for index in self._indices(name)]

    def output_dtype(self, key: Key) -> np.dtype:
        return self._node.output_dtypes[self._index(key, self._node.output_ranges)]

    def set_output(self, key: Key, value: XlaOp | np.ndarray | XlaExpression) -> None:
        self.outputs[self._index(key, self._node.output_ranges)] = as_expression(value)

    def set_outputs(self, values: Iterable[XlaOp | np.ndarray | XlaExpression]) -> None:
        for index, value in zip(range(self.num_outputs), values, strict=True):
            self.set_output(index, value)

    def set_output_by_case(
        self, key: Key, case: Dim, count: int, compute: Callable[[Region, int], XlaOp], remedy: str
    ) -> None:
        """For an output whose rank depends on a size. `case` is below `count`, and usually 0."""
        b = self.builder
        if isinstance(case, int):
            self.set_output(key, compute(b, case))
        elif b.ranks.are_assumed:
            cause = "these run-time sizes change the result's rank, which must be fixed here; "
            b.require(-case, cause, remedy, code=ErrorCode.UNIMPLEMENTED)
            self.set_output(key, compute(b, 0))
        else:
            b.ranks.were_met = True
            self.set_output(key, by_case(b, b.selector(case), count, compute))

    # Constants and sizes.

    def try_constant(self, key: Key | XlaOp, mode: ValueInferenceMode = VALUE) -> np.ndarray | None:
        return self.expression(key).resolve_constant(mode)

    def constant_input(self, key: Key, mode: ValueInferenceMode = VALUE) -> np.ndarray:
        """A value that must be known while compiling, such as an axis."""
        value = self.try_constant(key, mode)
        return self._evaluate(self.input(key), self._input_name(key)) if value is None else value

    def _evaluate(self, op: XlaOp, name: str) -> np.ndarray:
        """The last resort, since it may run loops."""
        value = evaluate_if_closed(op)
        if value is None:
            raise self._compilation.not_constant(op, self.name, name)
        return value

    def _constant_scalar(self, key: Key, mode: ValueInferenceMode) -> Any:
        value = self.constant_input(key, mode)
        if value.size != 1:
            self.fail(f"{self._input_name(key)} must be a scalar, not of shape {list(value.shape)}")
        return value.item()

    def constant_int(self, key: Key, mode: ValueInferenceMode = VALUE) -> int:
        return int(self._constant_scalar(key, mode))

    def constant_float(self, key: Key, mode: ValueInferenceMode = VALUE) -> float:
        return float(self._constant_scalar(key, mode))

    def constant_ints(self, key: Key, mode: ValueInferenceMode = VALUE) -> list[int]:
        """The elements, flattened."""
        return [int(element) for element in self.constant_input(key, mode).flat]

    def constant_shape(self, key: Key, mode: ValueInferenceMode = VALUE) -> tuple[int, ...]:
        value = self.constant_input(key, mode)
        if value.ndim != 1 or (value < 0).any():
            self.fail(f"{self._input_name(key)} must be a vector of sizes, not {value.tolist()}")
        return tuple(value.tolist())

    def constant_size(self, size: Dim, name: str) -> int:
        """A size that must be known while compiling, such as one that sets a rank."""
        if isinstance(size, int):
            return size
        return int(self._evaluate(self.builder.size_vector([size], dtypes.S64), name)[0])

    def constant_list(self, name: str, mode: ValueInferenceMode = VALUE) -> list[np.ndarray]:
        """The value of each tensor of a list input."""
        return [self.constant_input(index, mode) for index in self._indices(name)]

    def resolve_input_dynamism(self, key: Key | XlaOp) -> np.ndarray:
        """For each element, whether only the run can tell its value."""
        return np.asarray(self.builder.inference.analyze_is_dynamic(self.input(key)))

    def sizes(self, key: Key | XlaOp) -> list[Dim]:
        """An integer tensor's elements, flattened. They may be negative."""
        if isinstance(constant := self.expression(key), Constant):
            return list(map(int, constant.value.ravel().tolist()))
        op = self.input(key)
        if not op.shape.is_static:
            name = "a list of sizes" if isinstance(key, XlaOp) else self._input_name(key)
            lengths = [self.constant_size(size, f"the length of {name}") for size in op.dims]
            op = self.builder.refine(op, lengths)
        return self.builder.sizes(op)

    def size(self, key: Key | XlaOp) -> Dim:
        if not isinstance(self.expression(key), Constant):
            op = self.input(key)
            self.builder.require_equal(op.shape.size, 1, "expected a single value")
            key = op if op.shape.is_static else self.builder.reshape(op, ())
        sizes = self.sizes(key)
        self.expect(len(sizes) == 1, f"expected a single value, but got {len(sizes)}")
        return sizes[0]

    def shape_input(self, key: Key) -> list[Dim]:
        shape = self.input(key).shape
        self.expect(shape.rank == 1, f"{self._input_name(key)} must be a vector, not {shape}")
        sizes = self.sizes(key)
        for size in sizes:
            self.builder.require(size, "the size ", size, " is negative")
        return sizes

    def require_allocatable(self, sizes: Sequence[Dim], dtype: npt.DTypeLike) -> None:
        """Fails as TF's allocator would, even if the array is never stored."""
        room = LARGEST_ALLOCATION // np.dtype(dtype).itemsize
        shown = [piece for size in sizes for piece in (",", size)][1:]
        message = ["cannot allocate a tensor of shape [", *shown, "]"]
        code = ErrorCode.RESOURCE_EXHAUSTED
        count: Dim = math.prod(size for size in sizes if isinstance(size, int))
        varying = [size for size in sizes if not isinstance(size, int)]
        if not varying and isinstance(count, int) and count > room:
            overflows = count >= 1 << 63
            self.fail("".join(map(str, message)), ErrorCode.INVALID_ARGUMENT if overflows else code)
        if varying and not dims.at_least(room, dims.product(sizes)):
            # The product may overflow, so each factor is capped at what takes it past the limit.
            for size in varying:
                count = count * dims.minimum(size, room // dims.maximum(count, 1) + 1)
                count = self.builder.shortened(count)
            self.builder.require(room - count, *message, code=code)

    # Errors.

    def axis(self, value: int, rank: int) -> int:
        """Counts a negative axis from the end."""
        self.expect(-rank <= value < rank, f"the axis {value} is out of range for rank {rank}")
        return int(value) % rank

    def fail(self, cause: str, code: ErrorCode = ErrorCode.INVALID_ARGUMENT) -> NoReturn:
        raise CompileError(cause, code)

    def expect(self, condition: Any, cause: str) -> None:
        if not condition:
            self.fail(cause)

    def expect_rank(self, rank: int, *keys: Key) -> None:
        for key in keys:
            shape = self.input(key).shape
            self.expect(shape.rank == rank, f"{self._input_name(key)} needs rank {rank}: {shape}")

    # State.

    def variable(self, key: Key) -> Cell:
        resource = self.expression(key)
        if not isinstance(resource, Resource):
            self.fail(f"expected a variable, but got {resource.KIND}", ErrorCode.UNIMPLEMENTED)
        return resource.variable

    def variable_expression(self, key: Key) -> XlaExpression:
        variable, b = self.variable(key), self.builder
        if variable.is_set:
            cause = f"the variable {variable.name!r} is read before it has a value"
            is_set, code = b.read(variable.is_set), ErrorCode.FAILED_PRECONDITION
            if (known := is_set.resolve_constant()) is None:
                b.check(is_set.as_op(b), cause, code=code)
            elif not known:
                self.fail(cause, code)
        return b.read(variable)

    def read_variable(self, key: Key) -> XlaOp:
        return self.variable_expression(key).as_op(self.builder)

    def assign_variable(self, key: Key, value: XlaOp | np.ndarray | XlaExpression) -> None:
        variable = self.variable(key)
        if variable.frozen:
            self.fail(
                f"cannot assign the frozen variable {variable.name!r}", ErrorCode.UNIMPLEMENTED
            )
        self.builder.write(variable, as_expression(value))
        if variable.is_set:
            self.builder.write(variable.is_set, Constant(np.array(True)))

    def state_cell(self, name: str, initial: np.ndarray, entropy: bool = False) -> Cell:
        """One of several states of this node."""
        return self._compilation.state_cell((*self._path, "", name), initial, entropy)

    def node_state(self, initial: np.ndarray, entropy: bool = False) -> XlaOp:
        """A value that this node keeps between runs. With `entropy` it starts as random bits."""
        self._state = self._compilation.state_cell(self._path, np.asarray(initial), entropy)
        return self.builder.read(self._state).as_op(self.builder)

    def set_node_state(self, value: XlaOp) -> None:
        self.builder.write(self._state, Tensor(value))

    # Functions.

    def function(self, name: str) -> FunctionView:
        return self._compilation.function(name)

    def call(
        self,
        function: str,
        arguments: Sequence[XlaExpression],
        region: Region | None = None,
        wanted: frozenset[int] | None = None,
    ) -> list[XlaExpression]:
        """Compiles a function of the graph's library in place, for its `wanted` results."""
        path = (*self._path, function)
        return self._compilation.call(function, arguments, region or self.builder, path, wanted)

    def remembered(self, first: Any) -> Any:
        """The object given when this node was first compiled. Loop bodies compile again."""
        return self._compilation.memory.setdefault(self._path, first)
