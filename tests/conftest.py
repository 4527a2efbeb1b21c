import contextlib
import gc
import os
import random
import sys

import pytest

from tf2hlo.xla.options import changed_options

# No folder can be made here, so each test really compiles and leaves the user's cache alone.
os.environ["TF2HLO_CACHE_DIR"] = os.devnull
# On some processors TF uses oneDNN's kernels, which differ on NaN and abort on empty input.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"


@pytest.fixture(autouse=True, scope="module")
def _short_collections():
    """Or each full collection walks TensorFlow, and all that earlier modules have kept."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture
def set_options():
    """Changes the compiler's options until the test ends."""
    with contextlib.ExitStack() as stack:
        yield lambda **changes: stack.enter_context(changed_options(**changes))


@pytest.fixture
def disk_cache_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TF2HLO_CACHE_DIR", str(tmp_path))
    return tmp_path / "programs"


@pytest.fixture(autouse=True)
def _repeatable_weights():
    """Keras's initialisers take their seeds from `random`."""
    random.seed(0)


@pytest.fixture(autouse=True)
def _no_lasting_seed():
    """With a global seed, two calls of one function draw the same numbers."""
    yield
    tf = sys.modules.get("tensorflow")
    if tf and tf.compat.v1.get_seed(None) != (None, None):
        tf.random.set_seed(None)
