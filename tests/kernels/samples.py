"""Seeded arrays, and rows that sweep ops over several types."""

import inspect

import ml_dtypes
import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_def_library, op_def_registry

from tests.kernels.harness import case

BF16 = ml_dtypes.bfloat16
WIDE_FLOATS = (np.float32, np.float64)
FLOATS = (*WIDE_FLOATS, np.float16, BF16)
COMPLEX = (np.complex64, np.complex128)
SIGNED = (np.int8, np.int16, np.int32, np.int64)
UNSIGNED = (np.uint8, np.uint16, np.uint32, np.uint64)
INTEGERS = SIGNED + UNSIGNED
SPECIAL = np.float32([0, -0.0, 1, -1, 0.5, -2.5, 3, np.inf, -np.inf, np.nan])


def sample(shape, dtype=np.float32, low=-3, high=3, seed=0):
    rng = np.random.default_rng([seed, *np.atleast_1d(shape)])
    if dtype in INTEGERS:
        return rng.integers(max(low, np.iinfo(dtype).min), high, shape, dtype, endpoint=True)
    values = rng.uniform(low, high, shape)
    if dtype in COMPLEX:
        values = values + 1j * rng.uniform(low, high, shape)
    return np.asarray(values).astype(dtype)


def samples(dtypes, *shapes, **limits):
    """For each type, one array of each shape."""
    return [[sample(s, t, seed=i, **limits) for i, s in enumerate(shapes)] for t in dtypes]


def all_pairs(values):
    return values[:, None], values


def raw(op, *inputs, **attributes):
    """A raw op, with its inputs by position."""
    function = getattr(tf.raw_ops, op)
    names = inspect.signature(function).parameters
    return function(**dict(zip(names, inputs, strict=False)), **attributes)


def private_op(op, *inputs, **attributes):
    """`tf.raw_ops` lacks the ops that TF keeps to itself."""
    op_def = op_def_registry.get(op)
    given = {argument.name: x for argument, x in zip(op_def.input_arg, inputs, strict=False)}
    inferred = {"T", "num_host_args", *(argument.number_attr for argument in op_def.input_arg)}
    defaults = dict.fromkeys(
        {x.name for x in op_def.attr if x.HasField("default_value")} - inferred
    )
    return op_def_library.apply_op(op, name="fused", **given, **defaults | attributes)


def sweep(ops, *groups, attributes=({},), **options):
    """A row that applies each op, with each set of attributes, to each group of inputs."""
    ops = ops.split()

    def fn(*flat):
        given = iter(flat)
        operands = [[next(given) for _ in group] for group in groups]
        return [raw(op, *x, **each) for op in ops for x in operands for each in attributes]

    return case(tuple(ops), fn, *(x for group in groups for x in group), **options)


def sweep_values(ops, *groups, **options):
    """The same with known sizes only, for formulas whose handling of sizes another row covers."""
    return sweep(ops, *groups, dynamic=False, **options)


def fails(op, id, *inputs, **attributes):
    """A row on which TF raises."""
    return sweep(op, inputs, attributes=[attributes], id=id, raises=True)
