"""Fourier transforms, one axis at a time. An inverse is a transform between conjugations.

A fixed length with small factors takes a launch of Stockham's algorithm for each radix. Any other
becomes a convolution of a power of two, by Bluestein's algorithm.
"""

from __future__ import annotations

from dataclasses import dataclass

from tf2hlo.xla.codegen.elementwise.expr import select
from tf2hlo.xla.codegen.llvm import Module
from tf2hlo.xla.codegen.script import script
from tf2hlo.xla.codegen.script_values import Number
from tf2hlo.xla.gpu.codegen.kernel import Plan
from tf2hlo.xla.gpu.routines.arrays import Array, constant, joined, number, parts_of
from tf2hlo.xla.gpu.routines.butterflies import rotated, transformed, unit_root
from tf2hlo.xla.gpu.routines.dispatch import routine_plan
from tf2hlo.xla.gpu.routines.plans import Late, PlanWriter, at_most, exceeds, power_of_two
from tf2hlo.xla.gpu.routines.scalars import conjugate, real
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.ir.instructions.linalg import half_spectrum

_RADICES = {dtypes.C64: (16, 8, 4, 2, 9, 3, 5, 7), dtypes.C128: (8, 4, 2, 3, 5, 7)}
_LONGEST_CONVOLUTION = 2**36  # Its scratch is a terabyte, so a longer one fails to allocate.


