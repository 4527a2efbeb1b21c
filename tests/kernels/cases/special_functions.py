import numpy as np
import tensorflow as tf

from tests.kernels.harness import case
from tests.kernels.samples import (
    SPECIAL,
    WIDE_FLOATS,
    all_pairs,
    fails,
    raw,
    sample,
    samples,
    sweep,
    sweep_values,
)

BESSEL = "BesselI0 BesselI0e BesselI1 BesselI1e BesselJ0 BesselJ1"
SECOND_KIND = "BesselK0 BesselK0e BesselK1 BesselK1e BesselY0 BesselY1"
INTEGRALS = "Dawsn Expint FresnelCos FresnelSin Spence"
GAMMA = "Igamma Igammac IgammaGradA RandomGammaGrad"
LIMITS = np.float32([0, 0.25, 1, 3, -1, np.nan])
POSITIVE = {"low": 0.01, "high": 9}


def gradients(ops):
    def fn(*inputs):
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(inputs)
            results = [raw(op, *inputs) for op in ops.split()]
        return [tape.gradient(y, inputs) for y in results]

    return fn


def beta(shapes, dtype, high=9):
    limits = [{"low": 0.01, "high": high}] * 2 + [{"low": 0, "high": 1}]
    return [sample(s, dtype, seed=i, **limits[i]) for i, s in enumerate(shapes)]


def bits(results):
    return [np.where(np.isnan(x), 0, x.view(f"i{x.itemsize}")) for x in results]


CASES = [
    sweep_values(
        BESSEL,
        [np.concatenate([SPECIAL, sample(23, low=-40, high=40)])],
        *samples((np.float64, np.float16), 33, low=-11, high=11),
    ),
    sweep_values(
        f"{SECOND_KIND} {INTEGRALS}",
        [np.concatenate([SPECIAL, sample(23, low=0, high=12)])],
        [np.concatenate([SPECIAL, sample(23, np.float64, 0, 50), [1e-200, 800]])],
    ),
    sweep(SECOND_KIND, [sample((3, 5), np.float16, **POSITIVE)], id="half"),
    sweep("Dawsn FresnelCos FresnelSin", [np.array([36975, -1e8, 1e300])], id="far"),
    case(
        "BesselK1",
        gradients(f"{SECOND_KIND} {INTEGRALS}"),
        np.array([0.2, 1, 7.5]),
        id="gradients",
        dynamic=False,
    ),
    sweep_values("Erfinv Ndtri", [SPECIAL], *samples(WIDE_FLOATS, 33, low=-0.99, high=0.99)),
    sweep_values("Ndtri", [np.float32([1e-30, 1e-4, 0.9999])], [np.array([1e-300])], id="tails"),
    sweep_values(GAMMA, *samples([np.float64], 33, 33, **POSITIVE)),
    sweep_values(GAMMA, all_pairs(np.append(LIMITS, np.float32([np.inf, 200]))[:-1]), id="edges"),
    sweep("Igamma", *samples([np.float32], (3, 1), 9, **POSITIVE), id="broadcast"),
    sweep_values("Igammac", [np.float32([]), np.float32(1)], id="empty"),
    sweep_values("Betainc", beta([33] * 3, np.float64), beta([33] * 3, np.float32, high=4)),
    sweep("Betainc", beta([(), (2, 3), (2, 3)], np.float32, high=4), id="scalar"),
    sweep_values("Betainc", np.meshgrid(LIMITS, LIMITS, LIMITS), id="edges"),
    fails("Betainc", "shapes", *beta([3, 1, 3], np.float32)),
    sweep("NextAfter", all_pairs(SPECIAL), all_pairs(np.float64(SPECIAL)), canonical=bits),
    case(
        "BesselJ1",
        gradients(f"{BESSEL} Erfinv Ndtri"),
        sample(5, np.float64, 0.1, 0.9),
        id="gradients",
        dynamic=False,
    ),
    case(
        "IgammaGradA",
        gradients("Igamma Igammac NextAfter"),
        *samples([np.float64], 5, 5, **POSITIVE)[0],
        id="gradients",
        dynamic=False,
    ),
    case("Betainc", gradients("Betainc"), *beta([5] * 3, np.float64), id="gradient", dynamic=False),
]
