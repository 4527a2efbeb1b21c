"""The evaluator's value lies inside the inferred interval, for random expressions.

TF2HLO_TEST_EXPRESSIONS sets how many are tried.
"""

import os
import random

import numpy as np

from tests.xla.random_expressions import FLOATS, INTEGERS, Expressions
from tf2hlo import xla
from tf2hlo.xla.analysis.symbolic import resolve_sizes
from tf2hlo.xla.ir import dims, dtypes

EXPRESSIONS = int(os.environ.get("TF2HLO_TEST_EXPRESSIONS", 5000))
PER_PROGRAM = 100
RUNS = 2


def holds(element, value, sizes):
    if element.value is not None and not isinstance(element.value, int):
        return element.value.tobytes() == value.tobytes() or np.isnan([element.value, value]).all()
    number = value.item()
    if number != number:
        return element.nan
    return (
        element.lower <= number <= element.upper
        and (element.size is None or dims.substitute(element.size, sizes) == number)
        and (element.ceiling is None or dims.substitute(element.ceiling, sizes) >= number)
    )


def test_values_lie_inside_their_intervals():
    bounded = 0
    for seed in range(EXPRESSIONS // PER_PROGRAM):
        rng = random.Random(seed)
        program = Expressions(rng, [*rng.sample(INTEGERS, 2), *rng.sample(FLOATS, seed % 3)])
        ops = [program.step() for _ in range(PER_PROGRAM)]
        inference = xla.ValueInference(program.b)
        facts = [inference.facts(op) for op in ops]
        bounded += sum(f.exact is None and f.hull.upper - f.hull.lower < 200 for f in facts)
        run = xla.compile(program.b.build(program.b.tuple(ops)), backend="interpreter")
        for _ in range(RUNS):
            sizes, arguments = program.arguments()
            for op, known, values in zip(ops, facts, run(*arguments), strict=True):
                elements = known.elements() if op.shape.is_static else [known.hull] * values.size
                for element, value in zip(elements, values.flat, strict=True):
                    assert holds(element, value, sizes), (seed, op, element, value, sizes)
    assert bounded > EXPRESSIONS / 5, "too few intervals say anything"


def test_resolved_sizes_equal_the_values():
    finished, programs = 0, EXPRESSIONS // PER_PROGRAM
    for seed in range(programs):
        rng = random.Random(seed)
        types = [dtypes.S32, rng.choice([dtypes.S64, dtypes.U8, dtypes.U32, dtypes.F32])]
        program = Expressions(rng, types, largest_size=2**32 if seed % 4 == 0 else 1000)
        b, inference = program.b, xla.ValueInference(program.b)
        ops = [program.step() for _ in range(30)]
        ops = [op for op in ops if dtypes.is_integer(op.dtype) and op.shape.is_static]
        pairs = [b.tuple([op, b.size_vector(resolve_sizes(inference, op), "i8")]) for op in ops]
        run = xla.compile(b.build(b.tuple(pairs)), backend="interpreter")
        for _ in range(RUNS):
            try:
                results = run(*program.arguments()[1])
            except xla.ExecutionError as error:
                assert "overflows int32" in str(error) or "division by zero" in str(error), seed
                continue
            finished += 1
            for op, (values, sizes) in zip(ops, results, strict=True):
                assert values.ravel().tolist() == sizes.tolist(), (seed, op)
    assert finished > programs * RUNS / 2
