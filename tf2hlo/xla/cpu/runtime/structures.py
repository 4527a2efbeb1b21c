"""The runtime's data."""

import ctypes

from tf2hlo.xla.host.structures import CALL_FIELDS, PROGRAM_COUNTS, PROGRAM_TABLES, words


class Program(ctypes.Structure):
    """`tf2hlo_program`. Unless `timings` is NULL, each launch adds to its kernel's entry there."""

    _fields_ = (
        *PROGRAM_TABLES,
        ("timings", ctypes.c_void_p),
        ("span_names", ctypes.c_void_p),  # For a tracer. It may be NULL.
        *PROGRAM_COUNTS,
        *words("widest_launch"),
    )


class Call(ctypes.Structure):
    _fields_ = CALL_FIELDS


class Run(ctypes.Structure):
    """What a segment gets. `perform` is the address of a function that takes this and one step."""

    _fields_ = (
        *words("data owners registers spare perform program call timed_nanoseconds wave_left"),
        *words("fork_start fork_register is_on_helper is_timed saved_rows"),
        ("interrupts", ctypes.c_int64 * 2),  # These three are as in internal.h.
        ("stopwatch", ctypes.c_int64 * 3),
        ("spare_blocks", ctypes.c_int64 * 9),
    )


class SavedRows(ctypes.Structure):
    """The start of an entry of the undo log. Each row's address, or 0, and then the rows follow."""

    _fields_ = words("earlier count row_bytes")


class Block(ctypes.Structure):
    """The start of `block` in internal.h."""

    _fields_ = words("references capacity")
