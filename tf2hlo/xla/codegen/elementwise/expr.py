"""Scalar expressions: the body of a loop nest, before any backend chooses how to run it.

Equal expressions are one object. Their types are pred, the integers of 8 to 64 bits, f32 and f64.
Nothing here is reassociated or contracted, and no operation traps or has an undefined result
except where its comment says so.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.dims import Symbol
from tf2hlo.xla.ir.dtypes import DType

_interned: weakref.WeakValueDictionary[Hashable, Expr] = weakref.WeakValueDictionary()
_NO_VARIABLES: frozenset[Symbol] = frozenset()
Operator = Callable[["Expr", Any], "Expr"]


def _binary(op: str) -> Operator:
    return lambda self, other: _same_type(op, self, other)


def _reflected(op: str) -> Operator:
    return lambda self, other: _same_type(op, other, self)


def _comparison(op: str) -> Operator:
    return lambda self, other: node(op, dtypes.PRED, _coerce(self, other))


class Expr:
    """The other side of an operator may be a Python number. Integers wrap.

    Undefined: an integer `/` or `%` by zero or of the lowest value by -1 (both truncate), and a
    shift by the width or more. Float `%` does not exist. `>>` is arithmetic on signed types.
    Comparisons with NaN are false, except `ne`.
    """

    __slots__ = ("__weakref__", "args", "data", "dtype", "op", "variables")
    __array_ufunc__ = None
    op: str
    dtype: DType
    args: tuple[Expr, ...]
    data: Any
    variables: frozenset[Symbol]  # The loop variables that it depends on.

    __add__, __radd__ = _binary("add"), _reflected("add")
    __sub__, __rsub__ = _binary("sub"), _reflected("sub")
    __mul__, __rmul__ = _binary("mul"), _reflected("mul")
    __truediv__, __rtruediv__ = _binary("div"), _reflected("div")
    __mod__ = _binary("rem")
    __and__, __rand__ = _binary("and"), _reflected("and")
    __or__, __ror__ = _binary("or"), _reflected("or")
    __xor__, __rxor__ = _binary("xor"), _reflected("xor")
    __lshift__, __rlshift__ = _binary("shl"), _reflected("shl")
    __rshift__, __rrshift__ = _binary("shr"), _reflected("shr")
    __lt__, __le__ = _comparison("lt"), _comparison("le")
    __gt__, __ge__ = _comparison("gt"), _comparison("ge")
    eq, ne = _comparison("eq"), _comparison("ne")

    def __neg__(self) -> Expr:
        return unary("neg", self) if dtypes.is_float(self.dtype) else 0 - self

    def __abs__(self) -> Expr:
        return unary("fabs", self) if dtypes.is_float(self.dtype) else select(self < 0, -self, self)

    def __invert__(self) -> Expr:
        return self ^ np.array(-1).astype(self.dtype)

    def __bool__(self) -> bool:
        raise TypeError("an expression has no value while code is being generated")

    def astype(self, dtype: DType) -> Expr:
        """Not to pred. A float out of the integer's range gives some integer."""
        return self if dtype == self.dtype else node("cast", dtype, (self,))

    def view(self, dtype: DType) -> Expr:
        """The same bits as another type of the same width."""
        if self.op == "bitcast":
            return self.args[0].view(dtype)
        if self.op == "const":
            return const(constant_value(self).view(dtype), dtype)
        return self if dtype == self.dtype else node("bitcast", dtype, (self,))


# One element of an array, as it is stored: a complex number has two parts, and a narrow float is
# its bits in an unsigned integer.
Element: TypeAlias = tuple[Expr, ...]


def node(
    op: str,
    dtype: DType,
    args: tuple[Expr, ...] = (),
    data: Hashable = None,
    variables: frozenset[Symbol] | None = None,
) -> Expr:
    key = (op, dtype, args, data)
    found = _interned.get(key)
    if found is None:
        found = Expr()
        found.op, found.dtype, found.args, found.data = key
        if variables is None:
            variables = _NO_VARIABLES
            for arg in args:
                if not arg.variables <= variables:
                    variables = variables | arg.variables if variables else arg.variables
        found.variables = variables
        found = _interned.setdefault(key, found)
    return found


def const(value: Any, dtype: DType) -> Expr:
    with np.errstate(over="ignore"):
        return node("const", dtype, data=np.array(value, dtype).tobytes())


def constant_value(x: Expr) -> Any:
    """The NumPy scalar that a constant holds, else None."""
    return np.frombuffer(x.data, x.dtype)[0] if x.op == "const" else None


def _coerce(*values: Any) -> tuple[Expr, ...]:
    (dtype,) = {x.dtype for x in values if isinstance(x, Expr)}
    return tuple(x if isinstance(x, Expr) else const(x, dtype) for x in values)


