"""Runs damaged modules between guard pages, each in a process of its own.

python -m tests.xla.run_damaged FIRST LAST
"""

import collections
import math
import multiprocessing
import os
import random
import re
import resource
import signal
import sys

import numpy as np

from tests.xla.damage import damaged_sizes, damaged_text
from tests.xla.programs import PROGRAMS, module_of
from tf2hlo import xla
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.errors import ErrorCode

OUTCOMES = {0: "ran", 10: "stopped", -signal.SIGPROF: "endless"}  # By the exit code.


def without_checks(text):
    return re.sub(r".* check-size\(.*\n", "", text)


def arguments_for(module, rng):
    """Small arrays. A symbol's declared bounds are often broken."""
    sizes = collections.defaultdict(lambda: rng.choice([0, 1, 2, 3, 4, 5, 20]))
    leaves, arrays = [y for x in module.entry.parameters for y in x.shape.leaves()], []
    for leaf in leaves:
        values = {symbol: sizes[symbol] for symbol in sorted(leaf.symbols, key=lambda s: s.key)}
        shape = [min(max(dims.substitute(size, values), 0), 40) for size in leaf.dims]
        numbers = [rng.randrange(-2, 7) for _ in range(math.prod(shape))]
        arrays.append(np.array(numbers).reshape(shape).astype(leaf.dtype))
    return arrays


def damaged_module(rng):
    """One that the reader accepts."""
    while True:
        program = rng.choice([p for p in PROGRAMS if p.dynamic])
        text = module_of(program.body, program.arguments, rng.choice([40, math.inf])).to_text()
        text = damaged_sizes(rng, without_checks(text) if rng.random() < 0.7 else text)
        try:
            module = xla.parse_hlo(damaged_text(rng, text, text) if rng.random() < 0.3 else text)
            xla.verify(module)
        except xla.HloError:
            continue
        return module


def run(module, rng):
    signal.setitimer(signal.ITIMER_PROF, 3)  # A damaged loop may never end.
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
    try:
        executable, ran = xla.compile(module, "cpu"), False
    except xla.HloError:
        sys.exit(10)
    for _ in range(8):
        try:
            executable.run(arguments_for(module, rng))
            ran = True
        except xla.ExecutionError as error:
            if error.code == ErrorCode.INTERNAL:
                raise
        except ValueError as error:  # NumPy cannot describe an empty array with a huge axis.
            if "array is too big" not in str(error):
                raise
    sys.exit(0 if ran else 10)


def main(first, last):
    os.environ.update(TF2HLO_GUARD_PAGES="1", TF2HLO_CACHE_DIR=os.devnull)
    xla.compile(module_of(lambda b, x: -x, [np.float32(1)]), "cpu")  # The children share imports.
    counts = collections.Counter()
    for seed in range(first, last):
        module = damaged_module(rng := random.Random(seed))
        child = multiprocessing.get_context("fork").Process(target=run, args=(module, rng))
        child.start()
        child.join()
        counts[outcome := OUTCOMES.get(child.exitcode, "failed")] += 1
        if outcome == "failed":
            print(f"seed {seed} exits with {child.exitcode}:\n{module.to_text()}", flush=True)
    print(dict(counts))
    sys.exit(bool(counts["failed"]) or not (counts["ran"] and counts["stopped"]))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
