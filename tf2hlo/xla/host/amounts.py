"""How much arithmetic a kernel does, and how many bytes it touches."""

import math

from tf2hlo.xla.codegen.contraction import DotOrConvolution, contraction_of
from tf2hlo.xla.codegen.indices import estimate
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.internal import Append, BitFields, Insert, SmallMatrices
from tf2hlo.xla.passes.fusion_costs import is_reduction, is_view

# For each element that they give, these read one of each operand at most.
_PICKERS = (hlo.Elementwise, hlo.Gather, hlo.Pad, hlo.Concatenate, BitFields)


def members_of(x: Instruction) -> list[Instruction]:
    members = x.calls.instructions if isinstance(x, hlo.Fusion) else (x,)
    return [y for y in members if not isinstance(y, hlo.Parameter | hlo.Tuple)]


def flops_by_member(x: Instruction) -> dict[Instruction, Dim]:
    """Every element-wise operation counts as one, and algebra as in Golub and Van Loan."""
    touched = _elements_touched(x)
    return {y: _flops(y, touched.get(y, 0)) for y in members_of(x)}


def flops_of(x: Instruction) -> Dim:
    return dims.total(flops_by_member(x).values())


def bytes_of(x: Instruction) -> Dim:
    """Each byte counts once, and only the parts of arrays that are read or updated."""
    if not isinstance(x, hlo.Fusion):
        return dims.total(y.shape.byte_size for y in (x, *x.operands))
    touched = _elements_touched(x)
    return dims.total(
        y.shape.byte_size if y.shape.is_tuple else touched.get(y, 0) * y.shape.dtype.itemsize
        for y in (*x.calls.parameters, *_results(x))
    )


def _results(x: Instruction) -> tuple[Instruction, ...]:
    root = x.calls.root if isinstance(x, hlo.Fusion) else x
    return tuple(root.operands) if isinstance(root, hlo.Tuple) else (root,)


def _size(x: Instruction) -> Dim:
    return next(iter(x.shape.leaves())).size


def _update_of(x: Instruction) -> Instruction | None:
    """What it writes, if that is only a part of its result."""
    match x:
        case hlo.Scatter(updates=(update, *_)) | hlo.DynamicUpdateSlice(update=update):
            return update
        case Append(rows=update) | Insert(piece=update):
            return update
    return None


def _elements_touched(x: Instruction) -> dict[Instruction, Dim]:
    """Likely sizes decide between two counts, so that the run has no minimum to compute."""
    touched = {y: _size(_update_of(y) or y) for y in _results(x)}
    for y in reversed(members_of(x)):
        picks = is_view(y) or isinstance(y, _PICKERS) or _update_of(y)
        for place, operand in enumerate(y.operands):
            count = _size(operand)
            if picks and not (place == 0 and isinstance(y, hlo.DynamicUpdateSlice | Append)):
                count = min(count, touched.get(y, count), key=estimate)
            elif picks:
                continue  # It is only written.
            if operand in touched:
                count = min(_size(operand), touched[operand] + count, key=estimate)
            touched[operand] = count
    return touched


def _flops(x: Instruction, elements: Dim) -> Dim:
    if isinstance(x, hlo.Elementwise | hlo.Scatter | hlo.Scan):
        return elements
    if isinstance(x, hlo.Fft):
        points = dims.product(x.fft_length)
        lines = dims.product(x.shape.dims[: -len(x.fft_length)])
        for_each_point = 5 * math.log2(max(estimate(points), 1)) / (2 if "R" in x.fft_type else 1)
        return lines * points * round(for_each_point)
    real = _algebra_flops(x)
    if real is None:
        return _size(x.operands[0]) if is_reduction(x) else 0
    return 4 * real if dtypes.is_complex(x.operands[0].shape.dtype) else real


def _algebra_flops(x: Instruction) -> Dim | None:
    if isinstance(x, DotOrConvolution):
        return 2 * x.shape.size * dims.product(contraction_of(x).depth)
    name = x.algorithm if isinstance(x, SmallMatrices) else x.opcode.replace("-", "_")
    if name not in _ALGEBRA:
        return None
    *batch, rows, columns = x.operands[0].shape.dims
    short, long = sorted((rows, columns), key=estimate)
    if name in ("product", "triangular_solve", "tridiagonal_solve"):
        each = {"product": 2 * columns, "triangular_solve": columns}.get(name, 8)
        return each * x.shape.size
    has_vectors = x.shape.is_tuple
    thirds = {
        "cholesky": short,
        "lu": 3 * long - short,
        "qr": 12 * long - 4 * short,
        "eigh": 27 * short if has_vectors else 4 * short,
        "svd": 42 * long + 24 * short if has_vectors else 12 * long - 4 * short,
    }
    return dims.product(batch) * short * short * thirds[name] // 3


_ALGEBRA = {
    "cholesky",
    "eigh",
    "lu",
    "product",
    "qr",
    "svd",
    "triangular_solve",
    "tridiagonal_solve",
}
