"""Sizes that come from a `None`, from data and from a value, all in one compilation."""

import tensorflow as tf

import tf2hlo


@tf2hlo.jit_compile(input_signature=[tf.TensorSpec([None], tf.int32), tf.TensorSpec([], tf.int32)])
def distinct_tokens(tokens: tf.Tensor, width: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The distinct tokens other than 0, and the positions that they leave free in a row."""
    distinct = tf.unique(tf.boolean_mask(tokens, tokens != 0)).y
    return distinct, tf.size(distinct) + tf.range(width - tf.size(distinct))


def main() -> None:
    for tokens, width in [([7, 7, 0, 3], 4), ([5, 1, 5, 2, 9, 0, 0], 7), ([0], 2)]:
        distinct, free = distinct_tokens(tf.constant(tokens), tf.constant(width))
        print(f"{tokens} in a row of {width}: distinct {distinct}, free {free}")
    try:
        distinct_tokens(tf.constant([1, 2, 3]), tf.constant(2))
    except tf.errors.InvalidArgumentError as error:
        print("a row that is too short:", error.message)
    print("compilations:", distinct_tokens.cache_info().compilations)


if __name__ == "__main__":
    main()
