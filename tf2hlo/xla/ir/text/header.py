"""The module's first line: its name, format version, precision, sizes and aliases."""

import math
import re
from collections.abc import Iterator, Mapping

from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.computation import PRECISIONS, Computation, HloModule
from tf2hlo.xla.ir.dims import Bound, Symbol
from tf2hlo.xla.ir.errors import HloError
from tf2hlo.xla.ir.scanner import inside, key_values, parse_int, shown, split, unquote
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.ir.text import FORMAT_VERSION, PRECISION_KEY, VERSION_KEY
from tf2hlo.xla.ir.text.values import braced

Path = tuple[int, ...]
_KEYWORDS = {"ENTRY", "HloModule", "ROOT", "false", "inf", "nan", "true", *dtypes.BY_NAME}
_KEYWORDS |= {"manual", "maximal", "replicated", "token", "tuple", "unknown", "unreduced"}


def plain_name(name: str) -> str:
    """A name that XLA reads as one. A plain name stays as it is."""
    name = re.sub(r"[^A-Za-z0-9_]", "_", name)
    return name if re.match(r"[A-Za-z_]", name) and name not in _KEYWORDS else f"_{name}"


def leaf_paths(shape: Shape, prefix: Path = ()) -> Iterator[Path]:
    """The tuple indices that lead to each array, depth first."""
    if shape.elements is None:
        yield prefix
    for index, element in enumerate(shape.elements or ()):
        yield from leaf_paths(element, (*prefix, index))


def alias_paths(entry: Computation) -> tuple[list[Path], list[Path]]:
    """Those of the results, and those of the arguments, which start with a parameter's number."""
    arguments = Shape.tuple_of(x.shape for x in entry.parameters)
    return list(leaf_paths(entry.root.shape)), list(leaf_paths(arguments))


def settings_of(module: HloModule) -> dict[str, str]:
    """What XLA keeps for us as the module's frontend attributes."""
    precision = {} if module.precision == "highest" else {PRECISION_KEY: module.precision}
    return {VERSION_KEY: str(FORMAT_VERSION)} | precision


def header_to_text(module: HloModule, symbols: Mapping[Symbol, str]) -> str:
    parts = [f"HloModule {plain_name(module.name)}"]
    if module.aliases:
        results, arguments = alias_paths(module.entry)
        aliases = (
            f"{braced(map(str, results[result]))}: ({number}, {braced(map(str, path))}, may-alias)"
            for result, argument in sorted(module.aliases.items())
            for number, *path in [arguments[argument]]
        )
        parts.append(f"input_output_alias={braced(aliases, ', ')}")
    settings = (f'{key}="{value}"' for key, value in settings_of(module).items())
    parts.append(f"frontend_attributes={braced(settings)}")
    if symbols:
        ranges = (f"{name}=[{symbol.lower},{symbol.upper}]" for symbol, name in symbols.items())
        parts.append(f"sizes={braced(ranges, ', ')}")
    return ", ".join(parts)


def parse_version(attributes: Mapping[str, str]) -> int | None:
    """None for text that tf2hlo did not print."""
    text = key_values(attributes.get("frontend_attributes", "{}")).get(VERSION_KEY)
    version = None if text is None else parse_int(unquote(text))
    if version is not None and version > FORMAT_VERSION:
        raise HloError(
            f"the module has format {version}, and this tf2hlo reads up to {FORMAT_VERSION};"
            " upgrade tf2hlo"
        )
    return version


def parse_precision(attributes: Mapping[str, str]) -> str:
    text = key_values(attributes.get("frontend_attributes", "{}")).get(PRECISION_KEY)
    precision = "highest" if text is None else unquote(text)
    if precision not in PRECISIONS:
        raise HloError(f"the precision {shown(precision)} is not one of {', '.join(PRECISIONS)}")
    return precision


def parse_symbols(text: str) -> dict[str, Symbol]:
    symbols = {}
    for name, _, ends in (piece.partition("=") for piece in split(inside(text))):
        bounds = list(map(_parse_bound, split(inside(ends.strip(), "[]"))))
        if len(bounds) != 2 or math.inf in (bounds[0], -bounds[1]) or name in symbols:
            raise HloError(f"the size {shown(name)} needs one declaration, as name=[lower,upper]")
        if bounds[0] > bounds[1]:
            raise HloError(f"the size {shown(name)} has no value within its bounds")
        symbols[name] = Symbol(name, bounds[0], bounds[1])
    return symbols


def _parse_bound(text: str) -> Bound:
    return float(text) if text in ("inf", "-inf") else parse_int(text)


def parse_aliases(text: str, entry: Computation) -> dict[int, int]:
    results, arguments = ({p: i for i, p in enumerate(paths)} for paths in alias_paths(entry))
    aliases = {}
    for piece in split(inside(text)):
        result, _, target = (part.strip() for part in piece.partition(":"))
        number, path, *_ = [*split(inside(target, "()")), "", ""]
        written, overwritten = _parse_path(result), (parse_int(number), *_parse_path(path))
        if written not in results or overwritten not in arguments:
            raise HloError(f"the alias {shown(piece)} does not name two arrays")
        aliases[results[written]] = arguments[overwritten]
    return aliases


def _parse_path(text: str) -> Path:
    return tuple(map(parse_int, split(inside(text))))
