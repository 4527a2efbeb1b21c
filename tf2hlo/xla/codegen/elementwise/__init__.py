"""Scalar expressions, and each element-wise instruction on each element type as one.

Only the primitives of `expr` are used, so the results vectorise and need no maths library.
"""

from tf2hlo.xla.codegen.elementwise.conversion import convert, literal, part_dtype
from tf2hlo.xla.codegen.elementwise.dispatch import apply, binary, compute
