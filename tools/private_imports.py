"""An import-linter contract. Its own see an external package as one module, with no parts."""

import ast
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from importlinter import Contract, ContractCheck, fields, output


class PrivateImports(Contract):
    allowed_in = fields.StringField()
    private_modules = fields.SetField(subfield=fields.StringField())

    def check(self, graph: Any, verbose: bool, **_: Any) -> ContractCheck:
        private = tuple(f"{name}." for name in self.private_modules)
        packages = {name.partition(".")[0] for name in private} & graph.modules
        importers = {x for name in packages for x in graph.find_modules_that_directly_import(name)}
        found = [
            f"{module} imports {name} (l.{line})"
            for module in sorted(importers)
            if not f"{module}.".startswith(f"{self.allowed_in}.")
            for line, name in _imports(module)
            if f"{name}.".startswith(private)
        ]
        return ContractCheck(kept=not found, metadata={"found": found})

    def render_broken_contract(self, check: ContractCheck) -> None:
        for line in check.metadata["found"]:
            output.print_error(line)


def _imports(module: str) -> Iterator[tuple[int, str]]:
    path = Path(*module.split("."))
    file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from ((node.lineno, prefix + alias.name) for alias in node.names)
