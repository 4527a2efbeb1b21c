"""The runtime's data."""

import ctypes

from tf2hlo.xla.host.structures import CALL_FIELDS, PROGRAM_COUNTS, PROGRAM_TABLES, words


class Program(ctypes.Structure):
    """`tf2hlo_program`. Unless `timings` is NULL, each launch adds to its kernel's entry there."""

    _fields_ = (
        *PROGRAM_TABLES,
        ("timings", ctypes.c_void_p),
        *PROGRAM_COUNTS,
        *words("widest_launch"),
    )


class Call(ctypes.Structure):
    _fields_ = CALL_FIELDS


class Timing(ctypes.Structure):
    _fields_ = words("launches first_start nanoseconds flops bytes")


class Block(ctypes.Structure):
    """The start of `block` in internal.h."""

    _fields_ = words("references capacity")
