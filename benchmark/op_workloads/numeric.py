"""Special functions, quantisation, optimizers, structured matrices and distributions."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from op_workloads import raw
from tensorflow.python.framework.op_def_library import apply_op
from workloads import Program, normal

SHAPE, SEED = (500, 400), [3, 4]
SCALARS = {
    **{"alpha": 1e-3, "lr": 1e-3, "rho": 0.9, "epsilon": 0.01, "momentum": 0.9, "lr_power": -0.5},
    **{"beta": 0.9, "beta1": 0.9, "beta2": 0.99, "beta1_power": 0.5, "beta2_power": 0.75},
    **{"l1": 1e-3, "l2": 1e-3, "l2_shrinkage": 1e-3, "sign_decay": 1e-3, "logbase": 1.0},
    "global_step": 5,
}
OPTIMIZERS = {  # Each one's count of variables.
    **{"GradientDescent": 1, "ProximalGradientDescent": 1, "Momentum": 2, "KerasMomentum": 2},
    **{"Adagrad": 2, "AdagradV2": 2, "ProximalAdagrad": 2, "AddSign": 2, "PowerSign": 2},
    **{"AdagradDA": 3, "Adadelta": 3, "RMSProp": 3, "Adam": 3, "AdaMax": 3, "Ftrl": 3},
    **{"FtrlV2": 3, "CenteredRMSProp": 4, "AdamWithAmsgrad": 4},
}
Build = Callable[[], Program]


def uniform(low: float, high: float, shape: Any = SHAPE, dtype: Any = tf.float32) -> Any:
    return lambda: tf.cast(tf.random.uniform(shape, low, high), dtype)


def optimizer(name: str) -> Build:
    def build() -> Program:
        op = getattr(tf.raw_ops, f"ResourceApply{name}")
        names = list(inspect.signature(op).parameters)
        variables = [tf.Variable(normal(*SHAPE) ** 2 + 9 * i**2) for i in range(OPTIMIZERS[name])]

        def step(gradient: tf.Tensor) -> tf.Tensor:
            given = {**SCALARS, "grad": gradient, "delta": gradient}
            given.update((n, v.handle) for n, v in zip(names, variables, strict=False))
            op(**{n: given[n] for n in names if n in given})
            return gradient[0]  # Reading a variable could make TF copy it.

        return step, (normal(*SHAPE),)

    return build


def quantised(op: str, inputs: list[Any], *constants: Any, **attributes: Any) -> Build:
    """The op's quantised inputs and results cross the border as plain integers."""
    function = getattr(tf.raw_ops, op)
    names = list(inspect.signature(function).parameters)
    attributes |= {n: -(10**4) for n in names if n.endswith("min_val")}
    attributes |= {n: 10**4 for n in names if n.endswith("max_val")}

    def fn(*tensors: tf.Tensor) -> tf.Tensor:
        given = [x if x.dtype.is_floating else tf.bitcast(x, f"q{x.dtype.name}") for x in tensors]
        y = function(**dict(zip(names, [*given, *constants], strict=False)), **attributes)
        return tf.bitcast(y, y.dtype.name[1:]) if y.dtype.is_quantized else y

    return lambda: (fn, tuple(make() for make in inputs))


def mean_of(draw: Callable[[tf.Tensor], tf.Tensor], make: Any) -> Build:
    """For streams that TF does not fix."""
    return lambda: (lambda x: tf.reduce_mean(tf.cast(draw(x), tf.float32)), (make(),))


def diagonals(batch: int, rows: int) -> Any:
    return lambda: uniform(-1, 1, (batch, 3, rows))() + np.float32([[0], [3], [0]])


def squares(batch: int, size: int) -> Any:
    return lambda: normal(batch, size, size) / size**0.5 + 2 * tf.eye(size)


def stochastic_cast(x: tf.Tensor) -> tf.Tensor:
    stream = {"key": np.uint64([1]), "counter": np.uint64([2, 3]), "alg": 1}
    return apply_op("StochasticCastToInt", input=x, Tout=tf.int32, **stream)


X, UNIT, POSITIVE = uniform(-9, 9), uniform(0.001, 0.999), uniform(0.1, 10)
BYTES, WORDS = uniform(-99, 99, dtype=tf.int8), uniform(-999, 999, dtype=tf.int32)
LOWS, HIGHS, AFFINE = uniform(-6, -1, [400]), uniform(1, 6, [400]), (0.05, 3)
TO_WORDS = {"Tout": tf.qint32}

