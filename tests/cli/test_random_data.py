"""`check` and `run` make data that the model accepts, or else point to `--data`."""

import numpy as np
import pytest
import tensorflow as tf
import tf_keras

from tests.cli.models import save_graph
from tests.model.graphs import v1
from tests.model.test_composites import CASES, IDS, TABLE, save_case, save_case_in_tf1

QUICKLY = "--backend", "interpreter"


@pytest.mark.parametrize("name", ["model.keras", "saved"])
def test_float_ids(cli, name):
    ids, other = tf_keras.Input([2, 3], name="ids"), tf_keras.Input([1], name="other")
    rows = tf_keras.layers.Embedding(5, 3)(tf_keras.layers.Flatten()(ids)[:, 1:])
    tf_keras.Model([ids, other], [rows, -other]).save(name)
    cli("check", name, *QUICKLY)
    cli("run", name, "-o", "OUT.NPZ", "--repeat", 0, *QUICKLY)
    assert all(len(np.unique(x)) > 2 for x in np.load("OUT.NPZ").values())


@pytest.mark.parametrize("save", [save_case, save_case_in_tf1])
@pytest.mark.parametrize("name", CASES)
def test_ragged_and_sparse_signatures(cli, name, save):
    assert cli.report("check", save(name, "saved"), *QUICKLY)["agrees"]


def test_the_parts_of_a_signature(cli):
    model = save_case("weighted", "saved")
    assert "ragged input: values in b, row splits in b_1" in cli("inspect", model).err
    bounds = "--input", "a=s64[<=5]", "--input", "b=f32[<=5]"
    names = [x["name"] for x in cli.report("check", model, *bounds, "--size", 3)["outputs"]]
    assert names == ["output_0.values", "output_0.row_splits"]
    np.savez("ids.npz", x=IDS.values, x_1=IDS.row_splits)
    cli("run", save_case("bags", "bags"), "--data", "ids.npz", "-o", "OUT.NPY", "--repeat", 0)
    np.testing.assert_allclose(np.load("OUT.NPY"), CASES["bags"][0](IDS), 1e-5)


@pytest.mark.parametrize("name", [None, "x"])
@pytest.mark.parametrize("shape", [[None, 7], [4, 7], None])
def test_sparse_placeholders(cli, name, shape):
    def build():
        x = v1.sparse_placeholder(tf.float32, shape, name)
        tf.sparse.sparse_dense_matmul(x, TABLE) if shape else tf.sparse.to_dense(x)

    assert cli.report("check", save_graph(build), *QUICKLY)["agrees"]


@pytest.mark.parametrize("command", ["check", "run"])
def test_data_that_does_not_suit_points_to_the_option(cli, command):
    model = save_graph(lambda x: tf.debugging.check_numerics(tf.sqrt(x), "root"), x=[20])
    assert "random data for x:0 does not suit" in cli.refusal(command, model, *QUICKLY)
    np.save("x.npy", -np.ones(20, np.float32))
    assert "--data" not in cli.refusal(command, model, "--data", "x.npy", *QUICKLY)
