"""What a script can do as a thread of a GPU. Grids and blocks have one dimension.

Each is a call of a function named `gpu.*`, which `ptx.py` and the emulator define.
"""

from collections.abc import Sequence

from tf2hlo.xla.codegen.llvm import Value, literal
from tf2hlo.xla.codegen.script_values import Number, Pointer, function, given, value_of
from tf2hlo.xla.gpu.codegen.kernel import kernel_emitter, stored_dtype
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.dtypes import DType

MMA_TYPES = {dtypes.F32: "tf32", dtypes.F16: "f16", dtypes.BF16: "bf16"}


def _call(name: str, result: DType | None, *arguments: Value, lanes: int = 1) -> Number:
    return given(function().call(f"gpu.{name}", result, lanes, *arguments))


def thread() -> Number:
    """Its s32 number in its block."""
    return _call("thread", dtypes.S32)


def block() -> Number:
    """Its block's s32 number."""
    return given(kernel_emitter().block)


def shared_array(dtype: DType, count: int) -> Pointer:
    """Each call gives memory of its own."""
    return Pointer(kernel_emitter().shared(count * stored_dtype(dtype).itemsize), dtype)


def barrier() -> None:
    """Every thread of the block must reach this very call. They then see each other's stores."""
    _call("barrier", None)


def any_in_block(condition: Number) -> Number:
    """A `barrier` that tells whether the condition holds in any thread."""
    return _call("any", dtypes.U32, value_of(condition, dtypes.PRED)).ne(0)


def fence() -> None:
    """The thread's earlier stores are seen before its later ones, by the host too."""
    _call("fence", None)


def shuffle(x: Number, lane: Number) -> Number:
    """`x` as another lane of the warp has it, modulo 32. The whole warp must reach this call."""
    f, value, source = function(), value_of(x), value_of(lane, dtypes.S32)
    if value.lanes > 1:
        parts = (given(f.shuffle(value, None, [number])) for number in range(value.lanes))
        return given(f.vector([value_of(shuffle(part, given(source))) for part in parts]))
    if value.dtype == dtypes.PRED:
        return shuffle(given(value).astype(dtypes.U8), given(source)).ne(0)
    bits = given(value).view(dtypes.as_dtype(f"u{value.dtype.itemsize}"))

    def word(part: Number) -> Number:
        return _call("shuffle", dtypes.U32, value_of(part, dtypes.U32), source).astype(bits.dtype)

    moved = word(bits) | word(bits >> 32) << 32 if bits.dtype == dtypes.U64 else word(bits)
    return moved.view(value.dtype)


def ballot(condition: Number) -> Number:
    """A u32 with a bit for each lane where it holds. The whole warp must reach this call."""
    return _call("ballot", dtypes.U32, value_of(condition, dtypes.PRED))


def copy_async(shared: Value, source: Value, size: int, wanted: Value | None) -> None:
    """Starts to copy 4, 8 or 16 aligned bytes. Unless `wanted`, it reads none and stores zeros."""
    _call(f"copy{size}", None, shared, source, wanted or literal(True, dtypes.PRED))


def commit_copies() -> None:
    """Makes a group of the copies that this thread has started since its last group."""
    _call("commit", None)


def await_copies(unfinished: int) -> None:
    """Waits for all of this thread's groups but the newest few, at most 3."""
    _call(f"await{unfinished}", None)


def round_to_tf32(x: Number) -> Number:
    """As u32 bits."""
    return _call("tf32", dtypes.U32, value_of(x))


def load_matrices(row: Value, transposed: bool) -> list[Value]:
    """The warp's `ldmatrix` of four matrices of 8 by 8 halves, from shared memory.

    Each lane points at one row. It gets a word of each: two halves of row `lane // 4`.
    """
    words = _call(f"matrices{'.trans' * transposed}", dtypes.U32, row, lanes=4)
    return [function().shuffle(value_of(words), None, [number]) for number in range(4)]


def multiply_tiles(factors: DType, a: Sequence[Value], b: Sequence[Value], sums: Value) -> Value:
    """The warp's `mma.sync` on 16 by 8 sums in f32, in PTX's layout of four for each lane.

    `a` is four u32 words, and `b` two. That is a depth of 8 in TF32, and of 16 in halves.
    """
    return value_of(_call(f"mma.{MMA_TYPES[factors]}", dtypes.F32, *a, *b, sums, lanes=4))
