"""`tf2hlo check`, `inspect` and `ops`."""

import re

import numpy as np
import pytest
import tensorflow as tf

import tf2hlo
from tests.cli.models import save_graph, save_module
from tests.model.graphs import random, v1
from tests.model.test_signatures import save_counter
from tf2hlo.cli.comparison import compare
from tf2hlo.kernels import registry


def test_check_agrees(cli):
    assert re.match(r"y:0 f32\[8,30\]: ok .*\nagrees with TensorFlow", cli("check", "graph.pb").out)
    assert cli.report("check", save_module("saved"), "--signature", "add")["agrees"]
    assert cli.report("check", "module.hlo")["reference"] == "the interpreter"


def test_check_runs_a_loop_of_tf1_and_a_keras_file(cli):
    import keras

    model = save_graph(lambda x: tf.scan(lambda a, b: a * 0.5 + b, x), x=[None, 3])
    keras.Sequential([keras.Input((3,)), keras.layers.Dense(2)]).save("model.keras")
    assert cli.report("check", model)["agrees"] and cli.report("check", "model.keras")["agrees"]


def test_check_says_when_tensorflow_cannot_run_the_model(cli):
    weights = np.ones((1, 1, 2, 2), np.float32)
    model = save_graph(lambda x: tf.nn.conv2d(x, weights, 1, "SAME", "NCHW"), x=[1, 2, 3, 3])
    assert "TensorFlow cannot run the model: The Conv2D op" in cli.refusal("check", model)


def test_check_finds_a_faulty_kernel(cli, monkeypatch):
    def build(x):
        for _ in range(40):
            x = tf.negative(x)
        v1.identity(tf.abs(x, "faulty") * 2, "y")

    monkeypatch.setitem(registry._added, "Abs", registry.find_kernel("Identity"))
    np.save("x.npy", np.float32([[1, -2, 3], [-5, 4, 0]]))
    command = "check", save_graph(build, x=[2, 3]), "--data", "x.npy"
    report = cli.report(*command, status=1)
    (y,) = report["outputs"]
    assert (y["mismatches"], y["elements"], y["largest_difference"]) == (2, 6, 20)
    assert y["worst"] == [
        {"index": [1, 0], "value": "-10.0", "expected": "10.0"},
        {"index": [0, 1], "value": "-4.0", "expected": "4.0"},
    ]
    assert report["first_divergence"]["name"] == "faulty:0"
    text = cli(*command, status=1).out
    assert re.search(
        r"2 of 6 elements differ.*\[1, 0\] +-10.0 +10.0.*diverges:\nfaulty", text, re.S
    )
    cli(*command, "--atol", 20)


@pytest.mark.parametrize(
    ("got", "want", "mismatches"),
    [
        ([1.0, np.nan, np.inf], [1.0, np.nan, np.inf], 0),
        ([1.0, np.nan, np.inf], [1.0, 2.0, -np.inf], 2),
        ([1e-6, 2e-6], [1e-6, 1e-6], 1),
        ([2**60], [2**60 + 1], 1),
        ([1j], [-1j], 1),
        ([1e6, 5, 0.1], [1e6, -5, 3], 2),
        ([1e12, 1e12, 1e12, 2], [1e12, 1e12, 1e12, 1], 1),
        ([], [], 0),
    ],
)
def test_comparison(got, want, mismatches):
    assert compare("y", np.array(got), np.array(want), None, None).mismatches == mismatches


def test_check_holds_each_element_to_its_own_terms(cli, monkeypatch):
    monkeypatch.setitem(registry._added, "Abs", registry.find_kernel("Identity"))
    np.save("x.npy", np.float32([1e6, -5, 3]))
    report = cli.report("check", save_graph(tf.abs, x=[3]), "--data", "x.npy", status=1)
    assert report["outputs"][0]["mismatches"] == 1


