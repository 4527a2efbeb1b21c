"""A compiled program in words."""

from collections import Counter

from tf2hlo.xla.cpu.host import HostProgram
from tf2hlo.xla.cpu.target import Target
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.passes.fusion_costs import is_free

_NODES_SHOWN = 4


def describe_kernel(x: Instruction) -> str:
    members = x.calls.instructions if isinstance(x, hlo.Fusion) else (x,)
    members = tuple(y for y in members if not isinstance(y, hlo.Parameter | hlo.Tuple))
    counts = Counter(y.opcode for y in members if not is_free(y) or y is members[-1])
    work = ", ".join(f"{count} {op}" if count > 1 else op for op, count in counts.items())
    nodes = list(
        dict.fromkeys(y.source.op_name for y in members if y.source.op_name and y.operands)
    )
    more = f" and {len(nodes) - _NODES_SHOWN} more" if len(nodes) > _NODES_SHOWN else ""
    return f"{x.shape}: {work}" + (f"  <- {', '.join(nodes[:_NODES_SHOWN])}{more}" if nodes else "")


def describe_program(host: HostProgram, target: Target) -> str:
    generated = {kernel.symbol for kernel in host.kernels.values() if kernel.generated}
    constant_bytes = sum(c.nbytes for c in host.constants if not isinstance(c, str))
    lines = [
        f"CPU code for {target.name}: {len(host.launches)} kernels, {len(generated)} generated",
        f"memory: {host.arena.size:,} bytes of planned temporaries, {constant_bytes:,} of constants",
        *(f"{number:5} {describe_kernel(x)}" for number, x in enumerate(host.launches)),
    ]
    return "\n".join(lines)
