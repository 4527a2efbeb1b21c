"""`tf2hlo convert`."""

from __future__ import annotations

import argparse
import contextlib
import gc
import re
import sys
from collections.abc import Callable
from pathlib import Path

from tf2hlo.aot import listings
from tf2hlo.aot.c_library import build_c_library
from tf2hlo.aot.interface import NamedModule, check_symbol
from tf2hlo.aot.linking import Linker
from tf2hlo.aot.tf_op import argument_names, build_tf_op, op_name
from tf2hlo.cli import console
from tf2hlo.cli.files import staged
from tf2hlo.cli.inspect import array_reports
from tf2hlo.cli.opening import open_source
from tf2hlo.xla import exchange
from tf2hlo.xla.cpu.machine.target import TARGETS, Target, current_target
from tf2hlo.xla.ir.computation import HloModule
from tf2hlo.xla.stages import compilation

Writer = Callable[[Path], object]


def execute(options: argparse.Namespace) -> int:
    is_library = options.emit in ("so", "tf-op")
    if options.out == "-" and (is_library or options.json):
        raise console.UsageError("-o - cannot go with --json, --emit so or --emit tf-op")
    name = _symbol(options) if is_library else ""
    files = [options.out, *([_header_path(options.out)] if options.emit == "so" else [])]
    with contextlib.ExitStack() as stack:
        drafts = [stack.enter_context(staged(file, options.model)) for file in files]
        named = open_source(options).lower()
        gc.collect()  # Frees the model's file, and the weights that have been folded.
        arrays = {"inputs": array_reports(named.inputs), "outputs": array_reports(named.outputs)}
        if is_library:
            with compilation(name):
                notes = _write_library(named, name, options, drafts)
        else:
            with console.stage(f"writing {options.emit}"):
                write, notes = _render(named.module, options)
                if states := ", ".join(state.name for state in named.states):
                    notes.append(f"the last parameters and results are states to pass on: {states}")
                del named  # A proto has its own copy of the weights, and makes two more.
                gc.collect()
                write(drafts[0])
    for text in notes:
        console.note(text)
    if options.json:
        console.show_json({"files": files, **arrays})
    return 0


def _symbol(options: argparse.Namespace) -> str:
    stem = Path(options.out).name.partition(".")[0].removeprefix("lib")
    return check_symbol(options.name or re.sub(r"\W", "_", stem, flags=re.ASCII))


def _header_path(library: str) -> str:
    header = re.sub(r"\.so(\.[\d.]+)?$", "", library, flags=re.IGNORECASE) + ".h"
    if library.lower().endswith(".h"):
        raise console.UsageError(
            "-o names the library, such as libnet.so; its header goes beside it"
        )
    return header


def _target(options: argparse.Namespace) -> Target:
    """Without this machine's extensions, since a library runs on every processor of its level."""
    level = options.cpu or current_target().name
    return next(target for target in TARGETS if target.name == level)


def _write_library(
    named: NamedModule, name: str, options: argparse.Namespace, drafts: list[Path]
) -> list[str]:
    linker = Linker(drafts[0].parent, _target(options), options.threads)
    if options.emit == "so":
        for built, draft in zip(build_c_library(named, name, linker), drafts, strict=True):
            built.replace(draft)
        entry = f"{name}_run" if named.is_static else f"{name}_run_sized, which takes sizes"
    else:
        _reject_builtin(op_name(name))
        build_tf_op(named, name, linker).replace(drafts[0])
        keywords = ", ".join(f"{keyword}=..." for keyword in argument_names(named)[0])
        entry = f"tf.load_op_library(...).{name}({keywords})"
    return [f"{options.out} is for the CPU level {linker.target.name}; call {entry}"]


def _reject_builtin(op: str) -> None:
    if (tf := sys.modules.get("tensorflow")) and hasattr(tf.raw_ops, op):
        raise console.UsageError(f"TensorFlow already has an op called {op}: pass another --name")


def _render(module: HloModule, options: argparse.Namespace) -> tuple[Writer, list[str]]:
    """What writes the file, and warnings."""
    if options.emit == "dot":
        return _text_writer(listings.fused(module, _target(options)).to_dot()), []
    if options.emit == "llvm":
        return _text_writer(listings.llvm_of(module, _target(options))), []
    if options.emit == "ptx":
        from tf2hlo.xla.gpu.compiler import ptx_of

        return _text_writer(ptx_of(module, options.gpu_arch)), []
    exported = exchange.export(module)
    if options.emit == "hlo":
        return _text_writer(exported.to_text()), list(exported.warnings)
    console.import_tensorflow()  # It holds the message's definition.
    proto = exported.to_proto()
    return lambda path: path.write_bytes(proto.SerializeToString()), list(exported.warnings)


def _text_writer(text: str) -> Writer:
    return lambda path: path.write_text(text, "utf-8")
