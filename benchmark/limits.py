"""Measures how near tf2hlo comes to the machine's limits, and how its costs grow.

    python limits.py [--json FILE] [--seconds S] [SECTION ...]

peak     matmul and resnet50 as a share of peak.c's rate
threads  two threads against one, and whether all runs give the same bits
memory   peak resident memory beside XLA's, each in its own process
startup  the first calls beside TF's and XLA's, and again in a process that finds the cache filled
loops    a loop's time at 1,000 and 10,000 iterations
chain    the time to compile chains of 2,000 and 20,000 nodes, and 200 sines beside XLA
churn    the memory that 1,000 different functions leave behind, beside `tf.function`
"""

import ctypes
import functools
import gc
import hashlib
import json
import multiprocessing
import os
import random
import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any

import tensorflow as tf
from compare import (
    ROUNDS,
    TOLERANCE,
    Runner,
    empty_cache,
    flat,
    measure,
    parse_options,
    relative_error,
    seconds_per_call,
    take_turns,
    with_tf,
    with_tf2hlo,
    with_xla,
)
from workloads import ADDITIONAL, WORKLOADS, Program, normal

GFLOP = {"matmul": 2 * 1024**3 / 1e9, "resnet50": 6.97}
LENGTHS = (1_000, 10_000)

Figures = dict[str, dict[str, Any]]


def checked_times(name: str, runners: dict[str, Runner], seconds: float) -> list[float]:
    """Milliseconds for each runner, all of which must agree with TF."""
    report = measure(WORKLOADS[name], {"tf": with_tf, **runners}, seconds)
    if failed := {runner: r["failed"] for runner, r in report.items() if "failed" in r}:
        raise SystemExit(f"{name} failed: {failed}")
    return [report[runner]["ms"] for runner in runners]


def new_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def in_new_process(function: Callable[..., Any], *args: Any) -> Any:
    with new_process() as process:
        return process.submit(function, *args).result()


def runner_named(name: str) -> Runner:
    """XLA's process never imports tf2hlo."""
    if name == "tf":
        return lambda program: (tf.function(program[0]), program[1])
    return with_xla if name == "xla" else with_tf2hlo()


def peak_gflops() -> float:
    """peak.c tries powers of two, so its last rate is scaled to all the cores."""
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(__file__).with_name("peak.c"), Path(folder, "peak")
        subprocess.check_call(["cc", "-O2", "-march=native", "-fopenmp", source, "-o", program])
        output = subprocess.check_output([program], text=True)
    threads, rate = re.findall(r"(\d+) threads: (\d+)", output)[-1]
    return int(rate) / int(threads) * len(os.sched_getaffinity(0))


def peak(seconds: float) -> Figures:
    figures, before = {}, peak_gflops()
    for name, gflop in GFLOP.items():
        (ms,) = checked_times(name, {"tf2hlo": with_tf2hlo()}, seconds)
        rate, after = 1e3 * gflop / ms, peak_gflops()
        limit, before = max(before, after), after
        figures[name] = {"ms": ms, "gflops": rate, "peak_gflops": limit, "share": rate / limit}
    return figures


@functools.cache
def resnet50_on(thread_count: int) -> Callable[[], tf.Tensor]:
    tf.config.threading.set_intra_op_parallelism_threads(thread_count)
    compiled, args = with_tf2hlo()(WORKLOADS["resnet50"]())
    compiled(*args)
    return functools.partial(compiled, *args)


def resnet50_round(thread_count: int, budget: float) -> tuple[float, set[str]]:
    """Milliseconds per call, and the digests of the results."""
    call, results = resnet50_on(thread_count), []
    ms = 1e3 * seconds_per_call(lambda: results.append(call()), budget)
    return ms, {hashlib.sha256(result.numpy()).hexdigest() for result in results}


def threads(seconds: float) -> Figures:
    """TF's number of threads is fixed once it has run, so two processes take turns."""
    with new_process() as first, new_process() as second:
        rounds = [
            process.submit(resnet50_round, count, seconds / ROUNDS).result()
            for _ in range(ROUNDS)
            for count, process in ((1, first), (2, second))
        ]
    times, digests = zip(*rounds, strict=True)
    one, two = median(times[::2]), median(times[1::2])
    same = all(len(set().union(*digests[start::2])) == 1 for start in (0, 1))
    figures = {"one_thread_ms": one, "two_threads_ms": two, "speedup": one / two}
    return {"resnet50": {**figures, "same_bits_on_every_run": same}}


