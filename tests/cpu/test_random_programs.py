"""Set TF2HLO_TEST_SEEDS=FIRST:LAST to try more."""

import os

import pytest

from tests.cpu.oracle import check
from tests.cpu.random_programs import random_program

SEEDS = range(*map(int, os.environ.get("TF2HLO_TEST_SEEDS", "0:200").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
def test_agrees_with_the_evaluator(seed):
    check(*random_program(seed))
