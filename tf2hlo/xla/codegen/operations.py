"""The LLVM instruction for each primitive operation of an expression."""

from collections.abc import Sequence

from tf2hlo.xla.codegen.elementwise.expr import Expr
from tf2hlo.xla.codegen.llvm import Function, Value, literal, suffix
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.dtypes import DType

# For floats, signed integers, and the rest.
_ARITHMETIC = {
    "add": ("fadd", "add", "add"),
    "sub": ("fsub", "sub", "sub"),
    "mul": ("fmul", "mul", "mul"),
    "div": ("fdiv", "sdiv", "udiv"),
    "rem": ("", "srem", "urem"),
    "and": ("", "and", "and"),
    "or": ("", "or", "or"),
    "xor": ("", "xor", "xor"),
    "shl": ("", "shl", "shl"),
    "shr": ("", "ashr", "lshr"),
}
_COMPARISONS = {
    "eq": ("oeq", "eq", "eq"),
    "ne": ("une", "ne", "ne"),
    **{test: (f"o{test}", f"s{test}", f"u{test}") for test in ("lt", "le", "gt", "ge")},
}


def emit_operation(f: Function, x: Expr, arguments: Sequence[Value]) -> Value:
    first = arguments[0]
    column = {"f": 0, "i": 1}.get(first.dtype.kind, 2)
    if x.op in _COMPARISONS:
        return f.compare(_COMPARISONS[x.op][column], *arguments)
    if x.op in _ARITHMETIC:
        result = f.binary(_ARITHMETIC[x.op][column], *arguments)
        may_overshift = x.op in ("shl", "shr") and x.args[1].op != "const"
        return _frozen(f, result) if may_overshift else result
    match x.op:
        case "select":
            return f.select(*arguments)
        case "neg":
            return f.value(f"fneg {first}", x.dtype, first.lanes)
        case "cast":
            return _cast(f, first, x.dtype)
        case "bitcast":
            return f.cast("bitcast", first, x.dtype)
        case "half_to_float":
            return f.cast("fpext", f.cast("bitcast", first, dtypes.F16), dtypes.F32)
        case "float_to_half":
            return f.cast("bitcast", f.cast("fptrunc", first, dtypes.F16), dtypes.U16)
        case "lookup":
            return gather(f, f.offset(f.module.table(x.data), x.dtype, first), x.dtype)
        case "ctlz":
            return f.intrinsic("ctlz", first, flags=[literal(False, dtypes.PRED)])
    return f.intrinsic(x.op, *arguments)


def gather(f: Function, pointers: Value, dtype: DType) -> Value:
    if pointers.lanes == 1:
        return f.load(pointers, dtype)
    lanes = pointers.lanes
    unused, everywhere = literal(0, dtype, lanes), literal(True, dtypes.PRED, lanes)
    name = f"llvm.masked.gather.{suffix(unused)}.v{lanes}p0"
    return f.call(name, dtype, lanes, pointers, everywhere, unused)


def _frozen(f: Function, x: Value) -> Value:
    """Turns LLVM's poison into some value, which a later select may drop."""
    return f.value(f"freeze {x}", x.dtype, x.lanes)


def _cast(f: Function, x: Value, dtype: DType) -> Value:
    if x.dtype.kind == "f" and dtype.kind == "f":
        if dtype.itemsize > x.dtype.itemsize:
            return f.cast("fpext", x, dtype)
        # LLVM would compare the wide value in its place, though the narrow one may be flushed.
        return f.intrinsic("arithmetic.fence", f.cast("fptrunc", x, dtype))
    if x.dtype.kind == "f":
        return _frozen(f, f.cast("fptosi" if dtype.kind == "i" else "fptoui", x, dtype))
    if dtype.kind == "f":
        return f.cast("sitofp" if x.dtype.kind == "i" else "uitofp", x, dtype)
    return f.int_cast(x, dtype)
