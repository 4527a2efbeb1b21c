"""Older and rarer relatives of the common ops."""

from collections.abc import Callable
from functools import partial

import numpy as np
import tensorflow as tf
from op_workloads import raw
from workloads import Program, integers, normal

SIDE, SEED = 500, [3, 4]
WINDOW = [1, 3, 3, 1], [1, 2, 2, 1]
CUBE = {"ksize": [1, 2, 2, 2, 1], "strides": [1, 2, 2, 2, 1], "padding": "VALID"}
Build = Callable[[], Program]

matrix, images = partial(normal, SIDE, SIDE), partial(normal, 8, 32, 32, 32)
channels, volume = partial(normal, 32), partial(normal, 64, 64, 64)
rows, points = partial(integers, SIDE, SIDE), partial(integers, SIDE, 100_000, 2)
values, whole = partial(normal, 100_000), partial(integers, 1000, SIDE, SIDE)


def positive(*shape: int) -> Callable[[], np.ndarray]:
    return lambda: 1.5 + abs(normal(*shape))


def spectrum(*shape: int) -> Callable[[], tf.Tensor]:
    return lambda: tf.complex(normal(*shape), normal(*shape))


def with_variable(op: str, *inputs: Callable[[], np.ndarray], **attributes: object) -> Build:
    def build() -> Program:
        variable = tf.Variable(matrix())
        fn, args = raw(op, variable.handle, *inputs, **attributes)()

        def step(*args: tf.Tensor) -> tf.Tensor:
            result = fn(*args)
            return result if tf.is_tensor(result) else variable.sparse_read(0)

        return step, args

    return build


def with_generator(op: str, *inputs: object, **attributes: object) -> Build:
    def build() -> Program:
        state = tf.Variable(np.int64([1, 2, 3]))
        fn, _ = raw(op, state.handle, 1, [SIDE, SIDE], *inputs, **attributes)()
        return lambda: (fn(), state.read_value())[0], ()

    return build


def seeded_by_argument(op: str, *inputs: object, **attributes: object) -> Build:
    return raw(op, [SIDE, SIDE], lambda: SEED, *inputs, **attributes)


def pooled_twice(pool: str, op: str, x: Callable, *window: object, **attributes: object) -> Build:
    """A gradient of max pooling, given the true result."""

    def build() -> Program:
        given = x()
        y = raw(pool, given, *window, **attributes)()[0]()
        last = given if "GradGrad" in op else y
        return raw(op, lambda: given, lambda: y, lambda: last, *window, **attributes)()

    return build


def first(count: int, build: Build) -> Build:
    """TF leaves the later outputs unset."""

    def cut() -> Program:
        fn, args = build()
        return lambda *args: fn(*args)[:count], args

    return cut