@pytest.mark.parametrize("takes_floats", [True, False])
def test_check_allows_for_sums_that_cancel(cli, takes_floats):
    rows = 1000 * random(2, 512)

    def build(x):
        x = x * 1000 if takes_floats else tf.gather(rows, tf.cast(x[:, 0] > 0, tf.int32))
        weights = random(512, 100)
        weights[:, 0] -= rows[0] * (rows[0] @ weights[:, 0]) / (rows[0] @ rows[0])
        tf.matmul(x, weights)

    model = save_graph(build, x=[400, 512])
    cli("convert", model, "--emit", "hlo", "-o", "model.hlo")
    for file in (model, "model.hlo"):
        cli("check", file, "--atol", 0, "--rtol", 1e-3, status=1)
        cli("check", file)


def test_check_does_not_pass_on_nothing(cli):
    assert "empty output" in cli.refusal("check", "graph.pb", "--size", 0)
    model = save_graph(lambda x: (tf.negative(x), tf.where(x > 99)), x=[3])
    assert "Where:0 is s64[0,1]" in cli.refusal("check", model)


def test_a_signature_without_outputs(cli, monkeypatch):
    model = save_counter("saved")
    assert "no output" in cli.refusal("check", model, "--signature", "idle")
    for key in ("idle", "reset"):
        assert cli.report("run", model, "--signature", key, "--repeat", 0)["outputs"] == []
    cli("convert", model, "--signature", "reset", "--emit", "hlo", "-o", "reset.hlo")
    assert tf2hlo.load("reset.hlo")(5.0) == [0]
    (variable,) = cli.report("check", model, "--signature", "take")["outputs"]
    assert variable["name"].startswith("variable ")
    faulty = {"AssignSubVariableOp": lambda ctx: ctx.assign_variable(0, ctx.input(1))}
    monkeypatch.setattr(registry, "_added", faulty)
    cli("check", model, "--signature", "take", status=1)


def test_another_shape_or_type_differs():
    for got in (np.zeros((1, 2)), np.zeros(2, "f4")):
        assert not compare("y", got, np.zeros(2), None, None).agrees


def test_inspect_lists_signatures(cli):
    assert cli("inspect", save_module("saved")).out.splitlines() == [
        "kind: SavedModel",
        "signatures: add, serving_default (shown)",
        "inputs:",
        "  x  f32[?,20]",
        "outputs:",
        "  scores  f32[?,30]",
        "unsupported ops: none",
    ]


def test_inspect_infers_bounds(cli):
    model = save_graph(lambda x: tf.where(tf.concat([x, x], 0) > 0, name="places"), x=[None, 3])
    (places,) = cli.report("inspect", model, "--input", "x=f32[<=4,3]")["outputs"]
    assert places == {"name": "places:0", "shape": "s64[<=24,2]", "bounds": [[0, 24], [2, 2]]}


def test_inspect_lists_every_unsupported_op(cli):
    def build(x):
        x = tf.strings.to_number(tf.as_string(x, name="outside"), name="back")
        v1.while_loop(
            lambda i, _: i < 2,
            lambda i, y: (i + 1, y + tf.cast(tf.strings.length(tf.as_string(y)), tf.float32)),
            [0, x],
        )

    command = save_graph(build, x=[3]), "--output", "while/Exit_1"
    assert cli.report("inspect", *command)["unsupported"] == {
        "AsString": ["outside", "while/AsString"],
        "StringLength": ["while/StringLength"],
        "StringToNumber": ["back"],
    }
    error = cli.refusal("convert", *command, "--emit", "dot", "-o", "out")
    assert "AsString, StringLength, StringToNumber" in error


def test_inspect_says_why_a_model_does_not_compile(cli):
    text = cli("inspect", save_graph(tf.negative, x=None)).out
    assert "x:0  f32[*]" in text and "does not compile as given: the rank of the input" in text


def test_inspect_names_the_arrays_of_hlo(cli):
    names = [port["name"] for port in cli.report("inspect", "module.hlo")["inputs"]]
    assert names == ["arg0.0", "arg0.1", "arg1"]


def test_ops(cli):
    assert cli.report("ops") == sorted(tf2hlo.supported_ops())
    found = cli("ops", "conv2d").out.split()
    assert "Conv2D" in found and all("conv2d" in name.lower() for name in found)
