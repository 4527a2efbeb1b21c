"""`XlaCallModule`, which holds a model from JAX as StableHLO."""

import functools
import math
from collections.abc import Sequence

from tf2hlo.expression import Region, Tensor
from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.tf_internals.stablehlo import translate
from tf2hlo.xla.exchange import decode_hlo, stablehlo
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.errors import ErrorCode, UnsupportedError
from tf2hlo.xla.ir.shape import Shape

_VERSIONS = range(4, 11)
_FIRST_WITH_PLATFORMS, _FIRST_WITH_ASSERTIONS, _FIRST_TO_DECLARE_SYMBOLS = 6, 7, 8


@register_kernel("XlaCallModule")
def call_module(ctx: XlaOpKernelContext) -> None:
    version = ctx.attr("version")
    if version not in _VERSIONS:
        ctx.fail(f"the version {version} is not one of {_VERSIONS[0]} to {_VERSIONS[-1]}")
    if ctx.attr("dim_args_spec"):
        ctx.fail("dim_args_spec is no longer supported", ErrorCode.UNIMPLEMENTED)
    ctx.expect(len(ctx.attr("Sout")) == ctx.num_outputs, "Sout and Tout must be equally long")
    data, index = ctx.attr("module").encode(errors="surrogateescape"), _platform_index(ctx)
    try:
        results = _imported(ctx, data, index)
    except stablehlo.MissingJaxError as error:
        if ctx.attr("function_list") or not all(x.shape.is_static for x in ctx.inputs()):
            needs = (
                "it calls the graph" if ctx.attr("function_list") else "its shapes are not fixed"
            )
            ctx.fail(f"since {needs}, {error}", ErrorCode.UNIMPLEMENTED)
        results = _translated(ctx, data, index)
    except UnsupportedError as error:
        ctx.fail(str(error), ErrorCode.UNIMPLEMENTED)
    wanted = list(map(ctx.output_dtype, range(ctx.num_outputs)))
    if [None if x.shape.is_tuple else x.dtype.name for x in results] != [t.name for t in wanted]:
        ctx.fail(
            f"the module gives {[x.shape for x in results]}, but Tout is {list(map(str, wanted))}"
        )
    ctx.set_outputs(results)


def _imported(ctx: XlaOpKernelContext, data: bytes, platform_index: int | None) -> list[XlaOp]:
    b, version, module = ctx.builder, ctx.attr("version"), stablehlo.read_module(data)
    if version >= _FIRST_TO_DECLARE_SYMBOLS:
        _require_declared_symbols(ctx, module)
    is_checked = "shape_assertions" not in ctx.attr("disabled_checks")
    linkage = stablehlo.Linkage(
        module.functions,
        checks_shapes=is_checked and version >= _FIRST_WITH_ASSERTIONS,
        call_graph=functools.partial(_graph_function, ctx),
        node=b.source,
    )
    return stablehlo.call_main(b, linkage, ctx.inputs(), platform_index, b.inference)


def _translated(ctx: XlaOpKernelContext, data: bytes, platform_index: int | None) -> list[XlaOp]:
    """By way of HLO. TF translates for the CPU, so the chosen platform takes that name."""
    b, inputs = ctx.builder, ctx.inputs()
    places = range(len(ctx.attr("platforms")))
    kept = "version", "disabled_checks", "has_token_input_output", "use_shardy_partitioner"
    try:
        proto = translate(
            [(x.shape.static_dims, x.dtype) for x in inputs],
            module=data,
            Tout=list(map(ctx.output_dtype, range(ctx.num_outputs))),
            Sout=[None] * ctx.num_outputs,
            platforms=["CPU" if i == (platform_index or 0) else "OTHER" for i in places],
            **{name: ctx.attr(name) for name in kept},
        )
    except ValueError as error:
        ctx.fail(str(error))
    return b.untuple(b.call(decode_hlo(proto).module.entry, inputs))


def _require_declared_symbols(ctx: XlaOpKernelContext, module: stablehlo.Module) -> None:
    main, flag = module.functions.get("main"), "jax.uses_shape_polymorphism"
    sizes = (size for x in (main.arguments if main else ()) for size in x.shape.dims)
    if any(dims.bounds(size)[1] == math.inf for size in sizes):
        ctx.expect(module.attributes.get(flag), f"the module has dynamic shapes, but not {flag}")


def _platform_index(ctx: XlaOpKernelContext) -> int | None:
    """Only a module for several platforms takes it."""
    platforms = ctx.attr("platforms")
    ctx.expect(platforms or ctx.attr("version") < _FIRST_WITH_PLATFORMS, "platforms is empty")
    index = stablehlo.choose_platform(platforms)
    if platforms and index is None and "platform" not in ctx.attr("disabled_checks"):
        cause = f"the module is for {', '.join(platforms)}; export it for the CPU or for CUDA too"
        ctx.fail(cause, ErrorCode.NOT_FOUND)
    return index or 0 if len(platforms) > 1 else None


def _graph_function(ctx: XlaOpKernelContext, index: int, shapes: Sequence[Shape]) -> Computation:
    functions = ctx.attr("function_list")
    if not 0 <= index < len(functions):
        cause = f"the module calls function {index}, but function_list has {len(functions)}"
        ctx.fail(cause, ErrorCode.OUT_OF_RANGE)
    region = Region("call_tf", ctx.builder)
    arguments = [Tensor(region.add_parameter(shape)) for shape in shapes]
    results = [y.as_op(region) for y in ctx.call(functions[index], arguments, region)]
    if region.captures or region.written:
        ctx.fail(f"the function {functions[index]!r} must have no state", ErrorCode.UNIMPLEMENTED)
    return region.build(region.tuple(results))
