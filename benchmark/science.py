"""Times the scientific programs beside TF and XLA, as compare.py does.

python science.py [--json FILE] [--seconds S] [WORKLOAD ...]
"""

import json

from compare import (
    default_runners,
    empty_cache,
    measure,
    parse_options,
    print_row,
    speedup,
    summary,
)
from science_workloads import RANDOM, SCIENCE

PEERS = ("tf", "xla")


def main() -> None:
    options, reports = parse_options(__doc__, "WORKLOAD", SCIENCE), {}
    with empty_cache():
        for name in options.names or SCIENCE:
            unchecked = ["xla"] if name in RANDOM else []
            reports[name] = measure(SCIENCE[name], default_runners(), options.seconds, 0, unchecked)
            print_row(name, reports[name], f"{speedup(reports[name], PEERS):.2f}x best")
    print(f"over the faster of TF and XLA: {summary(reports, PEERS)}")
    ours, theirs = (
        sum(report[runner].get("first_call_s", 0) for report in reports.values())
        for runner in ("tf2hlo", "xla")
    )
    print(f"first calls: {ours:.1f} s, {ours / theirs:.2f} of XLA's")
    if options.json:
        options.json.write_text(json.dumps(reports, indent=1))


if __name__ == "__main__":
    main()
