"""The steps of random TensorFlow functions. Each gives an expression, which TF may refuse."""

import math

import tensorflow as tf

_NAMES = "bool int8 int16 int32 int32 int32 int64 int64 uint8 uint32 float16 bfloat16"
TYPES = [tf.as_dtype(name) for name in f"{_NAMES} float32 float32 float64 complex64".split()]
STEPS = []
_EXACT_UNARY = {
    "b": "math.logical_not identity zeros_like ones_like",
    "i": "abs negative sign square bitwise.invert nn.relu nn.relu6 zeros_like",
    "f": "abs negative sign square floor math.ceil round nn.relu nn.relu6 stop_gradient"
    " math.is_nan math.is_finite math.is_inf ones_like",
    "c": "negative math.real math.imag math.conj",
}
_ROUNDED_UNARY = {
    "f": "exp math.expm1 math.log math.log1p sqrt math.rsqrt math.reciprocal sin cos atan tanh"
    " sigmoid math.erf nn.softplus nn.softsign nn.elu nn.selu nn.leaky_relu nn.silu asinh",
    "c": "abs exp square sqrt sign",
}
_EXACT_BINARY = {
    "b": "math.logical_and math.logical_or math.logical_xor equal not_equal",
    "i": "add subtract multiply maximum minimum math.floordiv math.floormod truncatediv"
    " truncatemod math.squared_difference bitwise.bitwise_and bitwise.bitwise_or"
    " bitwise.bitwise_xor bitwise.left_shift bitwise.right_shift pow less equal",
    "f": "add add subtract multiply multiply maximum minimum less greater_equal equal not_equal"
    " math.multiply_no_nan",
    "c": "add subtract equal",
}
_ROUNDED_BINARY = {
    "f": "divide math.divide_no_nan math.squared_difference atan2 pow math.xdivy math.xlogy"
    " math.floormod math.floordiv",
    "c": "multiply divide",
}
_REDUCTIONS = {
    "b": "all any",
    "i": "sum prod max min mean",
    "f": "sum sum mean max min",
    "c": "sum",
}


class Unsuitable(Exception):
    """The step is not for such an operand."""


def step(function):
    STEPS.append(function)
    return function


def _need(condition):
    if not condition:
        raise Unsuitable


def _kind(x):
    return "b" if x.dtype.is_bool else "i" if x.dtype.is_integer else "fc"[x.dtype.is_complex]


def _pick(p, table, x):
    _need(_kind(x) in table)
    return p.random.choice(table[_kind(x)].split())


def _axis(p, x):
    _need(x.rank)
    return p.random.randrange(-x.rank, x.rank)


def _broadcastable(p, x, dtype=None):
    shape = [p.random.choice([size, size, 1]) if size != 1 else p.size() for size in x.shape]
    _need(math.prod(map(max, shape, x.shape)) < 100_000)
    return p.input(shape[p.random.randint(0, x.rank) :], dtype)


def _partner(p, x):
    chance = p.random.random()
    if chance < 0.2 and _kind(x) != "b":
        return f"tf.cast({p.random.choice([0, 1, -1, 2, 3, 8])}, tf.{x.dtype.name})"
    return _broadcastable(p, x) if chance < 0.6 else p.like(x)


def _number(p, low, high):
    """A literal, or an int32 that only the run knows."""
    known = p.random.random() < 0.6
    return p.random.randrange(low, high) if known else p.integers([], low, high, tf.int32)


@step
@step
def unary(p, x):
    if _kind(x) in _ROUNDED_UNARY and p.random.random() < 0.6:
        return f"tf.{_pick(p, _ROUNDED_UNARY, x)}({x})"
    return f"tf.{_pick(p, _EXACT_UNARY, x)}({x})"


@step
@step
@step
def binary(p, x):
    a, b = [x, _partner(p, x)][:: p.random.choice([1, -1])]
    if _kind(x) in _ROUNDED_BINARY and p.random.random() < 0.3:
        return f"tf.{_pick(p, _ROUNDED_BINARY, x)}({a}, {b})"
    return f"tf.{_pick(p, _EXACT_BINARY, x)}({a}, {b})"


@step
def select(p, x):
    other, mask = _partner(p, x), _broadcastable(p, x, tf.bool)
    options = [f"tf.where({mask}, {x}, {other})", f"tf.where({x} > {other}, {other}, {x})"]
    return p.random.choice([*options, f"tf.add_n([{x}, {p.like(x)}, {p.like(x)}])"])


