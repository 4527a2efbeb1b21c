"""What a kernel does, in words and in numbers."""

from collections import Counter
from collections.abc import Sequence

from tf2hlo.xla.codegen.contraction import DotOrConvolution, contraction_of
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.passes.fusion_costs import is_free, is_reduction


def _members(x: Instruction) -> list[Instruction]:
    members = x.calls.instructions if isinstance(x, hlo.Fusion) else (x,)
    return [y for y in members if not isinstance(y, hlo.Parameter | hlo.Tuple)]


def describe_kernel(x: Instruction) -> tuple[str, list[str]]:
    """Its result and operations, and the graph nodes that they came from."""
    members = _members(x)
    counts = Counter(y.opcode for y in members if not is_free(y) or y is members[-1])
    work = ", ".join(f"{count} {op}" if count > 1 else op for op, count in counts.items())
    nodes = dict.fromkeys(y.source.op_name for y in members if y.source.op_name and y.operands)
    return f"{x.shape}: {work}", list(nodes)


def describe_segment(inline: Sequence[tuple[str, list[str]]]) -> tuple[str, list[str]]:
    """The same for a part of a loop that is one function, from those of its kernels."""
    nodes = dict.fromkeys(node for _, own in inline for node in own)
    return f"a loop's machine code, with {len(inline)} of its kernels inline", list(nodes)


def flops_of(x: Instruction) -> Dim:
    """Every element-wise operation counts as one."""
    counts: list[Dim] = []
    for y in _members(x):
        if isinstance(y, DotOrConvolution):
            counts.append(2 * y.shape.size * dims.product(contraction_of(y).depth))
        elif isinstance(y, hlo.Elementwise) or is_reduction(y):
            counts.append(y.operands[0].shape.size)
    return dims.total(counts)


def bytes_of(x: Instruction) -> Dim:
    return dims.total(y.shape.byte_size for y in (x, *x.operands))
