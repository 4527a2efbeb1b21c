"""A module as a Graphviz graph."""

import itertools
import textwrap

from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation, HloModule
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.reductions import associative_op
from tf2hlo.xla.ir.text.literals import literal_pieces
from tf2hlo.xla.ir.text.printer import Printer

_SMALL_BYTES = 4096
_LARGEST_SHOWN_CONSTANT = 8
_LINE_WIDTH = 60
_COLOURS: dict[type[Instruction], str] = {
    hlo.Parameter: "#ffe0b2",
    hlo.Constant: "#eeeeee",
    hlo.Dot: "#90caf9",
    hlo.Convolution: "#90caf9",
    hlo.Reduce: "#e1bee7",
    hlo.ReduceWindow: "#e1bee7",
    hlo.Routine: "#c8e6c9",
    hlo.Elementwise: "#fff9c4",
    hlo.Check: "#ffcdd2",
    hlo.CheckSize: "#ffcdd2",
}


def module_to_dot(module: HloModule) -> str:
    """Fusions and callees are clusters. Arrays that may reach 4 KiB travel on thick edges."""
    return _Drawing(module).draw()


def _label(*lines: str) -> str:
    """Graphviz reads backslashes and entities even between quotes."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    printable = ("".join(c if c.isprintable() else " " for c in line) for line in lines)
    wrapped = (piece for line in printable for piece in textwrap.wrap(line, _LINE_WIDTH))
    return 'label="{}"'.format("\\n".join(piece.translate(escapes) for piece in wrapped))


class _Drawing:
    def __init__(self, module: HloModule) -> None:
        self.module, self.printer = module, Printer(module)
        self.numbers = itertools.count()
        self.roots: dict[Computation, str] = {}
        self.nodes: list[str] = []
        # Edges come last, because an edge inside a cluster would draw both of its ends in.
        self.edges: list[str] = []

    def draw(self) -> str:
        drawn = {self.module.entry} | {
            callee
            for computation in self.printer.computations
            for x in computation.instructions
            for callee in _drawn_apart(x)
        }
        for computation in self.printer.computations:
            if computation in drawn:
                title = self.printer.writer.computations[computation]
                self.roots[computation] = self._cluster(computation, {}, title, "dashed")
        header = ["digraph {", _label(self.module.name), "labelloc=t"]
        header.append('node [shape=box style="rounded,filled"]')
        return "\n".join([*header, *self.nodes, *self.edges, "}", ""])

    def _cluster(
        self, computation: Computation, names: dict[Instruction, str], title: str, style: str
    ) -> str:
        """Draws the instructions that have no node in `names`, and gives the root's node."""
        self.nodes.append(f"subgraph cluster{next(self.numbers)} {{ {_label(title)} style={style}")
        for x in computation.instructions:
            if isinstance(x, hlo.Fusion):
                inputs = dict(
                    zip(x.calls.parameters, map(names.__getitem__, x.operands), strict=True)
                )
                names[x] = self._cluster(x.calls, inputs, f"fusion {x.source.op_name}", "rounded")
            elif x not in names:
                names[x] = self._node(x, is_root=x is computation.root)
                self._connect(x, names)
        self.nodes.append("}")
        return names[computation.root]

    def _node(self, x: Instruction, is_root: bool) -> str:
        lines = [x.opcode, x.source.op_name, *self.printer.attributes(x)]
        if isinstance(x, hlo.Parameter):
            lines[0] += f" {x.number}"
        elif isinstance(x, hlo.Constant) and 0 < x.value.size <= _LARGEST_SHOWN_CONSTANT:
            lines.append("".join(literal_pieces(x.value)))
        lines += [self.printer.writer.shape(x.shape)] if is_root else []
        colour = next((c for kind, c in _COLOURS.items() if isinstance(x, kind)), "white")
        name = f"n{next(self.numbers)}"
        self.nodes.append(
            f'{name} [{_label(*lines)} fillcolor="{colour}" peripheries={1 + is_root}]'
        )
        return name

    def _connect(self, x: Instruction, names: dict[Instruction, str]) -> None:
        for place, operand in enumerate(x.operands):
            is_small = dims.bounds(operand.shape.byte_size)[1] < _SMALL_BYTES
            style = "arrowhead=empty" if is_small else "penwidth=2.5"
            style += f" headlabel={place}" if len(x.operands) > 1 else ""
            label = _label(self.printer.writer.shape(operand.shape))
            self.edges.append(f"{names[operand]} -> {names[x]} [{label} {style}]")
        self.edges += [f"{self.roots[c]} -> {names[x]} [style=dashed]" for c in _drawn_apart(x)]


def _drawn_apart(x: Instruction) -> list[Computation]:
    """A fusion is drawn in place, and a combiner of one opcode is only named."""
    if isinstance(x, hlo.Fusion):
        return []
    return [c for c in x.computations if isinstance(x, hlo.Call) or not associative_op(c)]
