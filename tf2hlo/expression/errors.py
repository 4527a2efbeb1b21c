"""Why a node does not compile."""

from tf2hlo.xla.ir.errors import NO_SOURCE, ErrorCode, Source


class CompileError(Exception):
    """The compiler adds the `source`, and turns it into TF's class of error for the `code`."""

    def __init__(
        self, cause: str, code: ErrorCode = ErrorCode.INVALID_ARGUMENT, source: Source = NO_SOURCE
    ) -> None:
        super().__init__(cause)
        self.cause, self.code, self.source = cause, code, source

    @property
    def is_programs_fault(self) -> bool:
        """Whether TF would fail too, and only when it runs the node."""
        return self.code not in (ErrorCode.UNIMPLEMENTED, ErrorCode.INTERNAL)


class ElementsNeeded(Exception):
    """A node reads a list whose elements were elided."""
