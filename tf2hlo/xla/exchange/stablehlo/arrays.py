"""The element-wise ops, and those that move elements."""

from collections.abc import Sequence

from tf2hlo.xla.exchange.custom_calls.functions import FUNCTIONS, apply_function
from tf2hlo.xla.exchange.stablehlo.scope import RULES, Rule, Site, operation
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.instructions.elementwise import BINARY_KINDS, UNARY_KINDS
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.ir.text.foreign import on_arrays
from tf2hlo.xla.lib.arithmetic import parts
from tf2hlo.xla.lib.indexing import index_in_dim


def _short_name(site: Site) -> str:
    return site.op.name.partition(".")[2]


@operation(*(name.replace("-", "_") for name in (*UNARY_KINDS, *BINARY_KINDS)))
@operation("chlo.erf", "chlo.tan")
def _elementwise(site: Site, *operands: XlaOp) -> XlaOp:
    record = hlo.Unary if len(operands) == 1 else hlo.Binary
    return site.b.emit(record, _short_name(site).replace("_", "-"), *operands)


@operation(*(f"chlo.{name}" for name in FUNCTIONS))
def _function(site: Site, *operands: XlaOp) -> XlaOp:
    return apply_function(_short_name(site), operands)


@operation("chlo.square")
def _square(site: Site, x: XlaOp) -> XlaOp:
    if not dtypes.is_complex(x.dtype):
        return x * x
    real, imaginary = parts(x)  # Factored, so that it overflows only where the result does.
    difference = site.b.select(
        abs(real).eq(abs(imaginary)), 0, (real - imaginary) * (real + imaginary)
    )
    return site.b.complex(difference, real * imaginary * 2)


@operation("constant", "sdy.constant")
def _constant(site: Site) -> XlaOp:
    return site.b.broadcast_to(site.b.constant(site["value"]), site.result.dims)


@operation("compare")
def _compare(site: Site, x: XlaOp, y: XlaOp) -> XlaOp:
    is_total = site.get("compare_type", "") == "TOTALORDER" and dtypes.is_float(x.dtype)
    return site.b.emit(hlo.Compare, site["comparison_direction"], x, y, is_total)


@operation("map")
def _map(site: Site, *inputs: XlaOp) -> XlaOp:
    mapped: XlaOp = on_arrays(site.b, site.on_scalars(*site.op.regions), inputs, inputs[0].dims)
    return mapped


@operation("optimization_barrier", "sdy.sharding_constraint", "sdy.reshard")
@operation("sdy.propagation_barrier")
def _identity(site: Site, *operands: XlaOp) -> Sequence[XlaOp]:
    return operands


@operation("pad")
def _pad(site: Site, x: XlaOp, value: XlaOp) -> XlaOp:
    names = "edge_padding_low", "edge_padding_high", "interior_padding"
    return site.b.pad(x, value, zip(*(site[name] for name in names), strict=True))


@operation("real_dynamic_slice")
def _slice_by_values(site: Site, x: XlaOp, starts: XlaOp, limits: XlaOp, strides: XlaOp) -> XlaOp:
    """JAX writes a window at a computed place as `starts` to `starts + sizes`."""
    b, steps = site.b, site.sizes(strides)
    match limits.instruction:
        case hlo.Binary(op="add", lhs=starts.instruction, rhs=sizes) if set(steps) == {1}:
            first = [index_in_dim(starts, axis, 0) for axis in range(x.rank)]
            return b.dynamic_slice(x, first, site.sizes(XlaOp(b, sizes)))
    return b.slice(x, site.sizes(starts), site.sizes(limits), steps)


def _iota(site: Site, sizes: Sequence[Dim]) -> XlaOp:
    return site.b.iota(Shape(site.result.dtype, tuple(sizes)), site["iota_dimension"])


def _static(site: Site) -> tuple[int, ...]:
    return site.result.static_dims


_SHORT_RULES: dict[str, Rule] = {
    "after_all": lambda s, *_: s.b.tuple([]),
    "bitcast_convert": lambda s, x: s.b.bitcast_convert(x, s.result.dtype),
    "broadcast": lambda s, x: s.b.broadcast(x, s["broadcast_sizes"]),
    "broadcast_in_dim": lambda s, x: s.b.broadcast_in_dim(x, _static(s), s["broadcast_dimensions"]),
    "clamp": lambda s, lower, x, upper: s.b.clamp(lower, x, upper),
    "concatenate": lambda s, *pieces: s.b.concatenate(pieces, s["dimension"]),
    "convert": lambda s, x: x.astype(s.result.dtype),
    "create_token": lambda s: s.b.tuple([]),
    "dynamic_broadcast_in_dim": lambda s, x, sizes: s.b.broadcast_in_dim(
        x, s.sizes(sizes), s["broadcast_dimensions"]
    ),
    "dynamic_gather": lambda s, x, indices, sizes: s.b.gather(
        x, indices, s["dimension_numbers"], s.sizes(sizes)
    ),
    "dynamic_iota": lambda s, sizes: _iota(s, s.sizes(sizes)),
    "dynamic_pad": lambda s, x, value, *amounts: s.b.pad(
        x, value, zip(*map(s.sizes, amounts), strict=True)
    ),
    "dynamic_reshape": lambda s, x, sizes: s.b.reshape(x, s.sizes(sizes)),
    "dynamic_slice": lambda s, x, *starts: s.b.dynamic_slice(x, starts, s["slice_sizes"]),
    "dynamic_update_slice": lambda s, x, new, *starts: s.b.dynamic_update_slice(x, new, starts),
    "gather": lambda s, x, indices: s.b.gather(
        x, indices, s["dimension_numbers"], s["slice_sizes"]
    ),
    "get_dimension_size": lambda s, x: s.b.get_dimension_size(x, s["dimension"]),
    "get_tuple_element": lambda s, x: s.b.get_tuple_element(x, s["index"]),
    "iota": lambda s: _iota(s, _static(s)),
    "reduce_precision": lambda s, x: s.b.reduce_precision(
        x, s["exponent_bits"], s["mantissa_bits"]
    ),
    "reshape": lambda s, x: s.b.reshape(x, _static(s)),
    "reverse": lambda s, x: s.b.reverse(x, s["dimensions"]),
    "select": lambda s, *operands: s.b.select(*operands),
    "set_dimension_size": lambda s, x, size: s.b.set_dimension_size(x, size, s["dimension"]),
    "slice": lambda s, x: s.b.slice(x, s["start_indices"], s["limit_indices"], s["strides"]),
    "transpose": lambda s, x: s.b.transpose(x, s["permutation"]),
    "tuple": lambda s, *elements: s.b.tuple(elements),
}
for _name, _build in _SHORT_RULES.items():
    operation(_name)(_build)
# MLIR's passes leave these between a shape's integers and `index`.
RULES["builtin.unrealized_conversion_cast"] = RULES["stablehlo.convert"]
RULES["sdy.sharding_group"] = lambda site, x: []
