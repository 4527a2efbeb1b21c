import numpy as np

from tests.kernels.samples import BF16, fails, sample, sweep

X, DY = sample((2, 3, 4, 3)), sample((2, 3, 4, 3), seed=1)
VECTORS = [sample(3, low=0.5, high=2, seed=seed) for seed in range(4)]
SAVED = [*VECTORS[:3], np.float32(0)]
NONE = np.float32([])
INFERENCE = [{"is_training": False}, {"is_training": False, "data_format": "NCHW", "epsilon": 0.1}]
TRAINING = [{}, {"data_format": "NCHW", "exponential_avg_factor": 0.25}]


def defined(results):
    """TF leaves the reserve spaces unset for inference, and for an empty batch."""
    return [x for index, x in enumerate(results) if index % 6 < 3]


CASES = [
    sweep("FusedBatchNormV3", (X, *VECTORS), (X[:1, :, :1] + 100, *VECTORS), attributes=TRAINING,
          atol=1e-4),  # The mean of numbers near 100 is rounded.
    sweep(
        "FusedBatchNormV3",
        (X, *VECTORS),
        (X.astype(np.float16), *VECTORS),
        (X[:0], *VECTORS),
        attributes=INFERENCE,
        id="inference",
        canonical=defined,
    ),
    sweep("FusedBatchNormV3", (X[:0], *VECTORS), id="empty", canonical=defined),
    sweep(
        "FusedBatchNormV3",
        (X[None].astype(BF16), *VECTORS[:2], NONE, NONE),
        attributes=[{"data_format": "NDHWC"}],
        id="volume",
    ),
    sweep("FusedBatchNorm FusedBatchNormV2", (X[:1, :1, :1], *VECTORS[:2], NONE, NONE)),
    fails("FusedBatchNormV3", "channels", X, VECTORS[0][:1], *VECTORS[1:]),
    sweep(
        "FusedBatchNormGradV3",
        (DY, X, *SAVED),
        (DY[:0], X[:0], *SAVED),
        attributes=[{}, {"data_format": "NCHW"}, {"is_training": False}],
        atol=1e-5,
    ),
    sweep("FusedBatchNormGrad FusedBatchNormGradV2", (DY, X, *SAVED[:3]), atol=1e-5),
]  # fmt: skip
