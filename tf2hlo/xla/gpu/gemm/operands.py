"""Brings tiles of a GEMM's operands to shared memory. A convolution needs no im2col."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tf2hlo.xla.codegen.elementwise.expr import Element, Expr
from tf2hlo.xla.codegen.indices import Index, Loops, Variable, stride_of, unravel
from tf2hlo.xla.codegen.llvm import Value, literal
from tf2hlo.xla.gpu.codegen import threads
from tf2hlo.xla.gpu.codegen.kernel import VECTOR_BYTES
from tf2hlo.xla.gpu.gemm.tiling import Tiling
from tf2hlo.xla.gpu.loops.group_emitter import GroupEmitter
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.dims import Dim

QUAD = 4  # The elements that a thread moves at once.


class Operand:
    """Its tile has `side` rows or columns. In shared memory it keeps its contiguous direction."""

    def __init__(
        self,
        read: Callable[[Index, Index], Element],
        own: Sequence[Dim],
        depth: Sequence[Dim],
        side: int,
        tiling: Tiling,
    ) -> None:
        self.side, self._depth = side, tiling.depth
        self._read, self._axes = read, (own, depth)
        self.by_depth = self._is_contiguous(1) or not self._is_contiguous(0)
        self.pitch = tiling.depth + 4 if self.by_depth else side + 8
        self._width = QUAD if self._has_quads() else 1
        self._variables, (self.element,) = self._elements(self._width, 1)

    def _is_contiguous(self, direction: int) -> bool:
        own, depth = (Loops().nest(axes) for axes in self._axes)
        (x,), variables = self._read(own[1], depth[1]), (own[0], depth[0])[direction]
        while x.op != "load" and x.args:
            x = x.args[1 if x.op == "select" else 0]
        return x.op == "load" and any(stride_of(x.data.offset, v) == 1 for v in variables[-1:])

    def _elements(self, width: int, count: int) -> tuple[list[Variable], list[Expr]]:
        """The first few of each run of `width` elements, with the variables that count the runs."""
        widths = (1, width) if self.by_depth else (width, 1)
        pairs = list(zip(self._axes, widths, strict=True))
        variables = [Variable(None, dims.product(axes) // w) for axes, w in pairs]

        def element(place: int) -> Expr:
            own, depth = (
                unravel(v.dim * w + place % w, axes)
                for v, (axes, w) in zip(variables, pairs, strict=True)
            )
            return self._read(own, depth)[0]

        return variables, list(map(element, range(count)))

    def _has_quads(self) -> bool:
        if dims.product(self._axes[self.by_depth]) % QUAD != 0:
            return False
        _, elements = self._elements(QUAD, QUAD)
        if any(x.op != "load" for x in elements):
            return False
        first = elements[0].data
        follow = [x.data == first._replace(offset=first.offset + n) for n, x in enumerate(elements)]
        return all(follow) and first.offset % QUAD == 0

    def offset(self, e: GroupEmitter, own: Value | int, depth: Value | int) -> Value:
        line, place = (own, depth) if self.by_depth else (depth, own)
        line = e.first_index(line) if isinstance(line, int) else line
        return e.multiply_add(line, self.pitch, place)

    def fetch(self, e: GroupEmitter, tile: Value, first: Value, depth: Value, ends: bool) -> None:
        """Starts the copy from `first` and `depth` on. Where the depth `ends`, zeros follow."""
        f, thread, width = e.f, e.register("thread"), self._width
        lines, length = (self.side, self._depth) if self.by_depth else (self._depth, self.side)
        runs = length // width
        for start in range(0, lines * runs, e.threads):
            line = f.add(f.binary("udiv", thread, runs), start // runs)
            run = f.add(f.binary("urem", thread, runs), start % runs)
            is_needed = f.compare("slt", line, lines) if start + e.threads > lines * runs else None
            place = e.multiply_add(line, self.pitch, f.binary("mul", run, width))
            if self.by_depth:
                positions = f.add(first, line), f.add(f.binary("udiv", depth, width), run)
            else:
                positions = f.add(f.binary("udiv", first, width), run), f.add(depth, line)
            with e.only_if(is_needed):
                self._copy(e, f.offset(tile, self.element.dtype, place), positions, ends)

    def _copy(
        self, e: GroupEmitter, target: Value, positions: tuple[Value, Value], ends: bool
    ) -> None:
        f, x, (own, depth) = e.f, self.element, self._variables
        overhangs = dims.product(self._axes[0]) % self.side != 0
        with f.block():
            e.bind({own: e.within(positions[0], own.extent, overhangs)[0]})
            with f.block():
                position, exists = e.within(positions[1], depth.extent, ends)
                e.bind({depth: position})
                if x.op != "load":
                    value = e.value(x)
                    f.store(
                        f.select(exists, value, literal(0, x.dtype)) if exists else value, target
                    )
                    return
                source = e.pointer(x.data, x.dtype)
                wanted, size = f.all_of([exists, e.holds(x.data.guard)]), x.dtype.itemsize
                for start in range(0, self._width, VECTOR_BYTES // size):
                    to, origin = (f.offset(p, x.dtype, start) for p in (target, source))
                    threads.copy_async(to, origin, min(self._width * size, VECTOR_BYTES), wanted)
