"""`composite` and `custom_call`, through which JAX says what StableHLO has no op for."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import Any

from tf2hlo.xla.exchange.custom_calls import CustomCall, build_custom_call, parse_settings
from tf2hlo.xla.exchange.stablehlo.algorithms import promoted, random_bits, window_of
from tf2hlo.xla.exchange.stablehlo.scope import RULES, Rule, Site, operation
from tf2hlo.xla.exchange.stablehlo.syntax import TOKEN
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.errors import HloError, UnsupportedError
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.ir.text.foreign import exactly

Results = XlaOp | Sequence[XlaOp]


def _as_op(site: Site, name: str, attributes: Any, operands: Sequence[XlaOp]) -> Results:
    op = dataclasses.replace(site.op, name=name, attributes=attributes)
    exactly(2 if name in ("chlo.mulhi", "chlo.next_after") else 1, list(operands))
    return RULES[name](dataclasses.replace(site, op=op), *operands)


@operation("composite")
def _composite(site: Site, *operands: XlaOp) -> Results:
    """Our own form of a CHLO op beats its decomposition, which sorts all for a top-k."""
    if site["name"].startswith("chlo.") and site["name"] in RULES:
        return _as_op(site, site["name"], site.get("composite_attributes", {}), operands)
    return site.call(site["decomposition"], operands)


@operation("custom_call")
def _custom_call(site: Site, *given: XlaOp) -> Results:
    target, operands = site["call_target_name"], list(given)
    shapes = [x.shape for x in site.op.results]
    if places := site.get("indices_of_shape_operands", ()):
        if len(places) != len(shapes) or not all(0 <= i < len(given) for i in places):
            raise HloError(f"{target} needs an operand with the shape of each result")
        shapes = [x.with_dims(site.sizes(given[i])) for x, i in zip(shapes, places, strict=True)]
        operands = [x for i, x in enumerate(given) if i not in places]
    if target in _OWN_TARGETS:
        return _OWN_TARGETS[target](site, operands)
    if target in ("mhlo.erf", "mhlo.tan", "mhlo.topk"):  # What older versions made of CHLO's.
        name = target.replace("mhlo", "chlo").replace("topk", "top_k")
        return _as_op(site, name, site.get("mhlo.attributes", {}), operands)
    if target == "stablehlo.dynamic_approx_top_k":  # The result's shape tells `k` as well.
        target, operands = "ApproxTopK", operands[:-1]
    is_packed = len(shapes) == 1 and bool(shapes[0].elements)
    results = shapes[0].elements or () if is_packed else shapes
    call = CustomCall(site.b, target, results, _settings(site), _callees(site))
    built = build_custom_call(call, operands)
    return site.b.tuple(built) if is_packed else built


def _settings(site: Site) -> Mapping[str, Any]:
    config = site.get("mhlo.backend_config", None) or site.get("backend_config", "")
    return config if isinstance(config, dict) else parse_settings(str(config))


def _callees(site: Site) -> list[Computation]:
    return [site.on_scalars(site.scope.function(x)) for x in site.get("called_computations", ())]


def _assert_shape(site: Site, operands: list[XlaOp]) -> Results:
    """As a condition on sizes where it can be, so that it runs before the checks it implies."""
    if not site.get("has_side_effect", False):
        raise HloError("shape_assertion must have a side effect, or any pass may drop it")
    if not site.scope.linkage.checks_shapes:
        return []
    if not operands or operands[0].shape != Shape(dtypes.PRED):
        raise HloError("shape_assertion needs a truth value")
    if not all(map(site.scope.is_from_sizes, operands)):
        raise HloError("shape_assertion takes only what sizes and constants decide")
    holds, *shown = operands
    message: list[str | Dim] = []
    for place, piece in enumerate(re.split(r"\{(\d{1,9})\}", site["error_message"])):
        if place % 2 and (int(piece) >= len(shown) or shown[int(piece)].rank):
            raise HloError(f"the message of shape_assertion has no value for {{{piece}}}")
        message += site.sizes(shown[int(piece)]) if place % 2 else [piece]
    site.b.require(_margin(site, holds), *message)
    return []


def _margin(site: Site, holds: XlaOp) -> Dim:
    """A size that is negative where the condition is false."""
    x = holds.instruction
    if not (isinstance(x, hlo.Compare) and dtypes.is_integer(x.lhs.shape.dtype)):
        return site.sizes(holds.astype(dtypes.S32))[0] - 1
    (left,), (right,) = (site.sizes(XlaOp(site.b, y)) for y in x.operands)
    known, symbol = site.scope.asserted, dims.as_symbol(left)
    other = dims.substitute(right, known)
    if x.direction == "EQ" and symbol and symbol not in dims.symbols_of(other):
        known.setdefault(symbol, other)
    gap, equality = left - right, dims.equality(left, right)
    margins = {"GE": gap, "GT": gap - 1, "LE": -gap, "LT": -gap - 1}
    return (margins | {"EQ": equality, "NE": -equality - 1})[x.direction]


def _call_graph(site: Site, operands: list[XlaOp]) -> Results:
    index = site.get("tf.backend_config", {}).get("called_index")
    if not isinstance(index, int):
        raise HloError("tf.call_tf_function needs a called_index in its tf.backend_config")
    if (call_graph := site.scope.linkage.call_graph) is None:
        raise UnsupportedError("it calls a TensorFlow function, which only the SavedModel holds")
    b, arguments = site.b, [x for x in operands if x.shape != TOKEN]
    given = b.untuple(b.call(call_graph(index, [x.shape for x in arguments]), arguments))
    wanted = [x.shape for x in site.op.results]
    if len(given) < len(wanted) - wanted.count(TOKEN):
        raise HloError(f"the TensorFlow function gives only {len(given)} results")
    return [b.tuple([]) if shape == TOKEN else given.pop(0) for shape in wanted]


def _reduce_window(site: Site, operands: list[XlaOp]) -> Results:
    count, callees = len(site.op.results), _callees(site)
    *arrays, sizes, strides, base, dilation, padding = exactly(2 * count + 5, operands)
    if len(callees) != 1 or not count:
        raise HloError("dynamic_reduce_window needs arrays and one combiner")
    inputs, inits = (promoted(x, callees[0]) for x in (arrays[:count], arrays[count:]))
    steps, *dilations = (
        site.numbers(x, "a stride or a dilation") for x in (strides, base, dilation)
    )
    window = window_of(site.sizes(sizes), steps, site.sizes(padding), *dilations)
    return site.b.untuple(site.b.reduce_window(inputs, inits, callees[0], window))


def _top_k(site: Site, operands: list[XlaOp]) -> Results:
    x, k = exactly(2, operands)
    return site.b.untuple(site.b.top_k(x, dims.total(site.sizes(k))))


def _random_bits(site: Site, operands: list[XlaOp]) -> Results:
    state, sizes = exactly(2, operands)
    if len(site.op.results) != 2:
        raise HloError("dynamic_rng_bit_generator gives a state and bits")
    return random_bits(site, state, site.sizes(sizes))


_OWN_TARGETS: dict[str, Rule] = {
    "shape_assertion": _assert_shape,
    "stablehlo.dynamic_reduce_window": _reduce_window,
    "stablehlo.dynamic_rng_bit_generator": _random_bits,
    "stablehlo.dynamic_top_k": _top_k,
    "tf.call_tf_function": _call_graph,
}
