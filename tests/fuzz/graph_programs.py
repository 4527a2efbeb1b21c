"""Random TensorFlow functions, as Python source. Each line runs eagerly as it is written."""

import contextlib
import dataclasses
import math
import re
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tests.fuzz import graph_algorithm_steps, graph_large_steps
from tests.fuzz.data import Data
from tests.fuzz.graph_masks import masking_function
from tests.fuzz.graph_steps import STEPS, TYPES, Unsuitable

LARGEST = 40_000
_LARGEST_CONSTANT = 10**6
_MASKING_SHARE = 0.02
# Beyond these, a few programs would take most of the time. A tape halves them.
_MOST_LINES, _MOST_FUNCTIONS = 16, 6
_NAME = re.compile(r"(?<![\w.])[xwv]\d+\b")
_GRADIENTS = {
    "inner": "[g for g in tape.gradient(loss, {}) if g is not None]",
    "outer": "tape.gradient(loss, {}, unconnected_gradients='zero')",
}
_REFUSALS = tf.errors.OpError, ValueError, TypeError, LookupError, Unsuitable


def gradient(function, x, weights):
    with tf.GradientTape() as tape:
        tape.watch(x := tf.identity(x))
        y = function(x)
    return tf.convert_to_tensor(tape.gradient(y, x, weights, "zero"))


def seeded(sampler, shape, seed):
    if tf.executing_eagerly():  # An eager kernel's stream would depend on the programs before.
        return getattr(tf.random, f"stateless_{sampler}")(shape, [seed, 0])
    return getattr(tf.random, sampler)(shape, seed=seed)


GLOBALS = {"tf": tf, "gradient": gradient, "seeded": seeded, **graph_algorithm_steps.GLOBALS}


@dataclasses.dataclass(eq=False)
class Value:
    name: str
    tensor: tf.Tensor

    def __post_init__(self):
        self.shape, self.dtype = self.tensor.shape.as_list(), self.tensor.dtype
        self.rank = len(self.shape)

    def __str__(self):
        return self.name


@dataclasses.dataclass
class Input:
    """An argument with this `declared` shape, or a captured "variable" or "constant"."""

    role: str
    array: np.ndarray
    declared: list


class Source(NamedTuple):
    """`text` defines `f`, and perhaps `caller(f, *arguments)`, which stays outside the compiler."""

    text: str
    inputs: dict[str, Input]
    calls: int = 1