def _same_type(op: str, *values: Any) -> Expr:
    args = _coerce(*values)
    return node(op, args[0].dtype, args)


def unary(op: str, x: Expr) -> Expr:
    """On floats: sqrt, floor, ceil, trunc, roundeven. On integers: ctpop, ctlz."""
    return node(op, x.dtype, (x,))


def fma(a: Any, b: Any, c: Any) -> Expr:
    """`a * b + c`, rounded once."""
    return _same_type("fma", a, b, c)


def multiply_add(a: Any, b: Any, c: Any) -> Expr:
    """`a * b + c`, rounded once where the target can and twice elsewhere."""
    return _same_type("fmuladd", a, b, c)


def copysign(magnitude: Any, sign: Any) -> Expr:
    return _same_type("copysign", magnitude, sign)


def select(condition: Expr, on_true: Any, on_false: Any) -> Expr:
    """`select(a < b, a, b)` and `select(a > b, a, b)` are one instruction on x86."""
    yes, no = _coerce(on_true, on_false)
    if condition.op == "const" or yes is no:
        return yes if yes is no or constant_value(condition) else no
    return node("select", yes.dtype, (condition, yes, no))


def rarely(condition: Expr, on_true: Expr, on_false: Expr) -> Expr:
    """A `select` that skips the work of `on_true` unless some lane needs it."""
    return node("rarely", on_true.dtype, (condition, on_true, on_false))


def lookup(table: np.ndarray, index: Expr) -> Expr:
    """An element of a constant vector. `index` must be inside it in every lane."""
    return node("lookup", table.dtype, (index.astype(dtypes.S64),), table.tobytes())


def half_to_float(bits: Expr, portable: Expr) -> Expr:
    """The f32 for an f16's u16 bits: one instruction where the target has it, else `portable`."""
    return node("half_to_float", dtypes.F32, (bits, portable))


def float_to_half(value: Expr, portable: Expr) -> Expr:
    """The u16 bits of an f32 rounded to f16, likewise."""
    return node("float_to_half", dtypes.U16, (value, portable))


def float_to_bfloat(value: Expr, portable: Expr) -> Expr:
    """The u16 bits of an f32 rounded to bf16, likewise."""
    return node("float_to_bfloat", dtypes.U16, (value, portable))


def repeat(
    state: Sequence[Expr],
    unfinished: Callable[..., Expr],
    step: Callable[..., Iterable[Expr]],
    owner: Hashable = None,
) -> list[Expr]:
    """Replaces `state` by `step(*state)` while `unfinished(*state)`, in each lane separately.

    `step` also runs on finished lanes, and its results there are dropped. Equal loops with the same
    `owner` are one. The node's arguments are the state, then what no trip changes.
    """
    owner = owner or object()
    slots = tuple(node("state", x.dtype, data=(owner, i)) for i, x in enumerate(state))
    test, steps = unfinished(*slots), tuple(step(*slots))
    changing, invariants = set(slots), dict[Expr, None]()
    for x in post_order([test, *steps]):
        if not changing.isdisjoint(x.args):
            changing.add(x)
            invariants.update((y, None) for y in x.args if y not in changing)
    invariants.update((y, None) for y in (test, *steps) if y not in changing)
    loop = node("repeat", dtypes.PRED, (*state, *invariants), (slots, test, steps))
    return [node("result", x.dtype, (loop,), i) for i, x in enumerate(state)]


class Subroutine:
    """A function of scalars that is generated once, and called."""

    def __init__(self, name: str, types: Sequence[DType], body: Callable[..., Element]) -> None:
        self.name = name
        self.parameters = tuple(node("state", t, data=(self, i)) for i, t in enumerate(types))
        self.results = body(*self.parameters)
        self.operations = sum(bool(x.args) and x.op != "bitcast" for x in post_order(self.results))


def call(callee: Subroutine, arguments: Iterable[Expr]) -> Element:
    results = node("call", dtypes.PRED, tuple(arguments), callee)
    return tuple(node("result", x.dtype, (results,), i) for i, x in enumerate(callee.results))


def post_order(roots: Iterable[Expr], skip: Callable[[Expr], bool] | None = None) -> list[Expr]:
    """The expressions under `roots`, arguments first, without entering those to `skip`."""
    order, seen = [], set()
    path: list[Expr] = []
    unvisited = [iter(roots)]  # The roots, then the arguments of each on the path.
    while unvisited:
        for x in unvisited[-1]:
            if x in seen:
                continue
            seen.add(x)
            if skip and skip(x):
                continue
            if x.args:
                path.append(x)
                unvisited.append(iter(x.args))
                break
            order.append(x)
        else:
            unvisited.pop()
            if path:
                order.append(path.pop())
    return order
