"""Where the time of one run went."""

from __future__ import annotations

import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

_GRADIENT = re.compile(r"(gradient_tape|gradients)(_\d+)?/")
# Scopes that TF's own functions open within a layer.
_INNER_SCOPE = re.compile(r"/(batchnorm|cond|einsum|moments|Tensordot|while)(_\d+)?(/.*)?$")


class Roofline(NamedTuple):
    """The most that the machine does in a second. The FLOPs are float32's."""

    flops: float
    bytes: float


@dataclass(frozen=True, kw_only=True)
class _Totals:
    seconds: float
    flops: int
    bytes: int

    @property
    def gigaflops_per_second(self) -> float:
        return self.flops / max(self.seconds, 1e-9) / 1e9

    @property
    def gigabytes_per_second(self) -> float:
        return self.bytes / max(self.seconds, 1e-9) / 1e9


@dataclass(frozen=True)
class KernelProfile(_Totals):
    """Totals over all of a kernel's launches. The costliest of its `nodes` comes first."""

    work: str
    nodes: list[str]
    launches: int
    start: float  # Of its first launch, in seconds from the first kernel's.

    @property
    def main_nodes(self) -> list[str]:
        """The costliest, or all the products of a kernel that has several."""
        products = re.search(r"(\d+) dot\b", self.work)
        return self.nodes[: int(products[1]) if products else 1]

    def least_seconds(self, roofline: Roofline) -> float:
        """What the machine needs for its arithmetic or its bytes, but no more than it took."""
        is_double = self.work.lstrip("(").startswith(("f64", "c128"))
        arithmetic = self.flops * (2 if is_double else 1) / roofline.flops
        return min(max(arithmetic, self.bytes / roofline.bytes), self.seconds)


@dataclass(frozen=True)
class LayerProfile(_Totals):
    """The kernels whose main nodes have one name scope, with their gradients."""

    name: str
    kernels: int
    share_of_limit: float | None  # None for a loop's machine code, whose work is not counted.


@dataclass(frozen=True)
class Profile:
    kernels: list[KernelProfile]
    # Given the bytes that the run touches. It takes a moment, so it waits until it is needed.
    measure_machine: Callable[[int], Roofline] | None = field(default=None, repr=False)

    @staticmethod
    def of_parts(parts: Iterable[Profile]) -> Profile:
        parts = list(parts)
        kernels = [kernel for part in parts for kernel in part.kernels]
        measures = [part.measure_machine for part in parts]  # A GPU's part has none.
        return Profile(kernels, measures[0] if measures and all(measures) else None)

    @property
    def roofline(self) -> Roofline | None:
        footprint = sum(k.bytes // k.launches for k in self.kernels)
        return self.measure_machine and self.measure_machine(footprint)

    def layers(self, depth: int | None = None) -> list[LayerProfile]:
        """The slowest first. `depth` keeps only so many levels of the names."""
        forward = {_scope_of(x) for k in self.kernels for x in k.nodes if not _GRADIENT.search(x)}
        groups = defaultdict[str, list[KernelProfile]](list)
        for kernel in self.kernels:
            names = ("/".join(_layer_of(x, forward).split("/")[:depth]) for x in kernel.main_nodes)
            groups[" + ".join(dict.fromkeys(names))].append(kernel)
        roofline = self.roofline
        layers = [_layer(name, kernels, roofline) for name, kernels in groups.items()]
        return sorted(layers, key=lambda layer: -layer.seconds)

    def __str__(self) -> str:
        total = sum(kernel.seconds for kernel in self.kernels)

        def row(x: _Totals, count: int) -> str:
            flops = f"{x.gigaflops_per_second:.1f}" if x.flops else "-"
            size = f"{x.gigabytes_per_second:.1f}" if x.bytes else "-"
            share = x.seconds / max(total, 1e-9)
            return f"{x.seconds * 1e3:9.3f} {share:6.1%} {count:8} {flops:>8} {size:>7}"

        heading = f"{'ms':>9} {'share':>6} {{:>8}} {'GFLOP/s':>8} {'GB/s':>7}"
        lines = [f"{heading.format('launches')}  kernel"]
        for k in sorted(self.kernels, key=lambda kernel: -kernel.seconds):
            lines.append(f"{row(k, k.launches)}  {kernel_line(k.work, k.nodes)}")
        lines += [f"{total * 1e3:9.3f} in all", "", f"{heading.format('kernels')} of limit  layer"]
        for x in self.layers():
            share = "-" if x.share_of_limit is None else f"{x.share_of_limit:.0%}"
            lines.append(f"{row(x, x.kernels)} {share:>8}  {x.name or '(no node)'}")
        if limit := self.roofline:
            rates = f"{limit.flops / 1e9:.0f} GFLOP/s in float32 and {limit.bytes / 1e9:.0f} GB/s"
            lines.append(f"The machine's limits, measured now: {rates}")
        return "\n".join(lines)

    def save_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """A kernel in a loop is one span, as long as all its launches together."""
        events, free = [], 0.0
        for k in sorted(self.kernels, key=lambda kernel: kernel.start):
            start, free = max(k.start, free), max(k.start, free) + k.seconds
            rates = {"GFLOP/s": k.gigaflops_per_second, "GB/s": k.gigabytes_per_second}
            span = {"ph": "X", "pid": 0, "tid": 0, "ts": start * 1e6, "dur": k.seconds * 1e6}
            details = {"nodes": k.nodes, "launches": k.launches, **rates}
            events.append({"name": k.work, **span, "args": details})
        Path(path).write_text(json.dumps({"traceEvents": events}))


def _scope_of(node: str) -> str:
    """A node outside all scopes is a layer by itself."""
    return _INNER_SCOPE.sub("", node.rpartition("/")[0]) or node


def _layer_of(node: str, forward: set[str]) -> str:
    """A gradient's name starts with that of its forward node."""
    if not _GRADIENT.search(node):
        return _scope_of(node)
    parts = _GRADIENT.sub("", node).split("/")
    starts = ("/".join(parts[:count]) for count in range(len(parts), 0, -1))
    return next((x for x in starts if x in forward), _scope_of("/".join(parts)))


def _layer(name: str, kernels: list[KernelProfile], roofline: Roofline | None) -> LayerProfile:
    counted, share = [k for k in kernels if k.flops or k.bytes], None
    if roofline and counted:
        seconds = max(sum(k.seconds for k in counted), 1e-9)
        share = sum(k.least_seconds(roofline) for k in counted) / seconds
    return LayerProfile(
        name,
        len(kernels),
        share,
        seconds=sum(k.seconds for k in kernels),
        flops=sum(k.flops for k in kernels),
        bytes=sum(k.bytes for k in kernels),
    )


def kernel_line(work: str, nodes: list[str], most_nodes: int = 4) -> str:
    more = f" and {len(nodes) - most_nodes} more" if len(nodes) > most_nodes else ""
    return work + (f"  <- {', '.join(nodes[:most_nodes])}{more}" if nodes else "")


def span_name(name: str, kind: str, **details: str) -> bytes:
    """As TensorFlow's profiler parses it: an op's name, its type, and `#key=value,...#`."""
    safe = re.sub(r"[^A-Za-z0-9_./-]", "_", name).lstrip("_/-") or "unnamed"
    notes = ",".join(f"{key}={re.sub('[#,=]', ';', text)}" for key, text in details.items())
    return f"{safe}:{kind}{f'#{notes}#' if notes else ''}".encode(errors="replace")
