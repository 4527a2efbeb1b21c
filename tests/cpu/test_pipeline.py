"""The options record, and the pipeline that runs the passes."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.cpu.oracle import assert_same, build
from tf2hlo import xla
from tf2hlo.xla.cpu.options import cpu_options
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.options import CompilerOptions, changed_options, options
from tf2hlo.xla.passes.pipeline import Pipeline, computation_pass
from tf2hlo.xla.stages import compilation

X = np.arange(12000, dtype="f4").reshape(100, 120) / 1e4
MODULE = xla.HloModule("siblings", build(lambda b, x: [b.exp(x), b.tanh(x)], [X]))


def test_equal_options_have_one_repr_and_survive_pickling():
    first, second = (
        cpu_options(MODULE, CompilerOptions(disabled_passes=names, dump_dir=folder))
        for names, folder in (({"licm", "merge-dots"}, ""), (["merge-dots", "licm", "licm"], "x"))
    )
    assert repr(first) == repr(second) == repr(pickle.loads(pickle.dumps(first)))
    assert (first.precision, first.target is None) == ("highest", False)


def test_options_stay_in_their_thread():
    with changed_options(run_terms=3), ThreadPoolExecutor(1) as pool:
        assert options().run_terms == 3
        assert pool.submit(options).result() == CompilerOptions()


def test_a_pass_is_switched_off_and_the_cache_knows(disk_cache_folder):
    for names, kernels in (([], "1 kernels"), (["fuse-siblings"], "2 kernels")):
        executable = xla.compile(MODULE, "cpu", CompilerOptions(disabled_passes=names))
        assert kernels in executable.explain()
        assert_same(executable(X), [np.exp(X), np.tanh(X)])


@pytest.mark.parametrize(
    ("name", "cause"), [("fuse", "needs the pass 'fuse'"), ("lcim", "has no pass 'lcim'.* licm")]
)
def test_a_pass_that_cannot_be_switched_off(name, cause):
    with pytest.raises(ValueError, match=cause):
        xla.compile(MODULE, "cpu", CompilerOptions(disabled_passes=[name]))


def test_a_pass_is_timed_and_verified():
    @computation_pass("reverse")
    def reverse(c, options):
        return Computation(c.name, c.parameters, c.instructions[::-1], c.root)

    with compilation("test") as times, pytest.raises(xla.HloError, match="invalid after 'reverse'"):
        Pipeline(reverse).run(MODULE, CompilerOptions(verify_passes=True))
    assert "reverse" in times
