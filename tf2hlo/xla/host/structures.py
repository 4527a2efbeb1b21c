"""The data that every backend's runtime has, which Python or C fills in and scripts read."""

from ctypes import c_char, c_int32, c_int64, c_void_p


def words(names: str) -> tuple[tuple[str, type], ...]:
    """Fields for integers and addresses alike."""
    return tuple((name, c_int64) for name in names.split())


MESSAGE_BYTES = 2048

# `registers` has their first values, and the arguments' sizes replace the first few. `constants`
# fill the first slots, and the arguments the next.
PROGRAM_TABLES = words("steps registers constants kernels texts")
PROGRAM_COUNTS = words(
    "register_count slot_count constant_count input_count input_size_count output_count"
)
# `tf2hlo_call` in cpu/runtime/runtime.h.
CALL_FIELDS: tuple[tuple[str, type], ...] = (
    *((name, c_void_p) for name in ("inputs", "input_sizes", "outputs", "output_sizes")),
    ("threads", c_int32),
    ("cancelled", c_void_p),
    ("message", c_char * MESSAGE_BYTES),
)
