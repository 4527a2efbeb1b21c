"""Scripts: imperative code, written in Python's syntax and compiled to LLVM IR.

Calling a `@script` function writes its code into the function being written. Python values are
known while compiling: an `if` on one picks a side, and a `for` over one is written out. An `if` or
a `while` on an `Expr`, and a `for` over `loop(...)`, become branches and loops.

- A name that is first assigned inside such a branch or loop ends with it. One that exists before
  keeps its type, and must hold a number or a `Pointer`. Lists must not change there.
- `//` and `%` on expressions truncate, as in C. The narrower of two integers is widened.
"""

from __future__ import annotations

import ast
import collections
import contextlib
import functools
import inspect
import textwrap
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

from tf2hlo.xla.codegen.elementwise.expr import Expr
from tf2hlo.xla.codegen.script_expressions import Variable, compile_expression, settled
from tf2hlo.xla.codegen.script_values import Number, as_expr, function, value_of
from tf2hlo.xla.ir import dtypes

Script = TypeVar("Script", bound=Callable[..., Any])


class loop:
    """Like `range` with a positive step, for a loop that runs at run time."""

    def __init__(self, *bounds: Number) -> None:
        self.start, self.stop = (0, bounds[0]) if len(bounds) == 1 else bounds[:2]
        self.step = bounds[2] if len(bounds) > 2 else 1

    def __iter__(self) -> Iterator[Number]:
        raise TypeError("loop(...) works only in the `for` of a script")


def script(source: Script) -> Script:
    signature = inspect.signature(source)

    @functools.cache
    def body() -> list[ast.stmt]:
        lines, first = inspect.getsourcelines(source)
        tree = ast.increment_lineno(ast.parse(textwrap.dedent("".join(lines))), first - 1)
        return cast(ast.FunctionDef, tree.body[0]).body

    @functools.wraps(source)
    def write(*arguments: Any, **named: Any) -> Any:
        bound = signature.bind(*arguments, **named)
        bound.apply_defaults()
        cells = zip(source.__code__.co_freevars, source.__closure__ or (), strict=True)
        names = {name: cell.cell_contents for name, cell in cells} | bound.arguments
        return _Call(source, {name: settled(x) for name, x in names.items()}).run(body())

    return cast(Script, write)


class _Leave(Exception):
    """Nothing after this point of a block can run."""


