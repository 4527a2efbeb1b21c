"""JAX's operations, through each kind of file, against JAX."""

import functools
import itertools

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax import lax
from jax.lax import linalg
from jax.scipy import special

from tests.from_jax.routes import ROUTES, assert_agree, compiled

RANDOM = np.random.default_rng(0)
EDGES = np.float32([0, -0.0, 0.3, -0.7, 1, -1, 2.5, -3.5, 30, 1e-20, np.inf, -np.inf, np.nan])
ROWS = {}


def f32(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def f64(*shape):
    return RANDOM.normal(size=shape)


def c128(*shape):
    return f64(*shape) + 1j * f64(*shape)


def row(name, fn, *arguments, shapes="b, ...", quick="export", skips=()):
    """`quick` names the routes of the default suite. `skips` are those that JAX cannot write."""
    ROWS[name] = fn, arguments, shapes, quick.split(), skips


def each(*functions):
    return lambda *x: [f(*x) for f in functions]


def adjoint(x):
    return jnp.conj(x.mT)


def extremes(dtype):
    info = np.iinfo(dtype)
    x = np.array([info.min, info.max, 0, 1, info.max // 3, info.min // 5 + 7], dtype)
    return np.stack(np.meshgrid(x, x)).reshape(2, -1)


def constants(x):
    """Each type has its own way out of MLIR, which also depends on the count of elements."""
    values = np.append(np.arange(-3, 6.0), [np.nan, np.inf] * 50)
    floats = ml_dtypes.bfloat16, ml_dtypes.float8_e5m2, np.float16, np.complex64
    arrays = [y.astype(t) for t in floats for y in (values, values[:11], np.full(4, 1.5))]
    arrays += [values > 0, np.int8([-7, 3]), np.uint64([2**64 - 1, 1]), np.complex128([1j, 2 - 3j])]
    arrays += [np.resize(np.arange(-8, 8), n).astype(ml_dtypes.int4) for n in (3, 128)]
    chosen = [jnp.where(x[0] > -9, y, y[0]) for y in arrays]
    return [y.astype("f4" if y.dtype.itemsize == 1 else y.dtype) for y in chosen]


def convolutions(x, w):
    conv = functools.partial(lax.conv_general_dilated, dimension_numbers=("NHWC", "HWIO", "NCHW"))
    return (
        conv(x, w, (2, 1), "SAME", rhs_dilation=(1, 2)),
        conv(x, w, (1, 1), [(1, 2), (0, 1)], lhs_dilation=(2, 1)),
        conv(x, w[:, :, :2], (1, 1), "SAME", feature_group_count=2),
    )


def pool(x):
    return lax.reduce_window(x, -np.inf, lax.max, (1, 3, 2), (1, 2, 2), "SAME")


def loops(x):
    def step(carry, y):
        carry = lax.cond(y.sum() > 0, lambda: carry + y * x.shape[0], lambda: carry - x.mean(0))
        return carry, jnp.broadcast_to(carry, x.shape).sum(1)

    doubled = lax.while_loop(lambda y: abs(y).sum() < 99, lambda y: y * 2 + x, x)
    chosen = lax.switch(jnp.argmax(x[0]), [jnp.sin, jnp.cos, lambda y: y + jnp.ones_like(x)], x)
    return lax.scan(step, x[0], x), doubled, chosen


def sizes(x):
    n = x.shape[0]
    halves = x[: n // 2], x[n // 2 :], x[::2], x[::-1], jnp.pad(x, [(n, 1), (0, 0)])
    window = lax.dynamic_slice_in_dim(x, jnp.argmax(x[:, 0]), n - 1)
    return *halves, window, jnp.tril(x @ x.T), x.reshape(-1, 2), jnp.arange(n) % 3, x / n


def randoms(seed, x):
    key = jax.random.key(seed)
    bits = jax.random.bits(jax.random.key(seed, impl="rbg"), x.shape)
    return jax.random.normal(key, x.shape, "f4"), jax.random.bernoulli(key, 0.5, x.shape), bits


def lu(a):
    """LAPACK weighs complex pivots by the sum of their parts' sizes, so its factors may differ."""
    factors = jax.vmap(jax.scipy.linalg.lu)(a)
    return factors[0] @ factors[1] @ factors[2] if jnp.iscomplexobj(a) else linalg.lu(a)


def qr(a):
    return linalg.qr(a), linalg.qr(a, full_matrices=False)


def eigh(a):
    results = []
    for lower in (True, False):
        v, w = linalg.eigh(a, lower=lower, symmetrize_input=False)
        results += [w, v * w[..., None, :] @ adjoint(v)]
    return results


def eig(a):
    """The order of the values and the vectors' signs are open."""
    w, left, right = linalg.eig(a)
    misses = a @ right - right * w[:, None], adjoint(left) @ a - w[..., None] * adjoint(left)
    lengths = (jnp.linalg.norm(x, axis=1) for x in (left, right))
    values = jnp.sort(w.real), jnp.sort(w.imag), jnp.linalg.eigvals(a).prod(1)
    return *values, *misses, *lengths, jnp.linalg.eigvals(a * np.nan)


def schur(a):
    t, z = linalg.schur(a)
    is_block = jnp.diagonal(t, -1, 1, 2) != 0
    unevenness = jnp.diff(jnp.diagonal(t, 0, 1, 2)) * is_block
    return z @ t @ adjoint(z), adjoint(z) @ z, jnp.tril(t, -2), is_block.sum(1), unevenness


def svd(a):
    results = [jnp.linalg.svd(a, compute_uv=False)]
    for full, algorithm in itertools.product((False, True), (None, linalg.SvdAlgorithm.QR)):
        u, s, vt = linalg.svd(a, full_matrices=full, algorithm=algorithm)
        k = s.shape[-1]
        results += [u[..., :k] * s[..., None, :] @ vt[..., :k, :], adjoint(u) @ u, vt @ adjoint(vt)]
    return results


def ormqr(a, c):
    packed, factors = jnp.linalg.qr(a, mode="raw")
    sides = itertools.product((True, False), repeat=2)
    return [linalg.ormqr(packed.mT, factors, c, left=x, transpose=y) for x, y in sides]


def triangular(a, c):
    names = "left_side", "lower", "transpose_a", "conjugate_a", "unit_diagonal"
    options = ([x == "1" for x in bits] for bits in ("11000", "01101", "10110", "00010"))
    return [linalg.triangular_solve(a, c, **dict(zip(names, x, strict=True))) for x in options]


def tridiagonal_solve(d, c):
    diagonals = d[:, 0].at[:, 0].set(0), d[:, 1], d[:, 2].at[:, -1].set(0)
    return [linalg.tridiagonal_solve(*diagonals, c, perturb_singular=x) for x in (False, True)]


def cholesky(a):
    return jnp.linalg.cholesky(a @ adjoint(a) + jnp.eye(4)), jnp.linalg.cholesky(-a @ adjoint(a))


UNARY = "sin cos tan tanh exp expm1 log log1p sqrt cbrt floor ceil round sign abs isfinite"
CHLO = "acos acosh asin asinh atan atanh cosh sinh erf erfc erf_inv lgamma bessel_i1e square"
row("unary", each(*(getattr(jnp, x) for x in UNARY.split()), lax.rsqrt, lax.logistic), EDGES)
row("chlo", each(*(getattr(lax, x) for x in CHLO.split())), EDGES, quick="text hlo")
row("complex", each(jnp.conj, jnp.abs, jnp.square, jnp.exp, jnp.arcsin, jnp.angle), c128(5))
row("decomposed", each(lax.polygamma, special.zeta), f64(3) * 0 + 2, abs(f64(3)), quick="text")
row("binary", each(lax.atan2, lax.pow, lax.rem, lax.max, lax.nextafter), f32(9), f32(9))
row("integers", each(lax.div, lax.shift_right_arithmetic, jnp.mod, jnp.less), *extremes("i2"))
row("bits", each(lax.clz, lax.population_count, lambda x: x.view("u1")), extremes("i4")[0])
for kind in ("i1", "u4", "i8", "u8"):
    row(f"mulhi_{kind}", lax.mulhi, *extremes(kind), quick="hlo")
row("constants", constants, f32(2), quick="text export")
row("precision", lambda x: (lax.reduce_precision(x, 5, 3), lax.clamp(x.min(), x, x * x)), f32(7))
row("sizes", sizes, f32(5, 4), shapes="b + 2, _")
row("equal_sizes", lambda x, y: x + y[::2], f32(3), f32(6), shapes=("b", "2*b"))
row("unused", lambda x, y: y * 2, f32(3), f32(4), shapes=("a", "b"))
row("loops", loops, f32(4, 3))
row("reductions", each(jnp.argmax, jnp.var, jnp.prod, jnp.any, jnp.nanmin), f32(4, 3))
row("cumulative", each(lax.cumsum, lax.cummax, lambda x: lax.cumprod(x, 1, True)), f32(40, 3))
row("pool", each(pool, jax.grad(lambda x: (pool(x) ** 2).sum())), f32(2, 7, 6), shapes="b, h, _")
row("conv", convolutions, f64(2, 7, 6, 4), f64(3, 2, 4, 6), shapes=("b, h + 3, _, _", None))
row("dot", lambda x: jnp.einsum("bij,bkj->ikb", x, x), f32(2, 3, 4))
row("narrow_dot", lambda x: lax.dot(x, x.T, preferred_element_type="i4"), extremes("i1"))
row(
    "transposes",
    lambda x: (x.transpose(2, 0, 1).reshape(4, -1) * 2).T + 1,
    f32(2, 3, 4),
    quick="proto",
)
row(
    "indexing",
    lambda x, i: (x[i], x.at[i].add(1), x.at[i, 1].max(0), jax.vmap(jnp.take)(x, i)),
    f32(4, 3),
    np.int32([2, 0, 2, 7]),
)
row("sort", each(jnp.sort, jnp.argsort, lambda x: lax.top_k(x, 3)), EDGES, shapes="b + 3")
row("top_k", lambda x: lax.top_k(x, x.shape[0]), f32(3, 90), shapes="b, b + 87")
row("approximate", lambda x: (lax.approx_max_k(x, 2), lax.approx_min_k(x, 3, 1)), f32(2, 5, 4))
row("fft", each(jnp.fft.fft, jnp.fft.rfft2, jnp.fft.irfft), f64(2, 4, 6))
row("random", randoms, np.array(7, "i4"), f32(3, 5), shapes=(None, "b, _"))
row("hints", lambda x: jax.checkpoint(lax.optimization_barrier)(x) + 0 * lax.empty((), "?"), f32(2))
for kind, array in (("real", f64), ("complex", c128)):
    matrices = functools.partial(row, quick="optimised" if kind == "real" else "")
    slow = functools.partial(row, quick="")
    for m, n in ((5, 3), (3, 5)):
        oblong = matrices if m > n else slow
        oblong(f"lu_{kind}_{m}", lu, array(2, m, n))
        oblong(f"qr_{kind}_{m}", qr, array(2, m, n), shapes="b, n + 2, n" if m > n else "b, ...")
        slow(f"svd_{kind}_{m}", svd, array(2, m, n))
    matrices(f"cholesky_{kind}", cholesky, array(2, 4, 4))
    slow(f"pivoted_qr_{kind}", functools.partial(linalg.qr, pivoting=True), array(2, 4, 5))
    slow(f"ormqr_{kind}", ormqr, array(2, 4, 3), array(2, 4, 4))
    matrices(f"eigh_{kind}", eigh, array(2, 4, 4))
    matrices(f"triangular_{kind}", triangular, array(2, 3, 3) + 3 * np.eye(3), array(2, 3, 3))
    matrices(f"gtsv_{kind}", tridiagonal_solve, array(2, 3, 5), array(2, 5, 2))
    slow(f"hessenberg_{kind}", linalg.hessenberg, array(2, 5, 5), skips=["cuda"])
    slow(f"eig_{kind}", eig, array(3, 5, 5), skips=["cuda"])
    slow(f"schur_{kind}", schur, array(3, 6, 6), skips=["cuda"])
    reductions = (functools.partial(linalg.tridiagonal, lower=x) for x in (True, False))
    slow(f"tridiagonal_{kind}", each(*reductions), array(2, 5, 5))
row("degenerate", each(linalg.lu, linalg.qr), np.stack([np.zeros((3, 3)), np.eye(3)[::-1]]))
row("solve", each(jnp.linalg.inv, jnp.linalg.det), f64(2, 4, 4), quick="cuda")


def parameters():
    for (name, (*_, quick, skips)), route in itertools.product(ROWS.items(), ROUTES):
        if route not in skips:
            yield pytest.param(name, route, marks=[] if route in quick else [pytest.mark.slow])


@pytest.mark.parametrize(("name", "route"), list(parameters()))
def test_agrees_with_jax(name, route):
    fn, arguments, shapes, _, _ = ROWS[name]
    with jax.enable_x64(True):
        data, expected = ROUTES[route](fn, arguments, shapes), jax.jit(fn)(*arguments)
    assert_agree(compiled(data).run(arguments), expected)
