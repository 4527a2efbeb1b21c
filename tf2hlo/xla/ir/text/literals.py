"""Constants as text. Every bit survives the round trip."""

import base64
import binascii
import math
import re
from collections.abc import Iterator, Sequence

import ml_dtypes
import numpy as np

from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.ir.errors import HloError
from tf2hlo.xla.ir.scanner import inside, parse_float, parse_int, shown, split
from tf2hlo.xla.ir.shape import Shape

_ELEMENT = re.compile(r"(\([^{},]*+,[^{},]*+|[^{},]++)")
_NAN_WITH_PAYLOAD = re.compile(r"(-?nan)\(0x([0-9a-fA-F]{1,16})\)")
_CHUNK = 1 << 16
_TRUTH = {"true": True, "false": False, "1": True, "0": False}


def literal_pieces(array: np.ndarray) -> Iterator[str]:
    """The text, bit by bit: a string for each element takes twenty times the array's memory."""
    if not array.size and math.prod(filter(None, array.shape)) > _CHUNK:
        yield literal_to_base64(array)  # Else each empty row would take its braces.
        return
    if array.size <= _CHUNK:
        yield _nest(_elements_to_text(array.ravel()), array.shape, ", ")
        return
    step = max(_CHUNK // array[0].size, 1)
    for start in range(0, len(array), step):
        yield ", " if start else "{"
        if step == 1:
            yield from literal_pieces(array[start, ...])
        else:
            yield next(literal_pieces(array[start : start + step]))[1:-1]
    yield "}"


def literal_to_base64(array: np.ndarray) -> str:
    """Row-major and little-endian, with a byte for each element that is narrower."""
    return f'"{base64.b64encode(array.tobytes()).decode()}"'


def _nest(texts: list[str], sizes: Sequence[int], comma: str) -> str:
    for axis in reversed(range(len(sizes))):
        size, rows = sizes[axis], range(math.prod(sizes[:axis]))
        texts = [f"{{{comma.join(texts[row * size : (row + 1) * size])}}}" for row in rows]
    return texts[0]


def _elements_to_text(vector: np.ndarray) -> list[str]:
    match dtypes.kind(vector.dtype):
        case "p":
            return ["true" if value else "false" for value in vector.tolist()]
        case "f":
            return _floats_to_text(vector)
        case "c":
            pairs = zip(_floats_to_text(vector.real), _floats_to_text(vector.imag), strict=True)
            return [f"({real}, {imag})" for real, imag in pairs]
    return list(map(str, vector.tolist()))


def _floats_to_text(vector: np.ndarray) -> list[str]:
    with np.errstate(all="ignore"):
        values = vector.astype(np.float64).tolist()
        texts = [f"{value:.6g}" for value in values]
        inexact = np.array(list(map(float, texts))).astype(vector.dtype) != vector
    longer = "" if vector.dtype == dtypes.F64 else ".9g"
    for index in np.flatnonzero(inexact).tolist():
        value = values[index]
        texts[index] = _nan_to_text(vector[index, ...]) if value != value else format(value, longer)
    return ["-0.0" if text == "-0" else text for text in texts]


def _bits(array: np.ndarray) -> np.ndarray:
    return array.view(f"u{array.itemsize}")


def _nan_to_text(nan: np.ndarray) -> str:
    for text in ("nan", "-nan"):
        if _bits(np.array(float(text), nan.dtype)) == _bits(nan):
            return text
    bits = int(_bits(nan))
    sign = "-" if bits >> (8 * nan.itemsize - 1) else ""
    return f"{sign}nan({bits % 2 ** ml_dtypes.finfo(nan.dtype).nmant:#x})"


def parse_literal(text: str, shape: Shape) -> np.ndarray:
    """Reads an array in either form. It is read-only, so a builder need not copy it."""
    text, sizes = text.strip(), shape.static_dims
    if math.prod(filter(None, sizes)) >= 2**56:
        raise HloError(f"a constant of {shape} is too large")
    vector = _from_base64(text, shape) if text.startswith('"') else _from_elements(text, shape)
    vector.flags.writeable = False
    return vector.reshape(sizes)


def _from_base64(text: str, shape: Shape) -> np.ndarray:
    try:
        raw = binascii.a2b_base64(inside(text, '""'), strict_mode=True)
    except ValueError as error:
        raise HloError(f"the constant is not base64: {error}") from None
    if len(raw) != shape.byte_size:
        raise HloError(f"a constant of {shape} has {shape.byte_size} bytes, not {len(raw)}")
    if shape.dtype == dtypes.PRED:
        return np.frombuffer(raw, np.uint8) != 0
    return np.frombuffer(raw, shape.dtype)


def _from_elements(text: str, shape: Shape) -> np.ndarray:
    if "..." in text:
        raise HloError(
            "the constant was elided as {...}; print the module with large constants"
            " (--xla_dump_large_constants), or load its proto"
        )
    pieces = _ELEMENT.split("".join(text.split()))
    texts = pieces[1::2]
    if len(texts) != shape.size:
        raise HloError(f"a constant of {shape} has {shape.size} elements, not {len(texts)}")
    if texts and "_".join(pieces[::2]) != _nest(["_"] * len(texts), shape.static_dims, ","):
        raise HloError(f"the constant's braces do not match {shape}")
    return _parse_elements(texts, shape.dtype)


def _parse_elements(texts: list[str], dtype: DType) -> np.ndarray:
    match dtypes.kind(dtype):
        case "p":
            if wrong := [text for text in texts if text not in _TRUTH]:
                raise HloError(f"expected true or false, found {shown(wrong[0])}")
            return np.array([_TRUTH[text] for text in texts], dtype)
        case "f":
            return _parse_floats(texts, dtype)
        case "c":
            pairs = [split(inside(text, "()")) for text in texts]
            if any(len(pair) != 2 for pair in pairs):
                raise HloError("a complex number is written (real, imaginary)")
            parts = [part for pair in pairs for part in pair]
            return _parse_floats(parts, dtypes.real_of(dtype)).view(dtype)
    values, (lowest, highest) = list(map(parse_int, texts)), dtypes.integer_range(dtype)
    if outside := [value for value in values if not lowest <= value <= highest]:
        raise HloError(f"{outside[0]} is out of range for {dtypes.name(dtype)}")
    return np.array(values, dtype)


def _parse_floats(texts: list[str], dtype: DType) -> np.ndarray:
    values, payloads = [], {}
    for index, text in enumerate(texts):
        if text.endswith(")") and (nan := _NAN_WITH_PAYLOAD.fullmatch(text)):
            text, payloads[index] = nan[1], int(nan[2], 16)
        values.append(parse_float(text))
    with np.errstate(all="ignore"):
        vector = np.array(values, np.float64).astype(dtype)
    for index, payload in payloads.items():
        width = ml_dtypes.finfo(dtype).nmant
        if not 0 < payload < 2**width:
            raise HloError(f"{payload:#x} is not the payload of an {dtypes.name(dtype)} NaN")
        _bits(vector)[index] = int(_bits(vector)[index]) >> width << width | payload
    return vector
