"""The user's own layers and functions, from the modules that the user names."""

import contextlib
import importlib
import importlib.machinery
import importlib.util
import inspect
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from tf2hlo.model.files import ModelError, PathLike

Module = PathLike | ModuleType
CustomObjects = Module | Sequence[Module] | Mapping[str, Any]

_LIBRARIES = ("keras", "tf_keras", "tensorflow")


def find_custom_objects(given: CustomObjects | None) -> dict[str, Any]:
    """By the names that a Keras file knows them by."""
    if given is None or isinstance(given, Mapping):
        return dict(given or {})
    found: dict[str, Any] = {}
    for each in [given] if isinstance(given, str | os.PathLike | ModuleType) else given:
        module = each if isinstance(each, ModuleType) else _import(os.fspath(each))
        for value in _offered(module):
            if found.setdefault(value.__name__, value) is not value:
                first = found[value.__name__].__module__
                raise ModelError(
                    f"both {first} and {value.__module__} define {value.__name__!r}; name only one"
                )
    return found


def _offered(module: ModuleType) -> Iterator[Any]:
    """A file may call any of these, so what the module merely imports for itself is left out."""
    for value in vars(module).values():
        if inspect.isclass(value) and hasattr(value, "from_config"):
            is_offered = _package(value.__module__) not in _LIBRARIES
        elif inspect.isroutine(value) and getattr(value, "__name__", "").isidentifier():
            is_offered = _package(getattr(value, "__module__", None)) == _package(module.__name__)
        else:
            is_offered = False
        if is_offered:
            yield value


def _package(module: str | None) -> str:
    return (module or "").partition(".")[0]


def _import(name: str) -> ModuleType:
    """As `python` would find it, given as a script or after `-m`."""
    path = Path(name)
    if path.is_dir():
        with _importing(name, path.resolve().parent):
            return importlib.import_module(path.resolve().name)
    if path.suffix.lower() != ".py" and os.sep not in name:
        with _importing(name, Path.cwd()):
            return importlib.import_module(name)
    with _importing(name, path.absolute().parent):
        return _run_file(path.absolute())


def _run_file(path: Path) -> ModuleType:
    name = path.stem.replace(".", "_")
    while name in sys.modules:
        if getattr(sys.modules[name], "__file__", None) == str(path):
            return sys.modules[name]
        name += "_"
    loader = importlib.machinery.SourceFileLoader(name, str(path))
    spec = importlib.util.spec_from_loader(name, loader)
    assert spec is not None
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    try:
        loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


@contextlib.contextmanager
def _importing(name: str, folder: Path) -> Iterator[None]:
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        yield
    except (Exception, SystemExit) as error:  # A script may parse its arguments, and give up.
        raise ModelError(f"cannot import {name}: {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(str(folder))
