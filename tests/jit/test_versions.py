"""A release of TensorFlow or Keras that lacks what we use gives one message, with the remedy."""

import importlib
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import keras
import pytest
import tensorflow as tf

import tf2hlo
from tf2hlo.jit.runtime import library
from tf2hlo.tf_internals import eager, tracing
from tf2hlo.tf_internals.version import UnsupportedVersionError


def message(package, cause):
    start = re.escape(f"tf2hlo does not work with {package.__name__} {package.__version__}: ")
    return f"{start}.*{cause}.*Upgrade tf2hlo, or .* pip install '{package.__name__}=="


def load_again(module):
    name = f"tf2hlo.tf_internals.{module}"
    runpy.run_path(importlib.import_module(name).__file__, run_name=f"{name}_again")


@pytest.mark.parametrize(
    ("module", "owner", "name"),
    [
        ("eager", eager.execute, "quick_execute"),
        ("eager", eager.Context, "call_function"),
        ("distribute", tf.Graph, "_distribution_strategy_stack"),
        ("tracing", tracing.Function, "_initialize_uninitialized_variables"),
    ],
)
def test_a_missing_name(monkeypatch, module, owner, name):
    load_again(module)
    monkeypatch.delattr(owner, name)
    with pytest.raises(UnsupportedVersionError, match=message(tf, name)):
        load_again(module)


def test_a_missing_module(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow.python.distribute.mirrored_run", None)
    with pytest.raises(UnsupportedVersionError, match=message(tf, "mirrored_run")):
        load_again("distribute")


def test_a_missing_attribute_of_an_object(monkeypatch):
    function = tf.function(tf.sin).get_concrete_function(tf.TensorSpec([]))
    monkeypatch.delattr(function, "_captured_inputs")
    with pytest.raises(UnsupportedVersionError, match=message(tf, "_captured_inputs")):
        tf2hlo.jit_compile(function)(tf.constant(1.0))


def test_a_changed_signature(monkeypatch):
    monkeypatch.setattr(eager.Context, "get_graph_debug_info", lambda self: None)
    with pytest.raises(UnsupportedVersionError, match=message(tf, "takes 1 positional")):
        tf2hlo.jit_compile(tf.sin)(tf.constant(1.0))


def test_a_missing_name_in_keras(monkeypatch, tmp_path):
    keras.Sequential([keras.Input([2]), keras.layers.ReLU()]).save(tmp_path / "model.keras")
    monkeypatch.delattr("keras.src.saving.serialization_lib.SafeModeScope")
    with pytest.raises(tf2hlo.ModelError, match=message(keras, "SafeModeScope")):
        tf2hlo.load(tmp_path / "model.keras")


def test_the_users_own_mistake_is_not_blamed_on_the_version():
    function = tf.function(lambda x: x)
    concrete = function.get_concrete_function(tf.TensorSpec([]))
    with pytest.raises(TypeError, match="too many positional"):
        tracing.flat_arguments(function, concrete, (1, 2), {})


@pytest.mark.parametrize("symbol", ["TF_GetDeviceId", "_ZN3tsl21OpDeterminismRequiredEv"])
def test_a_missing_symbol(monkeypatch, tmp_path, symbol):
    """This copy of the op asks for a symbol that no TensorFlow has."""
    missing, code = f"{symbol[:-1]}X", Path(library.library_path()).read_bytes()
    (tmp_path / "op.so").write_bytes(code.replace(symbol.encode(), missing.encode()))
    monkeypatch.setattr(library, "library_path", lambda: str(tmp_path / "op.so"))
    with pytest.raises(UnsupportedVersionError, match=message(tf, missing)):
        library.load_library.__wrapped__()


APPENDS = f"""
import sys, tensorflow as tf, tf2hlo, {library.__name__} as library
library.library_path = lambda: sys.argv[1]
rows = tf.Variable([1.0], shape=[None])
try:
    tf2hlo.jit_compile(lambda: rows.assign(tf.concat([rows, rows], 0)))()
except tf.errors.UnimplementedError as error:
    print(rows.numpy(), error.message)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ours", "other"),
    [
        ("sizes[13]", "sizes[14]"),
        ("*(void *const *const *)locks", "(void *const *)1"),
        ("*(void **)other", "(void *)1"),
    ],
)
def test_a_changed_layout(tmp_path, ours, other):
    """This build of the op expects a layout that TensorFlow does not have."""
    package = Path(tf2hlo.__file__).parent
    source = shutil.copytree(package / "jit" / "op", tmp_path / "op") / "internals.c"
    source.write_text(source.read_text().replace(ours, other))
    flags = ["-shared", "-fPIC", f"-I{package}/xla/cpu/runtime", "-o", tmp_path / "op.so"]
    subprocess.run(["cc", *flags, *source.parent.glob("*.c")], check=True)
    command = [sys.executable, "-c", APPENDS, tmp_path / "op.so"]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    assert re.match(rf"\[1\.\] .*needs a fixed shape, as {message(tf, 'layout')}", output)