@step
@step
def cast(p, x):
    """C++ leaves open what a float becomes in an integer that cannot hold it."""
    dtype = p.random.choice(TYPES)
    if dtype.is_integer and _kind(x) in "fc":
        x = f"tf.where(tf.abs({x}) < 100, tf.abs({x}), 0)"
    return f"tf.cast({x}, tf.{dtype.name})"


@step
@step
def reduce(p, x):
    op, keep = _pick(p, _REDUCTIONS, x), p.random.random() < 0.5
    axes = p.random.choice(
        [None, *[p.random.sample(range(x.rank), p.random.randint(0, x.rank))] * 3]
    )
    _need(op not in ("sum", "mean") or x.dtype.size > 2 or _kind(x) == "i" or _is_short(x))
    total = f"tf.reduce_{op}({x}, {axes}, keepdims={keep})"
    return f"{x} - {total}" if keep and _kind(x) != "b" and p.random.random() < 0.5 else total


def _is_short(x):
    """TF's sums of 16-bit floats round at every term, so long ones are far from right."""
    return math.prod(x.shape) <= 16


def _need_accurate_sums(x):
    _need(_kind(x) == "i" or x.dtype.size > 2 or _is_short(x))


@step
@step
@step
def along_an_axis(p, x):
    _need_accurate_sums(x)
    axis, flags = _axis(p, x), [p.random.random() < 0.5 for _ in range(2)]
    return p.random.choice(
        [
            *[f"tf.cumsum({x}, {axis}, {flags[0]}, {flags[1]})"] * 2,
            f"tf.nn.softmax({x}, {axis})",
            f"tf.nn.log_softmax({x})",
            f"tf.reduce_logsumexp({x}, {axis})",
            f"tf.nn.moments({x}, [{axis}])[1]",
            f"tf.math.l2_normalize({x}, {axis})",
        ]
    )


@step
def order(p, x):
    """TF's order of NaNs depends on where they lie."""
    _need(_kind(x) == "i" or (_kind(x) == "f" and not tf.reduce_any(tf.math.is_nan(x.tensor))))
    axis = _axis(p, x)
    options = [f"tf.{op}({x}, {axis})" for op in ("argmax", "argmin", "sort")]
    k = _number(p, 0, x.shape[-1] + 1)
    return p.random.choice([*options, f"tf.math.top_k({x}, {k})[{p.random.randrange(2)}]"])


@step
@step
@step
def move(p, x):
    axis = _axis(p, x)
    return p.random.choice(
        [
            f"tf.transpose({x}, {p.random.sample(range(x.rank), x.rank)})",
            f"tf.reverse({x}, [{axis}])",
            f"tf.roll({x}, {_number(p, -5, 9)}, {axis})",
            f"tf.tile({x}, [{', '.join(str(_number(p, 1, 3)) for _ in x.shape)}])",
            f"tf.concat([{x}, {p.like(x)}, {x}], {axis})",
            f"tf.split({x}, [tf.shape({x})[{axis}] // 3, -1], {axis})[{p.random.randrange(2)}]",
            f"tf.repeat({x}, {p.integers([x.shape[axis]], 0, 3, tf.int32)}, {axis})",
            f"tf.linalg.band_part({x}, {_number(p, -1, 2)}, {_number(p, -1, 2)})",
            f"tf.linalg.diag_part({x})",
        ]
    )


@step
@step
def reshape(p, x):
    place, sizes = p.random.randint(0, x.rank), f"tf.shape({x})"
    return p.random.choice(
        [
            f"tf.expand_dims({x}, {place})",
            f"tf.stack([{x}, {p.like(x)}], {place})",
            f"tf.reshape({x}, tf.concat([{sizes}[:{place}], [-1]], 0))",
            f"tf.reshape({x}, tf.reverse({sizes}, [0]))",
            f"tf.reshape({x}, [-1, {p.random.choice([1, 2, 3, 8])}])",
            f"tf.broadcast_to({x}, tf.concat([[{_number(p, 0, 4)}], {sizes}], 0))",
            f"tf.squeeze({x}, {[axis for axis, size in enumerate(x.shape) if size == 1] or [0]})",
        ]
    )


