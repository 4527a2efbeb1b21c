import numpy as np
import tensorflow as tf
from tensorflow.core.util.quantization import uniform_quant_ops_attr_pb2

from tests.kernels.harness import case
from tests.kernels.samples import BF16, fails, raw, sample, sweep, sweep_values

f32, i32 = np.float32, np.int32
EXACT = {"rtol": 0, "atol": 0}
# Multiples of 1/32 fall on ties.
X = np.append(np.arange(-150, 147) / 32, [np.inf, -np.inf, 1e-3]).astype(f32).reshape(10, 10, 3)
FINITE = np.clip(X, -4.5, 5)
DY = np.round(sample(X.shape))
LOWS, HIGHS = f32([-3.96875, 0, 0.4]), f32([4, 0, 3.1])
BITS = [{}, {"num_bits": 3, "narrow_range": True}]
ROUNDING = [
    {"num_bits": 4, "round_mode": "HALF_UP"},
    {"signed_input": False},
    {"narrow_range": True, "num_bits": 5},
]
SCALES, ZEROS = f32([0.03, 0.0625, 1.7]), i32([-3, 0, 20])
NHWC = uniform_quant_ops_attr_pb2.UniformQuantizedConvolutionDimensionNumbersAttr(
    input_feature_dimension=3,
    input_spatial_dimensions=[1, 2],
    kernel_input_feature_dimension=2,
    kernel_output_feature_dimension=3,
    kernel_spatial_dimensions=[0, 1],
    output_feature_dimension=3,
    output_spatial_dimensions=[1, 2],
).SerializeToString()


def levels(shape, dtype=np.int8, most=127):
    return sample(shape, dtype, -most, most)


def quantised(op, count, *variants, **options):
    """A variant is the inputs, of which the first `count` become quantised, and the attributes."""

    def fn(*flat):
        given, results = iter(flat), []
        for inputs, attributes in variants:
            inputs = [next(given) for _ in inputs]
            inputs[:count] = [tf.bitcast(x, f"q{x.dtype.name}") for x in inputs[:count]]
            y = raw(op, *inputs, **attributes)
            results.append(tf.bitcast(y, y.dtype.name[1:]) if y.dtype.is_quantized else y)
        return results

    return case(op, fn, *(x for inputs, _ in variants for x in inputs), **options)


def ranges(*prefixes, most=100, **axes):
    ends = {f"{p}quantization_min_val": -most for p in prefixes}
    ends |= {f"{p}quantization_max_val": most for p in prefixes}
    return ends | {f"{name}_quantization_axis": axis for name, axis in axes.items()}


def product(**axes):
    return {**ranges("lhs_", "rhs_", "output_", most=30000, **axes), "Tout": tf.qint32}


ONE, OTHER, EACH = (f32(0.05), i32(7)), (f32(0.013), i32(-2)), (SCALES, ZEROS)
PLAIN, BY_LAST = ranges(""), {**ranges(""), "quantization_axis": 2}
TO_BYTES = {"Tout": tf.qint8}
WIDE = levels((2, 4, 3), i32, 3000)
SUM = ranges("lhs_", "rhs_", "output_", most=5000)
IMAGE, FILTER = levels((2, 5, 6, 6)), levels((3, 2, 2, 3))


def quantize(id, x, low, high, *attributes, types=(tf.qint8, tf.quint8), **options):
    def fn(*inputs):
        results = [raw("QuantizeV2", *inputs, T=t, **each) for t in types for each in attributes]
        return [(tf.bitcast(q, tf.as_dtype(q.dtype.name[1:])), *ends) for q, *ends in results]

    return case("QuantizeV2", fn, x, f32(low), f32(high), id=id, **EXACT, **options)


MODES = [{"mode": mode} for mode in ("MIN_COMBINED", "MIN_FIRST", "SCALED")]
TO_EVEN = {"mode": "SCALED", "round_mode": "HALF_TO_EVEN", "narrow_range": True}
WIDE_TYPES = tf.qint16, tf.quint16, tf.qint32

