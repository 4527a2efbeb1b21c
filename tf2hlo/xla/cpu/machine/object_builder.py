"""Makes one object file of a program's functions. Each is compiled and cached on its own."""

from __future__ import annotations

from tf2hlo.xla.cpu.machine.compile_queue import CompileQueue
from tf2hlo.xla.cpu.machine.elf import join_objects
from tf2hlo.xla.cpu.machine.llc import compile_ir
from tf2hlo.xla.host import disk_cache
from tf2hlo.xla.options import CompilerOptions
from tf2hlo.xla.passes.dump import Dump


class ObjectBuilder:
    """Close it, which ends its workers."""

    def __init__(self, options: CompilerOptions, cores: int) -> None:
        self._machine = options.target.triple, options.target.features
        self._queue = CompileQueue(self._machine, cores, options.llvm_worker_bytes)
        self._dump = Dump(options.dump_dir)
        self._objects: dict[str, bytes | None] = {}
        self.close = self._queue.close

    def add(self, text: str) -> None:
        """Takes a function, as a module of LLVM IR."""
        self._objects[text] = stored = disk_cache.load_function(self._key(text))
        if stored is None:
            self._queue.add(text)

    def finish(self) -> bytes:
        self._dump.text("kernels.s", self._assembly)
        compiled = self._queue.finish()
        for text, code in compiled.items():
            disk_cache.store_function(self._key(text), code)
        objects = [stored or compiled[text] for text, stored in self._objects.items()]
        return join_objects(objects) if objects else b""

    def _key(self, text: str) -> str:
        return disk_cache.key_of_text(text, self._machine)

    def _assembly(self) -> str:
        parts = (compile_ir(text, self._machine, as_assembly=True) for text in self._objects)
        return b"".join(parts).decode()