@step
@step
def strided_slice(p, x):
    def end(size):
        return p.random.choice(["", _number(p, -size - 2, size + 3)])

    def part(size):
        stride = p.random.choice(["", "", "", -1, 2, -2, 3])
        return p.random.choice(
            [":", _number(p, -size, size + 1), *[f"{end(size)}:{end(size)}:{stride}"] * 3]
        )

    parts = [str(part(size)) for size in x.shape]
    parts.insert(p.random.randint(0, x.rank), p.random.choice(["...", "None"]))
    return f"{x}[{', '.join(parts)}]"


@step
def pad(p, x):
    mode = p.random.choice(["CONSTANT", "CONSTANT", "REFLECT", "SYMMETRIC"])
    limits = [3 if mode == "CONSTANT" else min(size, 3) or 1 for size in x.shape]
    amounts = ", ".join(f"[{_number(p, 0, n)}, {_number(p, 0, n)}]" for n in limits)
    _need(x.rank)
    return f"tf.pad({x}, [{amounts}], {mode!r}, {p.input([])})"


def _indices(p, shape, size):
    """Now and then, one is out of range."""
    return p.integers(shape, 0, size + (p.random.random() < 0.05))


@step
def gather(p, x):
    axis = _axis(p, x) % x.rank
    batch = p.random.choice([0, 0, axis])
    shape = x.shape[:batch] + [p.size() for _ in range(p.random.randint(0, 1))]
    _need(math.prod(shape[batch:]) * math.prod(x.shape) < 10**6)
    if p.random.random() < 0.3:
        _need(shape[batch:] or not p.tape)  # TF has no gradient for a lone index.
        indices = _indices(p, [*shape[batch:], axis + 1], min(x.shape[: axis + 1]))
        return f"tf.gather_nd({x}, {indices})"
    return f"tf.gather({x}, {_indices(p, shape, x.shape[axis])}, axis={axis}, batch_dims={batch})"


@step
def scatter(p, x):
    _need(x.rank)
    _need_accurate_sums(x)
    count, depth = min(p.size(), 70), p.random.randint(1, x.rank)
    if p.random.random() < 0.5:
        op, ids = p.random.choice(["sum", "max", "min"]), p.integers(x.shape[:1], -1, count)
        return f"tf.math.unsorted_segment_{op}({x}, {ids}, {_number(p, count, count + 2)})"
    op, updates = p.random.choice(["add", "sub", "max", "min"]), p.input([count, *x.shape[depth:]])
    indices = _indices(p, [count, depth], min(x.shape[:depth]))
    return f"tf.tensor_scatter_nd_{op}({x}, {indices}, {updates})"


@step
def as_ragged_rows(p, x):
    _need(x.rank and x.shape[0] < 500 and x.dtype in (tf.float32, tf.float64, tf.int32, tf.int64))
    count = p.random.randint(1, 9)
    ids = p.input(x.shape[:1], tf.int64, sorted(p.random.choices(range(count), k=x.shape[0])))
    rows = f"tf.RaggedTensor.from_value_rowids({x}, {ids}, {count}, validate=False)"
    chosen, spec = p.integers([p.size() % 20], 0, count), f"fn_output_signature=tf.{x.dtype.name}"
    return p.random.choice(
        [
            f"{rows}.to_tensor()",
            f"{rows}.to_tensor({p.input([])}, shape={[None, p.size() % 9, *x.shape[1:]]})",
            f"tf.gather({rows}, {chosen}).flat_values",
            f"{rows}[:, {p.random.randint(-2, 2)}:{p.random.randint(-2, 4)}].flat_values",
            f"({rows} - {p.input([count, 1, *x.shape[1:]])}).flat_values",
            f"{rows}.to_sparse().indices",
            f"tf.map_fn(lambda row: tf.reduce_sum(row, 0), {rows}, {spec})",
            f"tf.ragged.range({chosen}, {_number(p, 0, 12)}).flat_values",
        ]
    )


@step
def as_sparse(p, x):
    _need(x.rank and 0 < math.prod(x.shape) < 5000 and x.dtype in (tf.float32, tf.int32))

    def thinned(y):
        return f"tf.sparse.from_dense(tf.where({p.input(x.shape, tf.bool)}, {y}, 0))"

    a, b, axis = thinned(x), thinned(p.like(x)), _axis(p, x)
    starts = p.integers([x.rank], 0, 3, tf.int64)
    return p.random.choice(
        [
            f"tf.sparse.add({a}, {b}, {p.random.choice([0, 1])}).values",
            f"tf.sparse.add({a}, {p.like(x)})",
            f"({a} * {p.like(x)}).values",
            f"tf.sparse.to_dense(tf.sparse.transpose({a}))",
            f"tf.sparse.reduce_sum({a}, {axis})",
            f"tf.sparse.reduce_sum({a}, {axis}, output_is_sparse=True).indices",
            f"tf.sparse.maximum({a}, {b}).indices",
            f"tf.sparse.concat({axis}, [{a}, {b}]).values",
            f"tf.sparse.slice({a}, {starts}, {starts} + 2).values",
            f"tf.sparse.split({a}, 2, {axis})[1].indices",
            f"tf.sparse.softmax({a}).values",
        ]
    )


