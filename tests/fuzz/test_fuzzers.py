"""A quick share of the fuzzers, and proof that they notice faults."""

import dataclasses
import functools
import os
import signal

import pytest

from tests.fuzz import hlo
from tests.fuzz.campaign import KINDS, run_cases, tally
from tests.fuzz.cases import Case, Outcome, shrink
from tests.fuzz.hlo_programs import random_module
from tests.fuzz.settings import LOWERED
from tests.fuzz.worker import Worker
from tf2hlo.xla.ir import instructions
from tf2hlo.xla.options import CompilerOptions
from tf2hlo.xla.passes.pipeline import Pipeline, rewrite_pass
from tf2hlo.xla.passes.rewrite import Rules


@pytest.mark.parametrize(
    ("kind", "backend", "count"),
    [
        ("hlo", "cpu", 40),
        ("tf", "cpu", 30),
        pytest.param("hlo", "gpu-emulator", 40, marks=pytest.mark.slow),
        pytest.param("tf", "gpu-emulator", 20, marks=pytest.mark.slow),
    ],
)
def test_random_programs_agree(kind, backend, count):
    reports = []
    counts = tally(run_cases(Case(KINDS[kind], 0, backend), count, 1, reports.append))
    assert counts["agrees"] == count, "\n".join(reports)


def test_a_wrong_rewrite_is_found_and_shrunk():
    broken = Rules()
    broken(instructions.Reverse)(lambda x: x.operand)
    wrong = Pipeline(rewrite_pass("wrong", broken))

    def reverses(case):
        return " reverse(" in random_module(case)[0].to_text()

    def fails(case):
        prepare = functools.partial(wrong.run, options=CompilerOptions())
        return hlo.run(case, lambda: None, prepare).status == "mismatch"

    cases = (Case(KINDS["hlo"], seed, "cpu") for seed in range(500))
    case = next(x for x in cases if x.step_count in (3, 4) and reverses(x) and fails(x))
    smaller = shrink(case, fails)
    assert fails(smaller)
    assert len(smaller.results) == 1
    assert smaller.largest_size < 10


def run(case, on_trial):
    """This module is also a kind of case, whose seed is a signal that it sends itself."""
    on_trial()
    os.kill(os.getpid(), case.seed)
    return Outcome("agrees")


def test_the_worker_outlives_a_crash_and_a_hang():
    harmless = Case(__name__, 0)
    with Worker() as worker:
        for number, status in ((signal.SIGKILL, "crash"), (signal.SIGPROF, "hang"), (0, "agrees")):
            assert worker.run(dataclasses.replace(harmless, seed=number)).status == status


@pytest.mark.parametrize(("skipped", "failures"), [(0, 0), (2, 0), (3, 1)])
def test_a_campaign_that_skips_too_many_fails(skipped, failures):
    outcomes = [Outcome("skipped", "why")] * skipped + [Outcome("agrees")] * (100 - skipped)
    assert tally(outcomes)["failures"] == failures


def test_every_threshold_is_lowered():
    names = {field.name for field in dataclasses.fields(CompilerOptions)}
    filled_in = {"precision", "target", "autotune", "guard_pages", "dump_dir"}
    switches = {"disabled_passes", "verify_passes", "fusion_depth", "winograd_tile"}
    switches |= {"light_kernel_cycles", "tf32", "deterministic"}
    costly = {"llvm_worker_bytes"}  # Each case would start processes.
    assert names.difference(*LOWERED) == filled_in | switches | costly
