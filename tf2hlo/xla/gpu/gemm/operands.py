"""Brings tiles of a GEMM's operands to shared memory. A convolution needs no im2col, and narrow
weights are widened on their way."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from tf2hlo.xla.codegen.elementwise.conversion import part_dtype
from tf2hlo.xla.codegen.elementwise.expr import Element, Expr, post_order
from tf2hlo.xla.codegen.indices import Index, Loops, Variable, unravel, variables_of
from tf2hlo.xla.codegen.llvm import Value, literal
from tf2hlo.xla.gpu.codegen import threads
from tf2hlo.xla.gpu.codegen.kernel import VECTOR_BYTES
from tf2hlo.xla.gpu.loops.group_emitter import GroupEmitter
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.dtypes import DType

QUAD = 4
_LEAST_COPIED_BYTES = 4
_PROBE = 8  # So many steps reach another byte of any packed array.


class Factors(NamedTuple):
    """One side of a product: `read` takes an index into `own` and one into `depth`."""

    read: Callable[[Index, Index], Element]
    own: Sequence[Dim]
    depth: Sequence[Dim]
    dtype: DType

    @property
    def runs_along_depth(self) -> bool:
        return self._is_contiguous(1) or not self._is_contiguous(0)

    def _is_contiguous(self, direction: int) -> bool:
        nests = [Loops().nest(axes) for axes in (self.own, self.depth)]
        loads = _loads_in(self.read(nests[0][1], nests[1][1]))
        if not (loads and nests[direction][0]):
            return False
        offset, variable = _main(loads).data.offset, nests[direction][0][-1]
        start: dict[Any, Dim] = dict.fromkeys(variables_of(offset), 0)
        moved = dims.substitute(offset, start | {variable: _PROBE}) - dims.substitute(offset, start)
        return isinstance(moved, int) and 0 < moved <= _PROBE


def _loads_in(elements: Sequence[Expr]) -> list[Expr]:
    return [x for x in post_order(elements) if x.op == "load"]


def _main(loads: Sequence[Expr]) -> Expr:
    """The one with the most to read, as against scales and indices."""
    return max(loads, key=lambda x: (len(x.variables), dims.bounds(x.data.offset)[1]))


def _vectors(loads: Sequence[Expr]) -> list[list[Expr]]:
    """Gathers neighbours that one aligned access can read."""
    alike: dict[Hashable, dict[int, Expr]] = defaultdict(dict)
    for x in loads:
        constant = dims.terms_of(x.data.offset).get((), 0)
        alike[x.data._replace(offset=x.data.offset - constant)][constant] = x
    found = []
    for places in alike.values():
        while places:
            x, count = places[first := min(places)], 1
            while (
                count * x.dtype.itemsize < VECTOR_BYTES
                and x.dtype != dtypes.PRED
                and x.data.offset % (2 * count) == 0
                and all(first + n in places for n in range(2 * count))
            ):
                count *= 2
            found.append([places.pop(first + n) for n in range(count)])
    return found


def pitch_of(length: int, by_depth: bool, itemsize: int) -> int:
    """With the padding that spreads a warp's reads over the banks."""
    return length + (QUAD if by_depth and itemsize > 2 else 8)


class Layout(NamedTuple):
    """Of a tile in shared memory, whose lines run `by_depth` or across it."""

    dtype: DType
    pitch: int
    by_depth: bool

    @property
    def turned(self) -> Layout:
        """For a product whose depth is the other direction."""
        return self._replace(by_depth=not self.by_depth)

    def at(self, e: GroupEmitter, tile: Value, own: Value | int, depth: Value | int) -> Value:
        line, place = (own, depth) if self.by_depth else (depth, own)
        if isinstance(line, int) and isinstance(place, int):
            return e.f.offset(tile, part_dtype(self.dtype), line * self.pitch + place)
        line = e.first_index(line) if isinstance(line, int) else line
        return e.f.offset(tile, part_dtype(self.dtype), e.multiply_add(line, self.pitch, place))


