"""A quick stand-in for `tf.function`'s dispatch, for the kinds of argument that are common."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import tensorflow as tf

from tf2hlo.tf_internals import eager
from tf2hlo.tf_internals.eager import EagerTensor, ResourceVariable, dtype_number, shape_tuple

_LITERALS = frozenset({bool, int, float, complex, str, bytes, type(None)})
_COMPOSITES = tf.RaggedTensor, tf.SparseTensor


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
        elif kind is tf.RaggedTensor:
            key.append((kind, *_ragged_signature(value, leaves)))
        elif kind is tf.SparseTensor:
            parts = value.indices, value.values, value.dense_shape
            key.append((kind, value.shape, *(_of_any_length(x, leaves) for x in parts)))
        else:
            raise UncommonArgument
    return tuple(key)


def _ragged_signature(x: Any, leaves: list[Any]) -> list[Hashable]:
    key: list[Hashable] = [len(x.row_splits) if type(x.row_splits) is EagerTensor else None]
    while type(x) is tf.RaggedTensor:
        key.append(_of_any_length(x.row_splits, leaves))
        key.append(None if x.uniform_row_length is None else int(x.uniform_row_length))
        x = x.values
    return [*key, _of_any_length(x, leaves)]


def _of_any_length(part: Any, leaves: list[Any]) -> Hashable:
    """The count of a composite's values is no part of its type, and differs in each batch."""
    if type(part) is not EagerTensor:
        raise UncommonArgument
    leaves.append(part)
    return dtype_number(part), shape_tuple(part)[1:]


def has_all_sizes(arguments: Any) -> bool:
    """Whether their signature does."""
    return not any(type(x) in _COMPOSITES for x in tf.nest.flatten(arguments))


def with_distinct_tensors(value: Any) -> Any:
    """Arguments like those that `signature_of_call` took, in which identity tells tensors apart."""

    def distinct(leaf: Any) -> Any:
        if isinstance(leaf, np.ndarray | np.number | np.bool_):
            return _as_tensor(leaf)
        if type(leaf) in _COMPOSITES:
            return tf.nest.map_structure(tf.identity, leaf, expand_composites=True)
        return tf.identity(leaf) if type(leaf) is EagerTensor else leaf

    return tf.nest.map_structure(distinct, value)


def _as_tensor(array: Any) -> Any:
    if array.dtype.kind in "OSUMm":
        raise UncommonArgument
    return eager.as_tensor(array)
