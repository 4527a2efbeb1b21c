"""Compares a backend with the evaluator on a random module."""

import contextlib
import os
from unittest import mock

import numpy as np

from tests.fuzz.cases import Outcome, is_inexact, jittered, judge
from tests.fuzz.hlo_programs import random_module
from tf2hlo import xla
from tf2hlo.xla.analysis.evaluator.frame import Frame
from tf2hlo.xla.cpu.target import supported_targets
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.instructions.reductions import associative_op
from tf2hlo.xla.options import changed_options

_OPTIONAL = "loop-rules remove-checks merge-products tidy-loops blocks merge-siblings"
PASSES = {
    "on": {},
    # Simplification and expansion stay, since they remove what no backend can run.
    "off": {"disabled_passes": frozenset(_OPTIONAL.split()), "fusion_depth": 0},
    # What is meant for large arrays happens to small ones.
    "eager": {
        "run_terms": 3,
        "runs_per_carry": 2,
        "amx_bf16_sizes": (1, 1, 1),
        "blocked_array_bytes": 2048,
        "block_bytes": 1100,
        "dynamic_block_rows": 30,
        "reduction_block_elements": 24,
        "rescheduled_peak_bytes": 0,
        "unrolled_axis_operations": 0,
        "sibling_bytes": 1,
        "tiled_transpose_elements": 0,
        "gpu_tiled_products": 0,
    },
}
_EXACT = {"abs", "negate", "real", "imag", "complex", "floor", "ceil", "sign", "remainder"}
_EXACT |= {"round-nearest-afz", "round-nearest-even", "maximum", "minimum"}
_EXACT_IF_REAL = {"add", "subtract", "multiply", "divide", "sqrt"}
_FOLDS = hlo.Reduce | hlo.ReduceWindow | hlo.Scan


class _DisturbedFrame(Frame):
    """Varies all that the backends are free in: rounding, and the signs of NaNs and some zeros."""

    def __init__(self, rng):
        super().__init__({})
        self.rng = rng

    def evaluate(self, x, operands):
        y = super().evaluate(x, operands)
        if x.shape.is_tuple or not is_inexact(y.dtype):
            return y
        op = associative_op(x.to_apply) if isinstance(x, _FOLDS) else None
        is_real = all(operand.shape.dtype.kind != "c" for operand in x.operands[:1] if op is None)
        if op == "add" or isinstance(x, hlo.Dot | hlo.Convolution | hlo.Fft):
            y = jittered(y, self.rng, sums=True)
        elif isinstance(x, hlo.Unary | hlo.Binary):
            op = x.op
            if not (is_real and op in _EXACT | _EXACT_IF_REAL):
                y = jittered(y, self.rng, sums=False)
        elif not (op or isinstance(x, hlo.Convert | hlo.Scatter | hlo.SelectAndScatter)):
            return y
        if y.dtype.kind == "c":  # Which part of a complex infinity is NaN is not specified.
            other = complex(*self.rng.choice([np.inf, np.nan], 2))
            y = np.where(np.isfinite(y), y, y.dtype.type(other))
        free = np.isnan(y) | ((y == 0) & (op in ("maximum", "minimum") or y.dtype.kind == "c"))
        is_negative = self.rng.random(y.shape) < self.rng.choice([0, 0.5, 1])
        return np.where(free & (np.signbit(y.real) != is_negative), -y, y)


def _outcome_of(function):
    try:
        return list(function())
    except xla.ExecutionError as error:
        if error.code == xla.ErrorCode.INTERNAL:
            raise
        return error.code.name


def _disturbed(module, arrays, rng):
    frame = _DisturbedFrame(rng)
    for parameter, array in zip(module.entry.parameters, arrays, strict=True):
        frame.bind(parameter.shape, array)
    with np.errstate(all="ignore"):
        return _outcome_of(lambda: frame.call(module.entry, *arrays))


def _settings(case):
    stream, targets = case.stream("settings"), list(supported_targets())
    return stream.choice(["on", "on", "off", "eager"]), stream.choice([targets[0], *targets])


@contextlib.contextmanager
def settings_for(case):
    passes, target = _settings(case)
    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, TF2HLO_CPU_TARGET=target))
        stack.enter_context(changed_options(**PASSES[passes]))
        yield


def describe_settings(case):
    return "passes {}, CPU target {}".format(*_settings(case))


def describe(case):
    module, arrays = random_module(case)
    lines = [describe_settings(case), module.to_text()]
    used = {operand for x in module.entry.instructions for operand in x.operands}
    with np.printoptions(threshold=24, linewidth=1000):
        for number, (x, array) in enumerate(zip(module.entry.parameters, arrays, strict=True)):
            lines += [f"argument {number}: {list(array.shape)} {array.ravel()}"] * (x in used)
    return "\n".join(lines)


def run(case, on_trial):
    """Calls `on_trial` once the reference has its answer."""
    module, arrays = random_module(case)
    want = _outcome_of(lambda: xla.compile(module, "interpreter")(*arrays))
    before = [array.tobytes() for array in arrays]
    on_trial()
    with settings_for(case):
        got = _outcome_of(lambda: xla.compile(module, case.backend)(*arrays))
    if before != [array.tobytes() for array in arrays]:
        return Outcome("mismatch", "an argument has changed")
    return judge(got, want, lambda rng: _disturbed(module, arrays, rng))
