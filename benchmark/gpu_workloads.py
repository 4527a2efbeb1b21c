"""Reads the workloads that export_hlo.py wrote. It needs no TensorFlow."""

import argparse
import dataclasses
import functools
import json
import lzma
import re
from pathlib import Path
from typing import Any

import numpy as np

from tf2hlo import xla

FOLDER, SUFFIX, FORMAT_VERSION = Path(__file__).with_name("hlo"), ".json.xz", 2
MODEL_FOLDER = FOLDER / "models"


def fake(rng: Any, shape: xla.Shape, kind: str, first: float, second: float) -> np.ndarray:
    """Integers from `first` to `second`, a mask that is true from one place to the other, or
    floats, or logarithms, with that mean and spread."""
    if kind == "integers":
        return np.asarray(rng.integers(first, second, shape.dims, endpoint=True), shape.dtype)
    if kind == "mask":
        places = np.arange(np.prod(shape.static_dims)).reshape(shape.static_dims)
        return np.asarray((first <= places) & (places < second))
    normal = first + second * rng.standard_normal(shape.dims, np.float32)
    return np.asarray(np.exp(normal) if kind == "lognormal" else normal, shape.dtype)


def stored_workloads(folder: Path = FOLDER) -> dict[str, Path]:
    paths = sorted(folder.rglob(f"*{SUFFIX}"), key=lambda path: (len(path.parts), path.name))
    return {path.name.removesuffix(SUFFIX): path for path in paths}


class Workload:
    """Both texts give the products the same precision."""

    def __init__(self, name: str, precision: str, folder: Path = FOLDER) -> None:
        stored = json.loads(lzma.decompress(stored_workloads(folder)[name].read_bytes()))
        if stored["version"] != FORMAT_VERSION:
            raise ValueError(f"{name} has format {stored['version']}; run export_hlo.py")
        self.module = dataclasses.replace(xla.parse_hlo(stored["tf2hlo"]), precision=precision)
        self.xla_text, self._recipes = stored["xla"], stored["parameters"]
        if precision != "default":
            both = f"{precision},{precision}"
            self.xla_text = re.sub(r"(?<=operand_precision=\{)\w+,\w+", both, self.xla_text)
        self.variables = sorted(self.module.aliases.values())

    @functools.cached_property
    def arguments(self) -> list[np.ndarray]:
        rng, shapes = np.random.default_rng(0), self.module.parameter_shapes
        return [fake(rng, x, **recipe) for x, recipe in zip(shapes, self._recipes, strict=True)]


def parse_options(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Adds the options that choose workloads. With no `names` given, it holds them all."""
    parser.add_argument("names", nargs="*", metavar="WORKLOAD")
    parser.add_argument("--folder", type=Path, default=FOLDER, help="of export_hlo.py's files")
    parser.add_argument(
        "--precision",
        choices=("default", "highest", "high"),
        default="default",
        help="default is TF32, as in TensorFlow; highest is float32",
    )
    options = parser.parse_args()
    known = stored_workloads(options.folder)
    if unknown := set(options.names) - set(known):
        parser.error(f"unknown: {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
    options.names = list(dict.fromkeys(options.names or known))
    return options
