"""Compiles a module for NEON, links it with the runtime, and runs it under qemu-user."""

import io
import math
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from tf2hlo.xla.cpu import native
from tf2hlo.xla.cpu.compiler import compile_program
from tf2hlo.xla.cpu.target import TARGETS

COMPILER, EMULATOR = "aarch64-linux-gnu-gcc", "qemu-aarch64"
NEON = next(target for target in TARGETS if target.name == "neon")
RUNTIME = Path(native.__file__).with_name("runtime")
DRIVER = Path(__file__).with_name("aarch64_driver.c")


def output_of(*command, folder):
    done = subprocess.run(command, cwd=folder, capture_output=True, timeout=300)
    assert done.returncode == 0, f"{command[0]}: {done.stderr.decode(errors='replace')}"
    return done.stdout


def build_runtime(folder):
    """The object files of the runtime and the driver."""
    flags = "-std=gnu11", "-O1", "-fno-math-errno", f"-I{RUNTIME}"
    output_of(COMPILER, "-c", *flags, DRIVER, *RUNTIME.glob("*.c"), folder=folder)
    return sorted(folder.glob("*.o"))


def data_section(module, compiled, arrays, folder):
    """Assembly for everything that the driver declares `extern`."""
    lines = [".data"]

    def embed(data):
        label = f"data{len(lines)}"
        (folder / label).write_bytes(data)
        lines.append(f'.balign 64\n{label}: .incbin "{label}"')
        return label

    inputs = [embed(array.tobytes()) for array in arrays]
    leaves = list(module.entry.root.shape.leaves())
    overwritten = {number: inputs[argument] for number, argument in module.aliases.items()}
    tables = {
        "steps": compiled.steps,
        "registers": compiled.registers,
        "constants": [c if isinstance(c, str) else embed(c.tobytes()) for c in compiled.constants],
        "kernels": compiled.kernels,
        "texts": [embed(text.encode() + b"\0") for text in compiled.texts],
        "inputs": inputs,
        "input_sizes": [size for array in arrays for size in array.shape],
        "outputs": [0] * len(leaves),
        "output_sizes": [0] * sum(leaf.rank for leaf in leaves),
        "result_count": [len(leaves)],
        "results": [
            entry
            for number, leaf in enumerate(leaves)
            for entry in (leaf.rank, leaf.dtype.itemsize, overwritten.get(number, 0))
        ],
    }
    fields = {
        **{name: name for name in ("steps", "registers", "constants", "kernels", "texts")},
        **{f"{name[:-1]}_count": len(table) for name, table in tables.items()},
        "timings": 0,
        "slot_count": compiled.slot_count,
        "widest_launch": compiled.widest_launch,
    }
    tables["program"] = [fields[name] for name, _ in native.Program._fields_]
    for name, table in tables.items():
        lines += [f".balign 8\n.global {name}\n{name}:", *(f".quad {entry}" for entry in table)]
    return "\n".join([*lines, ""])


def run_on_neon(module, arrays, runtime_objects):
    compiled = compile_program(module, NEON)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "kernels.o").write_bytes(compiled.code)
        (folder / "data.s").write_text(data_section(module, compiled, arrays, folder))
        files = "data.s", "kernels.o", *runtime_objects
        output_of(COMPILER, "-static", "-pthread", *files, "-lm", folder=folder)
        # The oldest kind of core, so that an instruction from a later extension fails.
        output = io.BytesIO(output_of(EMULATOR, "-cpu", "cortex-a53", "a.out", folder=folder))
    results = []
    for leaf in module.entry.root.shape.leaves():
        shape = np.frombuffer(output.read(8 * leaf.rank), np.int64).tolist()
        data = output.read(math.prod(shape) * leaf.dtype.itemsize)
        results.append(np.frombuffer(data, leaf.dtype).reshape(shape))
    return results
