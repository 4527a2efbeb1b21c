"""XLA's text as a module. This adds to the parser the opcodes that take `lib` to build."""

import functools

from tf2hlo.xla.exchange.custom_calls import CustomCall, build_custom_call, parse_settings
from tf2hlo.xla.exchange.custom_calls.functions import FUNCTIONS, apply_function
from tf2hlo.xla.exchange.custom_calls.table import STATEFUL
from tf2hlo.xla.ir.builder import XlaBuilder, XlaOp
from tf2hlo.xla.ir.computation import Computation, HloModule
from tf2hlo.xla.ir.errors import HloError
from tf2hlo.xla.ir.text import foreign, parser
from tf2hlo.xla.ir.text.attributes import Attributes

_WITHOUT_EFFECT = "api_version custom_call_has_side_effect operand_layout_constraints schedule"


def parse_hlo(text: str) -> HloModule:
    return parser.parse_hlo(text, _READERS)


def _custom_call(b: XlaBuilder, operands: list[XlaOp], given: Attributes) -> XlaOp:
    target, shapes = given.take("custom_call_target", str), given.result.elements
    for name in _WITHOUT_EFFECT.split():
        given.text(name, "")
    callees = given.take("called_computations", tuple[Computation, ...], ())
    if "to_apply" in given.texts:
        callees = (given.take("to_apply", Computation),)
    settings = parse_settings(given.text("backend_config", ""))
    call = CustomCall(b, target, [given.result] if shapes is None else shapes, settings, callees)
    results = build_custom_call(call, operands)
    return results[0] if shapes is None else b.tuple(results)


def _function(name: str, b: XlaBuilder, operands: list[XlaOp], given: Attributes) -> XlaOp:
    return apply_function(name, foreign.trimmed(b, operands))


def _stateful(b: XlaBuilder, operands: list[XlaOp], given: Attributes) -> XlaOp:
    raise HloError(STATEFUL)


_READERS: dict[str, foreign.Reader] = {
    **foreign.READERS,
    **{name: functools.partial(_function, name) for name in FUNCTIONS},
    "custom-call": _custom_call,
    "rng": _stateful,
    "rng-get-and-update-state": _stateful,
}
