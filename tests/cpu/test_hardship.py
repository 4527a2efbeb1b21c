"""Forks, Ctrl-C and a lack of memory or disk. Each scenario runs in a process of its own."""

import os
import resource
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from tests.cpu.oracle import build, check, random_array
from tf2hlo import xla
from tf2hlo.xla.host import disk_cache
from tf2hlo.xla.lib import searching
from tf2hlo.xla.options import CompilerOptions

MB = 1 << 20
SCENARIOS = {}


def scenario(function):
    SCENARIOS[function.__name__] = function
    return function


def counting(b, limit):
    def body(state):
        count, limit = state.builder.untuple(state)
        return count + 1, limit

    init = b.tuple([b.constant(np.int64(0)), limit])
    more = b.computation("more", [init.shape], lambda s: s.builder.lt(*s.builder.untuple(s)))
    return b.untuple(b.while_(more, b.computation("body", [init.shape], body), init))[0]


def press_ctrl_c_once_busy():
    """Waits on CPU time, since a loaded machine may be slow to start the loop."""
    start = time.process_time()

    def press():
        while time.process_time() < start + 0.1:
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=press, daemon=True).start()


def assert_ctrl_c_stops(count_to):
    for _ in range(2):
        signal.signal(signal.SIGINT, signal.default_int_handler)  # As a notebook does.
        assert count_to(np.int64(5)) == 5
        press_ctrl_c_once_busy()
        with pytest.raises(KeyboardInterrupt):
            count_to(np.int64(2**62))


def assert_other_threads_finish(count_to):
    """Whether the main thread is idle or has a loop of its own."""
    limit = np.int64(2**32)
    for wait in (lambda: time.sleep(500), lambda: count_to(np.int64(2**62))):
        with ThreadPoolExecutor() as pool:
            other = pool.submit(count_to, limit)
            press_ctrl_c_once_busy()
            with pytest.raises(KeyboardInterrupt):
                wait()
            assert other.result() == limit


@scenario
def ctrl_c_stops_a_loop():
    executable = xla.compile(build(counting, [np.int64(0)]))
    assert_ctrl_c_stops(lambda limit: executable(limit)[0])
    assert_other_threads_finish(lambda limit: executable(limit)[0])


@scenario
def ctrl_c_stops_a_loop_whose_kernels_are_far_longer_than_they_seem():
    """The thousands of trips between two looks for Ctrl-C would outlast the scenario."""

    def body(b, limit, x):
        def trip(i, limit, x, total):
            c = i.builder
            rows = c.sin(x + c.broadcast_in_dim(total, x.dims, [0]))
            return i + 1, limit, x, c.reduce_with("maximum", rows, [1])

        x = b.refine(x, [8, x.dims[1]])
        state = [b.constant(np.int64(0)), limit, x, b.full([8], 0, "f4")]
        return searching.loop("slow", state, lambda i, limit, *_: i < limit, trip)[::3]

    x = np.ones((8, 1 << 23), np.float32)
    executable = xla.compile(build(body, [np.int64(0), x], symbolic=True))
    assert "machine code" in executable.explain()
    assert_ctrl_c_stops(lambda limit: executable(limit, x)[0])


@scenario
def ctrl_c_stops_all_parts_of_a_fork():
    def body(b, limit, h, w):
        def trip(state):
            count, limit, h, w = state.builder.untuple(state)
            return count + 1, limit, state.builder.tanh(state.builder.dot(h, w)), w

        init = b.tuple([b.constant(np.int64(0)), limit, h, w])
        more = b.computation(
            "more", [init.shape], lambda s: s.builder.lt(*s.builder.untuple(s)[:2])
        )
        return b.untuple(b.while_(more, b.computation("trip", [init.shape], trip), init))[::2]

    arrays = np.ones((32, 64), "f4"), np.ones((64, 64), "f4")
    executable = xla.compile(build(body, [np.int64(0), *arrays]))
    assert "insert" in executable.explain()
    assert_ctrl_c_stops(lambda limit: executable(limit, *arrays)[0])


