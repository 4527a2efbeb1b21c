"""The ways in which a JAX function reaches us as a file."""

import jax
import numpy as np
from jax import export

from tests.kernels.harness import assert_same
from tests.xla.real_xla import printed_by_xla
from tf2hlo import xla
from tf2hlo.xla import exchange


def specs(arguments, shapes):
    """`shapes` has JAX's notation for each argument, such as "b, _". A string serves them all."""
    return export.symbolic_args_specs(tuple(arguments), shapes) if shapes else arguments


def exported(fn, arguments, shapes=None, platforms=None):
    unstable = ["lapack_?geqp3_ffi", "lapack_?gesvd_ffi", "lapack_?ormqr_ffi", "lapack_?unmqr_ffi"]
    targets = [name.replace("?", letter) for name in unstable for letter in "sdcz"]
    targets += ["tridiagonal_solve_perturbed_ffi", "cu_tridiagonal_solve_perturbed"]
    targets += ["cuhybrid_geqp3", "cusolver_ormqr_ffi"]
    checks = list(map(export.DisabledSafetyCheck.custom_call, targets))
    make = export.export(jax.jit(fn), platforms=platforms, disabled_checks=checks)
    return make(*specs(arguments, shapes))


def lowered(fn, arguments):
    return jax.jit(fn, keep_unused=True).lower(*arguments)


def before_optimisation(fn, arguments):
    return lowered(fn, arguments).compiler_ir("hlo").as_serialized_hlo_module_proto()


def after_optimisation(fn, arguments):
    (module,) = lowered(fn, arguments).compile().runtime_executable().hlo_modules()
    return module.as_serialized_hlo_module_proto()


ROUTES = {
    "text": lambda fn, x, _: lowered(fn, x).as_text(debug_info=True).encode(),
    "export": lambda fn, x, shapes: bytes(exported(fn, x, shapes).serialize()),
    "cuda": lambda fn, x, _: bytes(exported(fn, x, platforms=["cuda"]).serialize()),
    "hlo": lambda fn, x, _: printed_by_xla(before_optimisation(fn, x)).encode(),
    "optimised": lambda fn, x, _: printed_by_xla(after_optimisation(fn, x)).encode(),
    "proto": lambda fn, x, _: after_optimisation(fn, x),
}


def compiled(data, backend="cpu"):
    return xla.compile(exchange.decode_hlo(data).module, backend)


def assert_agree(got, want, tolerance=None):
    """By default within the tolerances of the kernels' table."""
    got, want = jax.tree.leaves(got), jax.tree.leaves(want)
    assert len(got) == len(want)
    for index, pair in enumerate(zip(got, want, strict=True)):
        assert_same(*map(np.asarray, pair), tolerance, tolerance, f"result {index}")
