"""A fusion whose root is a scan."""

from tf2hlo.xla.codegen import elementwise
from tf2hlo.xla.codegen.accumulation import wide_dtype
from tf2hlo.xla.codegen.elementwise.expr import post_order
from tf2hlo.xla.codegen.indices import Loops, unravel
from tf2hlo.xla.codegen.llvm import Module
from tf2hlo.xla.codegen.reader import Reader
from tf2hlo.xla.codegen.script_values import Number, given, value_of
from tf2hlo.xla.gpu.codegen.kernel import Plan
from tf2hlo.xla.gpu.routines.arrays import joined, number, parts_of
from tf2hlo.xla.gpu.routines.plans import PlanWriter, at_most
from tf2hlo.xla.gpu.routines.prefixes import Running, add_running
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import identity
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.instructions.reductions import associative_op

_SHORTEST = 8  # A thread of its own is better for a shorter line.


def _may_regroup(op: str, dtype: dtypes.DType) -> bool:
    """A narrow float is rounded at each step, and 1 times a complex infinity has a NaN."""
    if dtypes.is_narrow_float(dtype):
        return op in ("maximum", "minimum")
    return op == "add" or not dtypes.is_complex(dtype)


def scan_plan(kernel: Computation, module: Module) -> Plan | None:
    """None where a thread should walk each line in order."""
    x = kernel.root
    if not isinstance(x, hlo.Scan) or x.shape.size == 0:
        return None
    op, dtype, axis = associative_op(x.to_apply), x.shape.dtype, x.dimension
    before, length, after = x.shape.dims[:axis], x.shape.dims[axis], x.shape.dims[axis + 1 :]
    if op is None or not _may_regroup(op, dtype) or at_most(length, _SHORTEST) < _SHORTEST:
        return None
    loops, sizes = Loops(), (dims.product(before), length, dims.product(after))
    _, index = loops.nest(sizes)
    along = length - 1 - index[1] if x.reverse else index[1]
    where = (*unravel(index[0], before), along, *unravel(index[2], after))
    element = Reader(loops, kernel.parameters).read(x.operand, where, ())
    if any(part.op == "reduce" for part in post_order(element)):
        return None
    plan = PlanWriter(x, module, kernel.parameters)
    wide = wide_dtype(op, dtype, length)
    element = elementwise.convert(element, dtype, wide)

    def read(*position: Number) -> Number:
        at = {dims.as_symbol(i): value_of(n) for i, n in zip(index, position, strict=True)}
        return joined([given(value_of(part, at=at)) for part in element])

    def write(outer: Number, i: Number, inner: Number, _: Number, so_far: Number) -> None:
        step = number(length - 1) - i if x.reverse else i
        rounded = joined(elementwise.convert(parts_of(so_far), wide, dtype))
        plan.results[0][(outer * number(length) + step) * number(sizes[2]) + inner] = rounded

    def combine(a: Number, b: Number) -> Number:
        return joined(elementwise.binary(op, wide, parts_of(a), parts_of(b)))

    neutral = identity(op, wide)
    if op == "add" and dtype.kind in "fc":
        neutral = -neutral  # Adding +0 would lose the sign of -0.
    add_running(plan, Running(*sizes, wide, read, write, combine=combine, neutral=neutral))
    return plan.finish()
