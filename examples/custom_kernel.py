"""Compiles `NearestNeighbors`, a TF op that has no built-in kernel."""

import numpy as np
import tensorflow as tf

import tf2hlo
from tf2hlo.xla.ir import dims


@tf2hlo.register_kernel("NearestNeighbors")
def nearest_neighbours(ctx: tf2hlo.XlaOpKernelContext) -> None:
    """For each point, the `k` nearest centres and their squared distances."""
    ctx.expect_rank(2, "points", "centers")
    b, points, centres = ctx.builder, ctx.input("points"), ctx.input("centers")
    (count, width), choices = points.dims, centres.dims[0]
    b.require_equal(width, centres.dims[1], "the points and the centres differ in width")
    sizes = count, choices, width
    gaps = b.broadcast_in_dim(points, sizes, [0, 2]) - b.broadcast_in_dim(centres, sizes, [1, 2])
    squares = b.reduce_with("add", gaps * gaps, [2])
    k = dims.minimum(ctx.size("k"), choices)
    distances, indices = b.untuple(b.top_k(squares, k, largest=False))
    ctx.set_outputs([indices.astype(np.int64), distances])


def distances(points: tf.Tensor, centres: tf.Tensor) -> tf.Tensor:
    return tf.sqrt(tf.raw_ops.NearestNeighbors(points=points, centers=centres, k=2)[1])


def main() -> None:
    compiled = tf2hlo.jit_compile(distances, input_signature=[tf.TensorSpec([None, 8])] * 2)
    centres = tf.random.stateless_normal([20, 8], [0, 1])
    for count in (5, 1000):
        points = tf.random.stateless_normal([count, 8], [0, 2])
        np.testing.assert_allclose(compiled(points, centres), distances(points, centres), rtol=1e-4)
        print(f"{count} points: the kernel agrees with TensorFlow")
    print(compiled.explain(points, centres))


if __name__ == "__main__":
    main()
