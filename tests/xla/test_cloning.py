import numpy as np
import pytest

from tests.cpu.oracle import build
from tf2hlo import xla
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.cloning import replace_instructions

X = np.float32([1, 2, 3])
REPLACEMENTS = {
    "an operand": (lambda x: x.operand, X),
    "new instructions": (lambda x: hlo.Unary("abs", hlo.Binary("add", *x.operands * 2)), 4 * X),
    "one that uses the old": (lambda x: hlo.Binary("multiply", x, x), X**4),
}


@pytest.mark.parametrize(("replacement", "want"), REPLACEMENTS.values(), ids=REPLACEMENTS)
def test_a_chain_of_replacements(replacement, want):
    old = build(lambda b, x: b.neg(b.neg(x)), [X])
    new = replace_instructions(old, {x: replacement(x) for x in old.instructions[1:3]})
    np.testing.assert_array_equal(xla.compile(new, "interpreter")(X)[0], want)
    assert all(users or x is new.root for x, users in new.users().items())
