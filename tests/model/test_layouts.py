"""Models under other names and in other layouts, and healthy files of other kinds."""

import gzip
import json
import pickle
import shutil
import zipfile
from pathlib import Path

import h5py
import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

from tests.cli.models import W, X, Y, dense_graph, save_module
from tests.model.graphs import assert_close, old_graph, run_module, session, v1
from tf2hlo import ModelError
from tf2hlo.model import read_model


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    """Each computes Y from X."""
    folder = tmp_path_factory.mktemp("originals")
    for name, library in (("three", keras), ("two", tf_keras)):
        model = library.Sequential([library.Input((20,)), library.layers.Dense(30, "tanh", False)])
        model.set_weights([W])
        model.save(folder / f"{name}.keras"), model.save(folder / f"{name}.h5")
    save_module(folder / "saved")
    with old_graph() as graph, session(graph) as running:
        tf.tanh(v1.placeholder(tf.float32, [None, 20], "x") @ v1.Variable(W))
        running.run(v1.global_variables_initializer())
        v1.train.Saver().save(running, str(folder / "run" / "model.ckpt"), 7)
    return folder


@pytest.fixture(autouse=True)
def among_copies(originals, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(originals, tmp_path / "copies"))


def moved(old, new):
    Path(new).parent.mkdir(parents=True, exist_ok=True)
    return shutil.move(old, new)


def unzipped(archive, folder):
    shutil.unpack_archive(archive, folder, "zip")
    Path(folder, ".DS_Store").touch()
    config = Path(folder, "config.json")  # As an editor on Windows leaves it.
    config.write_text(
        json.dumps(json.loads(config.read_text()), indent=1), "utf-8-sig", None, "\r\n"
    )
    return folder


def shouted(folder):
    for path in sorted(Path(folder).rglob("*"), reverse=True):
        path.rename(path.with_name(path.name.upper()))
    return folder


def made(name, data):
    Path(name).write_bytes(data.encode() if isinstance(data, str) else data)
    return name


KERAS_LAYOUTS = {
    "upper case HDF5": lambda name: moved(f"{name}.h5", "M.H5"),
    "upper case archive": lambda name: moved(f"{name}.keras", "M.KERAS"),
    "HDF5 under another suffix": lambda name: moved(f"{name}.h5", "best.pb"),
    "HDF5 named as an archive": lambda name: moved(f"{name}.h5", "m.keras"),
    "a downloaded archive": lambda name: moved(f"{name}.keras", "m.keras.zip"),
    "an archive named as HDF5": lambda name: moved(f"{name}.keras", "m.h5"),
    "unzipped": lambda name: unzipped(f"{name}.keras", "m.keras"),
    "a part of it": lambda name: unzipped(f"{name}.keras", "m") + "/config.json",
    "unzipped in upper case": lambda name: shouted(unzipped(f"{name}.keras", "m")),
}
TEXT = str(dense_graph())
LAYOUTS = {
    "a SavedModel named as Keras": lambda: moved("saved", "m.h5"),
    "a SavedModel in upper case": lambda: shouted("saved"),
    "the only version": lambda: Path(moved("saved", "served/3")).parent,
    "a checkpoint's prefix": lambda: "run/model.ckpt-7",
    "a checkpoint's index": lambda: "run/model.ckpt-7.index",
    "a checkpoint's data": lambda: "run/model.ckpt-7.data-00000-of-00001",
    "a checkpoint's folder": lambda: "run",
    "a checkpoint in upper case": lambda: shouted("run"),
    "text with a comment and CR": lambda: made("G.PBTXT", f"# A\n{TEXT}".replace("\n", "\r")),
}


@pytest.mark.parametrize("name", ["three", "two"])
@pytest.mark.parametrize("layout", KERAS_LAYOUTS)
def test_a_layout_of_keras(layout, name):
    assert_close(run_module(read_model(KERAS_LAYOUTS[layout](name)), X), [Y])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout(layout):
    assert_close(run_module(read_model(LAYOUTS[layout]()), X), [Y])


def with_version(version):
    with h5py.File("two.h5", "r+") as file:
        del file.attrs["keras_version"]
        file.attrs.update({"keras_version": np.bytes_(version)} if version else {})
    return "two.h5"


def other_hdf5():
    with h5py.File("data.h5", "w") as file:
        file["x"] = X
    return "data.h5"


def archive_of(member):
    with zipfile.ZipFile("m.bin", "w") as archive:
        archive.writestr(member, "")
    return "m.bin"


def without(removed, name):
    Path(removed).unlink()
    return name


TYPO = 'node {\n  name: "x"\n  op: Placeholder\n}\n'
REFUSED = {
    "zip archive of a SavedModel; unpack": lambda: shutil.make_archive("m", "zip", ".", "saved"),
    "zip archive; unpack": lambda: moved(archive_of("m/config.json"), "m.keras"),
    "tar archive": lambda: shutil.make_archive("m", "gztar", "saved"),
    "gzip": lambda: made("g.pb.gz", gzip.compress(dense_graph().SerializeToString())),
    "Keras 1.2.2 wrote it": lambda: with_version("1.2.2"),
    "no version": lambda: with_version(None),
    "HDF5, but Keras did not write it": other_hdf5,
    "metadata.json": lambda: without(unzipped("two.keras", "m") + "/metadata.json", "m"),
    "JSON of a Keras model": lambda: made("m.json", json.dumps({"class_name": "Sequential"})),
    "TensorFlow.js": lambda: made("model.json", json.dumps({"modelTopology": {}})),
    "TensorFlow Lite": lambda: made("m.lite", b"\x1c\0\0\0TFL3\x14\0"),
    "ONNX": lambda: made("M.ONNX", b"\x08\x07\x12\x02tf"),
    "PyTorch": lambda: archive_of("m/data.pkl"),
    "pickle": lambda: made("m.h5", pickle.dumps({})),
    "part of a SavedModel": lambda: "saved/fingerprint.pb",
    "weights but no graph": lambda: without("run/model.ckpt-7.meta", "run/model.ckpt-7"),
    "no .meta file": lambda: "saved/variables",
    r"6 models; name one: \.\.\., three.h5, .*two.keras": lambda: made("g.pb", TEXT) and ".",
    "not a GraphDef: line 3, column 7": lambda: made("m.pb", TYPO),
    "not a MetaGraphDef: line 4,": lambda: made("m.meta", f"graph_def {{\n{TYPO}}}"),
    "not a SavedModel: line 5,": lambda: made("m", f"meta_graphs {{\ngraph_def {{\n{TYPO}}}}}"),
    "or SavedModel: line 1, .*nod": lambda: made("m.pb", "nod {}"),
    "lacks a name or an op": lambda: made("m.pb", 'node { name: "x" }'),
    "not UTF-8 text in line 2": lambda: made("M.PBTXT", f"\n# é\n{TEXT}".encode("latin-1")),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_the_real_cause_is_named(cause):
    path = REFUSED[cause]()
    with pytest.raises(ModelError, match=cause) as raised:
        read_model(path)
    assert "damaged" not in str(raised.value)


def test_a_choice_inside_a_folder_is_reported():
    assert "model: run/model.ckpt-7.meta" in read_model("run").notes
    assert not any(note.startswith("model") for note in read_model("saved").notes)