CASES = [
    quantize("ties", X, -3.96875, 4, *MODES, TO_EVEN),
    quantize("wide", X, -1.3, 2.9, *MODES, types=WIDE_TYPES, dynamic=False),
    quantize("short", X / 500, 0, 0, *MODES, {"ensure_minimum_range": 0.005}, dynamic=False),
    quantize("axis", X, LOWS, HIGHS, {"axis": 2}, TO_EVEN | {"axis": 2}, dynamic=False),
    quantize("one-slice", X[:1], [-1], [2], MODES[1] | {"axis": 0}, dynamic=False),
    quantize("range", X, 2, 1, {}, raises=True),
    quantize("rounding", X, 0, 1, {"round_mode": "HALF_TO_EVEN"}, raises=True),
    quantize("first-with-axis", X, LOWS, HIGHS, MODES[1] | {"axis": 2}, raises=True),
    quantize("channels", X, LOWS, HIGHS, {"axis": 1}, raises=True),
    sweep_values(
        "FakeQuantWithMinMaxArgs", [X], attributes=[*BITS, {"min": -4, "max": 3.96875}], **EXACT
    ),
    sweep_values("FakeQuantWithMinMaxArgsGradient", [DY, X], attributes=[{"max": 2.0}], **EXACT),
    sweep_values(
        "FakeQuantWithMinMaxVars",
        *([X, low, high] for low, high in zip(LOWS, HIGHS, strict=True)),
        attributes=BITS,
        **EXACT,
    ),
    sweep_values(
        "FakeQuantWithMinMaxVarsGradient", [DY, X, LOWS[2], HIGHS[2]], [DY, X, f32(0), f32(0)]
    ),
    sweep("FakeQuantWithMinMaxVarsPerChannel", [X, LOWS, HIGHS], attributes=BITS, **EXACT),
    sweep("FakeQuantWithMinMaxVarsPerChannelGradient", [DY, X, LOWS, HIGHS]),
    fails("FakeQuantWithMinMaxArgs", "range", X, min=2.0, max=1.0),
    fails("FakeQuantWithMinMaxArgs", "bits", X, num_bits=1),
    fails("FakeQuantWithMinMaxVarsPerChannel", "depth", X, LOWS[:2], HIGHS[:2]),
    sweep_values(
        "QuantizeAndDequantizeV2",
        [X, f32(-4), f32(3)],
        [np.float64(X), np.float64(0), np.float64(3.5)],
        attributes=[{"range_given": True, **each} for each in ROUNDING],
        **EXACT,
    ),
    sweep(
        "QuantizeAndDequantizeV4",
        [FINITE, LOWS, HIGHS],
        attributes=[{"axis": 2, **ROUNDING[0]}],
        **EXACT,
    ),
    sweep(
        "QuantizeAndDequantizeV3",
        [X, LOWS, HIGHS, i32(6)],
        attributes=[{"axis": 2}],
        id="axis",
        **EXACT,
    ),
    sweep_values(
        "QuantizeAndDequantizeV3",
        [FINITE, f32(-1), f32(2), i32(4)],
        [FINITE * 0, f32(0), f32(0), i32(30)],
        attributes=[{}, {"range_given": False, "narrow_range": True}],
        **EXACT,
    ),
    sweep("QuantizeAndDequantizeV4Grad", [DY, X, LOWS, HIGHS], attributes=[{"axis": 2}]),
    sweep_values("QuantizeAndDequantizeV4Grad", [DY, X, f32(-1), f32(2)], id="scalar"),
    fails("QuantizeAndDequantizeV2", "range", X, f32(2), f32(1), range_given=True),
    fails("QuantizeAndDequantizeV3", "bits", X, f32(-1), f32(1), i32(0)),
    quantised(
        "Dequantize",
        1,
        *(
            ((levels(9, dtype), f32(-2.3), f32(1.5)), {"mode": mode, "narrow_range": True})
            for dtype in (np.int8, np.uint8, np.int16, np.uint16, i32)
            for mode in ("MIN_COMBINED", "MIN_FIRST", "SCALED")
        ),
        ((levels(9), f32(-2), f32(1)), {"dtype": BF16}),
        dynamic=False,
    ),
    quantised(
        "Dequantize",
        1,
        *(
            ((levels((3, 2)), LOWS, HIGHS), {"axis": 0, "mode": m})
            for m in ("MIN_COMBINED", "SCALED")
        ),
        id="axis",
    ),
    case(
        "Dequantize",
        lambda high: raw(
            "Dequantize", tf.constant(np.uint8([3, 250]).view(tf.quint8.as_numpy_dtype)), 0.0, high
        ),
        f32(6),
        id="constant",
    ),
    quantised(
        "UniformQuantize",
        0,
        ((FINITE, *ONE), PLAIN | TO_BYTES),
        ((FINITE, *EACH), BY_LAST | {"Tout": tf.qint32}),
    ),
    quantised(
        "UniformDequantize",
        1,
        ((WIDE, f32(0), i32(0)), PLAIN | {"Tout": f32}),
        raises=True,
        id="scale",
    ),
    quantised(
        "UniformDequantize",
        1,
        ((levels(9, np.uint8), *ONE), PLAIN | {"Tout": f32}),
        ((WIDE, *EACH), BY_LAST | {"Tout": f32}),
        **EXACT,
    ),
    quantised(
        "UniformRequantize",
        1,
        ((levels(99), *OTHER, *ONE), ranges("input_", "output_") | TO_BYTES),
        ((WIDE, *OTHER, *EACH), ranges("input_", "output_", output=2) | TO_BYTES),
        (
            (WIDE, f32([1e-12, 0.025, 1e12]), ZEROS, *ONE),
            ranges("input_", "output_", input=2) | TO_BYTES,
        ),
    ),
    quantised(
        "UniformQuantizedAdd",
        2,
        ((WIDE, WIDE[0, :, :1], *ONE, *OTHER, *ONE), SUM),
        (
            (WIDE, WIDE[0, 0], *EACH, SCALES[::-1], ZEROS, *EACH),
            SUM | ranges(lhs=2, rhs=0, output=2),
        ),
    ),
    quantised(
        "UniformQuantizedClipByValue",
        3,
        ((WIDE, i32(-900), i32(70), *ONE), PLAIN),
        ((WIDE, i32([-900, 0, 5]), i32([70, 2000, 1]), *EACH), BY_LAST),
    ),
    quantised(
        "UniformQuantizedDot",
        2,
        ((levels((4, 9)), levels((9, 3)), *ONE, *OTHER, *OTHER), product()),
        ((levels((4, 9)), levels((9, 3)), *ONE, *EACH, *EACH), product(rhs=1, output=1)),
    ),
    quantised(
        "UniformQuantizedDot",
        2,
        ((levels((4, 9)), levels((8, 3)), *ONE, *ONE, *ONE), product()),
        raises=True,
        id="depth",
    ),
    quantised(
        "UniformQuantizedConvolution",
        2,
        (
            (IMAGE, FILTER, *ONE, *EACH, *OTHER),
            product(rhs=3)
            | {"dimension_numbers": NHWC, "feature_group_count": 3}
            | {"padding": "SAME", "window_strides": [2, 1], "lhs_dilation": [1, 2]},
        ),
        (
            (levels((4, 2, 7)), levels((6, 2, 2)), *ONE, *OTHER, *OTHER),
            product()
            | {"padding": "EXPLICIT", "explicit_padding": [1, 3]}
            | {"rhs_dilation": [2], "batch_group_count": 2},
        ),
    ),
]
