"""Text and bytecode as records. TensorFlow has no bindings of MLIR, so this takes JAX's."""

import functools
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from tf2hlo.xla.exchange.custom_calls.functions import FUNCTIONS
from tf2hlo.xla.exchange.stablehlo.syntax import TOKEN, Block, Module, Operation, Value
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.errors import HloError, Source, UnsupportedError
from tf2hlo.xla.ir.limits import MAX_NESTING, require_within
from tf2hlo.xla.ir.scanner import shown
from tf2hlo.xla.ir.shape import Shape

BYTECODE = b"ML\xefR"
_DIRECT_CHLO = {f"chlo.{name}" for name in (*FUNCTIONS, "erf", "square", "tan", "top_k")}
_CHLO_PASSES = "builtin.module(func.func(chlo-legalize-to-stablehlo,shape-legalize-to-stablehlo))"
_TYPE_NAMES = {"i1": "pred", "index": "s64", "complex<f32>": "c64", "complex<f64>": "c128"}
_BUFFER_TYPES = {dtypes.PRED, dtypes.F16, dtypes.F32, dtypes.F64}
_BUFFER_TYPES |= {np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)}
_ENUMS = """ComparisonDirectionAttr ComparisonTypeAttr FftTypeAttr PrecisionAttr RngAlgorithmAttr
    TransposeAttr"""
# Each class of attribute, with the record that holds it here and the fields in its order.
_NUMBERS: dict[str, tuple[Callable[..., Any], str]] = {
    "ConvDimensionNumbers": (
        hlo.ConvolutionNumbers,
        """input_batch_dimension input_feature_dimension input_spatial_dimensions
        kernel_input_feature_dimension kernel_output_feature_dimension kernel_spatial_dimensions
        output_batch_dimension output_feature_dimension output_spatial_dimensions""",
    ),
    "DotDimensionNumbers": (
        lambda *axes: (axes[:2], axes[2:]),
        """lhs_contracting_dimensions rhs_contracting_dimensions lhs_batching_dimensions
        rhs_batching_dimensions""",
    ),
    "GatherDimensionNumbers": (
        hlo.SliceNumbers,
        """offset_dims collapsed_slice_dims start_index_map index_vector_dim
        operand_batching_dims start_indices_batching_dims""",
    ),
    "ScatterDimensionNumbers": (
        hlo.SliceNumbers,
        """update_window_dims inserted_window_dims scattered_dims_to_operand_dims index_vector_dim
        input_batching_dims scatter_indices_batching_dims""",
    ),
}


class MissingJaxError(UnsupportedError):
    pass


def import_jax() -> Any:
    try:
        import jax
    except ImportError as error:
        cause = f"reading StableHLO takes JAX's bindings of MLIR ({error}); pip install jax"
        raise MissingJaxError(cause) from None
    return jax


def read_module(data: bytes) -> Module:
    """From StableHLO, or from VHLO, which is its portable form."""
    import_jax()
    from jax.interpreters.mlir import make_ir_context
    from jaxlib.mlir import ir

    with make_ir_context() as context:
        try:
            parsed = _parse(context, data)
            reader = _Reader(ir)
            module = reader.module(parsed)
            if any(x.startswith("chlo.") for x in reader.names - _DIRECT_CHLO):
                module = _Reader(ir).module(_after(_CHLO_PASSES, parsed))
        except ir.MLIRError as error:
            raise HloError(_diagnosis(error)) from None
    return module


def _parse(context: Any, data: bytes) -> Any:
    from jaxlib.mlir import ir
    from jaxlib.mlir.dialects import stablehlo

    module = ir.Module.parse(data, context)
    if any(x.operation.name.startswith("vhlo.") for x in module.body.operations):
        try:
            return stablehlo.deserialize_portable_artifact(context, data)
        except ValueError as error:
            raise HloError(f"the VHLO cannot be read as StableHLO: {error}") from None
    return module


def _after(passes: str, module: Any) -> Any:
    from jaxlib.mlir import passmanager

    _register_passes()
    passmanager.PassManager.parse(passes).run(module.operation)
    return module


@functools.cache
def _register_passes() -> None:
    from jaxlib.mlir.dialects import stablehlo

    stablehlo.register_stablehlo_passes()


def _diagnosis(error: Any) -> str:
    first = next(iter(error.error_diagnostics), None)
    if first is None:
        return str(error).partition("\n")[0]
    line = re.match(r'loc\("-":([1-9]\d*)', str(first.location))
    place = f"line {line[1]}" if line else "the module is damaged, invalid or too new"
    return f"{place}: {first.message[:400]}"


