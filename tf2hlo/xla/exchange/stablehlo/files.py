"""Files of StableHLO: text, bytecode, and what `jax.export.Exported.serialize` writes."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from tf2hlo.xla.exchange.stablehlo.main_function import call_main, choose_platform, parameters_of
from tf2hlo.xla.exchange.stablehlo.reading import BYTECODE, import_jax, read_module
from tf2hlo.xla.exchange.stablehlo.scope import Linkage
from tf2hlo.xla.exchange.stablehlo.syntax import Module
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.builder import XlaBuilder
from tf2hlo.xla.ir.computation import HloModule
from tf2hlo.xla.ir.errors import HloError
from tf2hlo.xla.ir.shape import Shape

_TEXT = re.compile(
    rb"(?:\xef\xbb\xbf)?(?:\s|//[^\n]*+)*+"
    rb'(?:module\s*+(?:[@{]|attributes\b)|"builtin\.module"|func\.func\b|#\w++ = (?:loc\(|#))'
)


def is_stablehlo(head: bytes) -> bool:
    return head.startswith(BYTECODE) or bool(_TEXT.match(head)) or _is_export(head)


def _is_export(head: bytes) -> bool:
    """A flatbuffer with no identifier, so its root table follows the list of its own fields."""
    root = int.from_bytes(head[:4], "little")
    fields = root - int.from_bytes(head[root : root + 4], "little")
    is_table = 4 <= fields < 8 < root < 256
    return is_table and int.from_bytes(head[fields : fields + 2], "little") == root - fields


def decode_stablehlo(data: bytes) -> HloModule:
    if not _is_export(data):
        return _translate(read_module(data.removeprefix(b"\xef\xbb\xbf")))
    jax = import_jax()
    try:
        exported = jax.export.deserialize(bytearray(data))
    except Exception as error:  # A flatbuffer is not checked, so damage may show as anything.
        raise HloError(f"JAX cannot read this export: {error!r}") from None
    kept, index = exported.module_kept_var_idx, choose_platform(exported.platforms) or 0
    unused = {i: _shape_of(jax, x) for i, x in enumerate(exported.in_avals) if i not in kept}
    module = read_module(exported.mlir_module_serialized)
    return _translate(module, index if len(exported.platforms) > 1 else None, list(unused.items()))


def _shape_of(jax: Any, array: Any) -> Shape:
    if jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key):
        array = jax.eval_shape(jax.random.key_data, array)
    sizes = (size if isinstance(size, int) else dims.new_size() for size in array.shape)
    return Shape.array(np.bool_ if array.dtype == jax.dtypes.float0 else array.dtype, sizes)


def _translate(
    module: Module, platform_index: int | None = None, unused: Sequence[tuple[int, Shape]] = ()
) -> HloModule:
    """`unused` are the function's arguments that JAX left out of the module, by their places."""
    b, linkage = XlaBuilder(module.name), Linkage(module.functions)
    declared = parameters_of(linkage, platform_index is not None)
    if not all(x.is_ranked for x in declared):
        raise HloError("an argument of main has no rank")
    shapes = [x.shape.map_dims(_fresh) for x in declared]
    for place, shape in unused:
        shapes.insert(place, shape)
    parameters = [b.parameter(i, shape) for i, shape in enumerate(shapes)]
    used = [x for i, x in enumerate(parameters) if i not in dict(unused)]
    results = call_main(b, linkage, used, platform_index)
    return HloModule(module.name, b.build(results[0] if len(results) == 1 else b.tuple(results)))


def _fresh(size: dims.Dim) -> dims.Dim:
    return size if isinstance(size, int) else dims.new_size(upper=size.bounds[1])
