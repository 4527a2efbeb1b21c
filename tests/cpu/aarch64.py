"""Compiles a module for NEON, links it with the runtime, and runs it under qemu-user."""

import dataclasses
import io
import itertools
import math
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from tf2hlo.aot.embedding import Embedding
from tf2hlo.aot.linking import RUNTIME
from tf2hlo.xla.cpu.compiler import compile_program
from tf2hlo.xla.cpu.machine.target import TARGETS
from tf2hlo.xla.cpu.runtime.scripts import write_objects
from tf2hlo.xla.options import CompilerOptions

COMPILER, EMULATOR = "aarch64-linux-gnu-gcc", "qemu-aarch64"
NEON = next(target for target in TARGETS if target.name == "neon")
DRIVER = Path(__file__).with_name("aarch64_driver.c")


def output_of(*command, folder):
    done = subprocess.run(command, cwd=folder, capture_output=True, timeout=300)
    assert done.returncode == 0, f"{command[0]}: {done.stderr.decode(errors='replace')}"
    return done.stdout


def build_runtime(folder):
    """The object files of the runtime and the driver."""
    flags = "-std=gnu11", "-O1", "-fno-math-errno", f"-I{RUNTIME}"
    output_of(COMPILER, "-c", *flags, DRIVER, *RUNTIME.glob("*.c"), folder=folder)
    write_objects(folder, "aarch64")
    return sorted(folder.glob("*.o"))


def embed(module, arrays, folder, target):
    """The files that define all that the driver declares `extern`."""
    embedding = Embedding(folder)
    embedding.program(module, compile_program(module, CompilerOptions(target=target)), "program")
    embedding.table(map(embedding.array, arrays), "inputs")
    embedding.table([size for array in arrays for size in array.shape], "input_sizes")
    embedding.table([len(arrays)], "input_count")
    embedding.table([array.nbytes for array in arrays], "input_bytes")
    leaves = list(module.entry.root.shape.leaves())
    results = [(x.rank, x.dtype.itemsize, module.aliases.get(i, -1)) for i, x in enumerate(leaves)]
    embedding.table(itertools.chain(*results), "results")
    embedding.table([len(leaves)], "result_count")
    return embedding.write()


def run_on_neon(module, arrays, runtime_objects, extensions=()):
    target = dataclasses.replace(NEON, extensions=extensions)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files = *embed(module, arrays, folder, target), *runtime_objects
        output_of(COMPILER, "-static", "-pthread", *files, "-lm", folder=folder)
        # The oldest kind of core, so that an instruction from a later extension fails.
        core = "neoverse-n1" if extensions else "cortex-a53"
        output = io.BytesIO(output_of(EMULATOR, "-cpu", core, "a.out", folder=folder))
    results = []
    for leaf in module.entry.root.shape.leaves():
        shape = np.frombuffer(output.read(8 * leaf.rank), np.int64).tolist()
        data = output.read(math.prod(shape) * leaf.dtype.itemsize)
        results.append(np.frombuffer(data, leaf.dtype).reshape(shape))
    return results
