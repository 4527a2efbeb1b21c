"""`tf2hlo check`."""

from __future__ import annotations

import argparse
import dataclasses
import functools
from collections.abc import Iterator, Sequence

import numpy as np

from tf2hlo import xla
from tf2hlo.cli import console
from tf2hlo.cli.comparison import Comparison, compare
from tf2hlo.cli.data import Data, first_states, input_data
from tf2hlo.cli.opening import open_source
from tf2hlo.cli.source import Source
from tf2hlo.cli.tolerance import is_inexact, spreads
from tf2hlo.xla.options import changed_options

_FIRST_BATCH = 32  # Of inner tensors. Batches double, so the search compiles the model few times.


def execute(options: argparse.Namespace) -> int:
    source = open_source(options)
    data = input_data(source, options)
    outputs = _compare(source, data, options)
    agrees = all(output.agrees for output in outputs)
    if agrees:
        _require_elements(outputs)
    first = None if agrees else _first_divergence(source, data, options)
    if options.json:
        console.show_json(
            {
                "agrees": agrees,
                "reference": source.reference,
                "outputs": list(map(dataclasses.asdict, outputs)),
                "first_divergence": first and dataclasses.asdict(first),
            }
        )
    else:
        console.show(line for output in outputs for line in _lines(output, source.reference))
        if first:
            console.show(["the first node that diverges:", *_lines(first, source.reference)])
        console.show([f"{'agrees with' if agrees else 'differs from'} {source.reference}"])
    return 0 if agrees else 1


def _require_elements(outputs: list[Comparison]) -> None:
    if not outputs:
        raise console.UsageError("the model has no output and assigns no variable to compare")
    if empty := [f"{x.name} is {x.shape}" for x in outputs if not x.elements]:
        raise console.UsageError(
            f"an empty output cannot be compared ({', '.join(empty)}); pass other --data, or"
            " choose the others with --output"
        )


def _compare(
    source: Source,
    data: Data,
    options: argparse.Namespace,
    tensors: Sequence[str] = (),
) -> list[Comparison]:
    arrays = data.arrays
    named = source.lower([array.shape for array in arrays], tensors)
    if not tensors and (unseeded := [state.name for state in named.states if state.entropy]):
        console.note(f"random nodes without a seed differ on every run: {', '.join(unseeded)}")
    # The reference has no TF32, so only a precision that is named permits it.
    with changed_options(tf32=bool(options.precision)):
        executable = xla.compile(named.module, options.backend)
    with console.stage("running"), data.running():
        results = executable.run(arrays + first_states(named.states))
    names = tensors or [*named.output_names, *(f"variable {name}" for name in source.variables)]
    with data.running():
        expected = list(map(np.asarray, source.expected(arrays, tensors)))

    def judged(moved: Sequence[np.ndarray | float]) -> list[Comparison]:
        rows = zip(names, results[: len(names)], expected, moved, strict=True)
        return [compare(name, a, b, options.rtol, options.atol, by) for name, a, b, by in rows]

    strict = judged([0] * len(names))
    pairs = zip(strict, expected, strict=True)
    if options.atol is not None or not any(c.mismatches and is_inexact(x.dtype) for c, x in pairs):
        return strict
    reference = functools.partial(source.disturbed, arrays, tensors)
    return judged(spreads(reference, expected, options.rtol))


def _first_divergence(source: Source, data: Data, options: argparse.Namespace) -> Comparison | None:
    tensors, done = source.inner_tensors(), 0
    while batch := tensors[done : 2 * done + _FIRST_BATCH]:
        for comparison in _compare(source, data, options, batch):
            if not comparison.agrees:
                return comparison
        done += len(batch)
    return None


def _lines(c: Comparison, reference: str) -> Iterator[str]:
    if c.shape != c.expected_shape:
        yield f"{c.name} is {c.shape}, but {reference} gives {c.expected_shape}"
        return
    verdict = f"{c.mismatches} of {c.elements} elements differ" if c.mismatches else "ok"
    yield f"{c.name} {c.shape}: {verdict} (largest difference {c.largest_difference:.3g})"
    if c.worst:
        yield from console.table(
            [("index", "tf2hlo", reference), *(list(x.values()) for x in c.worst)]
        )
