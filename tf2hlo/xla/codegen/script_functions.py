"""Scripts as functions of their own, for the host's processor."""

import functools
import inspect
from collections.abc import Callable, Sequence

from tf2hlo.xla.codegen.emitter import Emitter
from tf2hlo.xla.codegen.llvm import Function, Module, type_name
from tf2hlo.xla.codegen.script_values import Number, function, given, value_of, writing_with
from tf2hlo.xla.ir.dtypes import S32, S64, DType

Body = Callable[..., Number]


def _written(module: Module, body: Body, parameters: Sequence[DType], result: DType) -> Function:
    f = Function(module, parameters, type_name(result))
    with writing_with(Emitter(f, converts_halves=False)):
        x = body(*map(given, f.parameters))
        f.line(f"ret {value_of(0 if x is None else x, result)}")
    return f


def export(module: Module, name: str, body: Body, parameters: Sequence[DType] = ()) -> None:
    """Defines a C function that gives an `int`. By default it takes integers or addresses.

    A library shows it only if its name has the package's prefix.
    """
    parameters = parameters or [S64] * len(inspect.signature(body).parameters)
    visibility = "default" if name.startswith("tf2hlo_") else "hidden"
    module.export(_written(module, body, parameters, S32), name, visibility)


def subroutine(body: Body) -> Body:
    """A script that is written once in a module, and called. It takes and gives s64 numbers."""

    def define(count: int, module: Module) -> str:
        f = _written(module, body, [S64] * count, S64)
        return module.define(f, body.__name__, "internal")

    @functools.wraps(body)
    def call(*arguments: Number) -> Number:
        f = function()
        name = f.module.shared(call, functools.partial(define, len(arguments)))
        return given(f.call(name, S64, 1, *(value_of(x, S64) for x in arguments)))

    return call
