"""A kernel that looks ahead for rows reads no index beyond the last, and changes no result."""

import numpy as np
import pytest

from tests.cpu.oracle import build, check, random_array
from tf2hlo.xla.lib.indexing import put, take

PROGRAMS = {
    "gather": lambda b, table, rows: take(table, rows),
    "gather by a gather": lambda b, table, rows: take(table, take(rows, rows)),
    "scatter": lambda b, table, rows: put(table, rows, take(table, rows % 3), "add"),
    "padded gather": lambda b, table, rows: b.pad(take(table, rows), 0, [(2, 40, 0), (0, 0, 0)]),
}


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize("count", [2, 70])
@pytest.mark.parametrize("name", PROGRAMS)
def test_rows_are_prefetched(name, count, symbolic, set_options, tmp_path):
    set_options(cached_table_bytes=0, guard_pages=True, dump_dir=str(tmp_path))
    rng = np.random.default_rng(0)
    arrays = [random_array(rng, (50, 37)), rng.integers(-5, 55, count)]
    check(build(PROGRAMS[name], arrays, symbolic), arrays)
    assert any("llvm.prefetch" in x.read_text() for x in tmp_path.glob("*.ll"))


def test_a_table_that_fits_the_cache_is_not(set_options, tmp_path):
    set_options(dump_dir=str(tmp_path))
    arrays = [np.ones((50, 37), "f4"), np.arange(70)]
    check(build(PROGRAMS["gather"], arrays), arrays)
    (code,) = tmp_path.glob("*.ll")
    assert "llvm.prefetch" not in code.read_text()
