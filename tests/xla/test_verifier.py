"""The verifier finds what a faulty pass might leave."""

import pytest

from tf2hlo import xla
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.dims import Symbol

N = Symbol("count")
X = hlo.Parameter(0, xla.Shape.parse("s64[]"))
Y = hlo.Parameter(1, xla.Shape.parse("f32[2]"))
SIZED = hlo.Parameter(1, xla.Shape.array("f4", [N.dim]))
DOUBLE_SIZED = hlo.Parameter(1, xla.Shape.array("f4", [2 * N.dim]))
NEGATED = hlo.Unary("negate", X)
DEFINITION, USE = hlo.DefineSize(X, N), hlo.SizeValue(N.dim, dtypes.S64)
DEFINING = xla.XlaComputation("defining", (X,), (X, DEFINITION, USE), USE)
USING = xla.XlaComputation("using", (X,), (X, USE), USE)
BRANCHING = hlo.Conditional(hlo.Convert(X, dtypes.S32), (X,), (DEFINING,), X.shape)


def module_of(*instructions, root=None, aliases=()):
    parameters = tuple(x for x in instructions if isinstance(x, hlo.Parameter))
    entry = xla.XlaComputation("main", parameters, instructions, root or instructions[-1])
    return xla.HloModule("test", entry, dict(aliases))


PAIR = hlo.Tuple((X, X))
FAULTS = {
    "does not come before it": module_of(X, hlo.Unary("abs", NEGATED), NEGATED),
    "listed twice": module_of(X, NEGATED, NEGATED),
    "the root is not one of": module_of(X, root=NEGATED),
    "it is not parameter 0": module_of(Y),
    "does not start with its parameters": module_of(X, NEGATED, Y),
    r"its operands give the shape f32\[2\]": module_of(X, Y, NEGATED.with_operands([Y])),
    "element types differ": module_of(X, Y, hlo.Binary("add", X, X).with_operands([X, Y])),
    "nothing defines the size count": module_of(X, USE),
    r"f32\[2\*count\].*nothing defines": module_of(X, DOUBLE_SIZED),
    "call.*nothing defines": module_of(X, hlo.Call((X,), USING)),
    "size-value.*nothing defines": module_of(X, BRANCHING.selector, BRANCHING, USE),
    "used before it is defined": module_of(X, USE, DEFINITION),
    "define-size.*defined twice": module_of(X, DEFINITION, hlo.DefineSize(X, N)),
    "call.*defined twice": module_of(X, hlo.Call((X,), DEFINING), hlo.Call((X,), DEFINING)),
    "in defining.*defined twice": module_of(X, SIZED, hlo.Call((X,), DEFINING)),
    "result 1 cannot overwrite argument 0": module_of(X, aliases={1: 0}),
    r"they are f32\[2\] and s64\[\]": module_of(X, Y, aliases={0: 0}),
    "two results overwrite the same": module_of(X, PAIR, aliases={0: 0, 1: 0}),
}


@pytest.mark.parametrize("message", FAULTS)
def test_faults(message):
    with pytest.raises(xla.HloError, match=message):
        xla.verify(FAULTS[message])


@pytest.mark.parametrize(
    "module",
    [
        module_of(X, hlo.Call((X,), DEFINING), USE),
        module_of(X, DEFINITION, hlo.Call((X,), USING)),
    ],
)
def test_sizes_pass_into_and_out_of_calls(module):
    assert xla.compile(module, "interpreter")(7) == 7
