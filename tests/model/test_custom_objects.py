"""Keras models with their users' own layers."""

import importlib
import sys
from pathlib import Path

import h5py
import keras
import pytest
import tf_keras

import tf2hlo
from tests.model.graphs import assert_close, random
from tf2hlo import ModelError

X = random(2, 4)
SOURCE = """
from os import getpid
import {library} as keras
print("imported")

{decorator}
def square(x):
    return x * x

{decorator}
class Scale(keras.layers.Layer):
    def build(self, shape):
        self.factors = self.add_weight(name="factors", shape=shape[1:], initializer="normal")

    def call(self, x):
        return x * self.factors

class Net(keras.Model):
    def __init__(self, **options):
        super().__init__(**options)
        self.scale = Scale()

    def call(self, x):
        return self.scale(x["b"]) - x["a"] if isinstance(x, dict) else self.scale(x)
"""
EITHER = pytest.mark.parametrize("library", [keras, tf_keras], ids=["keras3", "keras2"])


def forget():
    """As in a new process."""
    sys.modules.pop("own", None)
    for library in (keras, tf_keras):
        registered = library.saving.get_custom_objects()
        for name in [name for name in registered if name.startswith("own>")]:
            del registered[name]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    forget()


def written_module(library, is_registered=False):
    decorator = '@keras.saving.register_keras_serializable("own")' * is_registered
    Path("own.py").write_text(SOURCE.format(library=library.__name__, decorator=decorator))
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path.cwd())
        return importlib.import_module("own")


def saved_model(library, name, is_registered=False):
    own = written_module(library, is_registered)
    model = library.Sequential([library.Input((4,)), own.Scale()])
    model.add(library.layers.Dense(3, own.square))
    model.save(name)
    return own, model(X)


def load(*arguments, **options):
    return tf2hlo.load(*arguments, backend="interpreter", **options)


@EITHER
@pytest.mark.parametrize("is_registered", [False, True])
@pytest.mark.parametrize("name", ["model.keras", "model.h5"])
def test_the_module_must_be_named(library, name, is_registered, monkeypatch):
    _, expected = saved_model(library, name, is_registered)
    if is_registered:
        assert_close(load(name)(X), expected)
    forget()
    monkeypatch.syspath_prepend(Path.cwd())
    with pytest.raises(ModelError, match=r"code of '.*(Scale|square)'.*--custom-objects"):
        load(name)
    assert "own" not in sys.modules
    assert_close(load(name, custom_objects="own.py")(X), expected)


def test_each_way_to_name_it():
    own, expected = saved_model(keras, "model.keras")
    Path("lib").mkdir()
    Path("lib/OWN-2.PY").write_text(Path("own.py").read_text())
    objects = {"Scale": own.Scale, "square": own.square}
    for given in (own, objects, "own", ["own", "own.py"], Path("lib/OWN-2.PY")):
        forget()
        assert_close(load("model.keras", custom_objects=given)(X), expected)


@pytest.mark.parametrize(
    ("text", "given", "cause"),
    [
        ("", "absent", "cannot import absent: .*No module named"),
        ("", "absent.py", "cannot import absent.py: .*No such file"),
        ("def (", "bad.py", "SyntaxError.*line 1"),
        ("raise SystemExit(2)", "bad.py", "cannot import bad.py: SystemExit"),
        ("def square(x): ...", ["own.py", "bad.py"], "both own and bad define 'square'"),
    ],
)
def test_a_bad_module(text, given, cause):
    saved_model(keras, "model.keras")
    Path("bad.py").write_text(text)
    with pytest.raises(ModelError, match=cause):
        load("model.keras", custom_objects=given)
    sys.modules.pop("bad", None)


@EITHER
def test_a_file_cannot_call_what_the_module_imports(library):
    saved_model(library, "model.h5")
    with h5py.File("model.h5", "r+") as file:
        file.attrs["model_config"] = file.attrs["model_config"].replace("square", "getpid")
    with pytest.raises(ModelError, match="getpid"):
        load("model.h5", custom_objects="own")


@EITHER
@pytest.mark.parametrize("given", [X, {"b": X, "a": X[::-1]}], ids=["tensor", "dict"])
def test_a_subclass_of_model_is_told_its_inputs(library, given):
    model = written_module(library).Net()
    expected = model(given)
    model.save("model.keras")
    with pytest.raises(ModelError, match="give each a name and a shape"):
        load("model.keras", custom_objects="own")
    arrays = given if isinstance(given, dict) else {"x": given}
    f = load("model.keras", dict.fromkeys(arrays, "f32[?,4]"), custom_objects="own")
    assert_close(f(*arrays.values()), expected)


def test_the_command_keeps_a_modules_prints_out_of_its_report(capsys):
    from tests.cli.conftest import Command

    saved_model(keras, "model.keras")
    forget()
    assert Command(capsys).report("check", "model.keras", "--custom-objects", "own.py")["agrees"]
