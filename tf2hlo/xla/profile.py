"""Where the time of one run went."""

import json
import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class KernelProfile:
    """Totals over all of a kernel's launches. `bytes` are the sizes of its operands and results."""

    work: str
    nodes: list[str]
    launches: int
    start: float  # Of its first launch, in seconds from the first kernel's.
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
class Profile:
    kernels: list[KernelProfile]

    def __str__(self) -> str:
        total = sum(kernel.seconds for kernel in self.kernels)
        lines = [f"{'ms':>9} {'share':>6} {'launches':>8} {'GFLOP/s':>8} {'GB/s':>7}  kernel"]
        for k in sorted(self.kernels, key=lambda kernel: -kernel.seconds):
            lines.append(
                f"{k.seconds * 1e3:9.3f} {k.seconds / max(total, 1e-9):6.1%} {k.launches:8}"
                f" {k.gigaflops_per_second:8.1f} {k.gigabytes_per_second:7.1f}"
                f"  {kernel_line(k.work, k.nodes)}"
            )
        return "\n".join([*lines, f"{total * 1e3:9.3f} in all"])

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


def kernel_line(work: str, nodes: list[str], most_nodes: int = 4) -> str:
    more = f" and {len(nodes) - most_nodes} more" if len(nodes) > most_nodes else ""
    return work + (f"  <- {', '.join(nodes[:most_nodes])}{more}" if nodes else "")
