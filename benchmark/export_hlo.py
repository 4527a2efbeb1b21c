"""Writes the workloads to hlo/, for gpu.py, which runs where there is no TensorFlow.

    python export_hlo.py [WORKLOAD ...]

Each file holds our text, XLA's text, and how to make fake data for each parameter.
"""

import argparse
import json
import lzma
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from attention_workloads import ATTENTION
from gpu_workloads import FOLDER, FORMAT_VERSION, MODEL_FOLDER, SUFFIX
from workloads import ADDITIONAL, WORKLOADS, Program

from tf2hlo.compiler import Argument, XlaCompiler
from tf2hlo.graph import from_concrete_function
from tf2hlo.xla import HloModule, exchange
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.errors import Source
from tf2hlo.xla.passes.precision import with_precision


def lower(program: Program) -> tuple[HloModule, list[np.ndarray]]:
    """A module with the weights as parameters, and its arguments."""
    function, args = program
    concrete = tf.function(function).get_concrete_function(*args)
    variables = {id(variable.handle): variable for variable in concrete.variables}
    inputs = [*args, *concrete.captured_inputs]
    values = [np.asarray(variables.get(id(x), x)) for x in inputs]
    arguments = [
        Argument("resource" if x.dtype == tf.resource else "tensor", value.dtype, value.shape)
        for x, value in zip(inputs, values, strict=True)
    ]
    result = XlaCompiler().compile(from_concrete_function(concrete), arguments)
    return result.module, [values[index] for index in result.parameters]


def recipe(value: np.ndarray) -> dict[str, Any]:
    """The arguments of `gpu_workloads.fake` for data like this."""
    if value.dtype == bool:  # A mask may decide how long a loop runs.
        return {"kind": "mask", "first": 0, "second": int(value.sum())}
    if not dtypes.is_float(value.dtype):
        return {"kind": "integers", "first": int(value.min()), "second": int(value.max())}
    value = value.astype(np.float32) if dtypes.is_narrow_float(value.dtype) else value
    kind, data = ("lognormal", np.log(value)) if (value > 0).all() else ("normal", value)
    return {"kind": kind, "first": float(data.mean()), "second": float(data.std())}


def export(program: Program, path: Path) -> None:
    module, values = lower(program)
    for x in (x for computation in module.entry.nested() for x in computation.instructions):
        x.source = Source(x.source.op_type, x.source.op_name)  # Paths differ between machines.
    stored = {
        "version": FORMAT_VERSION,
        "tf2hlo": module.to_text(),
        "xla": exchange.export(with_precision(module, "default")).to_text(),
        "parameters": list(map(recipe, values)),
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    size = path.write_bytes(lzma.compress(json.dumps(stored).encode()))
    print(f"{path.name}: {size:,} bytes", flush=True)


def main() -> None:
    from model_workloads import MODELS  # It needs keras-hub.

    builds = WORKLOADS | ATTENTION | MODELS
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD")
    for name in parser.parse_args().names or [x for x in builds if x not in ADDITIONAL]:
        export(builds[name](), (MODEL_FOLDER if name in MODELS else FOLDER) / f"{name}{SUFFIX}")


if __name__ == "__main__":
    main()
