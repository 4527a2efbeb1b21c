"""Resizing, cropping, warping and non-max suppression."""

from functools import partial

import numpy as np
from op_workloads import raw
from workloads import integers, normal


def boxes(*shape: int) -> np.ndarray:
    corners = np.random.uniform(0, 0.8, (*shape, 2))
    sides = np.random.uniform(0.05, 0.2, (*shape, 2))
    return np.float32(np.concatenate([corners, corners + sides], -1))


def scores(*shape: int) -> np.ndarray:
    """Distinct, since TF leaves the order of some ties open."""
    count = np.prod(shape)
    return np.float32(np.random.permutation(count) / count).reshape(shape)


photos, small = partial(normal, 2, 256, 256, 3), partial(normal, 2, 100, 100, 3)
features, crops = partial(normal, 2, 40, 40, 64), partial(normal, 64, 14, 14, 64)
regions = partial(boxes, 64), partial(integers, 2, 64)
candidates = partial(boxes, 100_000), partial(scores, 100_000)
turn = partial(np.float32, [[0.9, -0.3, 30, 0.3, 0.9, -20, 0, 0]])

ROWS = {
    "ResizeArea": raw("ResizeArea", photos, [100, 100]),
    "ResizeBicubic": raw("ResizeBicubic", small, [256, 256], half_pixel_centers=True),
    "ResizeBicubic/down": raw("ResizeBicubic", photos, [100, 100]),
    "ResizeBicubicGrad": raw("ResizeBicubicGrad", photos, small),
    "ScaleAndTranslate": raw("ScaleAndTranslate", photos, [100, 100], [0.39, 0.39], [0.0, 0.0]),
    "ScaleAndTranslate/up": raw("ScaleAndTranslate", small, [256, 256], [2.56] * 2, [0.0, 0.0]),
    "ScaleAndTranslateGrad": raw("ScaleAndTranslateGrad", small, photos, [0.39] * 2, [0.0, 0.0]),
    "CropAndResize": raw("CropAndResize", features, *regions, [14, 14]),
    "CropAndResize/photos": raw("CropAndResize", photos, *regions, [32, 32]),
    # An image for each box, since TF's threads lose updates where boxes overlap.
    "CropAndResizeGradImage": raw(
        "CropAndResizeGradImage", crops, regions[0], list(range(64)), [64, 16, 16, 64], T=np.float32
    ),
    "CropAndResizeGradBoxes": raw("CropAndResizeGradBoxes", crops, features, *regions),
    "ImageProjectiveTransformV3": raw(
        "ImageProjectiveTransformV3",
        *(photos, turn, [256, 256], 0.0),
        interpolation="BILINEAR",
        fill_mode="REFLECT",
    ),
    "NonMaxSuppressionV3": raw("NonMaxSuppressionV3", *candidates, 200, 0.5, 0.1),
    "NonMaxSuppressionV5": raw("NonMaxSuppressionV5", *candidates, 200, 0.5, 0.1, 0.5),
    "CombinedNonMaxSuppression": raw(
        "CombinedNonMaxSuppression",
        *(partial(boxes, 2, 2000, 1), partial(scores, 2, 2000, 30), 100, 100, 0.5, 0.05),
    ),
}
