"""A random permutation. The buffers are the stream's three parts and the result."""

from tf2hlo.xla.codegen.llvm import Module
from tf2hlo.xla.codegen.script import loop, script
from tf2hlo.xla.codegen.script_functions import export
from tf2hlo.xla.codegen.script_values import Number, Pointer, local_array, together
from tf2hlo.xla.cpu.machine.target import Target
from tf2hlo.xla.ir.dtypes import S64, U32, U64
from tf2hlo.xla.lib import philox

_BATCH = 256  # Swaps whose words are drawn ahead, so that their cache misses overlap.


@script
def _permutation(buffers: Number, sizes: Number) -> None:
    stream = together(Pointer.at(Pointer.at(buffers)[i], U64)[0] for i in range(3))
    count, order = Pointer.at(sizes)[0], Pointer.at(Pointer.at(buffers)[3])
    words = local_array(U32, _BATCH)
    for i in loop(count):
        order[i] = i
    for start in loop(0, count - 1, _BATCH):
        stop = min(start + _BATCH, count - 1)
        for i in loop(start, stop, 4):
            for place, word in enumerate(together(philox.block(stream, i // 4, U32))):
                words[i - start + place] = word
        for i in loop(start, stop):
            other = i + (words[i - start] % (count - i).astype(U64)).astype(S64)
            order[i], order[other] = order[other], order[i]


def define(module: Module, target: Target) -> None:
    export(module, "tf2hlo_permutation", _permutation)