class _Reader:
    def __init__(self, ir: Any) -> None:
        from jaxlib.mlir.dialects import stablehlo

        self.ir, self.stablehlo = ir, stablehlo
        self.values: dict[Any, Value] = {}
        self.names: set[str] = set()
        self.shape = functools.cache(self._shape)
        self.attribute = functools.cache(self._attribute)

    def module(self, module: Any) -> Module:
        functions = {
            x.attributes["sym_name"].value: self._block(x.regions[0], 0)
            for x in module.body.operations
            if x.operation.name == "func.func" and len(x.regions[0].blocks)
        }
        attributes = self._attributes(module.operation)
        return Module(attributes.get("sym_name", "main"), attributes, functions)

    def _attributes(self, op: Any) -> dict[str, Any]:
        try:
            return {key: self.attribute(value) for key, value in op.attributes.items()}
        except TypeError:  # The bindings cannot give a complex array, and no rule reads one.
            return {}

    def _block(self, region: Any, depth: int) -> Block:
        require_within(MAX_NESTING, depth, "regions are nested {} deep")
        if len(region.blocks) != 1 or not len(region.blocks[0].operations):
            raise UnsupportedError("a region must be one block that returns")
        block = region.blocks[0]
        arguments = list(map(self._define, block.arguments))
        *operations, last = (self._operation(x.operation, depth) for x in block.operations)
        return Block(arguments, operations, last.operands)

    def _define(self, value: Any) -> Value:
        kind = value.type
        self.values[value] = Value(self.shape(kind), type(kind) is not self.ir.UnrankedTensorType)
        return self.values[value]

    def _operation(self, op: Any, depth: int) -> Operation:
        self.names.add(name := op.name)
        results = list(map(self._define, op.results))
        if name.endswith(".constant"):
            attributes = {"value": self._constant(op, results[0].shape)}
        else:
            attributes = self._attributes(op)
        operands = [self.values[x] for x in op.operands]
        regions = [self._block(region, depth + 1) for region in op.regions]
        return Operation(name, operands, results, attributes, regions, self._source(op))

    def _source(self, op: Any) -> Source:
        ir, place, name = self.ir, op.location, ""
        while isinstance(place, (ir.NameLoc, ir.CallSiteLoc)):
            if isinstance(place, ir.NameLoc):
                name, place = name or place.name_str, place.child_loc
            else:
                name, place = name or op.name, place.callee
        if isinstance(place, ir.FileLineColLoc) and place.filename != "-":
            return Source(op.name, name, place.filename, place.start_line)
        return Source(op.name, name, line=getattr(place, "start_line", 0))

    def _shape(self, kind: Any) -> Shape:
        ir = self.ir
        if self.stablehlo.TokenType.isinstance(kind):
            return TOKEN
        if isinstance(kind, ir.TupleType):
            return Shape.tuple_of(self.shape(kind.get_type(i)) for i in range(kind.num_types))
        if not isinstance(kind, (ir.RankedTensorType, ir.UnrankedTensorType)):
            return Shape(_dtype(str(kind)))
        dtype = _dtype(str(kind.element_type))
        if isinstance(kind, ir.UnrankedTensorType):
            return Shape(dtype)
        bounds = [-1] * kind.rank
        if kind.encoding is not None:
            if not self.stablehlo.TypeExtensions.isinstance(kind.encoding):
                raise UnsupportedError(f"the type {shown(str(kind))} is not supported")
            bounds = self.stablehlo.TypeExtensions(kind.encoding).bounds
        sizes = (
            size if size >= 0 else dims.new_size(upper=bound) if bound >= 0 else dims.new_size()
            for size, bound in zip(kind.shape, bounds, strict=True)
        )
        return Shape.array(dtype, sizes)

    def _attribute(self, x: Any) -> Any:
        """None for one that no result depends on."""
        ir = self.ir
        if isinstance(x, (ir.BoolAttr, ir.IntegerAttr, ir.FloatAttr, ir.FlatSymbolRefAttr)):
            return x.value
        if isinstance(x, ir.StringAttr):
            return x.value_bytes.decode(errors="replace")
        if isinstance(x, (ir.DenseI64ArrayAttr, ir.DenseBoolArrayAttr)):
            return tuple(x)
        if isinstance(x, ir.DenseIntElementsAttr):
            return tuple(x[i] for i in range(len(x)))
        if isinstance(x, ir.ArrayAttr):
            return tuple(map(self.attribute, x))
        if isinstance(x, ir.DictAttr):
            return {item.name: self.attribute(item.attr) for item in x}
        for name in (*_ENUMS.split(), *_NUMBERS):
            if (kind := getattr(self.stablehlo, name)).isinstance(x):
                if name not in _NUMBERS:
                    return kind(x).value
                record, fields = _NUMBERS[name]
                found = (getattr(kind(x), field) for field in fields.split())
                return record(*(tuple(y) if isinstance(y, list) else y for y in found))
        return None

    def _constant(self, op: Any, shape: Shape) -> np.ndarray:
        """A scalar where all elements are the same."""
        value = op.attributes["value"] if shape.dtype in _BUFFER_TYPES else None
        if isinstance(value, self.ir.DenseElementsAttr) and shape.size:
            view = np.asarray(memoryview(value)).view(shape.dtype)
            array = np.array(view.flat[0] if value.is_splat else view)
        else:
            array = _printed_elements(op.get_asm(use_local_scope=True), shape)
        array.flags.writeable = False
        return array


def _dtype(text: str) -> dtypes.DType:
    name = _TYPE_NAMES.get(text) or re.sub(r"^s?i", "s", re.sub(r"^ui", "u", text.lower()))
    if name not in dtypes.BY_NAME:
        raise UnsupportedError(f"the type {shown(text)} is not supported")
    return dtypes.BY_NAME[name]


def _printed_elements(text: str, shape: Shape) -> np.ndarray:
    """The bindings give no buffer of other types. MLIR prints many as bytes, and few as numbers."""
    if not (found := re.search(r'\bdense<(?:"0x(\w*)"|([^<>]*))>', text)):
        raise UnsupportedError(f"the constant {shown(text)} does not list its elements")
    part = dtypes.real_of(shape.dtype)

    def element(word: str) -> bytes:
        if word.startswith("0x"):
            return int(word, 16).to_bytes(part.itemsize, "little")
        return np.array(float(word) if dtypes.is_float(part) else int(word), part).tobytes()

    if found[1] is None:
        data = b"".join(map(element, re.findall(r"[-+.\w]+", found[2])))
    else:
        data = bytes.fromhex(found[1])
    array = np.frombuffer(data, shape.dtype)
    return array.reshape(() if array.size == 1 else shape.static_dims)