class Program:
    def __init__(self, case):
        self.case, self.random = case, case.stream()
        self.lines, self.inputs, self.depth, self.names = [], {}, 0, 0
        self.scope, self.last_step = dict(GLOBALS), None
        self.unknown = self.random.choice([0, 0, 0.4, 1])
        self.constants = self.random.choice([0, 0.2, 0.5])
        self.data, self.most_work = Data(self.random, case.is_large), 10 * LARGEST
        self.tape = self.random.choice([None] * 6 + ["inner", "inner", "outer"])
        usual = self.random.random() < (0.8 if self.tape else 0.4)
        self.dtype = tf.float32 if usual else self.random.choice(TYPES)
        sizes = [self.size() for _ in range(self.random.choice([0, 1, 1, 2, 2, 2, 3, 3, 4, 4]))]
        while math.prod(max(size, 1) for size in sizes) > LARGEST:
            sizes.pop()
        self.pool = [self.input(sizes, role="argument")]

    def size(self):
        return self.case.size(self.random)

    def name(self, letter):
        self.names += 1
        return f"{letter}{self.names}"

    def input(self, shape, dtype=None, values=None, role=None, tame=False):
        """Its type is by default that of the step's operand."""
        dtype = np.dtype((dtype or self.dtype).as_numpy_dtype)
        if math.prod(shape) > self.most_work:
            raise Unsuitable
        if values is None:
            values = self.data.array(self.random, shape, dtype, tame)
        array = np.asarray(values, dtype)
        is_constant = self.random.random() < self.constants and array.size <= _LARGEST_CONSTANT
        role = role or ("constant" if is_constant else "argument")
        declared = [None if self.random.random() < self.unknown else n for n in array.shape]
        name = self.name("w" if role == "variable" else "x")
        self.inputs[name] = Input(role, array, declared)
        self.scope[name] = (tf.Variable if role == "variable" else tf.constant)(array)
        return Value(name, self.scope[name])

    def integers(self, shape, low, high, dtype=None):
        """From `low` up to but without `high`."""
        rng = np.random.default_rng(self.random.getrandbits(64))
        dtype = dtype or self.random.choice([tf.int32, tf.int64])
        return self.input(shape, dtype, rng.integers(low, max(high, low + 1), shape))

    def like(self, x):
        same = [y for y in self.pool if (y.shape, y.dtype) == (x.shape, x.dtype)]
        if same and self.random.random() < 0.5:
            return self.random.choice(same)
        return self.input(x.shape, x.dtype)

    def write(self, line):
        self.lines.append("    " * self.depth + line)

    def let(self, expression):
        operands = [self.scope[name] for name in _names_in([expression])]
        if ".erf(" in expression and any(map(_is_beyond_erf, operands)):
            raise Unsuitable
        if ".divide(" in expression and any(map(_has_complex_zero, operands)):
            raise Unsuitable  # TF's vector and scalar code give infinities of different signs.
        name = self.name("v")
        tensor = self.scope[name] = tf.convert_to_tensor(eval(expression, self.scope))
        self.write(f"{name} = {expression}")
        return Value(name, tensor)

    def grow(self, may_fail=False):
        """Takes one step, and gives its value."""
        while (y := self._try_a_step(may_fail)) is None:
            pass
        return y

    def start_large(self):
        self.dtype, self.most_work, self.inputs = tf.float32, math.inf, {}
        elements = self.case.large_elements // (8 if self.tape else 1)
        self.pool = [self.let(self.random.choice(graph_large_steps.STEPS)(self, elements))]
        self.most_work = 10 * LARGEST
        return self.pool[0]

    def _try_a_step(self, may_fail):
        step = self.case.step(self.random, STEPS, self.last_step)
        x = self.pool[-1] if step is self.last_step else self.random.choice(self.pool[-3:])
        self.dtype, lines, expression = x.dtype, len(self.lines), None
        try:
            expression = step(self, x)
            y = self.let(expression)
            if y.rank <= 5 and math.prod(y.shape) <= LARGEST:
                self.pool.append(y)
                self.last_step = step
                return y
        except _REFUSALS as error:
            if may_fail and expression and _is_about_values(error):
                self.write(f"return [{expression}]")
                raise
        del self.lines[lines:]
        return None

    @contextlib.contextmanager
    def function(self, **first_values):
        """Writes a random nested function. The caller writes its `return`."""
        if sum("def " in line for line in self.lines) >= _MOST_FUNCTIONS // (2 if self.tape else 1):
            raise Unsuitable
        name, outside, start = self.name("f"), self.pool, len(self.lines)
        parameters = [Value(self.name("v"), x.tensor) for x in first_values.values()]
        self.scope |= {x.name: x.tensor for x in parameters}
        self.write(f"def {name}({', '.join(map(str, parameters))}):")
        self.pool, self.depth = outside + parameters, self.depth + 1
        try:
            for _ in range(self.random.randint(0, 2)):
                self.grow()
            yield name, *parameters
        finally:
            self.pool, self.depth = outside, self.depth - 1
        exec("\n".join(line[4 * self.depth :] for line in self.lines[start:]), self.scope)

    def fitted(self, x):
        """An expression with the type and shape of `x`, from the latest values."""
        y = self.pool[-1]
        if self.random.random() < 0.7:
            y = next((y for y in reversed(self.pool) if y.shape == x.shape), y)
        if y.dtype != x.dtype and not x.dtype.is_floating:
            y = x
        text = f"tf.cast({y}, tf.{x.dtype.name})"
        if y.shape != x.shape:
            text = (
                f"tf.concat([tf.reshape({text}, [-1]), tf.reshape({x}, [-1])], 0)[: tf.size({x})]"
            )
        return f"tf.reshape({text}, tf.shape({x}))"


def _is_about_values(error):
    """A type that an op does not take never gets as far as a graph."""
    return isinstance(error, tf.errors.InvalidArgumentError) and "for attr" not in error.message


