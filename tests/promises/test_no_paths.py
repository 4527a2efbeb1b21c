"""What is stored names the user's file and line, but not the folders of the author's machine."""

from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import tf2hlo
from tests.aot.libraries import Library
from tf2hlo import xla
from tf2hlo.aot.interface import NamedModule
from tf2hlo.xla import exchange
from tf2hlo.xla.ir.errors import Source

ROOT, X = str(Path(tf2hlo.__file__).parents[1]).encode(), np.float32([1, 2])
LINE = r'File "test_no_paths.py", line \d+'


@tf2hlo.jit_compile
def guarded(x):
    return tf.cond(x[0] > 0, lambda: tf.debugging.check_numerics(x * 2, "is odd"), lambda: x)


def assert_portable(data):
    assert b"test_no_paths.py" in data and ROOT not in data


def test_text_protos_and_snapshots():
    module = guarded.lower(X)
    assert_portable(module.to_text().encode())
    assert_portable(exchange.export(module).to_text().encode())
    with pytest.warns(UserWarning, match="left out.*is odd"):
        assert_portable(module.to_proto().SerializeToString())
    with pytest.warns(UserWarning, match="left out.*is odd"):
        assert_portable(exchange.snapshot_bytes(module, [X], (X * 2,)))
    with pytest.raises(xla.ExecutionError, match=LINE):
        xla.compile(xla.parse_hlo(module.to_text()), "interpreter")(X * np.inf)
    with pytest.raises(tf.errors.InvalidArgumentError, match=f'File "{__file__}"'):
        guarded(X * np.inf)


def test_a_saved_model(tmp_path):
    m = tf.Module()
    m.f = tf.function(lambda x: guarded(x), [tf.TensorSpec([2])], autograph=False)
    tf.saved_model.save(m, str(tmp_path))
    assert_portable(b"".join(x.read_bytes() for x in tmp_path.rglob("*") if x.is_file()))


def test_a_library(tmp_path):
    library = Library(NamedModule(guarded.lower(X), ["x"], ["y"]), tmp_path)
    assert_portable(library.path.read_bytes() + library.header.read_bytes())
    with pytest.raises(xla.ExecutionError, match=LINE):
        library.run(X * np.inf)


@pytest.mark.parametrize(
    ("file", "kept"), [("/a/b.py", "b.py"), (r"C:\a\b.py", "b.py"), ("a/b.py", "a/b.py"), ("", "")]
)
def test_only_an_absolute_path_is_cut(file, kept):
    assert Source(file=file).portable().file == kept
