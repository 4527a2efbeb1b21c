"""Loop nests and scalar expressions, shared by the backends."""

from tf2hlo.xla.codegen import (  # They register rules.
    contraction_rules,
    element_rules,
    random_rules,
    reduction_rules,
)
