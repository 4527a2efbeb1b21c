"""Random ops. Rows with state are called several times, so that they compare whole streams."""

import ml_dtypes
import numpy as np
import tensorflow as tf
from tensorflow.compiler.tf2xla.ops import gen_xla_ops

from tests.kernels.harness import Variable, case

ops = tf.raw_ops
FLOATS = (tf.float16, tf.bfloat16, tf.float32, tf.float64)
RANGES = [
    (np.int32(-3), np.int32(1000)),
    (np.int32(-(2**31)), np.int32(2**31 - 1)),
    (np.int64(-(2**62)), np.int64(2**63 - 1)),
]
INTEGERS = (tf.int32, tf.uint32, tf.int64, tf.uint64)
EXACT = {"rtol": 0, "atol": 0}
SEEDS = {"seed": -87654321, "seed2": 42}

SMALL = np.zeros([3, 5], bool)  # An argument whose shape is that of the result.
LONG = np.zeros([2051], bool)  # More than one task, with a part of a block at the end.
SIZE = np.int32(3)
SEED = np.int32([-7, 12])
KEY = np.uint64([0xFEDCBA9876543210])
COUNTER = np.uint64([2**64 - 3, 2**32 - 1])  # It carries through three words.
STATE = Variable(np.int64([-300, 5, 77]))
ROWS = np.arange(42, dtype=np.float32).reshape(7, 2, 3)
LOGITS = np.float32([[0, 1, 2, -1, 0.5], [-np.inf, 3, np.nan, np.inf, 2], [-np.inf] * 5])


def handle(variable):
    variable.read_value()  # Only then does a traced function list it among its variables.
    return variable.handle


# For each source of a stream: its arguments, and how they become the op's keywords.
SOURCES = [
    ((), lambda: SEEDS),
    ((SEED,), lambda seed: {"seed": seed}),
    ((KEY, COUNTER), lambda key, counter: {"key": key, "counter": counter, "alg": 3}),
    ((STATE,), lambda state: {"resource": handle(state), "algorithm": 1}),
]


def draws(names, variants, **options):
    """A row for each op, which are in the order of `SOURCES`."""

    def row(name, arguments, keywords):
        def fn(like, *state):
            shape = tf.shape(like, tf.int64 if like.shape.rank == 1 else tf.int32)
            return [getattr(ops, name)(shape=shape, **keywords(*state), **v) for v in variants]

        like = SMALL if name.startswith("Stateful") else LONG
        return case(name, fn, like, *arguments, calls=3, dynamic=len(arguments) != 1, **options)

    return [row(name, *source) for name, source in zip(names, SOURCES, strict=True) if name]


def uniform(size, key=KEY, counter=COUNTER, alg=1):
    return ops.StatelessRandomUniformV2(shape=[size, 2], key=key, counter=counter, alg=alg)


def scalar_uniform():
    return ops.RandomUniform(shape=np.int32([]), dtype=tf.float32, **SEEDS)


def uniform_integers(size, start, stop):
    shape = [size]
    return [
        ops.RandomUniformInt(shape=shape, minval=start, maxval=stop, **SEEDS),
        ops.StatelessRandomUniformInt(shape=shape, seed=SEED, minval=start, maxval=stop),
        ops.StatelessRandomUniformIntV2(
            shape=shape, key=KEY, counter=COUNTER, alg=1, minval=start, maxval=stop
        ),
    ]


def shuffle(*arrays):
    return [ops.RandomShuffle(value=x, **SEEDS) for x in arrays]


def multinomial(logits, samples):
    return ops.Multinomial(logits=logits, num_samples=samples, **SEEDS)


def skip(state, algorithm, delta):
    return ops.RngReadAndSkip(resource=handle(state), alg=algorithm, delta=delta)


def xla_bits(short, long):
    shapes = [(tf.uint32, [3, 4, 2]), (tf.uint32, []), (tf.uint8, [3, 5]), (tf.uint64, [3])]
    return [
        gen_xla_ops.xla_rng_bit_generator(algorithm, state, np.int32(shape), dtype)
        for algorithm, state in [(1, short), (2, short), (3, long)]
        for dtype, shape in shapes
    ]


def uniform_in_loop(steps):
    def step(i, total):
        return i + 1, total * 2 + ops.RandomUniform(shape=[2], dtype=tf.float64, **SEEDS)

    # TF's draws come in any order where its iterations overlap.
    first = [0, tf.zeros([2], tf.float64)]
    return tf.while_loop(lambda i, _: i < steps, step, first, parallel_iterations=1)


BY_FLOAT = [{"dtype": dtype} for dtype in FLOATS]


def with_three_fry(state):
    """A generator's draws are stateless ops. The stateful ones follow."""
    generator = tf.random.Generator(state=state, alg="threefry")
    floats = [
        draw(shape, dtype=dtype)
        for draw in (generator.uniform, generator.normal, generator.truncated_normal)
        for shape, dtype in zip(([3, 5], [3, 2, 3], [], [4]), FLOATS[::-1], strict=True)
    ]
    given = {"resource": state.handle, "algorithm": 2, "shape": [5]}
    return [
        *floats,
        generator.uniform([7], -3, 100, tf.int64),
        generator.uniform_full_int([3], tf.uint32),
        ops.StatefulStandardNormalV2(**given),
        ops.StatefulUniformInt(**given, minval=2, maxval=9),
    ]


