"""Bessel functions, the incomplete gamma and beta functions, and inverse error functions."""

from functools import partial

from tf2hlo.kernels.elementwise import register_formulas
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.lib import incomplete, special
from tf2hlo.xla.lib.arithmetic import next_after
from tf2hlo.xla.lib.bessel import bessel_i, bessel_j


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
        "Erfinv": special.erfinv,
        "Igamma": incomplete.igamma,
        "IgammaGradA": incomplete.igamma_by_a,
        "Igammac": incomplete.igammac,
        "Ndtri": special.ndtri,
        "NextAfter": next_after,
        "RandomGammaGrad": incomplete.gamma_sample_by_shape,
    }
)
register_formulas({"Betainc": incomplete.betainc}, align=_same_shape_or_scalar)
