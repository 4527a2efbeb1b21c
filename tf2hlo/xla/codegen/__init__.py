"""Loop nests and scalar expressions, shared by the backends."""

from tf2hlo.xla.codegen import contraction, element_rules, fold_rules  # They register rules.