@step
@step
def size_from_data(p, x):
    axis = _axis(p, x) % x.rank
    mask, count = p.input([x.shape[axis]], tf.bool), f"tf.shape({x})[{axis}]"
    return p.random.choice(
        [
            f"tf.boolean_mask({x}, {mask}, axis={axis})",
            f"tf.where({x} != {p.like(x)})",
            f"tf.unique(tf.reshape({x}, [-1]))[{p.random.randrange(2)}]",
            f"tf.dynamic_partition({x}, {p.integers(x.shape[:1], 0, 2, tf.int32)}, 2)[1]",
            f"tf.range({_number(p, -3, 3)}, ({count} - {_number(p, 0, 9)}) * -2, -3)",
            f"tf.fill([tf.reduce_sum(tf.cast({mask}, tf.int32)), 3], {p.input([])})",
            f"tf.one_hot({p.integers([p.size() % 70], -1, 9)}, {count} % 11)",
            f"tf.sequence_mask({p.integers([p.size() % 70], 0, 9)})",
            f"{x} * tf.cast({count}, tf.{x.dtype.name})",
        ]
    )


@step
@step
def product(p, x):
    _need(x.rank >= 2)
    flipped, other_flipped, width = p.random.random() < 0.3, p.random.random() < 0.3, p.size()
    _need(math.prod(x.shape) * width < 10**7)
    batch = [p.random.choice([size, 1]) for size in x.shape[:-2]][p.random.randint(0, 2) :]
    other = p.input(batch + [x.shape[-1 - flipped], width][:: -1 if other_flipped else 1])
    _need_accurate_sums(x)
    if p.random.random() < 0.2:
        return f"tf.einsum('...ij,...kj->...ki', {x}, {p.like(x)})"
    return f"tf.matmul({x}, {other}, {flipped}, {other_flipped})"


@step
@step
@step
def image(p, x):
    _need(_kind(x) == "f" and x.rank in (2, 3, 4) and 0 not in x.shape)
    _need_accurate_sums(x)
    x = x if x.rank == 4 else p.let(f"{x}[{'None, ' * (4 - x.rank)}...]")
    choose, features = p.random.choice, x.shape[3]
    taps, stride = [choose([1, 2, 3, 3]) for _ in range(2)], choose([1, 1, 2])
    padding, dilation = repr(choose(["SAME", "SAME", "VALID"])), choose([1, 1, 3 - stride])
    kind = choose(["conv2d", "conv2d", "depthwise_conv2d", "max_pool2d", "avg_pool2d", "other"])
    # With dilation, TF has no gradient for one, and needs to know the sizes for the other.
    if (kind == "conv2d" and (p.tape or p.depth)) or (kind == "depthwise_conv2d" and p.unknown):
        dilation = 1
    _need(padding == "'SAME'" or min(x.shape[1:3]) > 2 * dilation)
    if "pool" in kind:
        return f"tf.nn.{kind}({x}, {taps}, {stride}, {padding})"
    if kind == "other":
        method, sizes = choose(["bilinear", "nearest"]), [_number(p, 1, 9) for _ in range(2)]
        resized = f"tf.image.resize({x}, [{sizes[0]}, {sizes[1]}], {method!r})"
        return choose([resized, f"tf.nn.bias_add({x}, {p.input([features])})"])
    # Whether padding times an infinite weight is NaN is left open.
    weights = p.input(
        [*taps, features, p.size() % 70 + 1 if kind == "conv2d" else choose([1, 2])], tame=True
    )
    steps = f"[1, {stride}, {stride}, 1], {padding}, dilations=[{dilation}, {dilation}]"
    return f"tf.nn.{kind}({x}, {weights}, {steps})"


