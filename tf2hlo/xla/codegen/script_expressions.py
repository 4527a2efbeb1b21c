"""A script's expressions. Python evaluates them, with operators that know run-time values."""

from __future__ import annotations

import ast
import copy
import functools
import numbers
import operator
from collections.abc import Callable
from types import CodeType
from typing import Any

from tf2hlo.xla.codegen.elementwise import expr
from tf2hlo.xla.codegen.elementwise.expr import Expr
from tf2hlo.xla.codegen.script_values import Number, Pointer, as_expr, function, given, value_of
from tf2hlo.xla.ir import dtypes

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    **{name: getattr(operator, name.lower()) for name in ("Add", "Sub", "Mod", "Eq", "Lt", "Gt")},
    **{name: getattr(operator, name.lower()) for name in ("FloorDiv", "LShift", "RShift")},
    **{"Mult": operator.mul, "Div": operator.truediv, "BitXor": operator.xor},
    **{"BitAnd": operator.and_, "BitOr": operator.or_},
    **{"NotEq": operator.ne, "LtE": operator.le, "GtE": operator.ge},
}
_ON_EXPRESSIONS = _OPERATORS | {"Eq": Expr.eq, "NotEq": Expr.ne, "FloorDiv": operator.truediv}


def settled(x: Any) -> Any:
    """An expression is computed where it is assigned, and only there."""
    is_pending = isinstance(x, Expr) and x.op not in ("given", "const")
    return given(value_of(x)) if is_pending else x


class Variable:
    """A number or a pointer that changes at run time."""

    def __init__(self, initial: Any) -> None:
        self._points_to = initial.dtype if isinstance(initial, Pointer) else None
        value = initial.value if isinstance(initial, Pointer) else value_of(initial)
        self._slot = function().slot(value)

    def get(self) -> Any:
        value = self._slot.get()
        return given(value) if self._points_to is None else Pointer(value, self._points_to)

    def set(self, x: Any) -> None:
        dtype = self._slot.like.dtype
        if isinstance(x, Expr) and (x.dtype.kind == "f") != (dtype.kind == "f"):
            raise TypeError(f"cannot assign {x.dtype} to a name that holds {dtype}")
        self._slot.set(x.value if isinstance(x, Pointer) else value_of(x, dtype))


def _alike(a: Number, b: Number) -> tuple[Expr, Expr]:
    typed = [x.dtype for x in (a, b) if isinstance(x, Expr)]
    if len(set(typed)) > 1 and not all(dtype.kind in "biu" for dtype in typed):
        raise TypeError(f"cannot combine {typed[0]} with {typed[1]}")
    dtype = max(typed, key=lambda dtype: (dtype.itemsize, dtype.kind), default=None)
    return as_expr(a, dtype), as_expr(b, dtype)


def _operate(name: str, a: Any, b: Any) -> Any:
    if not (isinstance(a, Expr) or (isinstance(b, Expr) and isinstance(a, numbers.Number))):
        return _OPERATORS[name](a, b)
    return _ON_EXPRESSIONS[name](*_alike(a, b))


def _choose(test: Any, yes: Callable[[], Any], no: Callable[[], Any]) -> Any:
    """Only the side that is taken runs."""
    if not isinstance(test, Expr):
        return yes() if test else no()
    f, holds = function(), settled(as_expr(test, dtypes.PRED))

    def guarded(condition: Expr, side: Callable[[], Any]) -> Any:
        with f.when(value_of(condition)):
            x = side()
            kept = Variable(x) if isinstance(x, Expr | Pointer) else None
        return kept.get() if kept else x

    a, b = guarded(holds, yes), guarded(~holds, no)
    if isinstance(a, Pointer):
        return Pointer(f.select(value_of(holds), a.value, b.value), a.dtype)
    return expr.select(holds, *_alike(a, b))


def _truth(x: Any) -> Any:
    return as_expr(x, dtypes.PRED) if isinstance(x, Expr) else x


def _and(a: Any, b: Callable[[], Any]) -> Any:
    return _choose(a, lambda: _truth(b()), lambda: False) if isinstance(a, Expr) else a and b()


def _or(a: Any, b: Callable[[], Any]) -> Any:
    return _choose(a, lambda: True, lambda: _truth(b())) if isinstance(a, Expr) else a or b()


def _not(x: Any) -> Any:
    return ~_truth(x) if isinstance(x, Expr) else not x


def _extreme(usual: Callable[..., Any], test: str) -> Callable[..., Any]:
    def pair(a: Number, b: Number) -> Number:
        return expr.select(_operate(test, a, b), *_alike(a, b))

    def extreme(*values: Any, **options: Any) -> Any:
        if not any(isinstance(x, Expr) for x in values):
            return usual(*values, **options)
        return functools.reduce(pair, values[1:], as_expr(values[0], _first_type(values)))

    return extreme


def _first_type(values: tuple[Any, ...]) -> dtypes.DType:
    return next(x.dtype for x in values if isinstance(x, Expr))


_HELPERS: dict[str, Any] = {f"_{f.__name__}": f for f in (_operate, _choose, _and, _or, _not)}
_HELPERS |= {"min": _extreme(min, "Lt"), "max": _extreme(max, "Gt")}


def _call(helper: Callable[..., Any], *arguments: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(f"_{helper.__name__}", ast.Load()), list(arguments), [])


def _later(body: ast.expr) -> ast.expr:
    return ast.Lambda(ast.arguments([], [], None, [], [], None, []), body)


class _Rewriter(ast.NodeTransformer):
    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        name = type(node.op).__name__
        known = name in _OPERATORS
        return _call(_operate, ast.Constant(name), node.left, node.right) if known else node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        names, sides = [type(op).__name__ for op in node.ops], [node.left, *node.comparators]
        if not all(name in _OPERATORS for name in names):
            return node
        tests = (_call(_operate, ast.Constant(n), *sides[i : i + 2]) for i, n in enumerate(names))
        return functools.reduce(lambda a, b: _call(_and, a, _later(b)), tests)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        self.generic_visit(node)
        helper = _and if isinstance(node.op, ast.And) else _or
        return functools.reduce(lambda a, b: _call(helper, a, _later(b)), node.values)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        return _call(_not, node.operand) if isinstance(node.op, ast.Not) else node

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        self.generic_visit(node)
        return _call(_choose, node.test, _later(node.body), _later(node.orelse))


@functools.cache
def compile_expression(node: ast.expr, file: str) -> tuple[CodeType, list[str], dict[str, Any]]:
    """Its code, the names that it reads, and the helpers that it needs."""
    used = list(dict.fromkeys(n.id for n in ast.walk(node) if isinstance(n, ast.Name)))
    tree = ast.Expression(ast.copy_location(_Rewriter().visit(copy.deepcopy(node)), node))
    return compile(ast.fix_missing_locations(tree), file, "eval"), used, _HELPERS
