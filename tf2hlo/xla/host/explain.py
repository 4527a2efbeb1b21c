"""What a kernel does, in words."""

from collections import Counter
from collections.abc import Sequence

from tf2hlo.xla.codegen.indices import estimate
from tf2hlo.xla.host.amounts import flops_by_member, members_of
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.passes.fusion_costs import is_free


def describe_kernel(x: Instruction) -> tuple[str, list[str]]:
    """Its result and operations, and the graph nodes that they came from, the costliest first."""
    members = members_of(x)
    counts = Counter(y.opcode for y in members if not is_free(y) or y is members[-1])
    work = ", ".join(f"{count} {op}" if count > 1 else op for op, count in counts.items())
    # Layers share their constants, which carry the name of the first.
    constants: set[Instruction] = set()
    for y in members[:-1]:
        if constants.issuperset(y.operands):
            constants.add(y)
    flops = flops_by_member(x)
    own = [y for y in members if y.source.op_name and y not in constants]
    main = [y for y in own if y.opcode == "dot" and counts["dot"] > 1]
    main = main or sorted(own, key=lambda y: estimate(flops[y]))[-1:]
    nodes = dict.fromkeys(y.source.path for y in (*main, *own))
    return f"{x.shape}: {work}", list(nodes)


def describe_segment(inline: Sequence[tuple[str, list[str]]]) -> tuple[str, list[str]]:
    """The same for a part of a loop that is one function, from those of its kernels."""
    nodes = dict.fromkeys(node for _, own in inline for node in own)
    return f"a loop's machine code, with {len(inline)} of its kernels inline", list(nodes)
