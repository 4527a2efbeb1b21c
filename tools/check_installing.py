"""Installs the last commit as docs/installing.md says, and runs the README's example each time.

    python tools/check_installing.py

Each way gets a fresh environment outside the checkout. The last loads an exported op in the
oldest TensorFlow that it is promised for.
"""

import os
import re
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ADDRESS = f"git+{ROOT.as_uri()}"
OLDEST_FOR_OPS = "tensorflow-cpu==2.21.*"
EXPORT = """
import tensorflow as tf
net = tf.Module()
net.f = tf.function(lambda x: tf.nn.softmax(x @ tf.eye(3)), [tf.TensorSpec([None, 3])])
tf.saved_model.save(net, "net")
"""
LOAD = """
import numpy as np, tensorflow as tf
x = tf.random.normal([5, 3])
np.testing.assert_allclose(tf.load_op_library("./net.so").net(x), tf.nn.softmax(x), 1e-5)
"""


class Environment:
    def __init__(self, folder: Path, name: str, has_compiler: bool) -> None:
        self.folder, self.home = folder, folder / name
        venv.create(self.home, with_pip=True)
        path = [str(self.home / "bin"), *([os.environ["PATH"]] if has_compiler else [])]
        self.variables = os.environ | {"PATH": os.pathsep.join(path), "PIP_QUIET": "1"}
        self.variables |= {"TF2HLO_CACHE_DIR": str(self.home / "cache"), "PIP_COMPILE": "0"}
        self.variables.pop("PYTHONPATH", None)

    def shell(self, commands: str) -> str:
        options = {"cwd": self.folder, "env": self.variables, "text": True}
        return subprocess.check_output(["/bin/sh", "-ec", commands], **options)

    def python(self, code: str) -> None:
        (self.folder / "script.py").write_text(code)
        self.shell("python script.py")


def block(page: str, language: str, after: str = "") -> str:
    text = (ROOT / page).read_text()
    return re.findall(rf"```{language}\n(.*?)```", text[text.index(after) :], re.S)[0]


def main(folder: Path) -> None:
    example = block("README.md", "python")
    subprocess.check_call(
        [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", ADDRESS], cwd=folder
    )

    bare = Environment(folder, "bare", has_compiler=False)
    bare.shell("pip install 'tensorflow-cpu==2.22.*'")
    bare.shell(block("docs/installing.md", "sh", after="## Beside"))
    bare.python(example)
    packages = bare.shell("PIP_QUIET=0 pip freeze")
    assert "tensorflow==" not in packages and "tensorflow_cpu==" in packages.replace("-", "_")
    print("the wheel runs beside tensorflow-cpu, with no compiler")

    plain = Environment(folder, "plain", has_compiler=True)
    plain.shell(f"pip install {ADDRESS}")
    plain.python(example)
    print("a git address installs all that it needs")

    plain.python(EXPORT)
    plain.shell("tf2hlo convert net --emit tf-op --name net -o net.so")
    old = Environment(folder, "old", has_compiler=False)
    old.shell(f"pip install '{OLDEST_FOR_OPS}'")
    old.python(LOAD)
    print(f"an exported op runs in {OLDEST_FOR_OPS}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
