"""Fourier transforms."""

from tf2hlo.xla.cpu.routines.call import RoutineCall, routine_call
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.dims import Dim

_MOST_LANES = 16  # How many lines the runtime transforms side by side.
_CACHED_POINTS = 2**16  # It takes fewer lines where they would have more points than this.
_TASK_POINTS = 2**12  # A task has about so many points or more, to be worth its tables.
_PADDING = 1024  # Complex numbers, for the gaps between the arrays in the scratch.


def _has_small_factors(length: Dim) -> bool:
    return isinstance(length, int) and length > 0 and (2 * 3 * 5 * 7) ** 64 % length == 0


@routine_call.register
def _fft(x: hlo.Fft) -> RoutineCall:
    lengths, is_inverse = x.fft_length, x.fft_type.startswith("I")
    real = dtypes.real_of(x.shape.dtype)
    batch = dims.product(x.shape.dims[: -len(lengths)])
    points, longest = dims.product(lengths), dims.maximum(*lengths)
    capacity = dims.maximum(longest, dims.minimum(_MOST_LANES * longest, _CACHED_POINTS))
    runs = dims.maximum(_TASK_POINTS // dims.maximum(_MOST_LANES * points, 1), 1)
    group = dims.clamp(1, _CACHED_POINTS // dims.maximum(points, 1), _MOST_LANES * runs)

    # A line that becomes a convolution is under three times as long. It has roots and a filter of
    # that length, a chirp of its own length, and twice that while the chirp is made.
    stretch, tables = (1, 1) if all(map(_has_small_factors, lengths)) else (3, 9)
    room = stretch * capacity + _MOST_LANES  # A half spectrum has one more term.
    scratch = 2 * room + tables * dims.total(lengths) + _PADDING
    if x.fft_type == "IRFFT" and len(lengths) > 1:
        scratch += group * dims.product(x.operand.shape.dims[-len(lengths) :])
    flags = int(is_inverse), int("R" in x.fft_type)
    return RoutineCall(
        f"tf2hlo_fft_{dtypes.name(real)}",
        (*flags, batch, group, capacity, room, len(lengths), *lengths),
        tasks=dims.ceildiv(batch, group) * dims.minimum(*lengths, 1),
        work=batch * points * 10 * len(lengths),
        scratch_bytes=2 * real.itemsize * scratch,
    )
