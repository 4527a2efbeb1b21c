"""Teams of threads, for more of them than there are CPUs, and the count of CPUs itself."""

import ctypes
import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.cpu.oracle import build, check, random_array
from tf2hlo import xla
from tf2hlo.xla.cpu.runtime import native
from tf2hlo.xla.cpu.segments.cutting import decode
from tf2hlo.xla.host.steps import Step
from tf2hlo.xla.options import CompilerOptions

RNG = np.random.default_rng(0)
ARRAYS = [random_array(RNG, shape) for shape in ((37, 128), (128, 128), (128, 128), (128, 128))]


def steps_of(executable, kind):
    return [x for x in decode(list(executable.compiled.steps), 0, {}) if x.step is kind]


def siblings(b, x, *weights):
    q, k, v = (b.dot(x, w) for w in weights)
    return [b.tanh(b.dot(b.dot_general(q, k, ([0], [0])), w)) for w in weights] + [v]


def recurrent(b, x, w, *_):
    def trip(state):
        count, h, w = state.builder.untuple(state)
        return count + 1, state.builder.tanh(state.builder.dot(h, w) / 32), w

    init = b.tuple([b.constant(np.int32(0)), x, w])
    more = b.computation("more", [init.shape], lambda s: s.builder.untuple(s)[0] < 5)
    return b.untuple(b.while_(more, b.computation("trip", [init.shape], trip), init))[:2]


@pytest.mark.parametrize(("body", "kind"), [(siblings, Step.WAVE), (recurrent, Step.FORK)])
@pytest.mark.parametrize("threads", [2, 16, 64])
def test_callers_that_share_many_threads_get_the_bits_of_one(body, kind, threads):
    program = build(body, ARRAYS)
    want = xla.compile(program, options=CompilerOptions(threads=1))(*ARRAYS)
    executable = xla.compile(program, options=CompilerOptions(threads=threads))
    assert steps_of(executable, kind)
    with ThreadPoolExecutor(5) as pool:
        for got in [executable(*ARRAYS), *pool.map(lambda _: executable(*ARRAYS), range(40))]:
            for a, b in zip(got, want, strict=True):
                np.testing.assert_array_equal(a, b)


def test_a_fork_is_rehearsed_between_guard_pages(set_options):
    set_options(guard_pages=True)
    assert steps_of(check(build(recurrent, ARRAYS), ARRAYS), Step.FORK)


def test_a_long_launch_survives_callers_that_come_and_go():
    large = [random_array(RNG, (700, 700))]
    options = CompilerOptions(threads=8)
    long = xla.compile(build(lambda b, x: b.dot(x, x), large), options=options)
    short, (want,) = xla.compile(build(siblings, ARRAYS), options=options), long(*large)
    with ThreadPoolExecutor(3) as pool:
        calls = [pool.submit(*call) for call in [(long, *large), *[(short, *ARRAYS)] * 9] * 5]
        for call in calls[::10]:
            np.testing.assert_array_equal(call.result()[0], want)


def test_a_wave_never_overwrites_what_another_of_its_kernels_reads(set_options):
    def body(b, w):
        return [b.exp(w + 1), b.exp(w - 1), b.exp(w / 3)]

    set_options(threads=64, wave_thread_cycles=2000, disabled_passes=["fuse-siblings"])
    module = xla.HloModule("update", build(body, ARRAYS[1:2]), {2: 0})
    assert steps_of(check(module, ARRAYS[1:2]), Step.WAVE)


@pytest.mark.parametrize(
    ("tasks", "cycles", "most", "threads"),
    [(100, 11_999, 64, 1), (100, 60_000, 64, 10), (3, 10**9, 64, 3), (999, 10**9, 64, 64)],
)
def test_a_launch_takes_as_many_threads_as_it_has_work_for(tasks, cycles, most, threads):
    amounts = map(ctypes.c_int64, (tasks, cycles))
    assert native.library.tf2hlo_launch_threads(*amounts, most) == threads


def test_idle_helpers_use_no_cpu():
    xla.compile(build(siblings, ARRAYS), options=CompilerOptions(threads=64))(*ARRAYS)
    time.sleep(0.05)
    states = [
        open(f"/proc/self/task/{task}/stat").read().rpartition(")")[2].split()[0]  # noqa: SIM115
        for task in os.listdir("/proc/self/task")
    ]
    assert len(states) >= 64
    assert states.count("R") <= 4


V1 = "4:cpuset:/other\n3:cpu,cpuacct:/docker/a\n0::/\n"


def v1_quota(folder, quota):
    return {f"cpu/{folder}cpu.cfs_quota_us": quota, f"cpu/{folder}cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("groups", "files", "cpus"),
    [
        ("0::/\n", {}, 16),
        ("0::/\n", {"cpu.max": "max 100000\n"}, 16),
        ("0::/\n", {"cpu.max": "400000 100000\n"}, 4),
        ("0::/\n", {"cpu.max": "250000 100000\n"}, 2),
        ("0::/\n", {"cpu.max": "20000 100000\n"}, 1),
        ("0::/\n", {"cpu.max": "9900000 100000\n"}, 16),
        ("0::/\n", {"cpu.max": "400000\n"}, 16),
        ("0::/a/b\n", {"a/b/cpu.max": "max 100000\n", "a/cpu.max": "300000 100000\n"}, 3),
        ("0::/a/b\n", {"a/b/cpu.max": "100000 50000\n", "a/cpu.max": "300000 100000\n"}, 2),
        ("0::/a\n", {"b/cpu.max": "100000 100000\n"}, 16),
        (V1, v1_quota("docker/a/", "600000\n"), 6),
        (V1, v1_quota("", "500000\n"), 5),
        (V1, v1_quota("", "-1\n") | v1_quota("other/", "100000\n"), 16),
        ("nonsense", {"cpu.max": "100000 100000\n"}, 16),
    ],
)
def test_a_control_groups_quota_limits_the_cpus(groups, files, cpus, tmp_path):
    files = {"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{k}": v for k, v in files.items()}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert native.library.tf2hlo_cpus_within_quota(bytes(tmp_path), 16) == cpus
