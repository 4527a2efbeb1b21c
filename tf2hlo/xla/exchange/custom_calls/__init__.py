"""The custom calls that XLA and JAX write, in our instructions. HLO and StableHLO share them."""

from tf2hlo.xla.exchange.custom_calls import (
    decompositions,
    markers,
    reflections,
    selection,
    solves,
    spectra,
)
from tf2hlo.xla.exchange.custom_calls.table import CustomCall, build_custom_call, parse_settings

__all__ = ["CustomCall", "build_custom_call", "parse_settings"]
