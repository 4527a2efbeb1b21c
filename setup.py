"""Builds plain C libraries. None needs the headers of Python or TensorFlow."""

import subprocess
import sys
import tempfile
from glob import glob

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

RUNTIME = "tf2hlo.xla.cpu._runtime"


def library(name: str, folder: str) -> Extension:
    return Extension(
        name,
        sources=sorted(glob(f"{folder}/*.c")),
        depends=sorted(glob("tf2hlo/**/*.h", recursive=True)),
        include_dirs=["tf2hlo/xla/cpu/runtime"],
        libraries=["m", "dl", "pthread"],
        extra_compile_args=["-std=gnu11", "-O3", "-g0", "-fvisibility=hidden", "-fno-math-errno"],
    )


class BuildWithScripts(build_ext):
    """The part of the runtime that the GPU backend shares is compiled by the package itself."""

    def build_extension(self, extension: Extension) -> None:
        with tempfile.TemporaryDirectory() as folder:
            if extension.name == RUNTIME:
                compiler = "tf2hlo.xla.cpu.runtime.scripts"
                subprocess.run([sys.executable, "-m", compiler, folder], check=True)
                extension.extra_objects = sorted(glob(f"{folder}/*.o"))
                extension.depends += extension.extra_objects
            super().build_extension(extension)


setup(
    cmdclass={"build_ext": BuildWithScripts},
    ext_modules=[
        library(RUNTIME, "tf2hlo/xla/cpu/runtime"),
        library("tf2hlo.xla.gpu.emulator._driver", "tf2hlo/xla/gpu/emulator/driver"),
        library("tf2hlo.jit._op", "tf2hlo/jit/op"),
    ],
)
