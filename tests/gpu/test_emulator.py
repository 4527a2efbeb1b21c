"""Faulty kernels, and what the emulator says of each."""

import numpy as np
import pytest

from tests.cpu.oracle import build
from tests.gpu.devices import ON_HARDWARE
from tests.gpu.launching import run_launches, run_script
from tf2hlo import xla
from tf2hlo.xla.codegen.script import script
from tf2hlo.xla.codegen.script_values import Pointer, lane, local_array
from tf2hlo.xla.gpu import compiler
from tf2hlo.xla.gpu.codegen import threads
from tf2hlo.xla.gpu.codegen.kernel import Buffer, Plan, launch, new_module
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.errors import ExecutionError

pytestmark = pytest.mark.skipif(ON_HARDWARE, reason="a GPU does not report these")
FAULTS = {}


def faulty(report):
    return lambda body: FAULTS.setdefault(script(body), report)


@faulty("thread 63 .* reads 4 bytes out of bounds, at offset 256 of 256 bytes of global memory")
def reads_past_the_end(x):
    x[0] = x[threads.thread() + 1]


@faulty("thread 0 .* writes 4 bytes out of bounds, at offset -4 ")
def writes_before_the_start(x):
    x[threads.thread() - 1] = 0


@faulty("atomically changes 4 bytes out of bounds")
def adds_past_the_end(x):
    x.atomic("add", 64, 1)


@faulty("out of bounds, at .*, where it has no memory")
def follows_a_wild_pointer(x):
    x[0] = Pointer.at(x.address + (1 << 40), dtypes.S32)[0]


@faulty("writes 4 bytes out of bounds, at offset 252 of 128 bytes of shared memory")
def overruns_shared_memory(x):
    threads.shared_array(dtypes.S32, 32)[threads.thread()] = x[0]


@faulty("out of bounds, at offset 252 of 16 bytes of an array of its own")
def overruns_a_local_array(x):
    local_array(dtypes.S32, 4)[threads.thread()] = x[0]


@faulty("reads 16 bytes of global memory at a misaligned address")
def loads_a_misaligned_vector(x):
    x[0] = lane(x.load(2, 4), 0)


@faulty("writes 8 bytes of shared memory at a misaligned address")
def stores_a_misaligned_word(x):
    (threads.shared_array(dtypes.S32, 4) + 1).view(dtypes.S64)[0] = x[0]


@faulty("a barrier that only some threads reach: thread 32 is at the end")
def waits_in_one_warp(x):
    if threads.thread() < 32:
        threads.barrier()


@faulty("a barrier that only some threads reach: thread .* is at a barrier elsewhere")
def waits_at_two_barriers(x):
    if threads.thread() % 2 == 0:
        threads.barrier()
    else:
        threads.barrier()


@faulty("a shuffle that only some threads reach")
def shuffles_in_some_lanes(x):
    if threads.thread() != 7:
        x[0] = threads.shuffle(x[1], 0)


@faulty("shared memory, which another thread reads with no barrier between")
def lacks_a_barrier(x):
    tile, t = threads.shared_array(dtypes.S32, 64), threads.thread()
    tile[t] = x[t]
    x[t] = tile[63 - t]


@pytest.mark.parametrize("body", FAULTS, ids=lambda body: body.__name__)
def test_a_fault_is_reported_with_its_kernel(body):
    with pytest.raises(ExecutionError, match=FAULTS[body]) as raised:
        run_script(body, 1, 64, np.zeros(64, np.int32))
    assert f"kernel {body.__name__}" in str(raised.value)


@script
def _shift_blocks(x):
    value = x[threads.block()]
    threads.barrier()
    x[threads.block() + 1] = value


def test_blocks_race_whatever_barriers_they_have():
    with pytest.raises(ExecutionError, match="writes global memory that another block reads"):
        run_script(_shift_blocks, 2, 1, np.zeros(3, np.int32))


@script
def _write_one_more(x):
    x[3] = 0


def test_an_array_ends_before_the_memory_that_holds_it(monkeypatch):
    def overrunning(kernel, module, target):
        return Plan((launch(module, _write_one_more, 1, 1, Buffer(1, dtypes.S32)),))

    monkeypatch.setattr(compiler, "loop_plan", overrunning)
    x = np.zeros(3, np.int32)
    for symbolic in (False, True):
        with pytest.raises(ExecutionError, match="out of bounds, at offset 12 of 12 bytes"):
            xla.compile(build(lambda b, x: x + 1, [x], symbolic), "gpu-emulator")(x)


@script
def _spread(x):
    x[0] = threads.shuffle(x[0], 0)


@pytest.mark.parametrize(
    ("written_for", "changes", "report"),
    [
        (2048, {}, "2048 threads in a block, and CUDA takes 1 to 1024"),
        (32, {"threads": 64}, "64 threads in a block, and was written for 32"),
        (32, {"blocks": 2**31}, "2147483648 blocks, more than a GPU takes"),
        (32, {"shared_bytes": 228 << 10}, "233472 bytes of shared memory"),
        (32, {"buffers": (0, 0, 0)}, "takes 1 arguments, and got 24 bytes"),
        (40, {}, "a shuffle that only some threads reach: its warp has 8"),
    ],
)
def test_a_launch_beyond_the_limits_is_refused(written_for, changes, report):
    module = new_module()
    valid = launch(module, _spread, 1, written_for, Buffer(0, dtypes.S32))
    with pytest.raises(ExecutionError, match=f"spread.*{report}"):
        run_launches(module, [valid._replace(**changes)], [np.zeros(1, np.int32)])


@script
def _read_too_early(x):
    tile = threads.shared_array(dtypes.F32, 2)
    tile[1] = 1.0
    threads.copy_async((tile + 1).value, x.value, 4, None)
    threads.commit_copies()
    threads.await_copies(1)
    x[0], x[1] = tile[0], tile[1]


def test_new_memory_and_unfinished_copies_hold_garbage():
    assert np.isnan(run_script(_read_too_early, 1, 1, np.zeros(2, np.float32))).all()