@step
def einsum(p, x):
    _need(x.rank and x.dtype.size > 2 and _kind(x) != "b")
    sizes = dict(zip("abcde", x.shape, strict=False)) | {"z": p.size() % 34}
    left = "".join(sizes)[:-1]
    right = "".join(p.random.sample(list(sizes), p.random.randint(0, min(len(sizes), 3))))
    letters = sorted({*left, *right})
    result = "".join(p.random.sample(letters, p.random.randint(0, len(letters))))
    other = p.input([sizes[letter] for letter in right])
    return f"tf.einsum('{left},{right}->{result}', {x}, {other})"


@step
def layer(p, x):
    _need(x.dtype in (tf.float32, tf.float64) and x.rank in (2, 3, 4) and 0 not in x.shape)
    choose, features, outputs = p.random.choice, x.shape[-1], p.size() % 34 + 1
    taps, stride, padding = choose([1, 2, 3, 5]), choose([1, 2, 3]), choose(["SAME", "VALID"])
    if x.rank == 2:
        labels = p.integers(x.shape[:1], 0, features)
        return f"tf.nn.sparse_softmax_cross_entropy_with_logits({labels}, {x})"
    if x.rank == 3:
        _need(x.shape[1] >= taps)
        weights = p.input([taps, features, outputs], tame=True)
        return f"tf.nn.conv1d({x}, {weights}, {stride}, {padding!r})"
    weights, margin = p.input([taps, taps, outputs, features], tame=True), taps - 1
    margin = f"[0, {margin}, {margin}, 0]" if padding == "VALID" else 0
    sizes = f"tf.shape({x}) * [1, {stride}, {stride}, 0] + [0, 0, 0, {outputs}] + {margin}"
    return f"tf.nn.conv2d_transpose({x}, {weights}, {sizes}, {stride}, {padding!r})"


@step
@step
def sequence(p, x):
    _need(x.rank and 0 not in x.shape and x.dtype.size > 2 and _kind(x) in "if")
    lengths, ids = (p.integers(x.shape[:1], 0, n, tf.int32) for n in (x.shape[-1] + 1, 9))
    seed = p.integers([2], 0, 99)
    return p.random.choice(
        [
            f"tf.reverse_sequence({x}, {lengths}, {x.rank - 1}, 0)",
            f"tf.math.segment_sum({x}, tf.sort({ids}))",
            f"tf.math.bincount({ids}, minlength={_number(p, 0, 12)})",
            f"tf.searchsorted(tf.sort({ids}), {lengths}, {p.random.choice(['left', 'right'])!r})",
            f"tf.clip_by_value({x}, {p.input([])}, {p.input([])})",
            f"{x} + tf.cast(tf.random.stateless_uniform(tf.shape({x}), {seed}) * 8, {x}.dtype)",
        ]
    )


@step
def draw(p, x):
    """It follows TF's stream, from trip to trip and from call to call."""
    _need(_kind(x) in "if")
    sampler = p.random.choice(["uniform", "uniform", "normal"][: 2 + (_kind(x) == "f")])
    drawn = f"seeded({sampler!r}, tf.shape({x}), {p.random.randrange(1, 2**31 - 1)})"
    return f"{x} {p.random.choice('+*')} tf.cast({drawn} * 4, {x}.dtype)"


@step
def call(p, x):
    """A nested function, or a gradient that an outer tape may differentiate again."""
    _need(p.depth < 2)
    with p.function(first=x) as (name, first):
        p.write(f"return {p.fitted(first)}")
    if x.dtype.is_floating and x.dtype.size > 2 and p.random.random() < 0.5:
        return f"gradient({name}, {x}, {p.like(x)})"
    calls = p.random.choice([f"f({x})", f"f(f({x}))", f"f(f(f({x})))"])
    return f"(lambda f: {calls})(tf.function({name}, autograph=False))"


@step
def tensor_array(p, x):
    _need(p.depth < 2)
    count, grows = p.let(f"tf.identity({_number(p, 1, 4)})"), p.random.random() < 0.5
    with p.function(first=x) as (name, first):
        p.write(f"return {p.fitted(first)}")
    array = f"tf.TensorArray({x}.dtype, {0 if grows else count}, {grows}, False)"
    body = f"lambda i, y, a: (i + 1, {name}(y), a.write(i, y))"
    filled = f"tf.while_loop(lambda i, *_: i < {count}, {body}, [0, {x}, {array}], None, 1)[2]"
    return f"{filled}.{p.random.choice(['stack()', 'concat()', 'read(0)', 'gather([0, 0])'])}"


