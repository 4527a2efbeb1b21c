"""Functions marked `api_implements`. They differ here, so that the result shows the choice."""

import uuid

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.ops.control_flow_switch_case import execute_fn_for_device

import tf2hlo
from tests.jit.agreement import assert_same, in_tf, wave
from tf2hlo.model import read_model


def implementations(**by_device):
    marks = {"api_implements": uuid.uuid4().hex}
    return [
        tf.function(f, experimental_attributes={**marks, "api_preferred_device": device})
        for device, f in by_device.items()
    ]


def offering(called, *others, with_gradients=False):
    def f(x):
        for other in (other.get_concrete_function(x) for other in others):
            other.add_to_graph()
            if with_gradients:
                other.add_gradient_functions_to_graph()
        return called(x * 1.5) + 1

    return f


def plain():
    return offering(*implementations(GPU=tf.sin, TPU=tf.exp, CPU=tf.cos))


def already_the_cpus():
    return offering(*implementations(CPU=tf.sin, GPU=tf.cos))


def none_for_the_cpu():
    return offering(*implementations(GPU=tf.sin, TPU=tf.cos))


def signatures_that_differ():
    return offering(*implementations(GPU=tf.sin, CPU=lambda x: (x, x)))


def in_a_loop_in_a_call():
    f = plain()
    return tf.function(
        lambda x: tf.while_loop(lambda _: True, lambda y: [f(y)], [x], maximum_iterations=2)
    )


def in_the_chosen_function():
    return offering(*implementations(GPU=tf.sin, CPU=plain()))


def held_by_no_graph():
    called, other = implementations(GPU=tf.sin, CPU=lambda x: tf.function(tf.cos)(x))
    kept = other.get_concrete_function(wave(3))
    return lambda x, kept=kept: called(x * 1.5) + 1


def replaces_an_op_with_no_kernel():
    return offering(*implementations(GPU=in_tf, CPU=tf.cos))


def by_device_index():
    return lambda x: execute_fn_for_device(
        {"GPU": lambda: in_tf(x), "CPU": lambda: x * 2}, lambda: x
    )


def with_a_tape(**by_device):
    f = offering(*implementations(**by_device), with_gradients=True)

    def both(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = f(x)
        return y, tape.gradient(y, x)

    return both


def gradient_with_more_kept():
    return with_a_tape(GPU=tf.sin, CPU=lambda x: tf.cos(tf.exp(x)) * x)


def gradient_with_less_kept():
    return with_a_tape(GPU=lambda x: tf.cos(tf.exp(x)) * x, CPU=tf.sin)


def gradient_with_nothing_kept():
    return with_a_tape(GPU=tf.negative, CPU=tf.identity)


CASES = (
    *(plain, already_the_cpus, none_for_the_cpu, signatures_that_differ, in_a_loop_in_a_call),
    *(in_the_chosen_function, held_by_no_graph, replaces_an_op_with_no_kernel, by_device_index),
    *(gradient_with_more_kept, gradient_with_less_kept, gradient_with_nothing_kept),
)


@pytest.mark.parametrize("build", CASES)
def test_the_choice_is_tfs(build):
    assert_same(tf2hlo.jit_compile(build())(wave(3)), tf.function(build())(wave(3)))


@pytest.mark.parametrize("build", [plain, held_by_no_graph, gradient_with_more_kept])
def test_so_it_is_in_a_split_function(build):
    f, g = build(), build()
    got = tf2hlo.jit_compile(lambda x: f(in_tf(x)), fallback=True)(wave(3))
    assert_same(got, tf.function(g)(wave(3)))


@pytest.mark.parametrize("build", [plain, in_the_chosen_function, gradient_with_more_kept])
def test_so_it_is_in_a_file(build, tmp_path):
    f, module, x = build(), tf.Module(), wave(3)
    module.f = tf.function(lambda x: {"y": tf.stack(tf.nest.flatten(f(x)))}, [tf.TensorSpec([3])])
    want = module.f(x)["y"]
    tf.saved_model.save(module, tmp_path, module.f)
    assert_same(tf2hlo.load(tmp_path)(x)["y"], want)
    model = read_model(tmp_path, None, None, None, None)
    np.testing.assert_allclose(model.run_in_tensorflow([x.numpy()])[0], want, rtol=1e-5)
    compiled = tf2hlo.xla.compile(model.compile().module)
    np.testing.assert_allclose(compiled(x.numpy())[0], want, rtol=1e-5)
