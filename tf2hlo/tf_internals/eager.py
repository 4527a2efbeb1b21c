"""Eager tensors, ops and tapes. These are on the path of every call, so few have a wrapper."""

import functools
import operator
from collections.abc import Sequence
from types import FrameType
from typing import Any

import numpy as np

from tf2hlo.tf_internals.version import require, version_checked

with version_checked():
    from tensorflow.python import _pywrap_tfe
    from tensorflow.python.eager import execute
    from tensorflow.python.eager.context import Context, context
    from tensorflow.python.eager.execute import quick_execute
    from tensorflow.python.eager.record import (
        could_possibly_record,
        record_operation,
        stop_recording,
    )
    from tensorflow.python.framework.constant_op import convert_to_eager_tensor
    from tensorflow.python.framework.errors_impl import (
        InvalidArgumentError,
        exception_type_from_error_code,
    )
    from tensorflow.python.framework.ops import EagerTensor
    from tensorflow.python.ops.gradients_util import (
        POSSIBLE_GRADIENT_TYPES_NONE,
        PossibleTapeGradientTypes,
    )
    from tensorflow.python.ops.resource_variable_ops import (
        ResourceVariable,
        eager_safe_variable_handle,
        variable_accessed,
    )
    from tensorflow.python.profiler.trace import enabled as is_profiled

    EXTENSION_FILE = _pywrap_tfe.__file__
    require(EagerTensor, "_id")
    require(Context, "call_function", "device_spec")
    dtype_number, shape_tuple = EagerTensor._datatype_enum, EagerTensor._shape_tuple

__all__ = [
    "EagerTensor",
    "ResourceVariable",
    "could_possibly_record",
    "record_operation",
    "stop_recording",
    "variable_accessed",
]

_HOST_SCOPES = "", "/job:localhost/replica:0/task:0/device:CPU:0"
_XLA_MET_OUR_OP = (
    "a function with jit_compile=True calls a tf2hlo function, and XLA cannot compile its op {}."
    " Call tf2hlo.replace_xla() first, so that tf2hlo compiles both."
)
unique_id = operator.attrgetter("_id")  # Unlike `id`, it is not used again once a tensor dies.


def run_op(name: str, output_count: int, inputs: list[Any], attributes: tuple[Any, ...]) -> Any:
    """Unseen by tapes. Names and values alternate in `attributes`."""
    try:
        return quick_execute(name, output_count, inputs, attributes, context())
    except RuntimeError as error:
        _raise_if_interrupt(error)
        raise


def as_tensor(array: Any) -> Any:
    return convert_to_eager_tensor(array, context())


def as_tensors(values: Sequence[Any]) -> list[Any]:
    return [as_tensor(x) if type(x) is np.ndarray else x for x in values]


def is_executing_eagerly() -> bool:
    """As `tf.executing_eagerly`, in half the time."""
    is_eager: bool = context()._thread_local_data.is_eager
    return is_eager


def unobserved_host_context() -> Any:
    """The C API's context, unless `tf.device` has chosen another device or the profiler is on."""
    own = context()
    is_plain = own._thread_local_data.device_name in _HOST_SCOPES and not is_profiled()
    return own._context_handle if is_plain else None


def op_error(code: int, message: str) -> Exception:
    error: Exception = exception_type_from_error_code(code)(None, None, message)
    return error


def device_scope() -> Any:
    """The `tf.DeviceSpec` that `tf.device` has chosen."""
    return context().device_spec


def is_watched(tensors: Sequence[Any]) -> bool:
    """Whether a tape would record an op that takes these."""
    return bool(PossibleTapeGradientTypes(tensors) != POSSIBLE_GRADIENT_TYPES_NONE)


def read_variables(handles: list[Any], dtype_numbers: list[int]) -> Any:
    """In one op. The values share the variables' buffers."""
    attributes = "N", len(handles), "dtypes", dtype_numbers
    return run_op("_ReadVariablesOp", len(handles), handles, attributes)


@version_checked()
def view_of_variable(variable: Any) -> np.ndarray:
    return np.asarray(variable.read_value_no_copy()._numpy())


@version_checked()
def new_handle(value: Any, shape: Any, name: str) -> Any:
    """For a variable like `value`, of which no `tf.Variable` or strategy knows."""
    return eager_safe_variable_handle(value, shape, shared_name=None, name=name, graph_mode=False)


def is_waiting_for_op(frame: FrameType) -> bool:
    """Given a thread's innermost frame."""
    return frame.f_globals is vars(execute)


def mend_errors_of_calls(op_name: str) -> None:
    """No code of ours is around the run of a `tf.function`.

    Ctrl-C in one becomes a `KeyboardInterrupt`, and XLA's refusal of our op names the remedy.
    """
    call_function = Context.call_function

    @functools.wraps(call_function)
    def mended(*args: Any, **kwargs: Any) -> Any:
        try:
            return call_function(*args, **kwargs)
        except RuntimeError as error:
            _raise_if_interrupt(error)
            raise
        except InvalidArgumentError as error:
            if f"{op_name}' OpKernel for XLA" not in error.message:
                raise
            raise InvalidArgumentError(None, None, _XLA_MET_OUR_OP.format(op_name)) from None

    Context.call_function = mended


def _raise_if_interrupt(error: RuntimeError) -> None:
    """Python notices Ctrl-C while TF builds the error of the run that it has stopped."""
    if "REPLACED BY KeyboardInterrupt" in str(error):
        raise KeyboardInterrupt from None
