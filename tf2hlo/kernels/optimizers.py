"""The fused updates of optimizers.

A rule's parameters are named as its op's inputs and attributes. It returns the variables' values.
"""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from tf2hlo.expression import Region
from tf2hlo.expression.columns import read_row, write_row
from tf2hlo.expression.control import fold
from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.lib import indexing
from tf2hlo.xla.lib.arithmetic import square

Values = Sequence[XlaOp]
Rule = Callable[..., Values]

_GRADIENTS = ("grad", "delta")


def _apply(rule: Rule, variable_count: int, ctx: XlaOpKernelContext) -> None:
    ctx.expect(not dtypes.is_integer(ctx.attr("T")), f"cannot train a variable of {ctx.attr('T')}")
    variables = [ctx.read_variable(i) for i in range(variable_count)]
    for value in variables:
        ctx.expect(
            value.dtype == ctx.attr("T"), f"a variable is {value.shape}, not {ctx.attr('T')}"
        )
    var, *slots = variables

    def like_var(x: XlaOp, name: str) -> XlaOp:
        ctx.expect(x.rank == var.rank, f"var is {var.shape}, but {name} is {x.shape}")
        for own, other in zip(var.dims, x.dims, strict=True):
            ctx.builder.require_equal(own, other, f"var and {name} differ in shape")
        return ctx.builder.refine(x, var.dims)

    def argument(name: str) -> Any:
        if ctx.has_attr(name):
            return ctx.attr(name)
        x = ctx.input("grad" if is_sparse and name in _GRADIENTS else name)
        ctx.expect(name in _GRADIENTS or x.rank == 0, f"{name} must be a scalar, not {x.shape}")
        return like_var(x, name) if name in _GRADIENTS and not is_sparse else x

    names, is_sparse = list(inspect.signature(rule).parameters), "Sparse" in ctx.op_type
    slots = [like_var(slot, name) for slot, name in zip(slots, names[1:], strict=False)]
    settings = {name: argument(name) for name in names[variable_count:]}
    if is_sparse:
        results = _apply_to_rows(ctx, rule, [var, *slots], settings)
    else:
        results = rule(var, *slots, **settings)
    for index, (old, new) in enumerate(zip(variables, results, strict=True)):
        ctx.assign_variable(index, ctx.builder.refine(new, old.dims))


def _apply_to_rows(
    ctx: XlaOpKernelContext, rule: Rule, tables: Values, settings: dict[str, Any]
) -> Values:
    """A row that is named several times takes its steps in order, apart from the tables."""
    b, indices, var = ctx.builder, ctx.input("indices"), tables[0]
    ctx.expect(var.rank and indices.rank == 1, "needs at least a vector, and a vector of indices")
    (name,) = settings.keys() & _GRADIENTS
    ctx.expect(
        settings[name].rank == var.rank, f"var is {var.shape}, but grad is {settings[name].shape}"
    )
    gradients = b.refine(settings.pop(name), (*indices.dims, *var.dims[1:]))
    indexing.check_indices(indices, var.dims[0])
    _check_sparse_settings(ctx, settings)
    first, numbers = b.unique(b.reshape(indices, (*indices.dims, 1)))
    distinct = indexing.take(indices, first)
    repeats = b.nonzero(indexing.take(first, numbers).ne(indexing.positions(numbers, 0)))

    def step(inner: Region, index: XlaOp, *rows: XlaOp) -> Values:
        place = read_row(inner, repeats, index)
        own = {key: inner.capture(x) if isinstance(x, XlaOp) else x for key, x in settings.items()}
        own[name], number = read_row(inner, gradients, place), read_row(inner, numbers, place)
        results = rule(*(read_row(inner, x, number) for x in rows), **own)
        return [write_row(inner, x, number, row) for x, row in zip(rows, results, strict=True)]

    rows = [indexing.take(table, distinct) for table in tables]
    stepped = rule(*rows, **settings, **{name: indexing.take(gradients, first)})
    pairs = zip(tables, fold(b, repeats.dims[0], stepped, step), strict=True)
    return [
        indexing.put(table, distinct, b.refine(x, rows[0].dims), "replace") for table, x in pairs
    ]


