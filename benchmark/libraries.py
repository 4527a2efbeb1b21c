"""Times other libraries' programs, with `replace_xla()` as the only change, by compare.py's method.

    python libraries.py [--json FILE] [--seconds S] [PROGRAM ...]

They need `pip install ".[libraries]"` and GPflow, and download distilgpt2.
"""

import json

from compare import Report, Runner, empty_cache, measure, parse_options, print_row, speedup
from library_programs import PROGRAMS
from limits import in_new_process
from workloads import Program

import tf2hlo


def with_tf2hlo(program: Program) -> Program:
    with tf2hlo.replace_xla():
        work = program[0](True)

    def run() -> object:
        with tf2hlo.replace_xla():
            return work()

    return run, ()


RUNNERS: dict[str, Runner] = {
    "tf": lambda program: (program[0](False), ()),
    "xla": lambda program: (program[0](True), ()),
    "tf2hlo": with_tf2hlo,
}


def compare(name: str, seconds: float) -> Report:
    with empty_cache():  # XLA's random numbers are its own, so its results are not compared.
        return measure(lambda: (PROGRAMS[name], ()), RUNNERS, seconds, 0.2, unchecked=["xla"])


def main() -> None:
    options, reports = parse_options(__doc__, "PROGRAM", PROGRAMS), {}
    for name in options.names or PROGRAMS:
        # Importing transformers changes what `tf.keras` is.
        reports[name] = report = in_new_process(compare, name, options.seconds)
        print_row(name, report, f"{speedup(report, ('xla',)):.2f}x XLA")
    if options.json:
        options.json.write_text(json.dumps(reports, indent=1))


if __name__ == "__main__":
    main()
