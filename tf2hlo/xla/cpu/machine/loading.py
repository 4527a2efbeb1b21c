"""Loads object code into this process."""

import functools
import itertools
from collections.abc import Iterable

import llvmlite.binding as llvm

_libraries = itertools.count()


@functools.cache
def _jit() -> llvm.LLJIT:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.create_lljit_compiler(use_jit_link=True)


def load_object(code: bytes, symbols: Iterable[str]) -> llvm.ResourceTracker:
    """Gives each symbol's address. The code is freed with the result."""
    builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
    for symbol in symbols:
        builder.export_symbol(symbol)
    return builder.link(_jit(), f"tf2hlo{next(_libraries)}")