ROWS: dict[str, Build] = {
    **{op: raw(op, matrix) for op in ("Inv", "Rint")},
    **{op: raw(op, matrix, positive(SIDE, SIDE)) for op in ("Mod", "TruncateDiv", "Xlog1py")},
    "TruncateMod": raw("TruncateMod", whole, lambda: whole() + 1),
    "Angle": raw("Angle", spectrum(SIDE, SIDE)),
    "ApproximateEqual": raw("ApproximateEqual", matrix, matrix, tolerance=1.0),
    "PopulationCount": raw("PopulationCount", whole),
    "Zeta": raw("Zeta", *[positive(SIDE, 200)] * 2),
    "BiasAddV1": raw("BiasAddV1", images, channels),
    "Concat": lambda: (lambda x: tf.raw_ops.Concat(concat_dim=1, values=[x, x]), (matrix(),)),
    "ConjugateTranspose": raw("ConjugateTranspose", spectrum(SIDE, SIDE), [1, 0]),
    "CumulativeLogsumexp": raw("CumulativeLogsumexp", matrix, 1),
    "CumulativeLogsumexp/vector": raw("CumulativeLogsumexp", values, 0),
    "EuclideanNorm": raw("EuclideanNorm", matrix, 1),
    **{op: raw(op, spectrum(64, 64, 64)) for op in ("FFT3D", "IFFT3D")},
    "RFFT2D": raw("RFFT2D", volume, [64, 64]),
    "RFFT3D": raw("RFFT3D", volume, [64, 64, 64]),
    "IRFFT2D": raw("IRFFT2D", lambda: tf.signal.rfft2d(volume()), [64, 64]),
    "IRFFT3D": raw("IRFFT3D", lambda: tf.signal.rfft3d(volume()), [64, 64, 64]),
    "FusedBatchNormV2": first(3, raw("FusedBatchNormV2", images, *[channels] * 4)),
    "FusedBatchNormGradV2": first(
        3, raw("FusedBatchNormGradV2", images, images, channels, channels, positive(32))
    ),
    "Gather": raw("Gather", matrix, rows),
    "Lu": raw("Lu", lambda: matrix() + 50 * np.eye(SIDE, dtype=np.float32)),
    "Lu/batch": raw("Lu", partial(normal, 2000, 8, 8)),
    "MatrixDiag": raw("MatrixDiag", partial(normal, 100, 64)),
    "MatrixDiagPart": raw("MatrixDiagPart", volume),
    "MatrixSetDiag": raw("MatrixSetDiag", volume, partial(normal, 64, 64)),
    "MaxPoolV2": raw("MaxPoolV2", images, *WINDOW, padding="SAME"),
    **{
        op: pooled_twice("MaxPoolV2", op, images, *WINDOW, padding="SAME")
        for op in ("MaxPoolGradV2", "MaxPoolGradGradV2")
    },
    "MaxPool3DGradGrad": pooled_twice(
        "MaxPool3D", "MaxPool3DGradGrad", partial(normal, 2, 16, 16, 16, 32), **CUBE
    ),
    "ReverseSequence": raw("ReverseSequence", matrix, rows, seq_dim=1),
    "UniqueV2": raw("UniqueV2", partial(integers, 20, 50_000, 2), [0]),
    "UniqueWithCounts": raw("UniqueWithCounts", partial(integers, 5000, 200_000)),
    "UpperBound": raw("UpperBound", lambda: np.sort(matrix()), matrix),
    **{
        f"UnsortedSegment{name}": raw(
            f"UnsortedSegment{name}", lambda: matrix() / 9 + 1, rows, SIDE
        )
        for name in ("Min", "Prod")
    },
    **{
        f"TensorScatter{name}": raw(f"TensorScatter{name}", matrix, points, values)
        for name in ("Max", "Min", "Sub")
    },
    **{
        f"ResourceScatter{name}": with_variable(
            f"ResourceScatter{name}", rows, lambda: np.sign(matrix())
        )
        for name in ("Div", "Max", "Min", "Mul")
    },
    **{
        op: with_variable(op, points, values)
        for op in ("ResourceScatterNdAdd", "ResourceScatterNdSub")
    },
    "ResourceGatherNd": with_variable("ResourceGatherNd", points, dtype=tf.float32),
    **{
        op: with_generator(op)
        for op in ("StatefulStandardNormalV2", "StatefulTruncatedNormal", "StatefulUniform")
    },
    "StatefulUniformFullInt": with_generator("StatefulUniformFullInt"),
    "StatefulUniformInt": with_generator("StatefulUniformInt", 0, 1000),
    **{
        f"Stateless{name}": seeded_by_argument(f"Stateless{name}")
        for name in ("RandomNormal", "RandomUniform", "RandomUniformFullInt", "TruncatedNormal")
    },
    "StatelessRandomUniformInt": seeded_by_argument("StatelessRandomUniformInt", 0, 1000),
    "StatelessShuffle": raw("StatelessShuffle", values, np.uint64([1]), np.uint64([2, 3]), 1),
}
