"""Bessel functions, named integrals, incomplete gamma and beta, and inverse error functions."""

from functools import partial

from tf2hlo.kernels.elementwise import register_formulas
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.lib import incomplete, integrals, special
from tf2hlo.xla.lib.arithmetic import next_after
from tf2hlo.xla.lib.bessel import bessel_i, bessel_j, bessel_k, bessel_y


def _same_shape_or_scalar(*operands: XlaOp) -> list[XlaOp]:
    b, sizes = operands[0].builder, max(operands, key=lambda x: x.rank).dims
    return [b.refine(x, sizes) if x.rank else b.broadcast(x, sizes) for x in operands]


register_formulas(
    {
        "BesselI0": partial(bessel_i, order=0),
        "BesselI0e": partial(bessel_i, order=0, scaled=True),
        "BesselI1": partial(bessel_i, order=1),
        "BesselI1e": partial(bessel_i, order=1, scaled=True),
        "BesselJ0": partial(bessel_j, order=0),
        "BesselJ1": partial(bessel_j, order=1),
        "BesselK0": partial(bessel_k, order=0),
        "BesselK0e": partial(bessel_k, order=0, scaled=True),
        "BesselK1": partial(bessel_k, order=1),
        "BesselK1e": partial(bessel_k, order=1, scaled=True),
        "BesselY0": partial(bessel_y, order=0),
        "BesselY1": partial(bessel_y, order=1),
        "Dawsn": integrals.dawson,
        "Erfinv": special.erfinv,
        "Expint": integrals.exponential_integral,
        "FresnelCos": integrals.fresnel_cos,
        "FresnelSin": integrals.fresnel_sin,
        "Igamma": incomplete.igamma,
        "IgammaGradA": incomplete.igamma_by_a,
        "Igammac": incomplete.igammac,
        "Ndtri": special.ndtri,
        "NextAfter": next_after,
        "RandomGammaGrad": incomplete.gamma_sample_by_shape,
        "Spence": integrals.spence,
    }
)
register_formulas({"Betainc": incomplete.betainc}, align=_same_shape_or_scalar)
