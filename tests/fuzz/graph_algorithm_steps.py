"""Steps whose ops are whole algorithms. Their inputs are tamed, so results are well defined."""

import math

import tensorflow as tf

from tests.fuzz.graph_steps import _need, step
from tests.kernels import cudnn_networks
from tests.kernels.samples import private_op

_SPECIAL = """bessel_k0 bessel_k0e bessel_k1 bessel_k1e bessel_y0 bessel_y1 dawsn expint fresnel_cos
    fresnel_sin spence"""
_WIDE = tf.float32, tf.float64


def in_graph(function, *arguments):
    """For ops that cannot run eagerly."""
    return tf.function(function, autograph=False)(*arguments)


def sparse_rows(values, counts):
    """The first `counts` of each row."""
    mask = tf.sequence_mask(counts, tf.shape(values)[1])
    return tf.SparseTensor(tf.where(mask), values[mask], tf.shape(values, tf.int64))


GLOBALS = {f.__name__: f for f in (in_graph, private_op, sparse_rows)}
# Where TF has no kernel for a CPU, it runs plain ops, and we get the op that they stand for.
GLOBALS |= {"Network": cudnn_networks.Network, "cudnn_rnn": cudnn_networks.with_plain_ops}
GPU_ONLY = {"cudnn_rnn": cudnn_networks.with_the_op}


def _tamed(p, x, limit=1):
    _need(x.dtype in _WIDE)
    return p.let(f"tf.clip_by_value(tf.where(tf.math.is_finite({x}), {x}, 0), -{limit}, {limit})")


def _matrices(p, x, most=12):
    """Small ones with entries up to 1, and an identity of their shape."""
    _need(x.rank >= 2 and 0 not in x.shape and math.prod(x.shape[:-2]) <= 70)
    a = p.let(f"{_tamed(p, x)}[..., :{most}, :{most}]")
    return a, f"tf.eye(tf.shape({a})[-2], tf.shape({a})[-1], dtype={a}.dtype)"


@step
def special_function(p, x):
    return f"tf.math.special.{p.random.choice(_SPECIAL.split())}(tf.abs({_tamed(p, x, 9)}) + 0.125)"


@step
def solve(p, x):
    (a, identity), flags = _matrices(p, x), [p.random.random() < 0.5 for _ in range(2)]
    *batch, rows, columns = a.shape
    match p.random.choice(["least squares", "banded", "eigenvalues"]):
        case "least squares":
            _need(flags[0] or not p.tape)
            rhs = _tamed(p, p.input([*batch, rows, p.size() % 9 + 1]))
            system = f"matrix={a} + 30 * {identity}, rhs={rhs}, l2_regularizer={flags[1] * 0.5}"
            return f"tf.raw_ops.MatrixSolveLs({system}, fast={flags[0]})"
        case "banded":
            _need(rows <= columns)
            rhs = _tamed(p, p.input([*batch[p.random.randint(0, 2) :], columns, p.size() % 9 + 1]))
            diagonal = (
                f"tf.one_hot(0, tf.shape({a})[-2], dtype={a}.dtype)[::{2 * flags[0] - 1}, None]"
            )
            return f"tf.linalg.banded_triangular_solve({a} + 30 * {diagonal}, {rhs}, *{flags})"
    n = f"tf.reduce_min(tf.shape({a})[-2:])"
    apart = f"{a}[..., :{n}, :{n}] + 30 * tf.linalg.diag(tf.cast(tf.range({n}), {a}.dtype))"
    if flags[0]:
        return f"tf.sort(tf.math.real(tf.linalg.eigvals({apart})))"
    return f"tf.reduce_sum(tf.abs(tf.linalg.eig({apart})[1]) ** 2, -1)"


