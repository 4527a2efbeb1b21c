"""Gives each op wrong shapes, values and attributes, and lists where TF's kernel and ours differ.

python -m tools.try_mistakes 'Pool|Conv'

Some mistakes crash TF, so they run in child processes. Read the list with care: TF's CPU kernels
refuse some valid programs, and read past their inputs on some invalid ones.
"""

import multiprocessing
import os
import re
import sys
import warnings
from collections.abc import Callable
from ctypes import c_int
from functools import partial

import tensorflow as tf

from tests.kernels import variations
from tests.kernels.calls import Call, calls_of
from tests.kernels.harness import families, rows
from tests.kernels.test_variations import is_ordinary

FORKING = multiprocessing.get_context("fork")


def valid_calls(pattern: str) -> list[Call]:
    chosen: dict[str, Call] = {}
    for row in (row for family in families() for row in rows(family)):
        wanted = {op for op in row.ops if re.search(pattern, op)} - chosen.keys()
        if wanted and row.oracle == "tf" and not row.raises:
            for call in filter(is_ordinary, calls_of(row)):
                if call.op in wanted:
                    chosen.setdefault(call.op, call)
    return list(chosen.values())


def outcome(run: Callable[[], list]) -> tuple[str, str]:
    """The class of error and its message, or the shapes of the results."""
    try:
        return str([x.shape for x in run()]), ""
    except Exception as error:
        return type(error).__name__, re.sub(r"\{\{.*?\}\}|\s+", " ", str(error))[:120]


def compare(trials: list[tuple[str, Call]], place: c_int) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
    while place.value < len(trials):
        name, call = trials[place.value]
        theirs, ours = outcome(call.in_tf), outcome(partial(call.compiled, "interpreter"))
        if theirs[0] != ours[0]:
            print(f"{call.op}, {name}\n  TF:", *theirs, "\n  tf2hlo:", *ours, flush=True)
        place.value += 1


def main(pattern: str = "") -> None:
    warnings.simplefilter("ignore")
    tf.config.threading.set_intra_op_parallelism_threads(1)
    with FORKING.Pool(1) as pool:  # TF's threads would not survive the later forks.
        calls = pool.apply(valid_calls, [pattern])
    trials = [trial for call in calls for trial in variations.mistakes(call)]
    place = FORKING.Value("i", 0, lock=False)
    while place.value < len(trials):
        child = FORKING.Process(target=compare, args=(trials, place))
        child.start()
        child.join()
        if child.exitcode:
            name, call = trials[place.value]
            print(f"{call.op}, {name}\n  the process died", flush=True)
            place.value += 1
    print(f"{len(trials)} calls of {len(calls)} ops")


if __name__ == "__main__":
    main(*sys.argv[1:])
