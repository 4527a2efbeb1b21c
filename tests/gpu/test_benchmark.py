"""The GPU's benchmarks run from end to end, and their figures mean what they say."""

import importlib
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmark.gpu_workloads import Workload, stored_workloads
from tests.gpu.devices import BACKEND

FOLDER = Path(__file__).parents[2] / "benchmark"


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    return importlib.import_module


@pytest.mark.parametrize(
    ("name", "precision", "launches", "moved", "peak", "flops"),
    [
        ("matmul", "default", 1, 3 * 2**22, 2**22, (2**31, 2**31)),
        ("matmul", "highest", 1, 3 * 2**22, 2**22, (2**31, 0)),
        ("heat_stencil", "default", 50, 50 * 2 * 2**20, 2 * 2**20, (0, 0)),
    ],
)
def test_the_traffic_of_a_call(script, name, precision, launches, moved, peak, flops):
    traffic = script("gpu_traffic").Traffic(Workload(name, precision).module)
    assert (traffic.launches, traffic.bytes_moved, traffic.flops()) == (launches, moved, flops)
    assert peak <= traffic.peak_bytes <= peak + 1024
    assert not traffic.has_guesses


def test_a_size_that_the_data_decide_is_marked(script):
    assert script("gpu_traffic").Traffic(Workload("masked_loss", "default").module).has_guesses


@pytest.mark.parametrize("precision", ["default", "highest", "high"])
def test_xla_gets_the_same_precision(precision):
    text = Workload("train_cnn", precision).xla_text
    assert text.count("operand_precision=") == text.count(f"{{{precision},{precision}}}") > 0


@pytest.mark.parametrize(
    ("name", "precision", "scale", "token", "agrees"),
    [
        ("matmul", "default", 1.01, 8, True),
        ("matmul", "default", 1.1, 7, False),
        ("matmul", "default", np.nan, 7, False),
        ("matmul", "highest", 1.0001, 7, True),
        ("matmul", "highest", 1.01, 7, False),
        ("matmul", "highest", 1, 8, False),
        ("attention_bfloat16", "highest", 1.01, 7, True),
        ("black_scholes", "default", 1.01, 7, False),
    ],
)
def test_the_tolerance_follows_the_arithmetic(script, name, precision, scale, token, agrees):
    gpu = script("gpu")
    ours, theirs = (([], [np.float32([x, x]), np.int32(n)]) for x, n in ((scale, token), (1, 7)))
    tolerance = gpu.tolerance_of(Workload(name, precision))
    assert gpu.compared(ours, theirs, tolerance)["agrees"] == agrees


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["default", "highest"])
def test_small_workloads_are_exported_and_agree_with_xla(script, tmp_path, precision):
    pytest.importorskip("tensorflow")
    pytest.importorskip("jax")
    workloads, attention = script("workloads").WORKLOADS, script("attention_workloads").ATTENTION
    programs = {
        "matmul": workloads["matmul"](side=128),
        "train_mlp": workloads["train_mlp"](batch=8, width=16),
        "attention": attention["attention_grad_bfloat16"](length=16, batch=1, heads=2),
    }
    for name, program in programs.items():
        script("export_hlo").export(program, tmp_path / f"{name}.json.xz")
    options = ["--folder", tmp_path, "--backend", BACKEND, "--precision", precision]
    options += ["--seconds", "0.01", "--json", tmp_path / "report"]
    subprocess.run([sys.executable, FOLDER / "gpu.py", *options], check=True)
    reports = json.loads((tmp_path / "report").read_text())
    assert reports.keys() == stored_workloads(tmp_path).keys() == programs.keys()
    assert all(report["tf2hlo"]["agrees"] and report["xla"]["ms"] for report in reports.values())
    if BACKEND == "gpu-emulator":  # XLA then runs on the CPU, which has no TF32.
        assert (reports["matmul"]["tf2hlo"]["error"] > 1e-5) == (precision == "default")