@step
@step
def variable(p, x):
    old = [p.scope[name] for name, given in p.inputs.items() if given.role == "variable"]
    names = [n for n, v in p.scope.items() if any(v is w for w in old) and n[0] == "w"]
    same = [n for n in names if (p.scope[n].shape, p.scope[n].dtype) == (x.shape, x.dtype)]
    w = p.random.choice(same) if same else p.input(x.shape, role="variable")
    before, updates = p.let(f"{w}.read_value()"), [f"assign({x})", f"assign_add({x})"]
    if x.rank and x.dtype.size > 2:
        count = min(p.size(), 9)
        values, indices = p.input([count, *x.shape[1:]]), p.integers([count], 0, x.shape[0])
        rows = f"tf.IndexedSlices({values}, {indices})"
        updates += [
            f"scatter_{p.random.choice(['add', 'max'])}({rows})",
            f"__getitem__(slice(1, None, 2)).assign({x}[1::2])",
        ]
    after = p.let(f"{w}.{p.random.choice([*updates, 'read_value()'])}")
    return p.random.choice([f"tf.identity({before})", f"tf.maximum({before}, {after}) * {x}"])


@step
def checked_update(p, x):
    """A check depends on rows that have changed, and may fail."""
    _need(x.rank and x.shape[0] and x.dtype.is_floating and x.dtype.size > 2)
    w = p.input(x.shape, role="variable", tame=True)
    for _ in range(p.random.choice([1, 1, 2])):
        indices = p.integers([min(p.size(), 9)], 0, x.shape[0])
        rows = f"tf.IndexedSlices(tf.gather({x}, {indices}), {indices})"
        after = p.let(f"{w}.scatter_{p.random.choice(['add', 'update'])}({rows})")
    return f"tf.debugging.check_numerics({after}, 'rows')"


@step
def picked_in_branches(p, x):
    _need(x.rank and x.shape[0] and _kind(x) in "if")
    y = p.let(p.random.choice([f"tf.abs({x}) + 1", f"{x} * {x} > 1", f"tf.cast(-{x}, tf.float64)"]))
    indices = p.integers([p.random.randint(1, 2)], 0, x.shape[0])
    picks = [f"tf.gather({y}, {indices})", f"{y}[:1]", f"{y}[{indices}[0]][None]", y]
    first, second = p.random.choices(picks, k=2)
    return f"tf.cond({p.input([], tf.bool)}, lambda: {first}, lambda: {second})"


@step
def branch(p, x):
    _need(p.depth < 2)
    names, varies = [], p.random.random() < 0.3
    for _ in range(p.random.choice([2, 2, 3])):
        with p.function() as (name,):
            y = p.pool[-1] if p.pool[-1].dtype == x.dtype else x
            p.write(f"return tf.reshape({y}, [-1])" if varies else f"return {p.fitted(x)}")
        names.append(name)
    if len(names) == 3:
        return f"tf.switch_case({p.integers([], -1, 4, tf.int32)}, [{', '.join(names)}])"
    test = p.random.choice([p.input([], tf.bool), f"tf.size({x}) > {_number(p, 0, 40)}"])
    return f"tf.cond({test}, {', '.join(names)})"


@step
@step
def loop(p, x):
    _need(p.depth < 2)
    count, kind = p.let(f"tf.identity({_number(p, 0, 4)})"), p.random.random()
    if kind < 0.3 and x.rank and 0 < x.shape[0] < 10:
        row = p.let(f"{x}[0]")
        with p.function(total=row, row=row) as (name, total, _):
            p.write(f"return {p.fitted(total)}")
        return p.random.choice(
            [f"tf.scan({name}, {x}, None, 1)", f"tf.map_fn(lambda r: {name}(r, r), {x}, None, 1)"]
        )
    grows = kind > 0.7 and x.rank
    with p.function(count=count, first=x, second=x) as (name, i, first, second):
        new = p.let(p.fitted(second))
        state = f"tf.concat([{first}, {new}], 0), {new}" if grows else f"{new}, {first}"
        p.write(f"return {i} - 1, {state}")
    loose = f"tf.TensorShape({[None] * x.rank})"
    shapes = f"[tf.TensorShape([]), {loose}, {loose}]" if grows or p.random.random() < 0.5 else None
    return f"tf.while_loop(lambda i, *_: i > 0, {name}, [{count}, {x}, {x}], {shapes}, 1)[1]"
