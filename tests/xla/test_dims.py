"""Symbolic sizes agree with integer arithmetic."""

import math
import operator
import random

import pytest

from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.dim_parser import parse_dim
from tf2hlo.xla.ir.dims import Symbol

SYMBOLS = [Symbol("a"), Symbol("b", 1, 9), Symbol("c", -6, 6), Symbol("d", -math.inf, 3)]
A, B, C, D = (symbol.dim for symbol in SYMBOLS)
OPERATIONS = [
    *((f, f) for f in (operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod)),
    (dims.maximum, max),
    (dims.minimum, min),
]


def random_size(rng, points, depth):
    """An expression, and its value at each point."""
    if not depth or rng.random() < 0.15:
        if rng.random() < 0.4:
            constant = rng.randint(-4, 8)
            return constant, [constant] * len(points)
        symbol = rng.choice(SYMBOLS)
        return symbol.dim, [point[symbol] for point in points]
    (a, xs), (b, ys) = (random_size(rng, points, depth - 1) for _ in range(2))
    symbolic, concrete = rng.choice(OPERATIONS)
    if concrete in (operator.floordiv, operator.mod) and 0 in ys:
        return a, xs
    return symbolic(a, b), list(map(concrete, xs, ys))


def random_sizes(seed, count=400):
    rng = random.Random(seed)
    for _ in range(count):
        points = [
            {s: rng.randint(max(s.lower, -12), min(s.upper, 12)) for s in SYMBOLS} for _ in range(5)
        ]
        yield points, random_size(rng, points, 3), random_size(rng, points, 2)


def test_substitution_evaluates():
    for points, (size, values), _ in random_sizes(0):
        for point, value in zip(points, values, strict=True):
            partly = dims.substitute(size, {SYMBOLS[0]: point[SYMBOLS[0]]})
            assert dims.substitute(size, point) == dims.substitute(partly, point) == value, size


def test_bounds_hold():
    for _, (size, values), _ in random_sizes(1):
        lower, upper = dims.bounds(size)
        assert lower <= min(values) <= max(values) <= upper, size


def test_what_is_proved_is_true():
    proved = 0
    for _, (a, xs), (b, ys) in random_sizes(2):
        if dims.at_least(a, b):
            proved += 1
            assert all(map(operator.ge, xs, ys)), (a, b)
        if (equal := dims.compare(a, b)) is not None:
            assert set(map(operator.eq, xs, ys)) == {equal}, (a, b)
    assert proved > 20


def test_text_gives_the_same_size_and_bounds():
    for _, (size, _), _ in random_sizes(3):
        parsed = parse_dim(str(size), {symbol.name: symbol for symbol in SYMBOLS})
        assert (parsed, dims.bounds(parsed)) == (size, dims.bounds(size))


@pytest.mark.parametrize(
    ("size", "simplified"),
    [
        ((A + B) * (A - B), A * A - B * B),
        (A * B * 6 // (B * 2), A * 3),
        ((A * 4 + 3) // 2, A * 2 + 1),
        (A // 2 // 3, A // 6),
        (A * 8 % 4, 0),
        (dims.ceildiv(A * 2, 2), A),
        (dims.maximum(A, 0), A),
        (dims.minimum(B, 9, A + B), B),
        (dims.broadcast(1, A, A), A),
        (dims.broadcast(A, 5), 5),
    ],
    ids=str,
)
def test_equal_sizes_have_one_form(size, simplified):
    assert size == simplified


def test_equality_has_three_answers():
    assert [dims.compare(B, other) for other in (B, 10, 3, A)] == [True, False, None, None]


def test_python_cannot_branch_on_a_size():
    with pytest.raises(TypeError, match="known only at run time"):
        bool(A)
