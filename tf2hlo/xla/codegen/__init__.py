"""Loop nests and scalar expressions, shared by the backends."""
