"""From LLVM IR to object code. Run as a script, it serves another process through its pipes.

It imports nothing of tf2hlo, so that such a process starts quickly.
"""

import contextlib
import functools
import pickle
import sys
from collections.abc import Iterator

import llvmlite.binding as llvm

Machine = tuple[str, tuple[str, ...]]  # A triple and its features.
OPTIMISED = '"fully-optimised" '  # The attribute of a function that needs all of LLVM's passes.


@functools.cache
def _target_machine(triple: str, features: tuple[str, ...]) -> llvm.TargetMachine:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(triple).create_target_machine(
        features=",".join(f"+{name}" for name in features), opt=2, reloc="pic", codemodel="small"
    )


@contextlib.contextmanager
def _without_peephole_pass() -> Iterator[None]:
    """On AVX-512, LLVM 22's pass folds a masked load into its user, and a later pass may take it
    out again without the mask. It then reads past the end of its array.

    The option is the whole process's, so llvmlite's other users wait until it is back.
    """
    with llvm.ffi.lib._lock:
        llvm.set_option("tf2hlo", "-disable-peephole=true")
        try:
            yield
        finally:
            llvm.set_option("tf2hlo", "-disable-peephole=false")


def compile_ir(text: str, machine: Machine, as_assembly: bool = False) -> bytes:
    """The emitters vectorise and hoist, so a few cheap passes are enough for a kernel."""
    target = _target_machine(*machine)
    # A context of its own takes the module's types and constants with it when it goes.
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.triple, module.data_layout = target.triple, str(target.target_data)
        tuning = llvm.PipelineTuningOptions(speed_level=2)
        tuning.loop_vectorization = tuning.loop_interleaving = tuning.slp_vectorization = False
        builder = llvm.create_pass_builder(target, tuning)
        if OPTIMISED in text:
            passes = builder.getModulePassManager()
        else:
            passes = llvm.create_new_module_pass_manager()
            passes.add_sroa_pass()
            passes.add_instruction_combine_pass()
            passes.add_simplify_cfg_pass()
        passes.run(module, builder)
        has_masks = "avx512f" in machine[1] and "x i1>" in text
        with _without_peephole_pass() if has_masks else contextlib.nullcontext():
            code: bytes = (
                target.emit_assembly(module).encode() if as_assembly else target.emit_object(module)
            )
    return code


def _serve() -> None:
    """Its first answer, to no request, says that it is ready."""
    objects: list[bytes] = []
    while True:
        pickle.dump(objects, sys.stdout.buffer)
        sys.stdout.buffer.flush()
        texts, machine = pickle.load(sys.stdin.buffer)
        objects = [compile_ir(text, machine) for text in texts]


if __name__ == "__main__":
    _serve()
