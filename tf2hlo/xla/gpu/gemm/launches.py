"""The launches for a fusion with a tiled GEMM: cuBLAS, or our own kernel."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence

from tf2hlo.xla.codegen.access import Address, Nest, Store
from tf2hlo.xla.codegen.accumulation import can_drift
from tf2hlo.xla.codegen.contraction import DotOrConvolution, contraction_of
from tf2hlo.xla.codegen.elementwise.expr import const
from tf2hlo.xla.codegen.indices import Loops, Variable
from tf2hlo.xla.codegen.llvm import Module
from tf2hlo.xla.codegen.nests import results_of
from tf2hlo.xla.gpu.codegen.kernel import VECTOR_BYTES, Launch, Plan
from tf2hlo.xla.gpu.gemm.blas import MOST_LINES_WITH_BIAS, gemm_of, with_bias
from tf2hlo.xla.gpu.gemm.kernel import GemmKernel, factors_of
from tf2hlo.xla.gpu.gemm.operands import Operand
from tf2hlo.xla.gpu.gemm.tensor_cores import FRAGMENT_SIDE, factor_dtype_of, uses_tensor_cores
from tf2hlo.xla.gpu.gemm.tiling import Sizes, Tiling, tilings
from tf2hlo.xla.gpu.loops.kernel import launches_of, loop_plan, plan_nest
from tf2hlo.xla.gpu.runtime.device import Target
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import identity, scalar_computation
from tf2hlo.xla.ir.cloning import replace_instructions
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.options import options

Method = Tiling | None  # None is cuBLAS.
Tuner = Callable[[Computation, Sequence[Method]], Method]
_LARGE_SIDE = 2048  # It stands in for a run-time size in a product that turns out large.


def gemm_plan(
    kernel: Computation, hero: DotOrConvolution, module: Module, target: Target, tune: Tuner | None
) -> Plan:
    c, in_vectors = contraction_of(hero), _copies_vectors(kernel, hero, target)
    biased = with_bias(kernel, hero)
    is_whole = biased is not None or _is_alone(kernel, hero)
    gemm = biased or gemm_of(kernel, hero, _scratch_buffer(kernel) - is_whole)
    # Each of these is 1 or 0, which may depend on run-time sizes.
    is_refused = _is_beyond_blas(hero, target, biased is not None) if gemm else 1
    is_better = _beats_blas(hero, target, in_vectors and not is_whole)
    methods: list[Method] = [*tilings(hero, Sizes.of(c), target, in_vectors)]
    if is_refused != 1:
        methods.insert(int(is_better == 1), None)
    tiling = tune(kernel, methods) if tune else methods[0]
    plan = _plan(kernel, hero, module, target, tiling or gemm)
    own_runs = is_refused if is_better == 1 else dims.maximum(is_refused, is_better)
    if tiling or own_runs == 0:
        return plan
    tiling = tilings(hero, _when_large(hero, is_better == 0), target, in_vectors)[0]
    return _either(own_runs, _plan(kernel, hero, module, target, tiling), plan)


def _is_beyond_blas(hero: DotOrConvolution, target: Target, has_bias: bool) -> Dim:
    if hero.dtype == dtypes.BF16 and target.architecture < "sm_80":
        return 1
    c = contraction_of(hero)
    excess = (
        dims.product(c.depth) - options().gpu_blas_depth if can_drift("dot", c.accumulator) else 0
    )
    if has_bias:
        excess = dims.maximum(excess, dims.product(c.rows) - MOST_LINES_WITH_BIAS)
    return dims.clamp(0, excess, 1)


def _when_large(hero: DotOrConvolution, is_deep: bool) -> Sizes:
    """Guesses for a product with run-time sizes that has turned out deep, or else large."""
    c = contraction_of(hero)
    sizes = Sizes.of(c)
    if is_deep and not isinstance(dims.product(c.depth), int):
        return sizes._replace(depth=options().gpu_blas_depth)
    pairs = zip(sizes[1:], map(dims.product, (c.rows, c.columns, c.depth)), strict=True)
    return Sizes(sizes.batch, *(n if n == size else max(n, _LARGE_SIDE) for n, size in pairs))


def _copies_vectors(kernel: Computation, hero: DotOrConvolution, target: Target) -> bool:
    batch = Variable(None, dims.product(contraction_of(hero).batch))
    sides = factors_of(kernel, hero, factor_dtype_of(hero, target.architecture), batch)
    tiles = (Operand(x, FRAGMENT_SIDE, FRAGMENT_SIDE, x.runs_along_depth) for x in sides)
    return all(x.is_copied and x.run_bytes == VECTOR_BYTES for x in tiles)


def _beats_blas(hero: DotOrConvolution, target: Target, saves_a_pass: bool) -> Dim:
    """Our kernel starts sooner, and may do the work that follows."""
    c = contraction_of(hero)
    if c.accumulator != dtypes.F32:
        return 0
    depth = dims.product(c.depth)
    on_tensor_cores = uses_tensor_cores(hero, target.architecture)
    least = options().gpu_large_multiply_adds * (1 if on_tensor_cores else 4)
    is_large = dims.clamp(0, hero.shape.size * depth - least + 1, 1)
    is_small = 1 - is_large if isinstance(is_large, int) and not hero.used_symbols else 0
    if is_small or not saves_a_pass:
        return is_small
    if on_tensor_cores and target.architecture >= "sm_90":  # Only cuBLAS uses `wgmma`.
        return is_large * dims.clamp(0, options().gpu_epilogue_depth + 1 - depth, 1)
    return is_large


def _either(first_runs: Dim, first: Plan, second: Plan) -> Plan:
    """`first_runs` is 1 or 0. Each plan has one scratch buffer at most."""
    cases = (first, first_runs), (second, 1 - first_runs)
    launches = (x._replace(blocks=x.blocks * runs) for plan, runs in cases for x in plan.launches)
    scratch = [size * runs for plan, runs in cases for size in plan.scratch_bytes]
    scratch_bytes = (dims.total(scratch),) if scratch else ()
    return Plan(tuple(launches), scratch_bytes, may_share=first.may_share & second.may_share)


def _scratch_buffer(kernel: Computation) -> int:
    return len(kernel.parameters) + len(results_of(kernel))


def _plan(
    kernel: Computation,
    hero: DotOrConvolution,
    module: Module,
    target: Target,
    how: Tiling | Launch | None,
) -> Plan:
    scratch, is_alone = _scratch_buffer(kernel), _is_alone(kernel, hero)
    if isinstance(how, Tiling):
        own = GemmKernel(kernel, hero, how)
        launches: tuple[Launch, ...] = (own.emit(module),)
        if how.splits == 1:
            return Plan(launches, may_share=own.may_share)
        sums = Shape(contraction_of(hero).accumulator, (how.splits, *hero.shape.dims))
    else:
        assert how
        if how.threads:  # It adds the bias itself.
            return Plan((how,))
        launches = (how, *_zeros_if_empty(hero, scratch - is_alone, module, target))
        if is_alone:
            return Plan(launches)
        sums = hero.shape
    rest = loop_plan(_reading_sums(kernel, hero, sums), module, target)
    given = len(kernel.parameters)
    numbers = [*range(given), scratch, *range(given, scratch)]
    launches += tuple(
        x._replace(buffers=tuple(numbers[n] for n in x.buffers)) for x in rest.launches
    )
    shares = frozenset(pair for pair in rest.may_share if pair[1] < given)  # Not the sums.
    return Plan(launches, (sums.byte_size,), may_share=shares)


def _is_alone(kernel: Computation, hero: DotOrConvolution) -> bool:
    x = kernel.root
    while isinstance(x, hlo.Reshape | hlo.Refine):
        x = x.operand
    return x is hero


def _zeros_if_empty(
    hero: DotOrConvolution, buffer: int, module: Module, target: Target
) -> tuple[Launch, ...]:
    is_empty = 1 - dims.clamp(0, dims.product(contraction_of(hero).depth), 1)
    variables, (index,) = Loops().nest([is_empty * hero.shape.size])
    zero = const(0, dtypes.as_dtype(f"u{hero.dtype.itemsize}"))
    nest = Nest(variables, [Store(Address(buffer, index), zero)])
    return launches_of([plan_nest(nest, target)], module)


def _reading_sums(kernel: Computation, hero: DotOrConvolution, sums: Shape) -> Computation:
    """The kernel with one more parameter, from which it takes the GEMM or its parts."""
    parameter = hlo.Parameter(len(kernel.parameters), sums)
    value: Instruction = parameter
    if sums.rank > hero.shape.rank:
        zero = hlo.Constant(identity("add", sums.dtype))
        total = hlo.Reduce((parameter,), (zero,), (0,), scalar_computation("add", sums.dtype))
        value = hlo.Convert(total, hero.dtype)
    extended = dataclasses.replace(kernel, parameters=(*kernel.parameters, parameter))
    return replace_instructions(extended, {hero: value})
