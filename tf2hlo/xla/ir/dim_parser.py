"""Reads sizes from text."""

import math
from collections.abc import Mapping

from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.dims import Dim, Symbol
from tf2hlo.xla.ir.errors import HloError
from tf2hlo.xla.ir.scanner import inside, parse_int, shown, split


def parse_size(text: str, symbols: Mapping[str, Symbol]) -> Dim:
    """One size of a shape."""
    if text == "?" or text.startswith("<="):
        return dims.new_size(upper=math.inf if text == "?" else parse_int(text[2:].strip()))
    size = parse_dim(text, symbols)
    if isinstance(size, int) and size >= 2**63:
        raise HloError(f"the size {size} does not fit 64 bits")
    return size


def parse_dim(text: str, symbols: Mapping[str, Symbol]) -> Dim:
    """Reads what `dims.to_text` writes."""
    if text.isdigit():
        return parse_int(text)
    terms = split(text.removeprefix("-"), "+") or [""]
    total: Dim = 0
    for place, term in enumerate(terms):
        for inner, piece in enumerate(split(term, "-") or [""]):
            value = dims.product(_parse_factor(f, symbols) for f in split(piece, "*") or [""])
            total += -value if inner or (not place and text.startswith("-")) else value
    return total


def _parse_factor(text: str, symbols: Mapping[str, Symbol]) -> Dim:
    if text.isdigit():
        return parse_int(text)
    if text in symbols:
        return symbols[text].dim
    function, opening, rest = text.partition("(")
    if function not in dims.FUNCTIONS:
        raise HloError(f"expected a number or a declared size, found {shown(text)}")
    args = [parse_dim(piece, symbols) for piece in split(inside(opening + rest, "()"))]
    if len(args) < 1 + (function != "max") or (function == "floordiv" and len(args) > 2):
        raise HloError(f"{shown(text)} has the wrong number of arguments")
    return dims.unsimplified(function, args)