@scenario
def ctrl_c_stops_a_loop_in_the_op():
    import tensorflow as tf

    import tf2hlo

    @tf2hlo.jit_compile
    def count_to(limit):
        return tf.while_loop(lambda i: i < limit, lambda i: [i + 1], [np.int64(0)])[0]

    for f in (count_to, tf.function(lambda limit: count_to(limit) + 0)):
        assert_ctrl_c_stops(lambda limit, f=f: f(tf.constant(limit)))
        assert_other_threads_finish(lambda limit, f=f: f(tf.constant(limit)))


@scenario
def a_handler_of_the_user_lets_the_loop_finish():
    executable, pressed, limit = xla.compile(build(counting, [np.int64(0)])), [], np.int64(2**29)
    signal.signal(signal.SIGINT, lambda *_: pressed.append(True))
    press_ctrl_c_once_busy()
    while not pressed:
        assert executable(limit)[0] == limit


@scenario
def children_forked_during_a_launch_run_and_compile():
    x = random_array(np.random.default_rng(0), (300, 300))
    executable = xla.compile(
        build(lambda b, x: b.tanh(b.dot(x, x)), [x]), options=CompilerOptions(threads=3)
    )
    (want,) = executable(x)

    def keep_busy():
        while True:
            executable(x)

    threading.Thread(target=keep_busy, daemon=True).start()  # It is still at work during exit.
    for number in range(8):
        if (child := os.fork()) == 0:
            status = 1
            try:
                np.testing.assert_array_equal(executable(x)[0], want)
                if not number:
                    check(build(lambda b, x: b.exp(x), [x]), [x])
                status = 0
            finally:
                os._exit(status)
        assert os.waitpid(child, 0)[1] == 0


def limit_memory(room):
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + room, resource.RLIM_INFINITY))


@scenario
def a_loop_that_outgrows_memory_raises_and_frees_it():
    def doubling(b, trips):
        shape = xla.Shape.parse("(s32[], u8[?])")

        def body(state):
            count, x = state.builder.untuple(state)
            return count - 1, state.builder.concatenate([x, x], 0)

        more = b.computation("more", [shape], lambda s: s.builder.untuple(s)[0] > 0)
        init = b.tuple([trips, b.full([40 * MB], 1, "u1")])
        return b.untuple(b.while_(more, b.computation("body", [shape], body), init))[1]

    executable = xla.compile(build(doubling, [np.int32(0)]), options=CompilerOptions(threads=1))
    limit_memory(400 * MB)
    for _ in range(3):
        with pytest.raises(xla.ExecutionError, match="cannot allocate") as raised:
            executable(np.int32(40))
        assert raised.value.code == xla.ErrorCode.RESOURCE_EXHAUSTED
        assert executable(np.int32(2))[0].size == 160 * MB


@scenario
def blocks_that_are_kept_for_reuse_make_room():
    program = build(lambda b, n: b.full([b.define_size(n)], 1, "u1"), [np.int64(0)])
    ones = xla.compile(program, options=CompilerOptions(threads=1))
    limit_memory(150 * MB)
    for size in (90 * MB, 100 * MB, 110 * MB):
        assert ones(np.int64(size))[0].size == size


@scenario
def a_full_disk_costs_a_compilation():
    x = random_array(np.random.default_rng(0), (30, 30))
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TF2HLO_CACHE_DIR"] = folder
        for room in (0, 100, 2000, resource.RLIM_INFINITY):
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
            assert not list(Path(folder).glob("programs/*"))
            functions = Path(folder).glob("functions/*/*")
            assert all(disk_cache.load_function(path.name) for path in functions)
            assert not check(build(lambda b, y: y + b.constant(x), [x]), [x]).from_disk
        assert check(build(lambda b, y: y + b.constant(x), [x]), [x]).from_disk


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=[pytest.mark.slow] * x.endswith("in_the_op")) for x in SCENARIOS]
)
def test_scenario(name):
    command = [sys.executable, "-m", __name__, name]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, timeout=600)
    assert done.returncode == 0, done.stderr.decode()


if __name__ == "__main__":
    SCENARIOS[sys.argv[1]]()
