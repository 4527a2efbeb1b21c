"""XLA's text form, in both directions. docs/hlo.md describes what we add to it."""

FORMAT_VERSION = 1
VERSION_KEY = "tf2hlo_format"
PRECISION_KEY = "tf2hlo_precision"
STRETCH_KEY = "tf2hlo_stretches"
