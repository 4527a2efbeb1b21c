"""Every example runs, and prints what it promises."""

import runpy
import sys
from pathlib import Path

import pytest
import tensorflow as tf

ROOT = Path(__file__).parents[1]
PROMISES = {
    "demo.py": "tf2hlo agrees with TF",
    "dynamic_sizes.py": "compilations: 1",
    "keras_fit.py": "test accuracy: 1.00",
    "load_op.py": "100 rows: the op agrees with the model",
    "probability.py": "compilations: 1",
    "training_loop.py": "compilations: 1",
}
SLOW = {"demo.py", "load_op.py", "probability.py"}
RUN_ELSEWHERE = {
    "call_from_c.c": "tests/aot/test_c_library.py",
    "custom_kernel.py": "tests/kernels/test_registry.py",
    "generate_text.py": "tests/jit/test_generation.py",
    "two_workers.py": "tests/jit/test_distribute.py",
}


def test_no_example_is_left_out():
    found = {path.name for path in (ROOT / "examples").iterdir() if path.is_file()}
    assert found == {*PROMISES, *RUN_ELSEWHERE}
    for name, test in RUN_ELSEWHERE.items():
        assert f'"{name}"' in (ROOT / test).read_text()


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name in SLOW)) for name in PROMISES]
)
def test_example(name, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", [name])
    runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
    tf.random.set_seed(None)
    assert PROMISES[name] in capsys.readouterr().out
