"""Contracts for import-linter, which `setup.cfg` uses."""

import ast
import collections
import graphlib
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import grimp
from importlinter import Contract, ContractCheck, fields, output
from importlinter.contracts.acyclic_siblings import AcyclicSiblingsContract


class _Listing(Contract):
    def render_broken_contract(self, check: ContractCheck) -> None:
        for line in check.metadata["found"]:
            output.print_error(line)


class PrivateImports(_Listing):
    """The built-in contracts see an external package as one module, with no parts."""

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


class AcyclicSiblings(AcyclicSiblingsContract):
    """Two files of one folder may name each other's types, as an op and its builder must."""

    def check(self, graph: Any, verbose: bool, **others: Any) -> ContractCheck:
        at_run_time = grimp.build_graph(
            "tf2hlo", exclude_type_checking_imports=True, cache_dir=None
        )
        for importer, imported in set(_edges(graph)) - set(_edges(at_run_time)):
            if _folder(importer) == _folder(imported):
                graph.remove_import(importer=importer, imported=imported)
        return super().check(graph, verbose, **others)


class AcyclicFolders(_Listing):
    """Also finds a cycle between a folder's own files and one of its subfolders."""

    layered = fields.SetField(subfield=fields.StringField())  # Each file in these is a layer.

    def check(self, graph: Any, verbose: bool, **_: Any) -> ContractCheck:
        needs: dict[str, dict[str, str]] = collections.defaultdict(dict)
        for edge in _edges(graph):
            user, used = (x if (f := _folder(x)) in self.layered else f for x in edge)
            if user != used:
                needs[user][used] = " -> ".join(edge)
        try:
            graphlib.TopologicalSorter(needs).prepare()
        except graphlib.CycleError as error:
            found = [needs[user][used] for user, used in itertools.pairwise(error.args[1][::-1])]
            return ContractCheck(kept=False, metadata={"found": found})
        return ContractCheck(kept=True)


def _edges(graph: Any) -> list[tuple[str, str]]:
    modules = sorted(graph.modules)
    return [(x, y) for x in modules for y in sorted(graph.find_modules_directly_imported_by(x))]


def _folder(module: str) -> str:
    return module if _path(module).is_dir() else module.rpartition(".")[0] or module


def _path(module: str) -> Path:
    return Path(*module.split("."))


def _imports(module: str) -> Iterator[tuple[int, str]]:
    path = _path(module)
    file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from ((node.lineno, prefix + alias.name) for alias in node.names)
