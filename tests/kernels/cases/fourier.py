"""Fourier transforms."""

import numpy as np
import tensorflow as tf

from tests.kernels.harness import case

raw = tf.raw_ops
rng = np.random.default_rng(0)
SUFFIXES = {1: "", 2: "2D", 3: "3D"}


def real(*shape, dtype=np.float32):
    return rng.uniform(-1, 1, shape).astype(dtype)


def complex_(*shape, dtype=np.complex64):
    return (real(*shape, dtype=float) + 1j * real(*shape, dtype=float)).astype(dtype)


def transform(op, x, lengths=None):
    if lengths is None:
        return getattr(raw, op)(input=x)
    if x.dtype.is_complex:
        return getattr(raw, op)(input=x, fft_length=lengths, Treal=x.dtype.real_dtype)
    wide = tf.complex128 if x.dtype == tf.float64 else tf.complex64
    return getattr(raw, op)(input=x, fft_length=lengths, Tcomplex=wide)


def rows(rank):
    fft, ifft, rfft, irfft = (name + SUFFIXES[rank] for name in ("FFT", "IFFT", "RFFT", "IRFFT"))
    shape, lengths = (2, 3, 5, 12)[-rank - 1 :], [[3, 5, 12][-rank:], [2, 4, 7][-rank:]]
    for dtype, atol in ((np.complex64, 5e-6), (np.complex128, None)):
        yield case(
            (fft, ifft, rfft, irfft),
            lambda z, x: (
                [transform(op, z) for op in (fft, ifft)],
                [(transform(rfft, x, n), transform(irfft, z, n)) for n in lengths],
            ),
            complex_(*shape, dtype=dtype),
            real(*shape, dtype=np.finfo(dtype).dtype),
            id=f"{rank}d-{np.dtype(dtype)}",
            atol=atol,
        )


def with_gradient(function):
    def both(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = function(x)
            loss = tf.reduce_mean(tf.abs(y) ** 2)
        return y, tape.gradient(loss, x)

    return both


def round_trip(x, n):
    return tf.signal.irfft(tf.signal.rfft(x, n), n)


CASES = [
    *(row for rank in SUFFIXES for row in rows(rank)),
    case(("RFFT", "IRFFT"), round_trip, real(2, 40), np.int32([47]), id="length-at-run-time"),
    case("RFFT", lambda x: tf.signal.irfft(tf.signal.rfft(x)), real(3, 10), id="inferred-length"),
    case("FFT", tf.signal.fft, complex_(3, 0), id="empty"),
    case("RFFT", lambda x: transform("RFFT", x, [0]), real(3, 0), id="empty"),
    case("IRFFT2D", lambda z: transform("IRFFT2D", z, [2, 4]), complex_(0, 2, 3), id="no-batch"),
    case("RFFT", lambda x: transform("RFFT", x, [8]), real(5), id="short", raises=True),
    case("IRFFT", lambda z: transform("IRFFT", z, [8]), complex_(4), id="short", raises=True),
    case(
        "RFFT",
        lambda x, n: transform("RFFT", x, n),
        real(4),
        np.int32([-1]),
        id="negative-length",
        raises=True,
    ),
    case("RFFT", lambda x: tf.signal.stft(x, 16, 8), real(2, 64), id="stft", atol=5e-6),
    case("RFFT", lambda x: tf.signal.dct(x, norm="ortho"), real(2, 9), id="dct"),
    case("FFT2D", with_gradient(tf.signal.fft2d), complex_(3, 4), id="gradient"),
    case("IFFT", with_gradient(tf.signal.ifft), complex_(3, 4), id="gradient"),
    case("RFFT", with_gradient(tf.signal.rfft), real(2, 6), id="gradient"),
    case("RFFT2D", with_gradient(tf.signal.rfft2d), real(2, 3, 4), id="gradient", atol=5e-6),
    case("IRFFT", with_gradient(tf.signal.irfft), complex_(2, 5), id="gradient"),
]
