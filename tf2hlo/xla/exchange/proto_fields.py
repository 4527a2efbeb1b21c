"""Instructions' attributes as the fields of XLA's protos, held in dictionaries."""

from collections.abc import Callable, Sequence
from typing import Any

from tf2hlo.xla.exchange.proto_values import Proto
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir import instructions as hlo

# XLA's names for the fields of our records, in our order.
CONVOLUTION_NUMBERS = """input_batch_dimension input_feature_dimension input_spatial_dimensions
    kernel_input_feature_dimension kernel_output_feature_dimension kernel_spatial_dimensions
    output_batch_dimension output_feature_dimension output_spatial_dimensions"""
GATHER_NUMBERS = """offset_dims collapsed_slice_dims start_index_map index_vector_dim
    operand_batching_dims start_indices_batching_dims"""
SCATTER_NUMBERS = """update_window_dims inserted_window_dims scatter_dims_to_operand_dims
    index_vector_dim input_batching_dims scatter_indices_batching_dims"""
DOT_ROLES = "lhs_contracting rhs_contracting lhs_batch rhs_batch"
GROUP_COUNTS = "feature_group_count batch_group_count"
PADDING = "edge_padding_low edge_padding_high interior_padding"


def values_of(proto: Any, names: str) -> list[Any]:
    """These fields of a message, with its lists as tuples."""
    values = (getattr(proto, name) for name in names.split())
    return [value if isinstance(value, int | float) else tuple(value) for value in values]


def operand_precisions(config: Any) -> list[str]:
    """Of a `PrecisionConfig`. Only "highest" is sure to meet an algorithm, or an unknown value."""
    names = {} if config.algorithm else {config.DEFAULT: "default", config.HIGH: "high"}
    return [names.get(x, "highest") for x in config.operand_precision or [config.DEFAULT]]


def _zipped(names: str, values: Sequence[Any]) -> Proto:
    return dict(zip(names.split(), values, strict=True))


def _copied(x: object, names: str) -> Proto:
    return {name: getattr(x, name) for name in names.split()}


def _window(window: Sequence[hlo.WindowDim]) -> Proto:
    names = "size stride padding_low padding_high base_dilation window_dilation window_reversal"
    return {"window": {"dimensions": [_zipped(names, w) for w in window]}}


def _compare(x: hlo.Compare) -> Proto:
    is_total = x.total_order and dtypes.is_float(x.lhs.shape.dtype)
    kind = "TOTALORDER" if is_total else ""
    return {"comparison_direction": x.direction, "comparison_type": kind}


def _convolution(x: hlo.Convolution) -> Proto:
    numbers = {"convolution_dimension_numbers": _zipped(CONVOLUTION_NUMBERS, x.numbers)}
    return numbers | _copied(x, GROUP_COUNTS) | _window(x.window)


def _dot(x: hlo.Dot) -> Proto:
    axes = _copied(x, DOT_ROLES)
    return {"dot_dimension_numbers": {f"{name}_dimensions": axes[name] for name in axes}}


def _gather(x: hlo.Gather) -> Proto:
    numbers = _zipped(GATHER_NUMBERS, x.numbers)
    return {"gather_dimension_numbers": numbers, "gather_slice_sizes": x.slice_sizes}


def _scatter(x: hlo.Scatter) -> Proto:
    return {"scatter_dimension_numbers": _zipped(SCATTER_NUMBERS, x.numbers)}


def _pad(x: hlo.Pad) -> Proto:
    return {"padding_config": {"dimensions": [_zipped(PADDING, amounts) for amounts in x.padding]}}


def _slice(x: hlo.Slice) -> Proto:
    ranges = zip(x.starts, x.limits, x.strides, strict=True)
    return {"slice_dimensions": [_zipped("start limit stride", r) for r in ranges]}


def _triangular_solve(x: hlo.TriangularSolve) -> Proto:
    return {"triangular_solve_options": _copied(x, "left_side lower unit_diagonal transpose_a")}


_BARE = "unary binary select convert bitcast-convert reshape dynamic-update-slice tuple"
_BARE += " call while conditional constant"

# XLA's instructions, by the opcode of the record. Their attributes must be static.
FIELDS: dict[str, Callable[[Any], Proto]] = {
    **{opcode: lambda x: {} for opcode in _BARE.split()},
    "broadcast": lambda x: {"dimensions": x.dimensions},
    "cholesky": lambda x: {"cholesky_options": {"lower": x.lower}},
    "compare": _compare,
    "concatenate": lambda x: {"dimensions": [x.dimension]},
    "convolution": _convolution,
    "dot": _dot,
    "dynamic-slice": lambda x: {"dynamic_slice_sizes": x.sizes},
    "fft": lambda x: _copied(x, "fft_type fft_length"),
    "gather": _gather,
    "get-dimension-size": lambda x: {"dimensions": x.dimensions},
    "get-tuple-element": lambda x: {"tuple_index": x.index},
    "iota": lambda x: {"dimensions": [x.dimension]},
    "pad": _pad,
    "parameter": lambda x: {"parameter_number": x.number},
    "reduce": lambda x: {"dimensions": x.dimensions},
    "reduce-precision": lambda x: _copied(x, "exponent_bits mantissa_bits"),
    "reduce-window": lambda x: _window(x.window),
    "reverse": lambda x: {"dimensions": x.dimensions},
    "rng-bit-generator": lambda x: {"rng_algorithm": x.algorithm.upper()},
    "scatter": _scatter,
    "select-and-scatter": lambda x: _window(x.window),
    "set-dimension-size": lambda x: {"dimensions": x.dimensions},
    "slice": _slice,
    "sort": lambda x: {"dimensions": [x.dimension], "is_stable": True},
    "transpose": lambda x: {"dimensions": x.permutation},
    "triangular-solve": _triangular_solve,
}
