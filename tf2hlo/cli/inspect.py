"""`tf2hlo inspect`."""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Sequence
from typing import Any

from tf2hlo.aot.interface import NamedArray
from tf2hlo.cli import console
from tf2hlo.cli.opening import open_source
from tf2hlo.cli.source import Port
from tf2hlo.xla.ir import dims

_MOST_NODES = 3


def execute(options: argparse.Namespace) -> int:
    source = open_source(options)
    report: dict[str, Any] = {
        "kind": source.kind,
        "signatures": list(source.signatures),
        "signature": source.signature,
        "inputs": list(map(_port_report, source.inputs)),
        "outputs": list(map(_port_report, source.outputs)),
        "states": [],
        "unsupported": source.unsupported(),
        "error": None,
    }
    try:
        named = source.lower()
    except Exception as error:  # The rest of the report is what helps to get past it.
        report["error"] = console.describe(error)
    else:
        report["inputs"], report["outputs"] = map(array_reports, (named.inputs, named.outputs))
        report["states"] = [state.name for state in named.states]
    if options.json:
        console.show_json(report)
    else:
        console.show(_lines(report))
    return 0


def array_reports(arrays: Sequence[NamedArray]) -> list[dict[str, Any]]:
    return [_port_report(Port(name, shape.dtype, shape.dims)) for name, shape in arrays]


def _port_report(port: Port) -> dict[str, Any]:
    """`bounds` has the least and the greatest size of each axis."""
    bounds = [
        [max(lower, 0), upper if upper < 2**63 else None]
        for lower, upper in map(dims.bounds, port.dims or ())
    ]
    known = port.dims is not None
    return {"name": port.name, "shape": port.shape_text, "bounds": bounds if known else None}


def _lines(report: dict[str, Any]) -> Iterator[str]:
    yield f"kind: {report['kind']}"
    if keys := report["signatures"]:
        marked = (f"{key} (shown)" if key == report["signature"] else key for key in keys)
        yield f"signatures: {', '.join(marked)}"
    for role in ("inputs", "outputs"):
        yield f"{role}:" if report[role] else f"{role}: none"
        yield from console.table([(port["name"], port["shape"]) for port in report[role]])
    if report["states"]:
        yield f"states: {', '.join(report['states'])}"
    yield "unsupported ops:" if report["unsupported"] else "unsupported ops: none"
    yield from console.table([(op, _some(nodes)) for op, nodes in report["unsupported"].items()])
    if report["error"] and not report["unsupported"]:
        yield f"it does not compile as given: {report['error']}"


def _some(nodes: list[str]) -> str:
    more = f" and {len(nodes) - _MOST_NODES} more" if len(nodes) > _MOST_NODES else ""
    return ", ".join(nodes[:_MOST_NODES]) + more