@step
def transcribe(p, x):
    """`x` gives the logits."""
    _need(x.rank in (2, 3) and 0 not in x.shape and x.shape[-1] > 1)
    logits = p.let(f"{_tamed(p, x, 3)}[:20, {'None, ' * (x.rank == 2)}:40]")
    (time, batch, classes), width = logits.shape, p.size() % 7 + 1
    lengths, flags = (
        p.integers([batch], 0, time + 1, tf.int32),
        p.random.choices([True, False], k=2),
    )
    values = p.integers([batch, width], 0, classes - 1, tf.int32)
    labels = f"sparse_rows({values}, {p.integers([batch], 1, width + 1)})"
    decoded = f"tf.nn.ctc_greedy_decoder({logits}, {lengths}, {flags[0]})"
    truth = f"tf.cast({labels}, tf.int64)"
    return p.random.choice(
        [
            *[f"tf.compat.v1.nn.ctc_loss({labels}, {logits}, {lengths}, *{flags}, True)"] * 2,
            f"{decoded}[0][0].{p.random.choice(['indices', 'values', 'dense_shape'])}",
            f"tf.edit_distance({decoded}[0][0], {truth}, {flags[1]})",
        ]
    )


@step
def recurrent_network(p, x):
    _need(x.rank in (2, 3) and 0 not in x.shape)
    choose, time_major = p.random.choice, p.random.random() < 0.5
    first_two = ":3, :20" if time_major else ":20, :3"
    x = p.let(f"{_tamed(p, x)}[{'..., None][' * (x.rank == 2)}{first_two}, :20]")
    steps, batch = x.shape[:2] if time_major else x.shape[1::-1]
    mode, skips = choose([*cudnn_networks.GATES, "lstm"]), p.random.random() < 0.15
    units = x.shape[2] if skips else p.size() % 20 + 1
    layers, directions = choose([(1, 1)] * 4 + [(2, 1), (1, 2)])
    network = cudnn_networks.Network(
        *(mode, steps, x.shape[2], units, layers, directions),
        num_proj=choose([0, 0, p.random.randint(1, units)]) * (mode == "lstm"),
        input_mode="skip_input" if skips else "linear_input",
        time_major=time_major,
    )
    h, c, params = (_tamed(p, p.input(shape)) for shape in network.shapes(batch)[1:])
    lengths = choose([None, p.integers([batch], 0, steps + 1, tf.int32)])
    result = p.random.randrange(3 if mode == "lstm" else 2)
    return f"cudnn_rnn({network}, {x}, {h}, {c}, {params} / 4, {lengths})[{result}]"


@step
def rare_op(p, x):
    """None of these has a gradient. The fused ones get whole numbers, whose sums are exact."""
    _need(x.dtype == tf.float32 and not p.tape)
    choose, kind = p.random.choice, p.random.randrange(4)
    if kind == 0:
        dtype, mode = (
            choose(["int8", "uint8", "int16"]),
            choose(["MIN_COMBINED", "MIN_FIRST", "SCALED"]),
        )
        low, high = choose([0.0, -1.0, -2.7]), choose([0.0, 1.0, 5.1])
        levels = (
            f"tf.quantization.quantize({_tamed(p, x, 9)}, {low}, {high}, tf.q{dtype}, {mode!r})"
        )
        return f"tf.bitcast({levels}[0], tf.{dtype})"
    if kind == 1:
        row = p.let(f"tf.reshape(tf.pad(tf.reshape({x}, [-1]), [[0, 6]])[:6], [2, 3])")
        return f"in_graph(tf.parallel_stack, [{row}, -{row}])"
    if kind == 2:
        names = p.random.choices(["Abs", "Ceil", "Floor", "Neg", "Relu6", "Round", "Square"], k=3)
        op = f"private_op('_UnaryOpsComposition', x, op_names={names})"
        return f"in_graph(lambda x: {op}, {_tamed(p, x, 9)})"
    _need(x.rank in (2, 4) and 0 not in x.shape)
    taps, outputs = [choose([1, 2, 3]) for _ in range(x.rank - 2)], p.size() % 34 + 1
    operands = x, p.input([*taps, x.shape[-1], outputs]), p.input([outputs])
    steps = ["BiasAdd", *choose([[], ["Relu"], ["Relu6"], ["LeakyRelu"]])]
    window = "[], num_args=1, strides=[1, 1, 1, 1], padding='SAME', " * (x.rank == 4)
    name = "_FusedConv2D" if x.rank == 4 else "_FusedMatMul"
    op = f"private_op({name!r}, x, w, [bias], {window}fused_ops={steps}, leakyrelu_alpha=0.25)"
    whole = ", ".join(f"tf.round({_tamed(p, y, 3)})" for y in operands)
    return f"in_graph(lambda x, w, bias: {op}, {whole})"
