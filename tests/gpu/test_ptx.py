"""NVIDIA's assembler takes the workloads' kernels at full size, and spills no register."""

import re

import pytest

from benchmark.gpu_workloads import FOLDER, SUFFIX, Workload
from tests.cpu import test_attention, test_gemm, test_weights
from tests.gpu.assembler import assemble, assemble_ptx
from tests.gpu.oracle import module_of
from tests.gpu.test_attention import with_dropout
from tests.gpu.test_gemm import dense_layer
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


def four_bit_layer(b, x, packed):
    return b.dot(
        x, test_weights.unpacked(b, test_weights.signed_nibbles, packed, 1).astype(x.dtype)
    )


def batched(b, x, y):
    """Its batch has two strides, so cuBLAS cannot take it."""
    return b.dot_general(x, y, ([3], [3]), ([0, 2], [0, 2]))


CONVOLUTION = test_gemm.convolve(test_gemm.LAST, test_gemm.PADDED, 1, 1)
FILTER_GRADIENT = test_gemm.convolve(test_gemm.FILTER_GRADIENT, test_gemm.PADDED, 1, 1)
PRODUCTS = {
    "dense layer": (dense_layer, [(4096, 1024), (1024, 4096), (4096,)]),
    "batched": (batched, [(8, 512, 16, 64)] * 2),
    "convolution": (CONVOLUTION, [(32, 56, 56, 128), (3, 3, 128, 128)]),
    "colours": (CONVOLUTION, [(32, 224, 224, 3), (3, 3, 3, 64)]),
    "filter gradient": (FILTER_GRADIENT, [(32, 28, 28, 128), (32, 28, 28, 256)]),
    "four bits": (four_bit_layer, [(128, 4096), (4096, 2048, "i1")]),
    "attention": (test_attention.with_gradient, [(8, 4096, 16, 64)] * 3),
    "wide attention": (test_attention.with_gradient, [(2, 1000, 16, 128)] * 3),
    "dropout": (with_dropout, [(8, 512, 12, 64)] * 3),
}
# The arrays' type, the architecture, and the instruction that has to multiply.
MULTIPLIERS = [
    ("bfloat16", "sm_80", "m16n8k16.row.col.f32.bf16.bf16"),
    ("float16", "sm_90", "m16n8k16.row.col.f32.f16.f16"),
    ("float32", "sm_90", "m16n8k8.row.col.f32.tf32.tf32"),
    ("float32", "sm_80", "m16n8k8.row.col.f32.tf32.tf32"),
    ("float16", "sm_75", "m16n8k8.row.col.f32.f16.f16"),
    ("float32", "sm_75", None),
]


@pytest.mark.slow
@pytest.mark.parametrize(("dtype", "architecture", "instruction"), MULTIPLIERS)
@pytest.mark.parametrize("name", PRODUCTS)
def test_products_use_their_own_mma_and_spill_nothing(name, dtype, architecture, instruction):
    body, shapes = PRODUCTS[name]
    specs = [x if isinstance(x[-1], str) else (*x, dtype) for x in shapes]
    ptx = ptx_of(module_of(body, specs, "high"), architecture)
    assert set(re.findall(r"mma\.sync\.aligned\.(\S+)\.f32 ", ptx)) == {instruction} - {None}
    assert assemble_ptx(ptx, architecture) == {}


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
