"""Differential fuzzing: random HLO against the evaluator, and random graphs against TensorFlow."""

import argparse
import os
import random
import sys

from tqdm import tqdm

from tests.fuzz.campaign import KINDS, run_cases, tally
from tests.fuzz.cases import Case


def _cpu_seconds():
    return sum(os.times()[:4])


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("--kind", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--backend", nargs="+", default=["cpu"])
    parser.add_argument("--cases", type=int, default=1000, help="of each kind, on each backend")
    parser.add_argument("--steps", type=float, default=Case.steps, help="in a program, on average")
    parser.add_argument("--focus", type=int, help="kinds of step that a program favours")
    parser.add_argument("--seed", type=int, help="the first; by default a fresh one")
    parser.add_argument("--jobs", type=int, default=1, help="processes that run cases")
    parser.add_argument("--exit-first", action="store_true", help="at a failure, unshrunk")
    options = parser.parse_args()
    seed = random.randrange(10**9) if options.seed is None else options.seed
    sys.stdout.reconfigure(line_buffering=True)
    failures = 0
    for kind in options.kind:
        for backend in options.backend:
            title, start = f"{kind} on {backend} from seed {seed}", _cpu_seconds()
            first = Case(KINDS[kind], seed, backend, options.steps, options.focus)
            with tqdm(desc=title, total=options.cases, leave=False, disable=None) as progress:
                outcomes = run_cases(
                    first,
                    options.cases,
                    options.jobs,
                    tqdm.write,
                    progress.update,
                    options.exit_first,
                )
            counts, seconds = tally(outcomes), (_cpu_seconds() - start) / max(len(outcomes), 1)
            shown = ", ".join(f"{name} {count}" for name, count in counts.most_common())
            print(f"{title}: {shown}; {seconds:.3f} s of CPU time a case")
            failures += counts["failures"]
            if failures and options.exit_first:
                return 1
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
