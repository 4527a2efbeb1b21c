"""What `explain` says of a split function."""

from collections.abc import Sequence

from tf2hlo.jit.split.plan import Cluster, Plan
from tf2hlo.jit.split.trial import shown
from tf2hlo.xla.stages import CompileTimes


def clusters_of(plans: Sequence[Plan]) -> list[Cluster]:
    return [part for plan in plans for part in plan.parts if isinstance(part, Cluster)]


def explain(name: str, plans: Sequence[Plan], front_end: CompileTimes) -> str:
    clusters, staying = clusters_of(plans), sum(len(plan.reasons) for plan in plans)
    lines = [f"{name}: clusters {len(clusters)}, nodes that stay in TF {staying}"]
    for plan in plans:
        inside = "" if plan is plans[0] else f" in {plan.flat.graph.name}"
        for node in (x.node for x in plan.flat.steps.values() if x.node.name in plan.reasons):
            line = f" ({node.source.file}, line {node.source.line})" if node.source.file else ""
            lines.append(
                f"  {node.op} '{shown(node.name)}'{inside}: {plan.reasons[node.name]}{line}"
            )
    executables = [x.program.compile() for x in clusters]
    lines.append(str(CompileTimes(front_end, *(x.compile_times for x in executables))))
    for number, (cluster, executable) in enumerate(zip(clusters, executables, strict=True)):
        nodes = sum(step.node.op != "NoOp" for step in cluster.steps)
        place = f" on {cluster.device}" if cluster.device else ""
        lines.append(f"cluster {number}{place}: nodes {nodes}")
        lines.append(executable.explain())
    return "\n".join(lines)
