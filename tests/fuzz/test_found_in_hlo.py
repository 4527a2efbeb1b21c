"""The smallest module for each fault that fuzzing has found."""

import numpy as np
import pytest

from tests.cpu.oracle import build
from tests.fuzz.data import COMPLEX_PAIRS
from tests.fuzz.hlo import judge_module
from tf2hlo import xla
from tf2hlo.xla.cpu.machine.target import supported_targets
from tf2hlo.xla.lib.indexing import flatten

NAN = np.nan
CASES = {
    "an epilogue of its own, in a wave": (
        lambda b, x, w: [b.tanh(b.dot(x, w)), b.exp(x)],
        (np.arange(128 * 128).reshape(128, 128) % 3 - 1).astype("f2"),
        np.eye(128, dtype="f2"),
    ),
    "complex extrema of NaN": (
        lambda b, x, y: [b.max(x, y), b.min(x, y)],
        np.complex64([NAN, complex(1, NAN), 1, 1, 3]),
        np.complex64([2, 2, NAN, complex(2, NAN), complex(2, NAN)]),
    ),
    "complex order with an imaginary NaN": (
        lambda b, x, y: [x > y, x <= y, x.eq(y), x.ne(y)],
        np.complex64([complex(3, NAN), complex(2, NAN), 1, NAN, 2]),
        np.complex64([2, 2, complex(2, NAN), 1, 2]),
    ),
    "complex functions at infinity": (
        lambda b, x, y: [x / y, x**y, b.rsqrt(x), b.logistic(x), b.sign(x), b.expm1(x)],
        *COMPLEX_PAIRS,
    ),
    "a last block that is shorter, of scattered elements": (
        lambda b, x: b.reduce_with("add", flatten(b.transpose(x, [1, 0])), [0]),
        np.arange(401 * 400, dtype=np.int32).reshape(401, 400),
    ),
    "a long complex sum, which drifts in one accumulator": (
        lambda b, x: b.reduce_with("add", x, [0, 1]),
        np.full((64, 348), 2 / 3 - 1j / 3, np.complex64),
    ),
    "long complex extrema, which start from an identity": (
        lambda b, x: [b.reduce_with(op, x, [0]) for op in ("maximum", "minimum")],
        np.complex64(np.arange(40_000) % 7 - 1j * np.arange(40_000)),
    ),
    **{
        f"wide loads of {width} that are masked for padding and for the end": (
            lambda b, x, edges=edges: b.transpose(b.pad(x, 0, [(0, 0), edges]), [1, 0]),
            np.arange(700.0 * width).reshape(700, width),
        )
        for width, edges in ((5, (0, 13)), (9, (9, 0)), (17, (1, 1)))
    },
}


@pytest.mark.parametrize("symbolic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize("target", [*supported_targets(), "gpu-emulator"])
@pytest.mark.parametrize("name", CASES)
def test_agrees_with_the_evaluator(name, target, symbolic, monkeypatch):
    monkeypatch.setenv("TF2HLO_GUARD_PAGES", "1")
    backend = target if target == "gpu-emulator" else "cpu"
    if backend == "cpu":
        monkeypatch.setenv("TF2HLO_CPU_TARGET", target)
    body, *arrays = CASES[name]
    program = build(body, arrays, symbolic)
    module = xla.HloModule(program.name, program)
    assert judge_module(xla.compile(module, backend)(*arrays), module, arrays) == ("agrees", "")
