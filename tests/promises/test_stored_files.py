"""Files that an earlier version wrote still run, and those of a later one are refused."""

import shutil
from pathlib import Path

import pytest
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

import tf2hlo
from tests.model.graphs import assert_close
from tests.promises.stored_program import Module, features, selection, wave
from tf2hlo.jit.runtime.stored import FORMAT_VERSION
from tf2hlo.xla import exchange
from tf2hlo.xla.ir import text

STORED = Path(__file__).with_name("stored")
X = wave(3, 4)


@pytest.fixture(params=sorted(STORED.iterdir()), ids=lambda folder: folder.name)
def folder(request):
    return request.param


def test_the_present_version_has_its_files():
    assert (STORED / str(max(text.FORMAT_VERSION, FORMAT_VERSION))).is_dir()


def test_text(folder):
    model = tf2hlo.load(folder / "module.hlo")
    for x in (X, -wave(7, 4)):
        assert_close(model(x), list(selection(x)))
    with pytest.raises(tf.errors.InvalidArgumentError, match="x is not finite"):
        model(X * float("nan"))


@pytest.mark.parametrize("name", ["module.pb", "snapshot.pb"])
def test_a_proto(folder, name):
    assert_close(tf2hlo.load(folder / name)(X), list(features(X)))


def test_a_snapshot_keeps_its_call(folder):
    file = exchange.read_hlo(folder / "snapshot.pb")
    assert_close([file.arguments, file.result], [(X,), features(X)])


def test_a_saved_model_that_holds_our_op(folder):
    tf.load_op_library(tf2hlo.op_library_path())
    loaded, plain = tf.saved_model.load(str(folder / "saved_model")), Module(lambda f: f)
    for x in (X, -wave(7, 4), X):
        assert_close(loaded.step(x), plain.step(x))
    assert_close(loaded.total.numpy(), plain.total.numpy())


def test_text_of_a_later_version(tmp_path):
    later = (STORED / "1" / "module.hlo").read_text().replace('format="1"', 'format="99"')
    (tmp_path / "later.hlo").write_text(later)
    with pytest.raises(tf2hlo.ModelError, match="99"):
        tf2hlo.load(tmp_path / "later.hlo")


def test_a_proto_of_a_later_version(tmp_path):
    proto = tf2hlo.load(STORED / "1" / "module.pb").lower().to_proto()
    proto.frontend_attributes.map[text.VERSION_KEY] = "99"
    (tmp_path / "later.pb").write_bytes(proto.SerializeToString())
    with pytest.raises(tf2hlo.ModelError, match="99"):
        tf2hlo.load(tmp_path / "later.pb")


def test_a_saved_model_of_a_later_version(tmp_path):
    file = shutil.copytree(STORED / "1" / "saved_model", tmp_path / "later") / "saved_model.pb"
    saved = SavedModel.FromString(file.read_bytes())
    for function in saved.meta_graphs[0].graph_def.library.function:
        for node in (node for node in function.node_def if node.op.endswith("Tf2hloCall")):
            node.attr["key"].s = b"later"
            node.attr["program"].s = node.attr["program"].s.replace(b'on": 1', b'on": 99', 1)
    file.write_bytes(saved.SerializeToString())
    tf.load_op_library(tf2hlo.op_library_path())
    loaded = tf.saved_model.load(str(file.parent))
    with pytest.raises(tf.errors.InvalidArgumentError, match="format version 99"):
        loaded.step(X)
