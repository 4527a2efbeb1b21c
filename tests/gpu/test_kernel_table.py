"""The table of kernels on the GPU, and through NVIDIA's assembler.

An even share of the rows runs. TF2HLO_TEST_ROWS=all takes the rest too.
"""

import os
import zlib

import pytest

pytest.importorskip("tensorflow")

from tests.gpu.assembler import assemble
from tests.gpu.devices import BACKEND
from tests.kernels.harness import families, rows
from tf2hlo.xla.gpu.codegen.ptx import ARCHITECTURES

CHOSEN = os.environ["FAMILIES"].split(",") if "FAMILIES" in os.environ else families()
ALL_ROWS = os.environ.get("TF2HLO_TEST_ROWS") == "all"


def share(quick, slow, takes=lambda row: True):
    """One case in `quick`, and in CI one in `slow`. By name, so that a new row moves no other."""
    for family in CHOSEN:
        for row in filter(takes, rows(family)):
            for sizes in ("static", "dynamic")[: 1 + (row.dynamic and bool(row.args))]:
                name = "-".join(filter(None, [family, row.ops[0], row.id, sizes]))
                number = zlib.crc32(name.encode())
                if ALL_ROWS or number % quick == 0:
                    yield pytest.param(row, sizes == "dynamic", id=name)
                elif number % slow == 0:
                    yield pytest.param(row, sizes == "dynamic", id=name, marks=pytest.mark.slow)


@pytest.mark.parametrize(("row", "dynamic"), list(share(quick=60, slow=12)))
def test_agrees_with_tensorflow(row, dynamic):
    row.check(BACKEND, dynamic)


@pytest.mark.parametrize(("row", "dynamic"), list(share(240, 48, lambda row: not row.raises)))
def test_ptxas_accepts(row, dynamic):
    program, _ = row._compile(dynamic)
    for architecture in ARCHITECTURES:
        assemble(program.result.module, architecture)
