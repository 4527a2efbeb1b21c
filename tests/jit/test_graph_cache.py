"""A function that is traced again, as in a second process, finds its code from its graph alone."""

import gc
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

import tf2hlo
from tests.jit.agreement import assert_same, wave
from tests.jit.test_gradients import first_derivative
from tf2hlo.graph.reading import Library
from tf2hlo.kernels import registry


@pytest.fixture
def reads(disk_cache_folder):
    """Counts the functions that are read, which any lowering starts with."""
    with mock.patch.object(
        Library, "read_nodes", autospec=True, side_effect=Library.read_nodes
    ) as spy:
        yield spy


def control_flow_and_a_tape(compile):
    w, c = tf.Variable(wave(3)), wave(300)
    inner = tf.function(lambda x: x * w + tf.reduce_mean(c))

    def loop(x):
        for i in tf.range(3):
            x = inner(x) if i > 0 else -x
        return {"y": x}

    return compile(lambda x: first_derivative(loop, [w], x))(wave(3))


def state_and_sizes(compile):
    v = tf.Variable(1.0)

    def step(x):
        return tf.random.uniform(tf.shape(x), seed=3) * v.assign_add(1.0), v.handle

    f = compile(step, input_signature=[tf.TensorSpec([None])])
    return [f(wave(2))[0], f(wave(5))[0], v + 0]


def a_needed_constant(compile):
    f = compile(tf.reduce_sum)
    return [f(wave(2, 3), tf.constant(axis)) for axis in (0, 1)]


def an_outer_gradient(compile):
    w = tf.Variable(wave(3))
    f = compile(lambda x: {"y": x * w * tf.random.uniform([3], seed=1)})
    return first_derivative(f, [w], wave(3))


@pytest.mark.parametrize(
    "scenario", [control_flow_and_a_tape, state_and_sizes, a_needed_constant, an_outer_gradient]
)
def test_a_hit_lowers_nothing(scenario, reads):
    want, compiled = scenario(tf.function), []

    def compile(function, **options):
        compiled.append(tf2hlo.jit_compile(function, **options))
        return compiled[-1]

    assert_same(scenario(compile), want)
    reads.reset_mock()
    with mock.patch("tf2hlo.compiler.XlaCompiler.compile", side_effect=AssertionError):
        assert_same(scenario(compile), want)
    first, second = (f.cache_info() for f in compiled)
    assert (second.compilations, second.disk_hits) == (0, first.compilations)
    assert reads.called == (scenario is an_outer_gradient)  # That pairs the random nodes.


def program(compile, scale=2.0, weight=1.0, seed=1, size=3, branch=tf.sin, axis=0, **options):
    v, inner = tf.Variable([weight] * 2), tf.function(lambda x: x * scale)

    def f(x, axis):
        y = tf.cond(x[0, 0] > 0, lambda: branch(inner(x)), lambda: x)
        return tf.cumsum(y, axis) * v + tf.random.uniform([], seed=seed)

    f = compile(f, **options) if compile is tf2hlo.jit_compile else compile(f)
    return f, f(wave(size, 2), tf.constant(axis))


def test_whatever_lowering_depends_on_is_in_the_key(disk_cache_folder):
    changes = [{}, {"scale": 3.0}, {"seed": 2}, {"size": 4}, {"branch": tf.cos}, {"axis": 1}]
    changes += [{"precision": "high"}, {"freeze": True}, {"freeze": True, "weight": 5.0}]
    for change in changes:
        f, result = program(tf2hlo.jit_compile, **change)
        assert_same(result, program(tf.function, **change)[1])
        assert f.cache_info().disk_hits == 0, change
    for change in ({"weight": 7.0}, changes[-1]):
        f, result = program(tf2hlo.jit_compile, **change)
        assert_same(result, program(tf.function, **change)[1])
        assert f.cache_info().disk_hits == 1, change


def test_an_error_shows_the_line_that_the_node_is_on_now(disk_cache_folder):
    for line in (1, 2, 1):
        code = compile("\n" * (line - 1) + "lambda x, i: tf.gather(x, i)", "model.py", "eval")
        f = tf2hlo.jit_compile(tf.function(eval(code), autograph=False))
        with pytest.raises(tf.errors.InvalidArgumentError, match=f'model.py", line {line}'):
            f(wave(3), tf.constant([7]))
    assert f.cache_info().disk_hits == 1


def test_a_users_kernel_is_never_taken_on_trust(disk_cache_folder, monkeypatch):
    def run():
        return tf2hlo.jit_compile(lambda x: tf.nn.softsign(x))(tf.constant(3.0))

    assert run() == 0.75
    for factor in (2, 5):
        kernel = lambda ctx, factor=factor: ctx.set_output(0, ctx.input(0) * factor)  # noqa: E731
        monkeypatch.setitem(registry._added, "Softsign", kernel)
        assert run() == 3 * factor


def frozen_product():
    w = tf.Variable(wave(200, 200))
    return tf2hlo.jit_compile(lambda x: tf.tanh(x @ w), freeze=True)


def test_the_module_is_made_for_whoever_asks(reads, disk_cache_folder, tmp_path, monkeypatch):
    x, functions = wave(2, 200), [frozen_product() for _ in range(3)]
    want = functions[0](x)
    assert sum(entry.stat().st_size for entry in disk_cache_folder.iterdir()) < 1.5 * 4 * 200**2
    reads.reset_mock()
    assert_same(functions[1](x), want)
    assert "compile time:" in functions[1].explain(x) and not reads.called
    assert_same(tf2hlo.xla.compile(functions[1].lower(x), "interpreter")(np.array(x))[0], want)
    assert_same(tf.function(functions[1])(x), want)
    monkeypatch.setenv("TF2HLO_DUMP_DIR", str(tmp_path / "dump"))
    assert_same(functions[2](x), want)
    assert functions[2].cache_info().compilations == 1 and any((tmp_path / "dump").glob("*/*"))


@pytest.mark.parametrize(
    "damage",
    [
        lambda entry: entry.unlink(),
        lambda entry: entry.write_bytes(entry.read_bytes()[:-9]),
        lambda entry: entry.write_bytes(entry.read_bytes()[:40] + entry.read_bytes()[:39:-1]),
    ],
)
def test_either_entry_may_be_lost(damage, reads, disk_cache_folder):
    def run():
        reads.reset_mock()
        assert_same(tf2hlo.jit_compile(tf.negative)(wave(3)), -wave(3))
        return reads.called

    run()
    graph, code = disk_cache_folder.iterdir()
    for entry in (graph, code):
        damage(entry)
        assert [run(), run()] == [True, False]


def test_a_loaded_model_hits(disk_cache_folder, tmp_path):
    module = tf.Module()
    module.w = tf.Variable(wave(3))
    module.f = tf.function(lambda x: x * module.w, input_signature=[tf.TensorSpec([3])])
    tf.saved_model.save(module, tmp_path / "model", module.f)
    for hits in (0, 1):
        loaded = tf2hlo.load(tmp_path / "model")
        assert_same(tf.nest.flatten(loaded(wave(3))), [wave(3) ** 2])
        assert loaded.cache_info().disk_hits == hits


def test_explain_tells_where_the_time_went_and_the_collector_is_left_as_it_was(monkeypatch):
    monkeypatch.setattr("tf2hlo.xla.stages._LEAST_SHOWN_SHARE", 0)
    before, text = gc.get_threshold(), tf2hlo.jit_compile(tf.negative).explain(wave(3))
    assert all(f"{name} " in text for name in ("tracing", "reading", "lowering", "simplify"))
    assert gc.get_threshold() == before
