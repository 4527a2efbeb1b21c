"""`tf2hlo run`."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import statistics
import time
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tf2hlo import xla
from tf2hlo.aot.interface import NamedModule
from tf2hlo.cli import console
from tf2hlo.cli.data import array_text, as_saved, first_states, input_data
from tf2hlo.cli.files import staged
from tf2hlo.cli.opening import open_source
from tf2hlo.xla.executable import nest

_SECONDS, _MOST_CALLS = 1.0, 1000
_SHOWN_VALUES = 6


def execute(options: argparse.Namespace) -> int:
    if "-" in (options.out, options.snapshot):
        raise console.UsageError("the report goes to stdout, so the results need a file's name")
    with contextlib.ExitStack() as stack:
        out, snapshot = (
            path and stack.enter_context(staged(path, options.model))
            for path in (options.out, options.snapshot)
        )
        source = open_source(options)
        data = input_data(source, options)
        start = time.perf_counter()
        named = source.lower([array.shape for array in data.arrays])
        executable = xla.compile(named.module, options.backend)
        compile_seconds = time.perf_counter() - start
        arrays = data.arrays + first_states(named.states)
        with console.stage("running"), data.running():
            results = executable.run(arrays)
            times = list(_times(executable, arrays, options.repeat))
        outputs = dict(zip(named.output_names, results, strict=False))
        profile = _profile(executable, arrays) if options.profile else None
        if out:
            _save(out, outputs, as_one=options.out.lower().endswith(".npy"))
        if snapshot:
            snapshot.write_bytes(_snapshot(named, arrays, results))
    report = {
        "outputs": [
            {"name": name, "shape": array_text(x), "first_values": _first_values(x)}
            for name, x in outputs.items()
        ],
        "compile_seconds": compile_seconds,
        "calls": len(times),
        "median_seconds": statistics.median(times) if times else None,
        "least_seconds": min(times, default=None),
    }
    if options.json:
        console.show_json(report | (_profile_report(profile) if profile else {}))
    else:
        console.show([*_lines(report), *(str(profile).splitlines() if profile else [])])
    return 0


def _times(
    executable: xla.Executable, arrays: list[np.ndarray], count: int | None
) -> Iterator[float]:
    deadline = time.perf_counter() + _SECONDS
    for _ in range(_MOST_CALLS if count is None else count):
        start = time.perf_counter()
        executable.run(arrays)
        yield (end := time.perf_counter()) - start
        if count is None and end > deadline:
            break


def _profile(executable: xla.Executable, arrays: list[np.ndarray]) -> Any:
    with executable.profiling() as profile:
        executable.run(arrays)
    return profile


def _profile_report(profile: Any) -> dict[str, Any]:
    parts = {"kernels": profile.kernels, "layers": profile.layers()}
    return {name: list(map(dataclasses.asdict, rows)) for name, rows in parts.items()}


def _save(path: Path, outputs: dict[str, np.ndarray], as_one: bool) -> None:
    saved = {name: as_saved(x) for name, x in outputs.items()}
    for name, x in outputs.items():
        if x.dtype != saved[name].dtype:
            console.note(f"{name} is saved as {saved[name].dtype}, since NumPy lacks {x.dtype}")
    if as_one:
        if len(outputs) != 1:
            raise console.UsageError(f"there are {len(outputs)} outputs, so they need an .npz file")
        with path.open("wb") as file:
            np.save(file, next(iter(saved.values())))
        return
    with zipfile.ZipFile(path, "w") as archive:  # `np.savez` cannot take an output called "file".
        for name, array in saved.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array)


def _snapshot(named: NamedModule, arrays: Sequence[Any], results: Sequence[Any]) -> bytes:
    console.import_tensorflow()  # It holds the message's definition.
    from tf2hlo.xla import exchange

    entry, leaves = named.module.entry, iter(arrays)
    arguments = [nest(x.shape, leaves) for x in entry.parameters]
    result = nest(entry.root.shape, iter(results))
    return exchange.snapshot_bytes(named.module, arguments, result, warn=console.note)


def _first_values(array: np.ndarray) -> str:
    values = " ".join(map(str, array.flat[:_SHOWN_VALUES]))
    return f"{values} ..." if array.size > _SHOWN_VALUES else values


def _lines(report: dict[str, Any]) -> Iterator[str]:
    yield "outputs:" if report["outputs"] else "outputs: none"
    yield from console.table([list(output.values()) for output in report["outputs"]])
    yield f"compiled in {report['compile_seconds']:.2f} s"
    if report["calls"]:
        median, least = (1e3 * report[f"{key}_seconds"] for key in ("median", "least"))
        yield f"a call takes {median:.3f} ms (median of {report['calls']}; least {least:.3f} ms)"
