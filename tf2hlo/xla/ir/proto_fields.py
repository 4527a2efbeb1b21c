"""Shapes, constants and attributes as the fields of XLA's protos, held in dictionaries."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.errors import HloError
from tf2hlo.xla.ir.shape import Shape

Proto = dict[str, Any]


def bound(size: Dim) -> int:
    if not isinstance(upper := dims.bounds(size)[1], int):
        raise HloError(f"the size {size} has no bound")
    return upper


def shape_proto(shape: Shape) -> Proto:
    if shape.elements is not None:
        return {"element_type": "TUPLE", "tuple_shapes": list(map(shape_proto, shape.elements))}
    return {
        "element_type": dtypes.name(shape.dtype).upper(),
        "dimensions": list(map(bound, shape.dims)),
        "is_dynamic_dimension": [not isinstance(size, int) for size in shape.dims],
        "layout": {
            "minor_to_major": list(reversed(range(shape.rank))),
            "tail_padding_alignment_in_elements": 1,
        },
    }


def _literal(value: np.ndarray) -> Proto:
    vector = value.flatten().view(dtypes.real_of(value.dtype))
    is_listed = value.dtype == dtypes.PRED or value.itemsize >= 4
    return {
        "shape": shape_proto(Shape(value.dtype, value.shape)),
        f"{dtypes.name(value.dtype)}s": vector.tolist() if is_listed else vector.tobytes(),
    }


def _zipped(names: str, values: Sequence[Any]) -> Proto:
    return dict(zip(names.split(), values, strict=True))


def _copied(x: object, names: str) -> Proto:
    return {name: getattr(x, name) for name in names.split()}


def window_proto(window: Sequence[hlo.WindowDim]) -> Proto:
    names = "size stride padding_low padding_high base_dilation window_dilation window_reversal"
    return {"window": {"dimensions": [_zipped(names, w) for w in window]}}


def _compare(x: hlo.Compare) -> Proto:
    is_total = x.total_order and dtypes.is_float(x.lhs.shape.dtype)
    return {"comparison_direction": x.direction, "comparison_type": "TOTALORDER" * is_total}


def _convolution(x: hlo.Convolution) -> Proto:
    names = """
        input_batch_dimension input_feature_dimension input_spatial_dimensions
        kernel_input_feature_dimension kernel_output_feature_dimension kernel_spatial_dimensions
        output_batch_dimension output_feature_dimension output_spatial_dimensions"""
    counts = _copied(x, "feature_group_count batch_group_count")
    return (
        {"convolution_dimension_numbers": _zipped(names, x.numbers)}
        | counts
        | window_proto(x.window)
    )


def _dot(x: hlo.Dot) -> Proto:
    axes = _copied(x, "lhs_contracting rhs_contracting lhs_batch rhs_batch")
    return {"dot_dimension_numbers": {f"{name}_dimensions": axes[name] for name in axes}}


def _gather(x: hlo.Gather) -> Proto:
    names = """offset_dims collapsed_slice_dims start_index_map index_vector_dim
        operand_batching_dims start_indices_batching_dims"""
    numbers = _zipped(names, x.numbers)
    return {"gather_dimension_numbers": numbers, "gather_slice_sizes": x.slice_sizes}


def _scatter(x: hlo.Scatter) -> Proto:
    names = """update_window_dims inserted_window_dims scatter_dims_to_operand_dims
        index_vector_dim input_batching_dims scatter_indices_batching_dims"""
    return {"scatter_dimension_numbers": _zipped(names, x.numbers)}


def _pad(x: hlo.Pad) -> Proto:
    names = "edge_padding_low edge_padding_high interior_padding"
    return {"padding_config": {"dimensions": [_zipped(names, amounts) for amounts in x.padding]}}


def _slice(x: hlo.Slice) -> Proto:
    ranges = zip(x.starts, x.limits, x.strides, strict=True)
    return {"slice_dimensions": [_zipped("start limit stride", r) for r in ranges]}


def _triangular_solve(x: hlo.TriangularSolve) -> Proto:
    return {"triangular_solve_options": _copied(x, "left_side lower unit_diagonal transpose_a")}


_BARE = "unary binary select convert bitcast-convert reshape dynamic-update-slice tuple"
_BARE += " call while conditional"

# XLA's instructions, by the opcode of the record. Their attributes must be static.
FIELDS: dict[str, Callable[[Any], Proto]] = {
    **{opcode: lambda x: {} for opcode in _BARE.split()},
    "broadcast": lambda x: {"dimensions": x.dimensions},
    "cholesky": lambda x: {"cholesky_options": {"lower": x.lower}},
    "compare": _compare,
    "concatenate": lambda x: {"dimensions": [x.dimension]},
    "constant": lambda x: {"literal": _literal(x.value)},
    "convolution": _convolution,
    "dot": _dot,
    "dynamic-slice": lambda x: {"dynamic_slice_sizes": x.sizes},
    "fft": lambda x: _copied(x, "fft_type fft_length"),
    "fusion": lambda x: {"opcode": "call"},
    "gather": _gather,
    "get-tuple-element": lambda x: {"tuple_index": x.index},
    "iota": lambda x: {"dimensions": [x.dimension]},
    "pad": _pad,
    "parameter": lambda x: {"parameter_number": x.number},
    "reduce": lambda x: {"dimensions": x.dimensions},
    "reduce-precision": lambda x: _copied(x, "exponent_bits mantissa_bits"),
    "reduce-window": lambda x: window_proto(x.window),
    "reverse": lambda x: {"dimensions": x.dimensions},
    "rng-bit-generator": lambda x: {"rng_algorithm": x.algorithm.upper()},
    "scatter": _scatter,
    "select-and-scatter": lambda x: window_proto(x.window),
    "slice": _slice,
    "sort": lambda x: {"dimensions": [x.dimension], "is_stable": True},
    "topk": lambda x: _copied(x, "k largest"),
    "transpose": lambda x: {"dimensions": x.permutation},
    "triangular-solve": _triangular_solve,
}
