"""The small examples run, and print what they promise."""

import re
import runpy
from pathlib import Path

import pytest
import tensorflow as tf

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(
    ("name", "promise"),
    [
        ("dynamic_sizes", "compilations: 1"),
        ("keras_fit", "test accuracy: 1.00"),
        ("training_loop", "compilations: 1"),
    ],
)
def test_example(name, promise, capsys):
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    tf.random.set_seed(None)
    assert promise in capsys.readouterr().out


@pytest.mark.parametrize("page", ["usage", "sizes"])
def test_code_in_the_docs_runs(page, tmp_path):
    text = (EXAMPLES.parent / "docs" / f"{page}.md").read_text()
    blocks = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert blocks
    (tmp_path / "page.py").write_text("\n".join(blocks))
    runpy.run_path(str(tmp_path / "page.py"))
