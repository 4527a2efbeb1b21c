"""Times tf2hlo beside XLA, through JAX, on the workloads in hlo/. It needs no TensorFlow.

Both sides use TF32, as TensorFlow does by default. `--precision highest` compares float32.

Inputs stay on the device, and variables are updated in place. The two take turns in rounds that end
with a synchronisation, and the median round counts. Compile times overlap, so they are too long.
"""

import argparse
import importlib
import json
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

sys.path.append(str(Path(__file__).parents[1]))  # It runs from a plain source tree.

from gpu_workloads import Workload, parse_options

from tf2hlo import xla
from tf2hlo.xla.codegen.contraction import DotOrConvolution
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.contractions import operand_precision

ROUNDS = 7
# The sides add in different orders, and Adam makes a whole step of a gradient that is near zero.
EXACT_TOLERANCE = 1e-3
# The sides round in different places. 100 roundings to TF32 (2^-11) come to this if they all add
# up, and 150 to bfloat16 (2^-8) if they are independent.
ROUGH_TOLERANCE = 5e-2

Values = tuple[list[np.ndarray], list[np.ndarray]]  # The variables, and the other results.
Report = dict[str, dict[str, Any]]  # Each runner's figures, or why it "failed".


def tolerance_of(workload: Workload) -> float:
    """For the distance between the two sides' results, as a share of their norm."""
    module = workload.module

    def is_rough(x: Instruction) -> bool:
        if isinstance(x, DotOrConvolution) and x.dtype == dtypes.F32:
            return operand_precision(x, module.precision) != "highest"
        return any(dtypes.is_narrow_float(leaf.dtype) for leaf in x.shape.leaves())

    everything = (x for computation in module.entry.nested() for x in computation.instructions)
    return ROUGH_TOLERANCE if any(map(is_rough, everything)) else EXACT_TOLERANCE


class Ours:
    def __init__(self, workload: Workload, backend: str) -> None:
        self.workload, self.executable = workload, xla.compile(workload.module, backend)
        self.cupy = importlib.import_module("cupy") if backend == "gpu" else None
        self.arguments = list(map((self.cupy or np).asarray, workload.arguments))

    def run(self, count: int) -> None:
        executable, arguments, aliases = self.executable, self.arguments, self.executable.aliases
        if self.cupy:
            for _ in range(count):
                self.results = executable(*arguments, donate=True)
            self.cupy.cuda.get_current_stream().synchronize()
            return
        for _ in range(count):
            self.results = executable(*arguments)
            for result, argument in aliases.items():
                arguments[argument] = self.results[result]

    def values(self) -> Values:
        fetch = self.cupy.asnumpy if self.cupy else np.array
        others = [x for i, x in enumerate(self.results) if i not in self.executable.aliases]
        return [fetch(self.arguments[i]) for i in self.workload.variables], list(map(fetch, others))


class Peer:
    def __init__(self, workload: Workload, backend: str) -> None:
        from xla_peer import compile_peer, jax

        device = jax.devices("gpu" if backend == "gpu" else "cpu")[0]
        self.variables, self.arguments = (
            workload.variables,
            jax.device_put(workload.arguments, device),
        )
        self.function = compile_peer(workload.xla_text, workload.module, self.arguments)

    def run(self, count: int) -> None:
        function, arguments, variables = self.function, self.arguments, self.variables
        for _ in range(count):
            updated, self.others = function(*arguments)
            for place, value in zip(variables, updated, strict=True):
                arguments[place] = value
        self.others[0].block_until_ready()

    def values(self) -> Values:
        variables = [self.arguments[i] for i in self.variables]
        return list(map(np.array, variables)), list(map(np.array, self.others))


