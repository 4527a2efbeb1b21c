"""NVIDIA's assembler takes the workloads' kernels at full size, and spills no register."""

import pytest

from benchmark.gpu_workloads import FOLDER, SUFFIX, Workload
from tests.gpu.assembler import assemble, assemble_ptx
from tf2hlo.xla.codegen.script import script
from tf2hlo.xla.gpu.codegen import threads
from tf2hlo.xla.gpu.codegen.kernel import Buffer, launch, new_module
from tf2hlo.xla.gpu.codegen.ptx import ARCHITECTURES, compile_ptx
from tf2hlo.xla.gpu.compiler import ptx_of
from tf2hlo.xla.gpu.runtime.transfers import transfer_kernels
from tf2hlo.xla.ir import dtypes

NAMES = sorted(path.name.removesuffix(SUFFIX) for path in FOLDER.glob(f"*{SUFFIX}"))
QUICK = {"matmul", "norm_gelu_softmax", "message_passing"}


def workload(name, *others):
    return pytest.param(name, *others, marks=() if name in QUICK else pytest.mark.slow)


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@pytest.mark.parametrize(
    ("name", "precision"),
    [
        *(workload(name, "highest") for name in NAMES),
        *(workload(name, "high") for name in ("message_passing", "train_cnn")),
    ],
)
def test_a_workload_spills_nothing(name, precision, architecture):
    assert assemble(Workload(name, precision).module, architecture) == {}


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_the_runtimes_own_kernels(architecture):
    transfer_kernels(module := new_module())
    assert assemble_ptx(compile_ptx(module.text(), architecture), architecture) == {}


def test_no_argument_is_read_before_the_last_kernel_has_finished():
    """ptxas may move an `ld.global.nc` anywhere."""
    ptx = ptx_of(Workload("norm_gelu_softmax", "highest").module, "sm_90")
    assert 0 < ptx.find("griddepcontrol.wait") < ptx.find("ld.global")
    assert "ld.global.nc" not in ptx


@script
def _between_like_branches(x, meet):
    is_first = threads.thread() == 0
    if is_first:
        x[0] = x[1]
    value = meet(threads.thread())
    if is_first:
        x[2] = value


@pytest.mark.parametrize(
    ("instruction", "meet"),
    [
        ("bar.sync", lambda thread: threads.barrier() or thread),
        ("shfl.sync", lambda thread: threads.shuffle(thread, 5)),
        ("vote.sync", lambda thread: threads.ballot(thread > 5)),
    ],
)
def test_threads_still_meet_at_one_place_after_optimisation(instruction, meet):
    """LLVM would like to join the two branches, with a copy of what lies between in each."""
    launch(module := new_module(), _between_like_branches, 1, 64, Buffer(0, dtypes.S32), meet)
    assert compile_ptx(module.text(), "sm_90").count(instruction) == 1


def crowded(registers):
    """A kernel that holds 64 words at once, and may use so many registers."""
    loads = [f"ld.volatile.global.u32 %r{i}, [%at+{4 * i}];" for i in range(64)]
    stores = [f"st.volatile.global.u32 [%at], %r{i};" for i in range(64)]
    head = ".version 8.1\n.target sm_80\n.address_size 64\n.entry crowded(.param .u64 p)"
    start = ".reg .b32 %r<64>; .reg .b64 %at; ld.param.u64 %at, [p];"
    return "\n".join([head, f".maxnreg {registers}", "{", start, *loads, *stores, "}"])


def test_spills_and_bad_text_are_noticed():
    assert assemble_ptx(crowded(128), "sm_80") == {}
    assert assemble_ptx(crowded(32), "sm_80").keys() == {"crowded"}
    with pytest.raises(AssertionError, match="frobnicate"):
        assemble_ptx(crowded(32).replace("st.volatile", "frobnicate"), "sm_80")
