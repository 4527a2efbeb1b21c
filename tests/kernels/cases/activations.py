import numpy as np

from tests.kernels.samples import BF16, FLOATS, SPECIAL, fails, sample, samples, sweep, sweep_values

EDGES = np.float32([*SPECIAL, 6, 7, -20, 20, -200, 200])
GRADIENT_EDGES = [x.ravel() for x in np.meshgrid(np.float32([2, 0, np.nan]), EDGES)]
FORMATS = [{"data_format": "NHWC"}, {"data_format": "NCHW"}]
SLOPES = [{}, {"alpha": -1.5}]

CASES = [
    sweep_values("Relu Relu6 Elu Selu Softplus Softsign", [EDGES], *samples(FLOATS[1:], (2, 5))),
    sweep_values("Relu Relu6", *samples((np.int8, np.uint32), 19, low=-9, high=9), id="integers"),
    sweep_values(
        "ReluGrad Relu6Grad EluGrad SeluGrad SoftplusGrad SoftsignGrad",
        GRADIENT_EDGES,
        *samples((np.float64, BF16), (2, 5), (2, 5)),
    ),
    fails("ReluGrad", "shapes", sample(1), sample(2)),
    sweep("LeakyRelu", [EDGES], *samples(FLOATS[1:], 9), attributes=SLOPES),
    sweep("LeakyReluGrad", GRADIENT_EDGES, attributes=SLOPES),
    sweep(
        "BiasAdd",
        *samples((np.float32, np.int8), (2, 3, 4, 3), 3),
        *samples([np.complex64], (0, 3, 3), 3),
        attributes=FORMATS,
    ),
    sweep("BiasAddV1", *samples([np.float32], (2, 3), 3)),
    fails("BiasAdd", "one-bias", sample((2, 3)), sample(1)),
    sweep(
        "BiasAddGrad",
        *samples((np.float32, np.int8, BF16), (2, 3, 4, 2)),
        [sample((0, 3, 3))],
        attributes=FORMATS,
    ),
]
