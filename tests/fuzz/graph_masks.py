"""Functions whose draws have no seed. They scale each element by a random power of two."""

import numpy as np

_DRAWS = [
    "(tf.nn.dropout({x}, 0.5) * 1.5 + {x})",
    "({x} * tf.where(tf.random.normal(tf.shape({x})) > 0, 2.0, 0.5))",
    "({x} * tf.gather([0.5, 1.0, 2.0], tf.random.uniform(tf.shape({x}), 0, 3, tf.int32)))",
    "({x} * tf.where(tf.random.truncated_normal(tf.shape({x})) > 0, 2.0, 0.5))",
]
# Each gradient has the mask of its own call, and calls differ unless they draw nothing.
_CALLER = """def caller(f, x, n):
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        ys = [f(x, n), f(x, n)]
    return [*(tape.gradient(y, x) * x - y for y in ys), tf.reduce_all(ys[0] == ys[1])]"""


def _scaled(stream, x, depth):
    """An expression. `n` is 2, and only the run knows that."""
    if depth == 0:
        return stream.choice(_DRAWS).format(x=x)
    y, i = f"y{depth}", f"i{depth}"

    def inner(operand):
        return _scaled(stream, operand, stream.randrange(depth))

    forms = [
        lambda: f"tf.cond(n > 1, lambda: {inner(x)}, lambda: {stream.choice([x, inner(x)])})",
        lambda: f"tf.cond(n < 1, lambda: {inner(x)}, lambda: {inner(x)})",
        lambda: f"tf.switch_case(n, [lambda: {x}, lambda: {inner(x)}, lambda: {inner(x)}])",
        lambda: (
            f"tf.while_loop(lambda {i}, _: {i} < n, "
            f"lambda {i}, {y}: ({i} + 1, {inner(y)}), [0, {x}])[1]"
        ),
        lambda: f"tf.map_fn(lambda {y}: {inner(y)}, {x}[None])[0]",
        lambda: f"tf.function(lambda {y}: {inner(y)}, autograph=False)({x})",
        lambda: f"(lambda {y}: {inner(y)})({inner(x)})",
    ]
    return stream.choice(forms)()


def masking_function(stream):
    """The source of `f` and of its `caller`, and the values of their arguments."""
    text = f"def f(x, n):\n    return {_scaled(stream, 'x', stream.choice([1, 1, 2]))}\n{_CALLER}"
    return text, {
        "x": np.exp2(np.arange(stream.randint(100, 200)) % 5, dtype="f4"),
        "n": np.int32(2),
    }
