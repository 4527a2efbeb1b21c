"""Passes HLO programs through NVIDIA's assembler: python -m tests.gpu.assemble_cases FILE"""

import argparse
import json
import sys
from pathlib import Path

from tests.gpu.assembler import assemble
from tf2hlo import xla
from tf2hlo.xla.gpu.codegen.ptx import ARCHITECTURES


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help='lines of JSON, each with a "name" and its "hlo"')
    parser.add_argument("--architectures", nargs="+", choices=ARCHITECTURES, default=ARCHITECTURES)
    parser.add_argument("--in-turn", action="store_true", help="one architecture for each program")
    options = parser.parse_args()
    cases = list(map(json.loads, options.file.read_text().splitlines()))
    failed, chosen = set(), options.architectures
    for number, case in enumerate(cases):
        for architecture in [chosen[number % len(chosen)]] if options.in_turn else chosen:
            try:
                assemble(xla.parse_hlo(case["hlo"]), architecture)
            except Exception as error:
                failed.add(number)
                print(f"{case['name']} for {architecture}: {error!r}", flush=True)
    print(f"{len(cases) - len(failed)} passed, {len(failed)} failed")
    return int(bool(failed) or not cases)


if __name__ == "__main__":
    sys.exit(main())
