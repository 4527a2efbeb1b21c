"""What the CPU backend does for image networks and for the gradients of weights."""

import numpy as np
import pytest

from tests.cpu.oracle import build, check, random_array
from tf2hlo.xla.ir import instructions as hlo

NHWC = hlo.ConvolutionNumbers.channels_last(2)


def arrays_of(*shapes):
    rng = np.random.default_rng(0)
    return [random_array(rng, shape) for shape in shapes]


def conv(b, x, w, stride=1):
    window = [hlo.WindowDim(side, stride, side // 2, side // 2) for side in w.dims[:2]]
    return b.convolution(x, w, window, NHWC)


def kernels_of(body, arrays, symbolic=False):
    return check(build(body, arrays, symbolic), arrays).explain().splitlines()[2:]


def pooled(b, x, *strides):
    return b.reduce_window(x, -np.inf, "maximum", [hlo.WindowDim(1, n) for n in (1, *strides, 1)])


@pytest.mark.parametrize(
    ("readers", "whole_images"),
    [
        (lambda b, y, w, _: [conv(b, y, w, 2)], 0),
        (lambda b, y, w, _: [conv(b, y, w, 2), pooled(b, y, 2, 2)], 0),
        (lambda b, y, w, _: [conv(b, y, w, 2), pooled(b, y, 2, 3)], 2),
        (lambda b, y, w, _: [conv(b, y, w, 2), y], 2),
        (lambda b, y, _, wide: [conv(b, y, wide, 2)], 2),
    ],
)
def test_pixels_that_all_readers_skip_are_not_computed(readers, whole_images):
    def body(b, x, wide, w):
        return readers(b, b.max(conv(b, b.tanh(conv(b, x, wide)), w) + x, 0), w, wide)

    kernels = kernels_of(body, arrays_of((2, 9, 11, 16), (3, 3, 16, 16), (1, 1, 16, 16)))
    assert sum("f32[2,9,11,16]" in kernel for kernel in kernels) == whole_images


@pytest.mark.parametrize("reads_inner_late", [False, True])
def test_a_dense_block_copies_only_its_input(reads_inner_late, set_options):
    def body(b, x, *weights):
        joined = []
        for w in weights:
            joined.append(x := b.concatenate([x, conv(b, b.max(x * 0.5, 0), w)], 3))
        return (
            [x, b.reduce_with("add", x, [3], keep_dims=True) + joined[0]]
            if reads_inner_late
            else [x]
        )

    set_options(prologue_bytes=0)
    arrays = arrays_of((1, 20, 20, 16), *((1, 1, n, 32) for n in (16, 48, 80)))
    kernels = kernels_of(body, arrays)
    assert sum("multiply, maximum, convolution, insert" in kernel for kernel in kernels) >= 2
    assert not any("concatenate" in kernel for kernel in kernels)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("symbolic", [False, True])
def test_products_are_written_into_their_concatenation(axis, symbolic):
    def body(b, x, u, w):
        x = b.refine(x, [x.dims[0], 40])
        pieces = [b.tanh(b.dot(x, b.refine(own, [40, 70]))) for own in (u, w)]
        return b.concatenate(pieces, axis)

    kernels = kernels_of(body, arrays_of((101, 40), (40, 70), (40, 70)), symbolic)
    assert len(kernels) == (3 if symbolic and axis == 0 else 2)


def test_work_on_a_padded_array_joins_the_kernel_before():
    def body(b, x, w):
        padded = b.pad(conv(b, x, w), 2, [(0, 0), (1, 1), (1, 1), (0, 0)])
        window = [hlo.WindowDim(), *[hlo.WindowDim(3, 2)] * 2, hlo.WindowDim()]
        return b.reduce_window(b.tanh(padded - 3), -np.inf, "maximum", window)

    assert len(kernels_of(body, arrays_of((1, 12, 12, 16), (3, 3, 16, 32)))) == 2


@pytest.mark.parametrize(("depth", "parts"), [(1024, 4), (2304, 9), (1031, None)])
def test_a_deep_product_with_a_small_result_is_cut_into_parts(depth, parts):
    arrays = arrays_of((depth, 24), (depth, 40))
    kernels = kernels_of(lambda b, x, y: b.dot_general(x, y, ([0], [0])), arrays)
    assert (f"f32[{parts},24,40]" if parts else "f32[24,40]") in kernels[0]


def test_the_gradient_of_a_filter_is_cut_by_images():
    def body(b, x, y):
        numbers = hlo.ConvolutionNumbers(3, 0, (1, 2), 0, 3, (1, 2), 2, 3, (0, 1))
        return b.convolution(x, y, [hlo.WindowDim(12, 1, 1, 1)] * 2, numbers)

    kernels = kernels_of(body, arrays_of((8, 12, 12, 3), (8, 12, 12, 16)))
    assert any("f32[3,3,3,64]" in kernel for kernel in kernels)