def most_resident_mb() -> float:
    """`getrusage` would include the parent's peak."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def memory_of(name: str, runner: str) -> tuple[float, float]:
    """The memory once the model is built, and the peak of compiling and running it."""
    program = WORKLOADS[name]()
    # Calibrating a model leaves more garbage than either compiler uses, so the peak starts anew.
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    built = most_resident_mb()
    compiled, args = runner_named(runner)(program)
    for _ in range(5):
        compiled(*args)
    return built, most_resident_mb()


def memory(_: float) -> Figures:
    figures = {}
    for name in ("resnet50", "train_transformer"):
        (built, xla), (_, ours) = (in_new_process(memory_of, name, r) for r in ("xla", "tf2hlo"))
        figures[name] = {"built_mb": built, "xla_mb": xla, "tf2hlo_mb": ours, "ratio": ours / xla}
    return figures


def first_calls(runner: str) -> dict[str, float]:
    totals = {"seconds": 0.0} | ({"compilations": 0, "disk_hits": 0} if runner == "tf2hlo" else {})
    for name, build in WORKLOADS.items():
        if name not in ADDITIONAL:
            compiled, args = runner_named(runner)(build())
            start = time.perf_counter()
            compiled(*args)
            totals["seconds"] += time.perf_counter() - start
            if runner == "tf2hlo":
                totals["compilations"] += compiled.cache_info().compilations
                totals["disk_hits"] += compiled.cache_info().disk_hits
    return totals


def startup(_: float) -> Figures:
    runners = {"tf": "tf", "xla": "xla", "first process": "tf2hlo", "second process": "tf2hlo"}
    totals = {label: in_new_process(first_calls, runner) for label, runner in runners.items()}
    return {
        label: v
        | {f"over_{peer}": v["seconds"] / totals[peer]["seconds"] for peer in ("tf", "xla")}
        for label, v in totals.items()
    }


def rotate(x: tf.Tensor) -> tf.Tensor:
    """Neither the value nor its gradient fades, so the result depends on every step."""
    return tf.roll(x, 1, 0) + 1e-4 * tf.sin(x)


def plain_loop(x: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
    for _ in tf.range(length):
        x = rotate(x)
    return x


def growing_array(x: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
    history = tf.TensorArray(x.dtype, size=0, dynamic_size=True)
    for i in tf.range(length):
        x = rotate(x)
        history = history.write(i, x)
    return history.stack()


def nested_reads(x: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
    rows = tf.TensorArray(x.dtype, length, element_shape=x.shape).unstack(x + tf.zeros([length, 1]))
    for i in tf.range(length):
        for j in tf.range(3):
            x = rotate(x) + 1e-4 * rows.read((i + j) % length)
    return x


def gradient_of(loop: Callable[..., tf.Tensor]) -> Callable[..., tf.Tensor]:
    def gradient(x: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            tape.watch(x)
            loss = tf.reduce_sum(loop(x, length) ** 2)
        return tape.gradient(loss, x)

    return gradient


def loops(seconds: float) -> Figures:
    figures, x = {}, normal(64)
    kinds = {"plain": plain_loop, "growing": growing_array, "nested": nested_reads}
    kinds |= {f"{name} gradient": gradient_of(loop) for name, loop in kinds.items()}
    for name, loop in kinds.items():
        compiled, _ = with_tf2hlo()((loop, ()))
        calls = {f"ms_at_{n}": functools.partial(compiled, x, tf.constant(n)) for n in LENGTHS}
        for call in calls.values():
            error = relative_error(flat(call()), flat(tf.function(loop)(*call.args)))
            if not error < TOLERANCE:
                raise SystemExit(f"the {name} loop failed: relative error {error:.1e}")
        times = take_turns(calls, seconds)
        short, long = times.values()
        figures[name] = {**times, "growth": long / short}
    return figures


def seconds_to_compile(nodes: int, only_sines: bool = False, runner: str = "tf2hlo") -> float:
    """The links are in random order, since equal kernels would be generated once."""
    links = [tf.tanh, tf.sin, tf.nn.softsign, tf.negative, tf.nn.softmax, lambda x: x * x]
    links = [tf.sin] if only_sines else links

    def links_in_turn(x: tf.Tensor) -> tf.Tensor:
        for link in random.Random(0).choices(links, k=nodes):
            x = link(x)
        return x

    x = normal(8, 64)
    traced = tf.function(links_in_turn, autograph=False).get_concrete_function(x)
    wrap = runner_named(runner)
    wrap((lambda x: x + 1, ()))[0](x)  # Each compiler starts up once in a process.
    start = time.perf_counter()
    wrap((traced, ()))[0](x)
    return time.perf_counter() - start


def _compiled_afresh(*arguments: Any) -> float:
    with empty_cache():
        return in_new_process(seconds_to_compile, *arguments)


def chain(_: float) -> Figures:
    short, long = (_compiled_afresh(nodes) for nodes in (2_000, 20_000))
    xla, ours = (_compiled_afresh(200, True, r) for r in ("xla", "tf2hlo"))
    return {
        "seconds": {"at_2000": short, "at_20000": long, "growth": long / short},
        "sines": {"xla": xla, "tf2hlo": ours, "ratio": ours / xla},
    }


def resident_mb() -> float:
    gc.collect()
    return int(re.findall(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def layer_of_width(width: int) -> Program:
    weights = normal(64, width).numpy()
    return (lambda x: tf.tanh(x @ weights)), (normal(8, 64),)


def left_by_functions(runner: str, count: int = 1000) -> float:
    """Each function is built, called and dropped. Its code and its constant are its own."""
    run = with_tf if runner == "tf" else with_tf2hlo()
    before = resident_mb()
    for i in range(count):
        compiled, args = run(layer_of_width(256 + i))
        compiled(*args)
    del compiled
    return resident_mb() - before


def churn(_: float) -> Figures:
    plain, ours = (in_new_process(left_by_functions, runner) for runner in ("tf", "tf2hlo"))
    return {"1000 functions": {"tf_mb": plain, "tf2hlo_mb": ours, "more_mb": ours - plain}}


SECTIONS = {f.__name__: f for f in (peak, threads, memory, startup, loops, chain, churn)}


def main() -> None:
    options, results = parse_options(__doc__, "SECTION", SECTIONS), {}
    for section in options.names or SECTIONS:
        with empty_cache():
            results[section] = SECTIONS[section](options.seconds)
        for name, figures in results[section].items():
            cells = [f"{k} {f'{v:.4g}' if isinstance(v, float) else v}" for k, v in figures.items()]
            print(f"{section:8}{name:18}", *cells, sep=" | ", flush=True)
        if options.json:
            options.json.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
