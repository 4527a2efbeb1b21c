"""What a loop saves on every trip for its gradient, without the copies.

TF saves weights and whole `TensorArray`s, which costs it one handle each. Here a value that does
not change is kept once, outside the loop. Of a list, only the length and shape are kept: if a node
then asks for the elements, the graph is compiled again with nothing elided.
"""

from dataclasses import replace
from typing import cast

from tf2hlo.expression.base import OptionalValue, Tensor, XlaExpression
from tf2hlo.expression.layouts import TensorLayout
from tf2hlo.expression.lists import TensorList
from tf2hlo.expression.region import Region
from tf2hlo.expression.sums import zeros_like
from tf2hlo.xla.ir import dims


def residual_of(value: XlaExpression, region: Region) -> XlaExpression:
    """What to push onto a list in place of a value."""
    if isinstance(value, Tensor):
        return Tensor(region.hoisted(value.op))
    if isinstance(value, OptionalValue):
        return value.map(lambda component: residual_of(component, region))
    if not (isinstance(value, TensorList) and region.outer and region.elides_elements):
        return value
    value = value.settled(region)
    if not (isinstance(value.element, TensorLayout) and value.element.is_fixed):
        return value
    # What an inner loop pushed during this trip is what its gradient will pop.
    new_symbols = dims.symbols_of(value.length).difference(region.carried)
    if not value.has_holes and any(map(region.defines, new_symbols)):
        return value
    return replace(cast(TensorList, zeros_like(value, region)), is_elided=True)