class _Call:
    def __init__(self, source: Callable[..., Any], names: dict[str, Any]) -> None:
        self.source, self.names, self.f = source, names, function()
        self.depth = 0  # Of the branches and loops that run at run time.
        self.targets: list[tuple[str, str] | None] = []  # Of `continue` and `break`.
        self.exit: str | None = None
        self.result: Any = None

    def run(self, body: list[ast.stmt]) -> Any:
        with contextlib.suppress(_Leave):
            self.statements(body)
        if self.exit is None:
            return self.result
        self.f.land(self.exit)
        return self.result and self.result.get()

    def statements(self, body: list[ast.stmt]) -> None:
        for statement in body:
            try:
                getattr(self, f"_{type(statement).__name__.lower()}")(statement)
            except _Leave:
                raise
            except Exception as error:
                error.add_note(f"in {self.source.__code__.co_filename}:{statement.lineno}")
                raise

    def evaluate(self, node: ast.expr) -> Any:
        code, used, helpers = compile_expression(node, self.source.__code__.co_filename)
        visible = collections.ChainMap(self.names, self.source.__globals__)
        found = ((name, visible[name]) for name in used if name in visible)
        return eval(
            code, {n: x.get() if isinstance(x, Variable) else x for n, x in found} | helpers
        )

    def assign(self, target: ast.expr, x: Any) -> None:
        match target:
            case ast.Name(id=name) if isinstance(self.names.get(name), Variable):
                self.names[name].set(x)
            case ast.Name(id=name):
                self.names[name] = x
            case ast.Tuple(elts=targets):
                for one, item in zip(targets, [*map(settled, x)], strict=True):
                    self.assign(one, item)
            case ast.Subscript():
                self.evaluate(target.value)[self.evaluate(target.slice)] = x
            case ast.Attribute():
                setattr(self.evaluate(target.value), target.attr, x)
            case _:
                raise SyntaxError(f"a script cannot assign to {ast.unparse(target)}")

    @contextlib.contextmanager
    def changing(self, statement: ast.stmt) -> Iterator[None]:
        """Puts in memory the names that a branch or a loop assigns."""
        names = [
            name
            for name in _assigned(statement)
            if name in self.names and not isinstance(self.names[name], Variable)
        ]
        self.names.update({name: Variable(self.names[name]) for name in names})
        yield
        self.names.update({name: self.names[name].get() for name in names})

    def block(self, body: list[ast.stmt], **own: Any) -> None:
        before, self.names = self.names, self.names | own
        self.depth += 1
        with self.f.block(), contextlib.suppress(_Leave):
            self.statements(body)
        self.depth -= 1
        self.names = before

    # Statements, each found by the name of its class in `ast`

    def _expr(self, statement: ast.Expr) -> None:
        self.evaluate(statement.value)

    def _pass(self, statement: ast.Pass) -> None:
        pass

    def _assert(self, statement: ast.Assert) -> None:
        assert self.evaluate(statement.test), ast.unparse(statement.test)

    def _assign(self, statement: ast.Assign) -> None:
        x = settled(self.evaluate(statement.value))
        for target in statement.targets:
            self.assign(target, x)

    def _annassign(self, statement: ast.AnnAssign) -> None:
        assert statement.value, "a declaration needs a value"
        self.assign(statement.target, settled(self.evaluate(statement.value)))

    def _augassign(self, statement: ast.AugAssign) -> None:
        self.assign(statement.target, settled(self.evaluate(_spelled_out(statement))))

    def _if(self, statement: ast.If) -> None:
        test = self.evaluate(statement.test)
        if not isinstance(test, Expr):
            self.statements(statement.body if test else statement.orelse)
            return
        otherwise, end = self.f.label(), self.f.label()
        with self.changing(statement):
            self.f.branch_unless(value_of(test, dtypes.PRED), otherwise)
            self.block(statement.body)
            self.f.jump(end)
            self.f.land(otherwise)
            self.block(statement.orelse)
            self.f.land(end)

    def _repeat(self, body: list[ast.stmt], end: str, **own: Any) -> None:
        self.targets.append((following := self.f.label(), end))
        self.block(body, **own)
        self.targets.pop()
        self.f.land(following)

    def _while(self, statement: ast.While) -> None:
        with self.changing(statement), self.f.forever() as end:
            self.f.branch_unless(value_of(self.evaluate(statement.test), dtypes.PRED), end)
            self._repeat(statement.body, end)

    def _for(self, statement: ast.For) -> None:
        items = self.evaluate(statement.iter)
        if not isinstance(items, loop):
            self.targets.append(None)
            try:
                for item in items:
                    self.assign(statement.target, item)
                    self.statements(statement.body)
            finally:
                self.targets.pop()
            return
        bounds = items.start, items.stop, items.step
        typed = (x.dtype for x in bounds if isinstance(x, Expr))
        dtype = max(typed, key=lambda dtype: dtype.itemsize, default=dtypes.S32)
        start, stop, step = (settled(as_expr(x, dtype)) for x in bounds)
        counter, name = Variable(start), cast(ast.Name, statement.target).id
        self.names.pop(name, None)
        with self.changing(statement), self.f.forever() as end:
            self.f.branch_unless(value_of(counter.get() < stop), end)
            self._repeat(statement.body, end, **{name: counter.get()})
            counter.set(counter.get() + step)

    def _jump(self, which: int) -> None:
        targets = self.targets[-1]
        if targets is None:
            raise SyntaxError("a loop that is written out takes no `break` or `continue`")
        self.f.jump(targets[which])
        raise _Leave

    def _continue(self, statement: ast.Continue) -> None:
        self._jump(0)

    def _break(self, statement: ast.Break) -> None:
        self._jump(1)

    def _return(self, statement: ast.Return) -> None:
        """From inside a branch or a loop it gives one number, of the first such type."""
        x = settled(self.evaluate(statement.value)) if statement.value else None
        if not self.depth and self.exit is None:
            self.result = x
            raise _Leave
        if self.result:
            self.result.set(x)
        elif x is not None:
            self.result = Variable(x)
        self.exit = self.exit or self.f.label()
        self.f.jump(self.exit)
        raise _Leave


@functools.cache
def _assigned(statement: ast.stmt) -> list[str]:
    """The targets of `for` are left out: each loop has its own."""
    nodes = list(ast.walk(statement))
    loops = (n.target for n in nodes if isinstance(n, ast.For | ast.comprehension))
    own = {n for target in loops for n in ast.walk(target)}
    stored = (n for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
    return list(dict.fromkeys(n.id for n in stored if n not in own))


@functools.cache
def _spelled_out(statement: ast.AugAssign) -> ast.expr:
    target = ast.parse(ast.unparse(statement.target), mode="eval").body
    return ast.copy_location(ast.BinOp(target, statement.op, statement.value), statement)