def _check_sparse_settings(ctx: XlaOpKernelContext, settings: dict[str, Any]) -> None:
    """Only TF's sparse FTRL does."""
    if "Ftrl" in ctx.op_type:
        lr, b = settings["lr"], ctx.builder
        b.check(lr >= 0 if settings["multiply_linear_by_lr"] else lr > 0, "lr cannot be ", lr)
        b.check(settings["lr_power"] <= 0, "lr_power cannot be positive")
        for name in sorted(settings.keys() & {"l1", "l2", "l2_shrinkage"}):
            b.check(settings[name] >= 0, f"{name} cannot be negative")


def _rule(name: str, variables: int, has_sparse_op: bool = True) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        ops = f"ResourceApply{name}", *[f"ResourceSparseApply{name}"] * has_sparse_op
        register_kernel(*ops)(partial(_apply, rule, variables))
        return rule

    return register


def _towards(average: XlaOp, value: XlaOp, decay: XlaOp) -> XlaOp:
    return average + (value - average) * (1 - decay)


def _mixed(average: XlaOp, value: XlaOp, decay: XlaOp) -> XlaOp:
    """`_towards`, as those of TF's kernels round it that weigh both terms."""
    return average * decay + value * (1 - decay)


def _shrunk(x: XlaOp, l1: XlaOp, scale: XlaOp) -> XlaOp:
    b = x.builder
    return b.select(l1 > 0, b.sign(x) * b.max(abs(x) - scale * l1, 0), x)


@_rule("GradientDescent", 1, has_sparse_op=False)
def gradient_descent(var: XlaOp, alpha: XlaOp, delta: XlaOp) -> Values:
    return [var - delta * alpha]


@_rule("ProximalGradientDescent", 1)
def proximal_descent(var: XlaOp, alpha: XlaOp, l1: XlaOp, l2: XlaOp, delta: XlaOp) -> Values:
    return [_shrunk(var - delta * alpha, l1, alpha) / (1 + l2 * alpha)]


@_rule("Momentum", 2)
def with_momentum(
    var: XlaOp, accum: XlaOp, lr: XlaOp, grad: XlaOp, momentum: XlaOp, use_nesterov: bool
) -> Values:
    accum = accum * momentum + grad
    return var - (grad * lr + accum * momentum * lr if use_nesterov else accum * lr), accum


@_rule("KerasMomentum", 2)
def with_keras_momentum(
    var: XlaOp, accum: XlaOp, lr: XlaOp, grad: XlaOp, momentum: XlaOp, use_nesterov: bool
) -> Values:
    accum = accum * momentum - grad * lr
    return var + (accum * momentum - grad * lr if use_nesterov else accum), accum


@_rule("Adagrad", 2)
def adagrad(var: XlaOp, accum: XlaOp, lr: XlaOp, grad: XlaOp, update_slots: bool) -> Values:
    accum = accum + square(grad) if update_slots else accum
    return var - grad * lr * var.builder.rsqrt(accum), accum


@_rule("AdagradV2", 2)
def adagrad_with_epsilon(
    var: XlaOp, accum: XlaOp, lr: XlaOp, epsilon: XlaOp, grad: XlaOp, update_slots: bool
) -> Values:
    accum = accum + square(grad) if update_slots else accum
    return var - grad * lr / (var.builder.sqrt(accum) + epsilon), accum