CASES = [
    case(
        "RngReadAndSkip",
        with_three_fry,
        Variable(np.int64([5, 77])),
        id="three-fry",
        oracle="xla",
        calls=2,
    ),
    *draws(
        ["RandomUniform", "StatelessRandomUniform", "StatelessRandomUniformV2", "StatefulUniform"],
        BY_FLOAT,
        **EXACT,
    ),
    *draws(
        [
            "RandomStandardNormal",
            "StatelessRandomNormal",
            "StatelessRandomNormalV2",
            "StatefulStandardNormalV2",
        ],
        BY_FLOAT,
    ),
    *draws(
        [
            "TruncatedNormal",
            "StatelessTruncatedNormal",
            "StatelessTruncatedNormalV2",
            "StatefulTruncatedNormal",
        ],
        BY_FLOAT,
    ),
    *draws(
        [
            "RandomUniformInt",
            "StatelessRandomUniformInt",
            "StatelessRandomUniformIntV2",
            "StatefulUniformInt",
        ],
        [{"minval": start, "maxval": stop} for start, stop in RANGES],
    ),
    *draws(
        [
            "",
            "StatelessRandomUniformFullInt",
            "StatelessRandomUniformFullIntV2",
            "StatefulUniformFullInt",
        ],
        [{"dtype": dtype} for dtype in INTEGERS],
    ),
    case("RandomUniform", uniform_in_loop, np.int32(3), id="loop", calls=2),
    case(
        "StatelessRandomUniformV2",
        lambda size: [uniform(size), uniform(size - 3), uniform(0), scalar_uniform()],
        SIZE,
        id="shapes",
        **EXACT,
    ),
    case("StatelessRandomUniformV2", uniform, -SIZE, id="negative", raises=True),
    case("StatelessRandomUniformV2", uniform, SIZE, COUNTER, id="long-key", raises=True),
    case("StatelessRandomUniformV2", uniform, SIZE, KEY, KEY, id="short-counter", raises=True),
    *(
        case(
            "StatelessRandomUniformV2",
            uniform,
            *(SIZE, KEY, COUNTER, np.int32(algorithm)),
            id=f"algorithm-{algorithm}",
            raises=True,
        )
        for algorithm in (2, 4)
    ),
    case("RandomUniformInt", uniform_integers, 0 * SIZE, *np.int32([2, 2]), id="empty"),
    case("RandomUniformInt", uniform_integers, SIZE, *np.int32([2, 2]), id="no-range", raises=True),
    case(
        "RandomShuffle",
        shuffle,
        *(ROWS, np.arange(1500), np.array([True, False, False]), np.complex64(1j), ROWS[:1]),
        *(ROWS[:0], ROWS[:, :0]),
        calls=3,
    ),
    case(
        "StatelessShuffle",
        lambda x: ops.StatelessShuffle(value=x, key=KEY, counter=COUNTER, alg=1),
        ROWS,
    ),
    case("Multinomial", multinomial, LOGITS, np.int32(5), calls=3),
    case("Multinomial", multinomial, LOGITS[:0], np.int32(5), id="empty"),
    case("Multinomial", multinomial, LOGITS[:, :0], np.int32(5), id="no-classes", raises=True),
    case("Multinomial", multinomial, LOGITS, np.int32(-1), id="negative", raises=True),
    case(
        "StatelessMultinomial",
        lambda seed, *logits: [
            ops.StatelessMultinomial(logits=x, num_samples=samples, seed=seed, output_dtype=dtype)
            for x, samples, dtype in zip(logits, (1, 7, 20), [tf.int32, tf.int64] * 2, strict=False)
        ],
        SEED,
        *(LOGITS.astype(dtype) for dtype in (np.float16, ml_dtypes.bfloat16, np.float64)),
    ),
    case(
        (
            "StatelessRandomGetKeyCounter",
            "StatelessRandomGetKeyCounterAlg",
            "StatelessRandomGetAlg",
        ),
        lambda narrow, wide: [
            ops.StatelessRandomGetKeyCounter(seed=narrow),
            ops.StatelessRandomGetKeyCounterAlg(seed=wide),
            ops.StatelessRandomGetAlg(),
        ],
        SEED,
        np.int64([2**40 + 1, -(2**50)]),
    ),
    case(
        "StatelessRandomGetKeyCounter",
        lambda seed: ops.StatelessRandomGetKeyCounter(seed=seed),
        np.int32([1, 2, 3]),
        id="long-seed",
        raises=True,
    ),
    case("RngReadAndSkip", skip, STATE, np.int32(1), np.uint64(2**57 + 1), calls=3),
    case("RngReadAndSkip", skip, Variable(np.arange(5)), np.int32(3), np.uint64(9), id="long"),
    case("RngReadAndSkip", skip, STATE, np.int32(2), np.uint64(1), id="three-fry", raises=True),
    case(
        "RngReadAndSkip",
        skip,
        *(Variable(np.arange(2)), np.int32(1), np.uint64(1)),
        id="short",
        raises=True,
    ),
    case(
        "RngSkip",
        lambda state, delta: ops.RngSkip(resource=handle(state), algorithm=1, delta=delta),
        STATE,
        np.int64(-2),
        calls=2,
    ),
    case(
        "XlaRngBitGenerator",
        xla_bits,
        COUNTER[::-1],
        np.r_[KEY, COUNTER],
        oracle="xla",
        dynamic=False,
    ),
]