def _is_beyond_erf(x):
    """Where the square of a float64 overflows, TF gives NaN in place of ±1."""
    return x.dtype == tf.float64 and np.any(np.abs(x.numpy()) > 1e154)


def _has_complex_zero(x):
    return x.dtype.is_complex and not x.numpy().all()


def _listed(values):
    return ", ".join(map(str, values))


def _with_gradients(p, body, results, watched):
    """Lines that also return the gradients of a weighted sum of the `results` of a `body`."""
    terms = [
        f"tf.reduce_sum(tf.cast({text}, tf.float64) * {p.input(y.shape, tf.float64, tame=True)})"
        for text, y in results
        if y.dtype.is_floating
    ]
    taped = [f"tape.watch({watched})", *body, f"loss = {' + '.join(terms)}"]
    return [
        "with tf.GradientTape() as tape:",
        *(f"    {line}" for line in taped),
        f"gradients = {_GRADIENTS[p.tape].format(watched)}",
        f"return [{_listed(text for text, _ in results)}, *map(tf.convert_to_tensor, gradients)]",
    ]


def _names_in(lines):
    return list(dict.fromkeys(_NAME.findall(" ".join(lines))))


def _source(p, lines, caller=()):
    """The `caller` calls `f(*arguments)`."""
    inputs = {name: p.inputs[name] for name in _names_in([*lines, *caller]) if name in p.inputs}
    arguments = _listed(name for name, given in inputs.items() if given.role == "argument")
    text = "\n    ".join([f"def f({arguments}):", *lines])
    if caller:
        text += "\n    ".join([f"\ndef caller(f, {arguments}):", *caller])
    return Source(text.replace("*arguments", arguments), inputs, 1 + ("seeded(" in text))


def _finished(p, results):
    lines = [*p.lines, f"return [{_listed(results)}]"]
    names = [n for n in _names_in(p.lines) if n in p.inputs and p.scope[n].dtype.is_floating]
    if not (p.tape and names and any(y.dtype.is_floating for y in results)):
        return _source(p, lines)
    p.most_work, watched = math.inf, f"[{_listed(names)}]"
    if p.tape == "inner":
        return _source(p, _with_gradients(p, p.lines, [(y, y) for y in results], watched))
    outside = [(f"ys[{i}]", y) for i, y in enumerate(results)]
    return _source(p, lines, _with_gradients(p, ["ys = f(*arguments)"], outside, watched))


def _masking_source(stream):
    text, arrays = masking_function(stream)
    inputs = {
        name: Input("argument", np.asarray(x), [stream.choice([n, None]) for n in x.shape])
        for name, x in arrays.items()
    }
    return Source(text, inputs)


def random_sources(case):
    """The program. If its last line fails, which tracing may find out, one without that follows."""
    if not case.is_large and (stream := case.stream("masks")).random() < _MASKING_SHARE:
        return [_masking_source(stream)]
    p, made, failing = Program(case), {}, []
    last = max(case.results) + 1 if case.results else case.step_count
    for number in range(last):
        p.random, lines = case.stream(number), len(p.lines)
        try:
            is_large = case.is_large and number == 0
            y = p.start_large() if is_large else p.grow(may_fail=p.random.random() < 0.3)
        except tf.errors.InvalidArgumentError:
            failing = [_source(p, p.lines)]
            del p.lines[lines:]
            break
        made[number] = y
        if math.prod(y.shape) > LARGEST:
            break
        if number in case.cut:
            del p.lines[lines:]
            made[number] = p.pool[-1] = p.input(y.shape, y.dtype, y.tensor.numpy(), "argument")
        if len(p.lines) >= _MOST_LINES // (2 if p.tape else 1):
            break
    p.random = case.stream("results")
    results = [p.pool[-1], *p.random.sample(p.pool, p.random.randint(0, 1))]
    mentions = _NAME.findall(" ".join(p.lines))
    unused = [y for y in made.values() if mentions.count(y.name) == 1 or case.is_large]
    results += [y for y in unused if y not in results]  # Or they would go unjudged.
    if case.results is not None:
        results = [made[number] for number in case.results if number in made]
    return [*failing, _finished(p, results)]
