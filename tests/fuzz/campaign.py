"""Runs many cases, and reports each failure in its smallest form."""

import collections
import dataclasses
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

from tests.fuzz.cases import Outcome, shrink
from tests.fuzz.worker import Worker

KINDS = {"hlo": "tests.fuzz.hlo", "tf": "tests.fuzz.graphs"}
MOST_SKIPPED = 0.02


def report(worker, case, outcome, shrinks):
    if shrinks:
        case = shrink(case, lambda smaller: worker.run(smaller).status == outcome.status)
        outcome = again if (again := worker.run(case)).failed else outcome
    program = worker.describe(case)
    program = "the program cannot be built" if isinstance(program, Outcome) else program
    return f"{outcome.status}: {case}\n{outcome.detail}\n{program}\n"


def tally(outcomes):
    """Counts them by kind. Too many that are skipped are one more of the "failures"."""
    counts = collections.Counter(
        f"skipped ({x.detail})" if x.status == "skipped" else x.status for x in outcomes
    )
    counts["failures"] = sum(x.failed for x in outcomes)
    if sum(x.status == "skipped" for x in outcomes) > MOST_SKIPPED * len(outcomes):
        counts.update([f"more than {MOST_SKIPPED:.0%} are skipped", "failures"])
    return counts


def run_cases(first, count, jobs, say, advance=lambda: None, stops_early=False):
    """Tries `count` seeds from `first` on, or with `stops_early` until one fails."""
    turns, outcomes, stopped = itertools.count(), [], threading.Event()

    def work():
        with Worker() as worker:
            while (turn := next(turns)) < count and not stopped.is_set():
                case = dataclasses.replace(first, seed=first.seed + turn)
                outcomes.append(outcome := worker.run(case))
                if outcome.failed:
                    if stops_early:
                        stopped.set()
                    say(report(worker, case, outcome, shrinks=not stops_early))
                advance()

    with ThreadPoolExecutor(jobs) as pool:
        try:
            for job in [pool.submit(work) for _ in range(jobs)]:
                job.result()
        finally:
            stopped.set()
    return outcomes
