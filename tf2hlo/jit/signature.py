"""A quick stand-in for `tf.function`'s dispatch, for the kinds of argument that are common."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import tensorflow as tf

from tf2hlo.tf_internals import eager
from tf2hlo.tf_internals.eager import EagerTensor, ResourceVariable, dtype_number, shape_tuple

_LITERALS = frozenset({bool, int, float, complex, str, bytes, type(None)})


class UncommonArgument(Exception):
    """Only `tf.function` knows which trace this argument belongs to."""


def signature_of_call(args: Iterable[Any], kwargs: dict[str, Any], leaves: list[Any]) -> Hashable:
    """A key that two calls share only if they share a trace.

    Adds their tensors to `leaves`, and their NumPy arrays, which may need no converting.
    """
    key = _signature(args, leaves)
    return (*key, "keywords", _signature((kwargs,), leaves)) if kwargs else key


def _signature(values: Iterable[Any], leaves: list[Any]) -> tuple[Hashable, ...]:
    key: list[Any] = []
    for value in values:
        kind = type(value)
        if kind is EagerTensor:
            key.append((dtype_number(value), shape_tuple(value)))
            leaves.append(value)
        elif kind in _LITERALS:
            key.append((kind, value))
        elif kind is tuple or kind is list or isinstance(value, tuple):
            key.append((kind, _signature(value, leaves)))
        elif kind is dict and all(type(name) is str for name in value):
            key.append((kind, tuple(value), _signature(value.values(), leaves)))
        elif kind is np.ndarray or isinstance(value, np.number | np.bool_):
            key.append((kind, value.dtype.str, value.dtype.num, value.shape))
            is_plain = kind is np.ndarray and value.dtype.isnative and value.dtype.kind in "biufc"
            leaves.append(value if is_plain else _as_tensor(value))
        elif kind is ResourceVariable:
            eager.variable_accessed(value)
            key.append((kind, eager.unique_id(value.handle)))
            leaves.append(value.handle)
        else:
            raise UncommonArgument
    return tuple(key)


def with_distinct_tensors(value: Any) -> Any:
    """Arguments like those that `signature_of_call` took, in which identity tells tensors apart."""

    def distinct(leaf: Any) -> Any:
        if isinstance(leaf, np.ndarray | np.number | np.bool_):
            return _as_tensor(leaf)
        return tf.identity(leaf) if type(leaf) is EagerTensor else leaf

    return tf.nest.map_structure(distinct, value)


def _as_tensor(array: Any) -> Any:
    if array.dtype.kind in "OSUMm":
        raise UncommonArgument
    return eager.as_tensor(array)