class Operand:
    """Its tile has `side` rows or columns, and a `depth`. A thread moves its `elements` at once."""

    def __init__(self, factors: Factors, side: int, depth: int, by_depth: bool) -> None:
        self._factors, self.dtype, self.side, self.by_depth = factors, factors.dtype, side, by_depth
        self._lines, self._length = (side, depth) if by_depth else (depth, side)
        self.layout = Layout(
            self.dtype, pitch_of(self._length, by_depth, self.dtype.itemsize), by_depth
        )
        self.byte_size = self._lines * self.layout.pitch * self.dtype.itemsize
        self._variables, self.elements = self._run(1)
        most = VECTOR_BYTES // self.dtype.itemsize * (1 if self.elements[0].op == "load" else 2)
        extent = dims.product(factors.depth if by_depth else factors.own)
        for width in (most >> n for n in range(most.bit_length() - 1)):
            if extent % width == 0 and self._length % width == 0:
                variables, elements = self._run(width)
                if _is_read_in_vectors(elements):
                    self._variables, self.elements = variables, elements
                    break
        self.run_bytes = len(self.elements) * self.dtype.itemsize
        is_plain = _vectors(_loads_in(self.elements)) == [self.elements]
        self.is_copied = is_plain and self.run_bytes >= _LEAST_COPIED_BYTES
        # Its loads wait in registers while other work runs. Single elements would take too many.
        self.is_deferred = not self.is_copied and len(self.elements) > 1

    def _run(self, width: int) -> tuple[list[Variable], list[Expr]]:
        """Its elements, after the variables that count the runs."""
        widths = (1, width) if self.by_depth else (width, 1)
        pairs = list(zip((self._factors.own, self._factors.depth), widths, strict=True))
        variables = [Variable(None, dims.product(axes) // w) for axes, w in pairs]

        def element(place: int) -> Expr:
            own, depth = (
                unravel(v.dim * w + place % w, axes)
                for v, (axes, w) in zip(variables, pairs, strict=True)
            )
            return self._factors.read(own, depth)[0]

        return variables, list(map(element, range(width)))

    def position_in(self, e: GroupEmitter, line: Value) -> Value:
        """What a line holds, counted from the tile's first."""
        return line

    def fetch(
        self, e: GroupEmitter, tile: Value, first: Value, depth: Value, ends: tuple[bool, bool]
    ) -> list[Callable[[], None]]:
        """Starts to fill the tile from `first` and `depth` on, and gives what then remains to do.

        Zeros follow in each of those two directions that `ends` within the tile.
        """
        f, width, remaining = e.f, len(self.elements), []
        runs = self._length // width
        for start in range(0, self._lines * runs, e.threads):
            run, line = e.digits(f.add(e.register("thread"), start % runs), runs)
            line, overhangs = f.add(line, start // runs), start + e.threads > self._lines * runs
            line, is_needed = e.within(line, self._lines, overhangs)
            place = e.multiply_add(line, self.layout.pitch, f.binary("mul", run, width))
            target, line = f.offset(tile, part_dtype(self.dtype), place), self.position_in(e, line)
            if self.by_depth:
                positions = f.add(first, line), f.add(f.binary("udiv", depth, width), run)
            else:
                positions = f.add(f.binary("udiv", first, width), run), f.add(depth, line)
            own, deep = self._variables
            with f.block() as outer:
                position, has_own = e.within(positions[0], own.extent, ends[0])
                e.bind({own: position})
                with f.block() as inner:
                    position, has_depth = e.within(positions[1], deep.extent, ends[1])
                    e.bind({deep: position})
                    exists = f.all_of([has_own, has_depth])
                    if self.is_copied:
                        self._copy(e, target, exists, is_needed)
                    elif not self.is_deferred:
                        self._store(e, {}, target, exists, is_needed)
                    else:
                        self._load(e)
                        rest = e, outer.known | inner.known, target, exists, is_needed
                        remaining.append(functools.partial(self._store, *rest))
        return list(remaining)

    def _copy(
        self, e: GroupEmitter, target: Value, exists: Value | None, is_needed: Value | None
    ) -> None:
        x = self.elements[0]
        source, wanted = e.pointer(x.data, x.dtype), e.f.all_of([exists, e.holds(x.data.guard)])
        with e.only_if(is_needed):
            threads.copy_async(target, source, self.run_bytes, wanted)

    def _load(self, e: GroupEmitter) -> None:
        for loads in _vectors(_loads_in(self.elements)):
            if len(loads) == 1:
                e.value(loads[0])
                continue
            x = loads[0]
            place, holds = e.pointer(x.data, x.dtype), e.holds(x.data.guard)
            vector = e.load_if(holds, place, x.dtype, len(loads))
            e.bind({y: e.f.shuffle(vector, None, [n]) for n, y in enumerate(loads)})

    def _store(
        self,
        e: GroupEmitter,
        known: dict[Hashable, Any],
        target: Value,
        exists: Value | None,
        is_needed: Value | None,
    ) -> None:
        f, count = e.f, VECTOR_BYTES // self.dtype.itemsize
        with f.block() as block:
            block.known = known
            for start in range(0, len(self.elements), count):
                values = f.vector([e.value(x) for x in self.elements[start : start + count]])
                values = f.select(exists, values, literal(0, values.dtype)) if exists else values
                with e.only_if(is_needed):
                    f.store(values, f.offset(target, values.dtype, start))


def _is_read_in_vectors(elements: list[Expr]) -> bool:
    if not (loads := _loads_in(elements)):
        return True
    main = _main(loads)
    own = [x for x in loads if x.data.buffer == main.data.buffer]
    return len(_vectors(own)) == -(-len(own) * main.dtype.itemsize // VECTOR_BYTES)
