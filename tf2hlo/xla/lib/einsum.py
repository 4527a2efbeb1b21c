"""Einstein summation of one or two operands, as at most one `dot`."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.lib.arithmetic import widen
from tf2hlo.xla.lib.indexing import positions

Labels = Sequence[Hashable]


class Term(NamedTuple):
    """An operand and a label for each axis. Axes with an integer label broadcast."""

    array: XlaOp
    labels: Labels

    @property
    def sizes(self) -> dict[Hashable, Dim]:
        return dict(zip(self.labels, self.array.dims, strict=True))

    def axes(self, labels: Labels) -> list[int]:
        return [self.labels.index(label) for label in labels]


def broadcast_labels(count: int) -> list[Hashable]:
    """Labels that line axes up from the right."""
    return list(range(-count, 0))


def einsum(terms: Sequence[Term], output: Labels, dtype: DType, allows_tf32: bool = False) -> XlaOp:
    """A repeated label reads a diagonal in a term, and writes one in the output."""
    b, distinct = terms[0].array.builder, list(dict.fromkeys(output))
    terms = [_diagonal(term) for term in terms]
    if len(terms) == 1:
        result = _summed(terms[0], keep=distinct)
    else:
        lhs, rhs = terms
        lhs, rhs = _summed(lhs, [*distinct, *rhs.labels]), _summed(rhs, [*distinct, *lhs.labels])
        result = _product(*_broadcast(lhs, rhs), distinct, dtype, allows_tf32)
    array = b.transpose(result.array, result.axes(distinct))
    if len(distinct) == len(output):
        return array
    sizes = [result.sizes[label] for label in output]
    spread = b.broadcast_in_dim(array, sizes, map(output.index, distinct))
    return _zero_off_diagonal(Term(spread, output))


def _repeats(labels: Labels) -> list[tuple[int, int]]:
    """Each axis whose label came earlier, after that earlier axis."""
    pairs = [(labels.index(label), axis) for axis, label in enumerate(labels)]
    return [(first, axis) for first, axis in pairs if first != axis]


def _zero_off_diagonal(term: Term) -> XlaOp:
    x, b = term.array, term.array.builder
    for first, axis in _repeats(term.labels):
        b.require_equal(x.dims[first], x.dims[axis], "axes with one label must have one size")
        x = b.select(positions(x, first).eq(positions(x, axis)), x, 0)
    return x


def _diagonal(term: Term) -> Term:
    repeated = [axis for _, axis in _repeats(term.labels)]
    if not repeated:
        return term
    array = term.array.builder.reduce_with("add", _zero_off_diagonal(term), repeated)
    return Term(array, list(dict.fromkeys(term.labels)))


def _summed(term: Term, keep: Labels) -> Term:
    x, dropped = term.array, [label for label in term.labels if label not in keep]
    if not dropped:
        return term
    total = x.builder.reduce_with("add", widen(x), term.axes(dropped)).astype(x.dtype)
    return Term(total, [label for label in term.labels if label in keep])


def _broadcast(lhs: Term, rhs: Term) -> tuple[Term, Term]:
    """An axis of size 1 is dropped, not stretched, so that the other side's becomes free."""
    b = lhs.array.builder
    left, right = lhs.sizes, rhs.sizes
    for label in lhs.labels:
        if isinstance(label, int) and label in right and left[label] != right[label]:
            if 1 in (left[label], right[label]):
                del (left if left[label] == 1 else right)[label]
            else:
                (size,) = b.broadcast_dims([left[label]], [right[label]])
                left[label] = right[label] = size

    def resized(term: Term, sizes: dict[Hashable, Dim]) -> Term:
        squeezed = b.reshape(term.array, [term.sizes[label] for label in sizes])
        return Term(b.broadcast_to(squeezed, list(sizes.values())), list(sizes))

    return resized(lhs, left), resized(rhs, right)


def _product(lhs: Term, rhs: Term, output: Labels, dtype: DType, allows_tf32: bool) -> Term:
    b = lhs.array.builder
    batch = [label for label in output if label in lhs.labels and label in rhs.labels]
    free = [label for label in output if label not in batch]
    # A dot puts the free axes of `rhs` last, so this order moves the fewest afterwards.
    if free and free[-1] in lhs.labels and any(label in rhs.labels for label in free):
        lhs, rhs = rhs, lhs
    contracted = [label for label in lhs.labels if label not in output]
    if not contracted:
        return _outer_product(lhs, rhs, output, dtype)
    axes = [[lhs.axes(labels), rhs.axes(labels)] for labels in (contracted, batch)]
    array = b.dot_general(lhs.array, rhs.array, axes[0], axes[1], dtype, allows_tf32)
    return Term(array, batch + [label for label in (*lhs.labels, *rhs.labels) if label in free])


def _outer_product(lhs: Term, rhs: Term, output: Labels, dtype: DType) -> Term:
    """As a multiplication, which fuses with its neighbours."""
    b, sizes = lhs.array.builder, rhs.sizes | lhs.sizes
    for label, size in rhs.sizes.items():
        b.require(dims.equality(size, sizes[label]), f"the sizes labelled {label!r} differ")
    shape = [sizes[label] for label in output]
    x, y = (
        b.broadcast_in_dim(term.array.astype(dtype), shape, map(output.index, term.labels))
        for term in (lhs, rhs)
    )
    return Term(x * y, output)
