"""Compiles the runtime's entry points, once in a process."""

import ctypes
import functools
import inspect
from typing import Any, NamedTuple

import llvmlite.binding as llvm

from tf2hlo.xla.codegen.llvm import Module
from tf2hlo.xla.codegen.script_functions import export
from tf2hlo.xla.gpu.runtime import executor


class Library(NamedTuple):
    """C functions, as `executor.py` describes them. A call of one releases the GIL."""

    run: Any
    release: Any
    unload: Any


@functools.cache
def library() -> Library:
    module, entries = Module(("nounwind",)), [getattr(executor, name) for name in Library._fields]
    counts = [len(inspect.signature(entry).parameters) for entry in entries]
    names = [f"tf2hlo_gpu_{name}" for name in Library._fields]
    for name, entry in zip(names, entries, strict=True):
        export(module, name, entry)
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine(opt=1)
    code = llvm.parse_assembly(module.text())
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.run(code, llvm.create_pass_builder(machine, llvm.PipelineTuningOptions()))
    engine = llvm.create_mcjit_compiler(code, machine)
    engine.finalize_object()
    addresses = [engine.get_function_address(name) for name in names]
    engine.detach()  # Outputs may be released until the process ends.
    kinds = (ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * count) for count in counts)
    return Library(*(kind(address) for kind, address in zip(kinds, addresses, strict=True)))
