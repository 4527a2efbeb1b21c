"""Times other libraries' programs, with `replace_xla()` as the only change, by compare.py's method.

    python libraries.py [--json FILE] [--seconds S] [PROGRAM ...]

They need the libraries that docs/libraries.md lists, and download distilgpt2.
"""

import json

from compare import Runner, empty_cache, measure, parse_options, print_row, speedup
from library_programs import PROGRAMS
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


def main() -> None:
    options, reports = parse_options(__doc__, PROGRAMS), {}
    for name in options.workloads:
        with empty_cache():
            # XLA's random numbers are its own.
            report = measure(
                lambda n=name: (PROGRAMS[n], ()), RUNNERS, options.seconds, 0.2, ["xla"]
            )
        reports[name] = report
        print_row(name, report, f"{speedup(report, ('xla',)):.2f}x XLA")
    if options.json:
        options.json.write_text(json.dumps(reports, indent=1))


if __name__ == "__main__":
    main()
