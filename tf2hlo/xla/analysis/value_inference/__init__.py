"""What can be known about values before the run: constants, bounds, and expressions over sizes."""

from tf2hlo.xla.analysis.value_inference.queries import (
    OptionalLiteral,
    ValueInference,
    ValueInferenceMode,
)
