"""From LLVM IR to code that is loaded in this process."""

import functools
import itertools
from collections.abc import Iterable

import llvmlite.binding as llvm

from tf2hlo.xla.cpu.machine.target import Target
from tf2hlo.xla.passes.dump import Dump

_libraries = itertools.count()


@functools.cache
def _machine(target: Target) -> llvm.TargetMachine:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    if "avx512f" in target.features:
        # LLVM 22's peephole pass folds a masked load into its user, and a later pass may take it
        # out again without the mask. It then reads past the end of its array.
        llvm.set_option("tf2hlo", "-disable-peephole")
    features = ",".join(f"+{feature}" for feature in target.features)
    triple = llvm.Target.from_triple(target.triple)
    return triple.create_target_machine(features=features, opt=2, reloc="pic", codemodel="small")


@functools.cache
def _jit() -> llvm.LLJIT:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.create_lljit_compiler(use_jit_link=True)


def compile_object(text: str, target: Target, dump: Dump) -> bytes:
    """The emitters vectorise and hoist, so a few cheap passes are enough."""
    machine = _machine(target)
    dump.text("kernels.ll", lambda: text)
    # A context of its own takes the module's types and constants with it when it goes.
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, llvm.create_pass_builder(machine, llvm.PipelineTuningOptions()))
        dump.text("kernels.s", lambda: machine.emit_assembly(module.clone()))
        code: bytes = machine.emit_object(module)
    return code


def load_object(code: bytes, symbols: Iterable[str]) -> llvm.ResourceTracker:
    """Gives each symbol's address. The code is freed with the result."""
    builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
    for symbol in symbols:
        builder.export_symbol(symbol)
    return builder.link(_jit(), f"tf2hlo{next(_libraries)}")