def seconds_of(call: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return call(*arguments), time.perf_counter() - start


def relative_error(ours: list[np.ndarray], theirs: list[np.ndarray]) -> float:
    """Of the floats."""
    floats = [[x for x in side if dtypes.is_float(x.dtype)] for side in (ours, theirs)]
    if not floats[1]:
        return 0.0
    got, expected = (np.concatenate([x.astype(float) for x in side], None) for side in floats)
    return float(np.linalg.norm(got - expected) / np.linalg.norm(expected))


def unequal_integers(ours: list[np.ndarray], theirs: list[np.ndarray]) -> int:
    pairs = zip(ours, theirs, strict=True)
    return sum(int(np.sum(x != y)) for x, y in pairs if not dtypes.is_float(y.dtype))


def compared(ours: Values, theirs: Values, tolerance: float) -> dict[str, Any]:
    """Rough arithmetic may turn a near tie between two tokens, and all later ones then differ."""
    error = float(np.max(list(map(relative_error, ours, theirs))))
    in_variables, tokens = map(unequal_integers, ours, theirs)
    agrees = error < tolerance and not in_variables and (not tokens or tolerance > EXACT_TOLERANCE)
    return {"error": error, "unequal_integers": in_variables + tokens, "agrees": agrees}


def measure(runners: dict[str, Any], report: Report, seconds: float) -> None:
    """The results of the second call are compared, so that they depend on the updates."""
    values, counts = {}, {}
    for name, runner in runners.items():
        report[name]["first_call_s"] = seconds_of(runner.run, 1)[1]
        runner.run(1)
        values[name] = runner.values()
        counts[name] = 1
        while (spent := seconds_of(runner.run, counts[name])[1]) < seconds / ROUNDS / 4:
            counts[name] *= 4
        counts[name] = max(1, round(counts[name] * seconds / ROUNDS / spent))
    if len(values) == 2:
        tolerance = tolerance_of(runners["tf2hlo"].workload)
        report["tf2hlo"] |= compared(values["tf2hlo"], values["xla"], tolerance)
    rounds = [
        {name: seconds_of(runner.run, counts[name])[1] for name, runner in runners.items()}
        for _ in range(ROUNDS)
    ]
    for name in runners:
        report[name]["ms"] = 1e3 * statistics.median(r[name] for r in rounds) / counts[name]


def failure(error: Exception) -> dict[str, Any]:
    traceback.print_exception(error)
    return {"failed": f"{type(error).__name__}: {error}"[:200]}


def work(names: list[str], options: argparse.Namespace, parent: Any) -> None:
    """Sends each name as work on it starts, and again with its report."""
    if not options.no_peer:
        importlib.import_module("xla_peer")
    reports: dict[str, Report] = {name: {} for name in names}
    runners: dict[str, dict[str, Any]] = {name: {} for name in names}

    def prepare(name: str, side: str, kind: type, workload: Workload) -> None:
        try:
            runners[name][side], spent = seconds_of(kind, workload, options.backend)
            reports[name][side] = {"compile_s": spent}
        except Exception as error:
            reports[name][side] = failure(error)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        workloads = {}
        for name in names:
            parent.send((name, None))
            workloads[name] = Workload(name, options.precision, options.folder)
            if not options.no_peer:
                pool.submit(prepare, name, "xla", Peer, workloads[name])
        for name, workload in workloads.items():
            parent.send((name, None))
            prepare(name, "tf2hlo", Ours, workload)
    for name in names:
        parent.send((name, None))
        try:
            measure(runners.pop(name), reports[name], options.seconds)
        except Exception as error:
            parent.send((name, reports[name] | {"tf2hlo": failure(error)}))
            return  # A fault on the device spoils it for the whole process.
        parent.send((name, reports[name]))


def run_all(names: list[str], options: argparse.Namespace) -> Iterator[tuple[str, Report]]:
    """Works in another process, and starts a new one for the rest whenever that stops early."""
    context, remaining = multiprocessing.get_context("spawn"), list(names)
    while remaining:
        receiver, sender = context.Pipe(duplex=False)
        worker = context.Process(target=work, args=(remaining, options, sender))
        worker.start()
        sender.close()
        current = None
        try:
            while True:
                current, report = receiver.recv()
                if report is not None:
                    remaining.remove(current)
                    yield current, report
        except EOFError:
            worker.join()
        if current is None:
            sys.exit("the benchmark could not start")
        if current in remaining:
            remaining.remove(current)
            yield current, {"tf2hlo": {"failed": f"the process ended with {worker.exitcode}"}}


def speedup(report: Report) -> float | None:
    """tf2hlo's speed over XLA's: 0 where it failed or differs, and None with no peer."""
    ours, theirs = report["tf2hlo"], report.get("xla", {})
    if "ms" not in ours or not ours.get("agrees", True):
        return 0.0
    return theirs["ms"] / ours["ms"] if "ms" in theirs else None


def print_row(name: str, report: Report, ratio: float | None) -> None:
    cells = [
        f"{side} {r['ms']:9.4f} ms (compile {r['compile_s'] + r['first_call_s']:5.1f} s)"
        if "ms" in r
        else f"{side} FAILED {r.get('failed', 'not timed')!r}"
        for side, r in sorted(report.items())
    ]
    if "error" in report["tf2hlo"]:
        cells += [f"error {report['tf2hlo']['error']:.0e}", f"{ratio:.2f}x" if ratio else "WRONG"]
    if count := report["tf2hlo"].get("unequal_integers"):
        cells.append(f"{count} integers differ")
    print(f"{name:24}", *cells, sep=" | ", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="gpu", help="with any other, XLA runs on the CPU")
    parser.add_argument("--seconds", type=float, default=0.5, help="timing budget per runner")
    parser.add_argument("--no-peer", action="store_true", help="time tf2hlo alone")
    parser.add_argument("--json", type=Path)
    options = parse_options(parser)
    reports, ratios = {}, []
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TF2HLO_CACHE_DIR"] = cache
        os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", cache)
        for name, reports[name] in run_all(options.names, options):
            ratios.append(speedup(reports[name]))
            print_row(name, reports[name], ratios[-1])
            if options.json:
                options.json.write_text(json.dumps(reports, indent=1))
    if timed := list(filter(None, ratios)):
        summary = f"geometric mean {statistics.geometric_mean(timed):.2f}x, worst {min(timed):.2f}x"
        print(f"{len(timed)} of {len(ratios)} workloads over XLA: {summary}")
    return int(0.0 in ratios)


if __name__ == "__main__":
    sys.exit(main())