@dataclass(frozen=True)
class _Lines:
    """The middle axis of `[outer, length, inner]`. Lines are numbered as `[outer, inner]`."""

    array: Array
    length: Dim
    inner: Dim
    is_inverse: bool = False
    is_half: bool = False  # Only the `half_spectrum` is stored.

    @script
    def _at(self, line: Number, i: Number) -> Array:
        inner = number(self.inner)
        stored = number(half_spectrum(self.length) if self.is_half else self.length)
        return self.array + ((line // inner * stored + i) * inner + line % inner)

    @script
    def read(self, line: Number, i: Number) -> Number:
        mirrored = number(self.length) - i
        x = self._at(line, min(i, mirrored) if self.is_half else i)[0]
        if not dtypes.is_complex(self.array.dtype):
            x = joined([x, constant(0, x.dtype)])
        elif self.is_half:
            a, b = parts_of(x)
            x = joined([a, select((i == 0) | (i == mirrored), 0, select(i < mirrored, b, -b))])
        return conjugate(x) if self.is_inverse else x

    @script
    def write(self, line: Number, i: Number, x: Number) -> None:
        if self.is_inverse:
            x = conjugate(x) * (1 / number(self.length).astype(x.dtype))
        if not self.is_half or 2 * i <= number(self.length):
            self._at(line, i)[0] = x if dtypes.is_complex(self.array.dtype) else real(x)


@routine_plan.register
def _fft(x: hlo.Fft, module: Module) -> Plan:
    plan, rank, dtype = PlanWriter(x, module), x.shape.rank, dtypes.complex_of(x.shape.dtype)
    is_inverse, sizes = x.fft_type.startswith("I"), list(x.operand.shape.dims)
    axes = list(enumerate(x.fft_length, rank - len(x.fft_length)))
    axes, (array,) = axes if is_inverse else axes[::-1], plan.operands
    if x.shape.size == 0:
        return plan.finish()
    for axis, length in axes:
        outer, inner = dims.product(sizes[:axis]), dims.product(sizes[axis + 1 :])
        is_real, sizes[axis] = "R" in x.fft_type and axis == rank - 1, x.shape.dims[axis]
        source = _Lines(array, length, inner, is_inverse, is_real and is_inverse)
        array = plan.results[0] if axis == axes[-1][0] else plan.scratch(dtype, dims.product(sizes))
        target = _Lines(array, length, inner, is_inverse, is_real and not is_inverse)
        if radices := _radices(length, dtype):
            _add_stockham(plan, outer * inner, source, target, radices, dtype)
        else:
            _add_bluestein(plan, outer * inner, source, target, dtype)
    return plan.finish()


def _radices(length: Dim, dtype: DType) -> list[int]:
    if not isinstance(length, int):
        return []
    found = []
    for radix in _RADICES[dtype]:
        while length % radix == 0:
            found.append(radix)
            length //= radix
    return found or [1] if length == 1 else []


def _add_stockham(
    plan: PlanWriter, lines: Dim, source: _Lines, target: _Lines, radices: list[int], dtype: DType
) -> None:
    length, done = source.length, 1
    arrays = [plan.scratch(dtype, lines * length) for _ in radices[1:3]]
    for step, radix in enumerate(radices):
        is_last = step == len(radices) - 1
        following = target if is_last else _Lines(arrays[step % 2], length, source.inner)
        plan.for_each(_stockham, lines * (length // radix), source, following, radix, done, dtype)
        source, done = following, done * radix


@script
def _stockham(
    task: Number, source: _Lines, target: _Lines, radix: int, done: int, dtype: DType
) -> None:
    """Joins transforms of `done` points into ones that are `radix` times as long."""
    count, inner = source.length // radix, number(source.inner)
    line, j = task // inner // count * inner + task % inner, task // inner % count
    values, k = [source.read(line, j + i * count) for i in range(radix)], j % done
    if done > 1:
        values = _twiddled(values, k, done * radix, dtype)
    for i, x in enumerate(transformed(values)):
        target.write(line, (j - k) * radix + k + i * done, x)


def _twiddled(values: list[Number], k: Number, n: Number, dtype: DType) -> list[Number]:
    return [rotated(x, unit_root(k * i, n, dtype)) if i else x for i, x in enumerate(values)]


def _add_bluestein(
    plan: PlanWriter, lines: Dim, source: _Lines, target: _Lines, dtype: DType
) -> None:
    """The filter is one more line. Spectra stay in the order in which they come out in place."""
    length = source.length
    size = power_of_two(2 * length - 1, 1, _LONGEST_CONVOLUTION)
    lines *= dims.minimum(length, 1)
    with_filter = lines + dims.minimum(lines, 1)
    work = plan.scratch(dtype, with_filter * size)

    def add_passes(count: Dim, is_splitting: bool) -> None:
        """Of radix 4, but for one of radix 2 where an odd power of two ends."""
        largest = at_most(size, _LONGEST_CONVOLUTION)
        gaps = [4**power for power in range(largest.bit_length() // 2)]
        for gap in gaps[::-1] if is_splitting else gaps:
            has_two, has_four = (exceeds(2 * length - 1, gap * half) for half in (1, 2))
            for radix, is_needed in (2, has_two - has_four), (4, has_four):
                tasks = count * (gap if radix == 2 else size // radix) * is_needed
                plan.for_each(_pass_in_place, tasks, work, Late(gap), radix, is_splitting)

    plan.for_each(_chirp_lines, with_filter * size, source, work, Late(lines), Late(size))
    add_passes(with_filter, True)
    plan.for_each(_filter_lines, lines * size, work, Late(lines), Late(size))
    add_passes(lines, False)
    plan.for_each(_unchirp_lines, lines * length, work, target, Late(size))


@script
def _chirp(i: Number, length: Number, dtype: DType) -> Number:
    square = i.astype(dtypes.U64) * i % (2 * length)
    return unit_root(square.astype(dtypes.S64), 2 * length, dtype)


@script
def _chirp_lines(task: Number, source: _Lines, work: Array, lines: Number, size: Number) -> None:
    line, i, length = task // size, task % size, number(source.length)
    x, distance = constant(0, work.dtype), min(i, size - i) if line == lines else i
    if distance < length:
        root = _chirp(distance, length, work.dtype)
        x = conjugate(root) if line == lines else rotated(source.read(line, i), root)
    work[task] = x


@script
def _pass_in_place(task: Number, work: Array, gap: Number, radix: int, is_splitting: bool) -> None:
    """Splitting leaves a spectrum scrambled, and joining transforms what is scrambled so."""
    k = task & gap - 1
    own = work + ((task - k) * radix + k)
    values = [own[i * gap] for i in range(radix)]
    if is_splitting:
        values = _twiddled(transformed(values), k, gap * radix, work.dtype)
    else:
        values = transformed(_twiddled(values, k, gap * radix, work.dtype))
    for i, x in enumerate(values):
        own[i * gap] = x


@script
def _filter_lines(task: Number, work: Array, lines: Number, size: Number) -> None:
    work[task] = conjugate(rotated(work[task], work[lines * size + (task & size - 1)]))


@script
def _unchirp_lines(task: Number, work: Array, target: _Lines, size: Number) -> None:
    length = number(target.length)
    line, i = task // length, task % length
    x = conjugate(work[line * size + i]) / size.astype(dtypes.real_of(work.dtype))
    target.write(line, i, rotated(x, _chirp(i, length, work.dtype)))