@_rule("ProximalAdagrad", 2)
def proximal_adagrad(
    var: XlaOp, accum: XlaOp, lr: XlaOp, l1: XlaOp, l2: XlaOp, grad: XlaOp
) -> Values:
    var.builder.check(lr > 0, "lr must be positive, but it is ", lr)
    var.builder.check((l1 >= 0) & (l2 >= 0), "l1 and l2 must not be negative: ", l1, ", ", l2)
    accum += square(grad)
    return *proximal_descent(var, lr * var.builder.rsqrt(accum), l1, l2, grad), accum


@_rule("AdagradDA", 3)
def adagrad_dual_averaging(
    var: XlaOp,
    total: XlaOp,
    squares: XlaOp,
    grad: XlaOp,
    lr: XlaOp,
    l1: XlaOp,
    l2: XlaOp,
    global_step: XlaOp,
) -> Values:
    steps = global_step.astype("f4").astype(var.dtype)
    total, squares = total + grad, squares + square(grad)
    weight = l2 * (steps * lr) + var.builder.sqrt(squares)
    return -lr * _shrunk(total, l1, steps) / weight, total, squares


@_rule("Adadelta", 3)
def adadelta(
    var: XlaOp,
    accum: XlaOp,
    accum_update: XlaOp,
    lr: XlaOp,
    rho: XlaOp,
    epsilon: XlaOp,
    grad: XlaOp,
) -> Values:
    b, accum = var.builder, _mixed(accum, square(grad), rho)
    update = b.sqrt(accum_update + epsilon) * b.rsqrt(accum + epsilon) * grad
    return var - update * lr, accum, _mixed(accum_update, square(update), rho)


@_rule("RMSProp", 3)
def rms_prop(
    var: XlaOp,
    ms: XlaOp,
    mom: XlaOp,
    lr: XlaOp,
    rho: XlaOp,
    momentum: XlaOp,
    epsilon: XlaOp,
    grad: XlaOp,
) -> Values:
    ms = _towards(ms, square(grad), rho)
    mom = mom * momentum + grad * lr / var.builder.sqrt(ms + epsilon)
    return var - mom, ms, mom


@_rule("CenteredRMSProp", 4)
def centered_rms_prop(
    var: XlaOp,
    mg: XlaOp,
    ms: XlaOp,
    mom: XlaOp,
    lr: XlaOp,
    rho: XlaOp,
    momentum: XlaOp,
    epsilon: XlaOp,
    grad: XlaOp,
) -> Values:
    ms, mg = _towards(ms, square(grad), rho), _towards(mg, grad, rho)
    mom = mom * momentum + grad * lr / var.builder.sqrt(ms - square(mg) + epsilon)
    return var - mom, mg, ms, mom


def _adam_rate(lr: XlaOp, beta1_power: XlaOp, beta2_power: XlaOp) -> XlaOp:
    return lr * lr.builder.sqrt(1 - beta2_power) / (1 - beta1_power)


@_rule("Adam", 3, has_sparse_op=False)
def adam(
    var: XlaOp,
    m: XlaOp,
    v: XlaOp,
    beta1_power: XlaOp,
    beta2_power: XlaOp,
    lr: XlaOp,
    beta1: XlaOp,
    beta2: XlaOp,
    epsilon: XlaOp,
    grad: XlaOp,
    use_nesterov: bool,
) -> Values:
    m, v = _towards(m, grad, beta1), _towards(v, square(grad), beta2)
    step = (_mixed(m, grad, beta1) if use_nesterov else m) * _adam_rate(
        lr, beta1_power, beta2_power
    )
    return var - step / (var.builder.sqrt(v) + epsilon), m, v


@_rule("AdamWithAmsgrad", 4, has_sparse_op=False)
def amsgrad(
    var: XlaOp,
    m: XlaOp,
    v: XlaOp,
    vhat: XlaOp,
    beta1_power: XlaOp,
    beta2_power: XlaOp,
    lr: XlaOp,
    beta1: XlaOp,
    beta2: XlaOp,
    epsilon: XlaOp,
    grad: XlaOp,
) -> Values:
    m, v = _towards(m, grad, beta1), _towards(v, square(grad), beta2)
    vhat, step = var.builder.max(vhat, v), m * _adam_rate(lr, beta1_power, beta2_power)
    return var - step / (var.builder.sqrt(vhat) + epsilon), m, v, vhat


