import numpy as np
import tensorflow as tf

from tests.kernels.array_inputs import f32, i32, of_types, on_each, wave, with_gradients
from tests.kernels.harness import case

ops = tf.raw_ops
MODES = {
    "legacy": {},
    "corners": {"align_corners": True},
    "centers": {"half_pixel_centers": True},
}
TYPES = (np.uint8, np.int32, np.float16, np.float64)
# Greys, ties between channels, and values outside [0, 1].
_EDGES = f32([[0, 0, 0], [0.5, 0.5, 0.5], [1, 1, 0], [0, 1, 1], [1, 0, 1], [-1, 2, 0.5]])
COLORS = np.stack([_EDGES, abs(wave(6, 3)), wave(6, 3)[::-1]])


def resizes(op, **mode):
    return lambda x, n: [getattr(ops, op)(images=x, size=s, **mode) for s in ([7, 3], [1, n])]


def resize_rows(op):
    return [
        *(
            case(
                (op, f"{op}Grad"),
                with_gradients(resizes(op, **mode)),
                wave(2, 3, 5, 2),
                i32(9),
                id=name,
                atol=1e-5,
            )
            for name, mode in MODES.items()
        ),
        case(
            op,
            on_each(lambda x: getattr(ops, op)(images=x, size=[3, 2])),
            *of_types(TYPES, 1, 2, 3, 1),
            id="types",
        ),
        case(op, resizes(op), wave(1, 2, 2, 1), i32(0), id="empty", raises=True),
    ]


CASES = [
    *resize_rows("ResizeBilinear"),
    *resize_rows("ResizeNearestNeighbor"),
    case("RGBToHSV", on_each(tf.image.rgb_to_hsv), COLORS, np.float64(COLORS)),
    case("HSVToRGB", on_each(tf.image.hsv_to_rgb), COLORS, np.float16(abs(COLORS)), atol=2e-6),
    case("RGBToHSV", lambda x: ops.RGBToHSV(images=x), wave(2, 4), id="channels", raises=True),
    case(
        "AdjustHue",
        lambda x, d: [ops.AdjustHue(images=x, delta=delta) for delta in (d, -0.6, 1.0)],
        COLORS,
        f32(0.25),
        atol=5e-6,
    ),
    case(
        "AdjustSaturation",
        lambda x, s: [ops.AdjustSaturation(images=x, scale=scale) for scale in (s, 3.0)],
        COLORS,
        f32(0.4),
        atol=5e-6,
    ),
    case("AdjustContrastv2", tf.image.adjust_contrast, wave(2, 3, 4, 2), f32(1.7)),
]