ROWS: dict[str, Build] = {
    **{f"Bessel{f}": raw(f"Bessel{f}", X) for f in ("I0", "I0e", "I1", "I1e", "J0", "J1")},
    **{op: raw(op, UNIT) for op in ("Erfinv", "Ndtri")},
    **{op: raw(op, POSITIVE, POSITIVE) for op in ("Igamma", "Igammac", "IgammaGradA")},
    "Igamma-f64": raw("Igamma", *[uniform(0.1, 10, dtype=tf.float64)] * 2),
    "Igamma-mixed": raw("Igamma", *[lambda: tf.exp(2 * normal(*SHAPE))] * 2),
    "Betainc-mixed": raw("Betainc", *[lambda: tf.exp(2 * normal(*SHAPE))] * 2, UNIT),
    "RandomGammaGrad": raw("RandomGammaGrad", POSITIVE, POSITIVE),
    "Betainc": raw("Betainc", POSITIVE, POSITIVE, UNIT),
    "NextAfter": raw("NextAfter", X, X),
    "Cross": raw("Cross", *[uniform(-1, 1, (70000, 3))] * 2),
    "FakeQuantArgs": raw("FakeQuantWithMinMaxArgs", X),
    "FakeQuantArgsGradient": raw("FakeQuantWithMinMaxArgsGradient", X, X),
    "FakeQuantVars": raw("FakeQuantWithMinMaxVars", X, -3.0, 4.0),
    "FakeQuantVarsGradient": raw("FakeQuantWithMinMaxVarsGradient", X, X, -3.0, 4.0),
    "FakeQuantChannels": raw("FakeQuantWithMinMaxVarsPerChannel", X, LOWS, HIGHS),
    "FakeQuantChannelsGradient": raw(
        "FakeQuantWithMinMaxVarsPerChannelGradient", X, X, LOWS, HIGHS
    ),
    "QuantizeAndDequantizeV2": raw("QuantizeAndDequantizeV2", X, 0.0, 0.0),
    "QuantizeAndDequantizeV3": raw("QuantizeAndDequantizeV3", X, LOWS, HIGHS, 8, axis=1),
    "QuantizeAndDequantizeV4": raw("QuantizeAndDequantizeV4", X, -3.0, 4.0, range_given=True),
    "QuantizeAndDequantizeV4Grad": raw("QuantizeAndDequantizeV4Grad", X, X, -3.0, 4.0),
    "Dequantize": quantised("Dequantize", [BYTES], -3.0, 4.0),
    "UniformQuantize": quantised("UniformQuantize", [X], *AFFINE, **TO_WORDS),
    "UniformDequantize": quantised("UniformDequantize", [BYTES], *AFFINE, Tout=tf.float32),
    "UniformRequantize": quantised("UniformRequantize", [WORDS], *AFFINE, 0.7, 0, Tout=tf.qint8),
    "UniformQuantizedAdd": quantised("UniformQuantizedAdd", [WORDS] * 2, *AFFINE * 2, 0.7, 0),
    "UniformQuantizedClipByValue": quantised(
        "UniformQuantizedClipByValue",
        [WORDS, uniform(-99, -9, (), tf.int32), uniform(9, 99, (), tf.int32)],
        *AFFINE,
    ),
    "UniformQuantizedDot": quantised(
        "UniformQuantizedDot",
        [BYTES, uniform(-99, 99, (400, 64), tf.int8)],
        *AFFINE * 3,
        **TO_WORDS,
    ),
    "UniformQuantizedConvolution": quantised(
        "UniformQuantizedConvolution",
        [uniform(-99, 99, (4, 8, 56, 56), tf.int8), uniform(-99, 99, (8, 8, 3, 3), tf.int8)],
        *AFFINE * 3,
        padding="SAME",
        **TO_WORDS,
    ),
    "StochasticCastToInt": mean_of(stochastic_cast, uniform(50, 60)),
    **{f"ResourceApply{name}": optimizer(name) for name in OPTIMIZERS},
    "TridiagonalMatMul": raw(
        "TridiagonalMatMul", *[uniform(-1, 1, (50, 1, 500))] * 3, uniform(-1, 1, (50, 500, 8))
    ),
    **{
        f"TridiagonalSolve-{batch}x{rows}x{columns}": raw(
            "TridiagonalSolve", diagonals(batch, rows), uniform(-1, 1, (batch, rows, columns))
        )
        for batch, rows, columns in [(500, 200, 1), (1, 500, 200), (16, 2000, 4), (1, 100000, 1)]
    },
    "TridiagonalSolve-long-with-swaps": raw(
        "TridiagonalSolve", uniform(-1, 1, (3, 100000)), uniform(-1, 1, (100000, 1))
    ),
    "MatrixSquareRoot-1x320": raw("MatrixSquareRoot", squares(1, 320)),
    "MatrixSquareRoot-1600x8": raw("MatrixSquareRoot", squares(1600, 8)),
    "RandomGamma": raw("RandomGamma", [500], uniform(0.1, 5, [400]), seed=1),
    "StatelessRandomGammaV3": lambda: (
        lambda alpha: tf.random.stateless_gamma(SHAPE, SEED, alpha),
        (POSITIVE(),),
    ),
    "RandomPoissonV2": raw("RandomPoissonV2", [500], uniform(0, 9, [400]), seed=1),
    "StatelessRandomPoisson": raw(
        "StatelessRandomPoisson", SHAPE, SEED, uniform(0, 99), dtype=tf.int32
    ),
    "StatelessRandomBinomial": raw(
        "StatelessRandomBinomial", SHAPE, SEED, 60.0, UNIT, dtype=tf.float32
    ),
    "ParameterizedTruncatedNormal": mean_of(
        lambda mean: tf.raw_ops.ParameterizedTruncatedNormal(
            shape=SHAPE, means=mean, stdevs=1.0, minvals=48.0, maxvals=52.0
        ),
        uniform(50, 51, ()),
    ),
    "StatelessParameterizedTruncatedNormal": mean_of(
        lambda means: tf.random.stateless_parameterized_truncated_normal(
            SHAPE, SEED, means, 1.0, 48.0, 52.0
        ),
        uniform(49, 53),
    ),
}
