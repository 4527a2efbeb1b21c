"""How a module is called: a platform's index comes first, and tokens may be anywhere."""

from collections.abc import Sequence

from tf2hlo.xla.analysis.value_inference import ValueInference
from tf2hlo.xla.exchange.stablehlo import algorithms, arrays, control_flow, extensions  # noqa: F401
from tf2hlo.xla.exchange.stablehlo.scope import Linkage, Scope, fits, type_text
from tf2hlo.xla.exchange.stablehlo.syntax import TOKEN, Block, Value
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.builder import XlaBuilder, XlaOp
from tf2hlo.xla.ir.errors import HloError
from tf2hlo.xla.ir.shape import Shape

# The module is translated before a backend is chosen, and either one's form runs on both of ours.
_PLATFORMS = ("CPU", "CUDA")


def choose_platform(platforms: Sequence[str]) -> int | None:
    """The place of the one to compile for, if there is one."""
    names = [name.upper() for name in platforms]
    return next((names.index(name) for name in _PLATFORMS if name in names), None)


def main_of(linkage: Linkage) -> Block:
    if "main" not in linkage.functions:
        raise HloError("the module has no function named main")
    return linkage.functions["main"]


def parameters_of(linkage: Linkage, has_platform_index: bool) -> list[Value]:
    """Those that the caller passes."""
    return [x for x in main_of(linkage).arguments[has_platform_index:] if x.shape != TOKEN]


def call_main(
    b: XlaBuilder,
    linkage: Linkage,
    arguments: Sequence[XlaOp],
    platform_index: int | None = None,
    inference: ValueInference | None = None,
) -> list[XlaOp]:
    main, passed = main_of(linkage), []
    if platform_index is not None:
        shape = main.arguments[0].shape if main.arguments else None
        if shape is None or shape not in (Shape(dtypes.S32), Shape(dtypes.S64)):
            raise HloError(
                "a module for several platforms must first take an index, s32[] or s64[]"
            )
        passed.append(b.scalar(platform_index, shape.dtype))
    parameters = parameters_of(linkage, bool(passed))
    if len(arguments) != len(parameters):
        raise HloError(f"the module takes {len(parameters)} arguments, not {len(arguments)}")
    for i, (x, declared) in enumerate(zip(arguments, parameters, strict=True)):
        if not fits(x.shape, declared):
            raise HloError(f"argument {i} is {x.shape}, but the module takes {type_text(declared)}")
    scope = Scope(b, linkage, inference)
    given = map(scope.as_data, arguments)
    passed += [
        b.tuple([]) if x.shape == TOKEN else next(given) for x in main.arguments[len(passed) :]
    ]
    results = scope.run_outermost(main, passed)
    return [x for x in results if x.shape != TOKEN]
