"""Which function builds which target."""

import dataclasses
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.builder import XlaBuilder, XlaOp
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.errors import HloError, UnsupportedError
from tf2hlo.xla.ir.scanner import shown, unquote
from tf2hlo.xla.ir.shape import Shape

Build = Callable[..., Sequence[XlaOp]]
B = TypeVar("B", bound=Build)
_TARGETS: dict[str, Build] = {}
# A routine has one name here, whatever its element type and its vendor.
_VARIANT = re.compile(r"^lapack_[sdcz](?=\w+_ffi$)|^(?:cu|hip)(?=solver_|sparse_|hybrid_|_)")
_SETTING = re.compile(r"\b(\w++) = (true|false|-?\d{1,20})(?![\w.])")
STATEFUL = (
    "these random numbers come from XLA's own state, which the file does not hold; use stateless"
    " random ops, or load the model itself"
)
_CALLBACK = re.compile(r"xla_(ffi_)?\w*python_\w+_callback")


@dataclasses.dataclass
class CustomCall:
    """`config` holds the named settings. Those of XLA's own targets are named by their places."""

    builder: XlaBuilder
    target: str
    results: Sequence[Shape]
    config: Mapping[str, Any]
    callees: Sequence[Computation]

    def setting(self, name: str) -> int:
        if not isinstance(value := self.config.get(name), int):
            raise HloError(f"{self.target} needs the setting {name}")
        return value

    def letter(self, name: str, choices: str) -> str:
        """LAPACK's options are characters."""
        for choice in choices:
            if ord(choice) == self.setting(name):
                return choice
        raise HloError(f"the {name} of {self.target} must be one of {', '.join(choices)}")

    def reads_lower(self) -> bool:
        if "uplo" in self.config:
            return self.letter("uplo", "LU") == "L"
        return bool(self.setting("lower"))

    def result(self, index: int, least_rank: int = 0) -> Shape:
        shape = self.results[index] if index < len(self.results) else None
        if shape is None or shape.is_tuple or shape.rank < least_rank:
            raise HloError(f"{self.target} cannot give {list(self.results)}")
        return shape

    def unused(self, index: int) -> XlaOp:
        """A result that the routine leaves undefined."""
        return self.builder.full(self.result(index).dims, 0, self.result(index).dtype)

    def require_matrices(self, *operands: XlaOp, square: bool = False) -> None:
        for x in operands:
            if x.rank < 2 or dtypes.kind(x.dtype) not in "fc":
                raise HloError(f"{self.target} needs matrices of floats, not {x.shape}")
            if square:
                self.builder.require_equal(*x.dims[-2:], "a matrix must be square")

    def success(self, matrices: XlaOp) -> XlaOp:
        """LAPACK's `info` for each."""
        return self.builder.full(matrices.dims[:-2], 0, dtypes.S32)


def parse_settings(text: str) -> dict[str, int]:
    """The whole numbers in `{uplo = 76 : ui8, left = true}`, or in `1,1,15,0.000001`."""
    text = unquote(text) if text.startswith('"') else text
    found = _SETTING.findall(text) or list(enumerate(text.split(",")))
    numbers = ((name, {"true": "1", "false": "0"}.get(value, value)) for name, value in found)
    return {str(name): int(x) for name, x in numbers if re.fullmatch(r"-?[0-9]{1,20}", x)}


def custom_call(*targets: str) -> Callable[[B], B]:
    """Registers `build(call, *operands)`. `lapack_` stands for each type, `gpu` for a vendor."""

    def register(build: B) -> B:
        _TARGETS.update(dict.fromkeys(targets, build))
        return build

    return register


def build_custom_call(call: CustomCall, operands: Sequence[XlaOp]) -> list[XlaOp]:
    name = _VARIANT.sub(lambda m: "lapack_" if m[0][0] == "l" else "gpu", call.target)
    if name not in _TARGETS:
        why = ", since it calls Python" if _CALLBACK.fullmatch(name) else ""
        why = f": {STATEFUL}" if name == "GetRngSeed" else why
        raise UnsupportedError(f"the custom-call {shown(call.target)} is not supported{why}")
    try:
        inspect.signature(_TARGETS[name]).bind(call, *operands)
    except TypeError:
        raise HloError(f"{call.target} does not take {len(operands)} operands") from None
    results = list(_TARGETS[name](call, *operands))
    if len(results) != len(call.results):
        raise HloError(f"{call.target} has {len(results)} results, not {len(call.results)}")
    return results