@_rule("AdaMax", 3, has_sparse_op=False)
def adamax(
    var: XlaOp,
    m: XlaOp,
    v: XlaOp,
    beta1_power: XlaOp,
    lr: XlaOp,
    beta1: XlaOp,
    beta2: XlaOp,
    epsilon: XlaOp,
    grad: XlaOp,
) -> Values:
    m, v = _towards(m, grad, beta1), var.builder.max(beta2 * v, abs(grad))
    return var - lr / (1 - beta1_power) * (m / (v + epsilon)), m, v


@_rule("AddSign", 2, has_sparse_op=False)
def add_sign(
    var: XlaOp, m: XlaOp, lr: XlaOp, alpha: XlaOp, sign_decay: XlaOp, beta: XlaOp, grad: XlaOp
) -> Values:
    b, m = var.builder, _mixed(m, grad, beta)
    return var - lr * (alpha + sign_decay * (b.sign(grad) * b.sign(m))) * grad, m


@_rule("PowerSign", 2, has_sparse_op=False)
def power_sign(
    var: XlaOp, m: XlaOp, lr: XlaOp, logbase: XlaOp, sign_decay: XlaOp, beta: XlaOp, grad: XlaOp
) -> Values:
    b, m = var.builder, _mixed(m, grad, beta)
    return var - lr * b.exp(logbase * sign_decay * (b.sign(grad) * b.sign(m))) * grad, m


@_rule("FtrlV2", 3)
def ftrl_with_shrinkage(
    var: XlaOp,
    accum: XlaOp,
    linear: XlaOp,
    grad: XlaOp,
    lr: XlaOp,
    l1: XlaOp,
    l2: XlaOp,
    l2_shrinkage: XlaOp | None,
    lr_power: XlaOp,
    multiply_linear_by_lr: bool,
) -> Values:
    b, grown = var.builder, accum + square(grad)
    if l2_shrinkage is not None:
        grad += 2 * l2_shrinkage * var
    before, after = _powers(-lr_power, accum, grown)
    if multiply_linear_by_lr:
        linear += grad * lr - (after - before) * var
        limit, quadratic = l1 * lr, after + 2 * l2 * lr
    else:
        linear += grad - (after - before) / lr * var
        limit, quadratic = l1, after / lr + 2 * l2
    var = b.select(abs(linear) > limit, (limit * b.sign(linear) - linear) / quadratic, 0)
    return var, grown, linear


@_rule("Ftrl", 3)
def ftrl(
    var: XlaOp,
    accum: XlaOp,
    linear: XlaOp,
    grad: XlaOp,
    lr: XlaOp,
    l1: XlaOp,
    l2: XlaOp,
    lr_power: XlaOp,
    multiply_linear_by_lr: bool,
) -> Values:
    settings = lr, l1, l2, None, lr_power, multiply_linear_by_lr
    return ftrl_with_shrinkage(var, accum, linear, grad, *settings)


def _powers(exponent: XlaOp, *bases: XlaOp) -> list[XlaOp]:
    """The usual exponent is a half, and a root costs far less than a power."""
    b = exponent.builder
    operands = b.tuple([exponent, *bases])

    def roots(operands: XlaOp) -> list[XlaOp]:
        return [x.builder.sqrt(x) for x in operands.builder.untuple(operands)[1:]]

    def powers(operands: XlaOp) -> list[XlaOp]:
        exponent, *bases = operands.builder.untuple(operands)
        return [x**exponent for x in bases]

    branches = [b.computation(f.__name__, [operands.shape], f) for f in (roots, powers)]
    return b.untuple(b.conditional(exponent.eq(0.5), branches, [operands, operands]))
