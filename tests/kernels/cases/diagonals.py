import tensorflow as tf

from tests.kernels.array_inputs import ALL_TYPES, i32, of_types, on_each, wave, with_gradients
from tests.kernels.harness import case

ops = tf.raw_ops
linalg = tf.linalg
BANDS = [
    ((-1, 2), "RIGHT_LEFT"),
    ((-2, 1), "LEFT_RIGHT"),
    ((1, 3), "RIGHT_RIGHT"),
    ((-2, -1), "LEFT_LEFT"),
]


def unranked(x):
    """TF's shape function refuses a band of diagonals unless all sizes or no rank is known."""
    return ops.PlaceholderWithDefault(input=x, shape=None)


def round_trip(x, k, align="RIGHT_LEFT"):
    stored = linalg.diag_part(x, k=k, padding_value=9, align=align)
    rows, columns = tf.unstack(tf.shape(x)[-2:])
    return [
        stored,
        linalg.set_diag(x, unranked(-stored), k=k, align=align),
        linalg.diag(stored, k=k, num_rows=rows, num_cols=columns, padding_value=7, align=align),
        linalg.diag(stored, k=k, align=align),
    ]


def older_versions(x):
    main = ops.MatrixDiagPart(input=x)
    band = ops.MatrixDiagPartV2(input=x, k=[-1, 1], padding_value=9.0)
    return [
        ops.MatrixDiag(diagonal=main),
        ops.MatrixSetDiag(input=x, diagonal=-main),
        ops.MatrixDiagV2(diagonal=band, k=[-1, 1], num_rows=-1, num_cols=4, padding_value=7.0),
        ops.MatrixSetDiagV2(input=x, diagonal=unranked(-band), k=[-1, 1]),
    ]


def bands(x, lower, upper):
    return [linalg.band_part(x, *w) for w in ((-1, 0), (1, -1), (lower, upper), (upper, lower))]


NAMES = ("MatrixDiag", "MatrixDiagPart", "MatrixSetDiag")
NEWEST = tuple(f"{name}V3" for name in NAMES)
CASES = [
    case(NEWEST, lambda x: [round_trip(x, k) for k in (0, 2, -1)], wave(2, 3, 4)),
    *(
        case(NEWEST, lambda x, band=band: round_trip(x, *band), wave(2, 3, 4), id=band[1])
        for band in BANDS
    ),
    case(NEWEST, round_trip, wave(4, 3), i32(-2), id="value"),
    case(NEWEST, lambda x: round_trip(x, 0), wave(2, 0, 3), id="empty"),
    case(NEWEST, round_trip, wave(4, 3), i32(3), id="outside", raises=True),
    case(
        "MatrixDiagV3",
        with_gradients(lambda x: linalg.trace(x) * linalg.diag(x[0])),
        wave(3, 3),
        id="gradient",
    ),
    case("MatrixDiagV3", on_each(linalg.diag), *of_types(ALL_TYPES, 3), id="types"),
    case(
        "MatrixDiagV3",
        lambda x, n: linalg.diag(x, num_rows=n, num_cols=n),
        wave(2),
        i32(3),
        id="loose",
        raises=True,
    ),
    case((*NAMES, *(f"{name}V2" for name in NAMES)), older_versions, wave(3, 4)),
    case("MatrixBandPart", bands, wave(2, 3, 4), i32(1), i32(-3)),
    case("MatrixBandPart", bands, wave(2, 2), i32(3), i32(0), id="wide", raises=True),
]
