"""A call with each other type that its op allows, and with each mistake that a user may make."""

import itertools

import numpy as np
import tensorflow as tf

TYPES = [
    *(tf.float16, tf.bfloat16, tf.float32, tf.float64, tf.complex64, tf.complex128, tf.bool),
    *(tf.int8, tf.int16, tf.int32, tf.int64, tf.uint8, tf.uint16, tf.uint32, tf.uint64),
]


def _type_attributes(call):
    """For each input, the attribute that gives its type."""
    ranges = call.node().input_ranges
    names = [arg.type_attr for arg in call.op_def.input_arg for _ in ranges[arg.name]]
    value_type = next((name for name in ("dtype", "T") if name in call.attrs), "")
    is_array = [isinstance(x, np.ndarray) for x in call.inputs]
    return [name if plain else value_type for name, plain in zip(names, is_array, strict=True)]


def _converted(x, dtype):
    x = x if dtype.is_complex else x.real
    if not (dtype.is_floating or dtype.is_complex):
        x = np.nan_to_num(x.astype(np.float64), posinf=9, neginf=-9).round().clip(-99, 99)
    return np.asarray(abs(x) if dtype.is_unsigned else x).astype(dtype.as_numpy_dtype)


def _with_threshold(call, dtype):
    """TF reads the threshold of `SparseAdd` as the values' real type, whatever its own is."""
    arrays = [*call.arrays[:-1], _converted(call.arrays[-1], dtype.real_dtype)]
    return call.having(arrays, Treal=dtype.real_dtype)


def types(call):
    governing = _type_attributes(call)
    for attr in call.op_def.attr:
        if attr.type != "type" or call.attrs[attr.name].is_quantized:
            continue
        allowed = attr.allowed_values.list.type
        for dtype in TYPES:
            if dtype != call.attrs[attr.name] and (not allowed or dtype in allowed):
                pairs = zip(call.arrays, governing, strict=True)
                arrays = [_converted(x, dtype) if name == attr.name else x for x, name in pairs]
                varied = call.having(arrays, **{attr.name: dtype})
                if call.op == "SparseAdd":
                    varied = _with_threshold(varied, varied.attrs["T"])
                yield f"{attr.name}={dtype.name}", varied


def _reshaped(x):
    yield "a leading axis", x[None]
    yield "a trailing axis", x[..., None]
    if x.ndim:
        yield "an axis fewer", x[0, ...]
    if x.ndim > 1:
        yield "no axis", x.reshape(-1)[0, ...]
    else:
        yield "two rows", np.stack([x, x])
    for axis, size in enumerate(x.shape):
        for new in sorted({0, 1, size + 1} - {size}):
            yield f"size {new} on axis {axis}", x.take(np.arange(new) % size, axis)


def _revalued(x):
    is_setting = x.dtype.kind == "i" or (x.dtype.kind == "f" and x.size <= 2)
    for place in sorted({0, x.size - 1}) if is_setting else ():
        for value in (-9, -1, 0, 37):
            changed = x.copy()
            changed.flat[place] = value
            yield f"{value} at {place}", changed


def _other_values(attr, value):
    if attr.type in ("int", "float"):
        numbers = [n for n in (-9, -1, 0, 37) if not attr.has_minimum or n >= attr.minimum]
        yield from map(type(value), numbers)
    elif attr.type == "list(int)":
        for place, number in itertools.product(range(len(value)), (-1, 0, 2, 37)):
            yield [*value[:place], number, *value[place + 1 :]]
        yield [*value, 1]
        if len(value) > attr.minimum:
            yield value[:-1]
    elif attr.type == "string":
        yield from [x.decode() for x in attr.allowed_values.list.s] or ["nonsense"]


def mistakes(call):
    """The call with one input of another shape or value, or with one other attribute."""
    for index, x in enumerate(call.arrays):
        for name, changed in (*_reshaped(x), *_revalued(x)):
            arrays = [*call.arrays[:index], changed, *call.arrays[index + 1 :]]
            yield f"input {index} with {name}", call.having(arrays)
    counts = {arg.number_attr for arg in (*call.op_def.input_arg, *call.op_def.output_arg)}
    for attr in call.op_def.attr:
        for value in _other_values(attr, call.attrs[attr.name]) if attr.name not in counts else ():
            if value != call.attrs[attr.name]:
                yield f"{attr.name}={value}", call.having(**{attr.name: value})
