"""Asks the C compiler about NVIDIA's headers, which TensorFlow's wheel carries."""

import functools
import importlib.util
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

_INCLUDES = "".join(
    f"#include <{x}.h>\n" for x in ("stddef", "stdio", "cuda", "cublas_v2", "cublasLt")
)
_WITHOUT_HALVES = "-D__CUDA_FP16_H__", "-D__CUDA_BF16_H__"  # Only C++ uses them, and they are long.


def _compile(source, *flags):
    tensorflow = importlib.util.find_spec("tensorflow") or pytest.skip("needs TensorFlow's files")
    folder = Path(tensorflow.origin).parent / "include/third_party/gpus/cuda/include"
    command = "cc", f"-I{folder}", *_WITHOUT_HALVES, *flags, "-x", "c", "-"
    run = subprocess.run(command, input=_INCLUDES + source, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stdout


def values(expressions):
    """Of integer expressions in C, by their text."""
    expressions = list(expressions)
    lines = "".join(f'printf("%lld ", (long long)({x}));\n' for x in expressions)
    with tempfile.TemporaryDirectory() as folder:
        _compile(f"int main(void) {{\n{lines}}}", "-o", f"{folder}/show")
        printed = subprocess.check_output(f"{folder}/show").split()
    return dict(zip(expressions, map(int, printed), strict=True))


@functools.cache
def _declarations():
    """After macros, so with the names that the libraries export, such as cuMemAlloc_v2."""
    return dict(
        re.findall(r"(?:CUresult|cublasStatus_t)\s+(\w+)\(([^()]*)\);", _compile("", "-E", "-P"))
    )


def parameters(function):
    """Each one's type, by its name."""
    declared = re.sub(r"(\w+)\[\]", r"*\1", _declarations()[function])
    return {
        name: kind.strip() for kind, name in re.findall(r"([^,]*[\s*])(\w+)\s*(?:,|$)", declared)
    }
