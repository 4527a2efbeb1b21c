"""The one message for a release that lacks, or has changed, something that we use."""

import contextlib
import importlib
import traceback
from collections.abc import Iterator
from types import TracebackType
from typing import Any

_TESTED = {"tensorflow": "2.22", "tf_keras": "2.22", "keras": "3.16"}
_OWN_FRAMES = (__package__, "contextlib", "importlib")


class UnsupportedVersionError(ImportError):
    def __init__(self, cause: str, package: str = "tensorflow") -> None:
        version = importlib.import_module(package).__version__
        super().__init__(
            f"tf2hlo does not work with {package} {version}: {cause}. Upgrade tf2hlo,"
            f" or install a tested version: pip install '{package}=={_TESTED[package]}.*'"
        )


def is_tested() -> bool:
    """Whether this is the release of TF whose C++ objects we know the layout of."""
    version: str = importlib.import_module("tensorflow").__version__
    return version.startswith(f"{_TESTED['tensorflow']}.") and "dev" not in version


class version_checked(contextlib.ContextDecorator):
    """Blames the release for a name that is missing here, or a call that no longer fits.

    An error from further down, in TF or in a user's function, passes unchanged.
    """

    def __init__(self, package: str = "tensorflow") -> None:
        self._package = package

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, stack: TracebackType | None) -> None:
        if isinstance(error, (ImportError, AttributeError, TypeError)):
            modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(stack))
            is_ours = all(name.startswith(_OWN_FRAMES) for name in modules)
            if is_ours and not isinstance(error, UnsupportedVersionError):
                raise UnsupportedVersionError(str(error), self._package) from None


def require(owner: Any, *names: str) -> None:
    """For names that are overridden, or used elsewhere, and so would not be missed here."""
    for name in names:
        getattr(owner, name)


def patch(owner: Any, **attributes: Any) -> None:
    """Setting an attribute that has been renamed would silently do nothing."""
    require(owner, *attributes)
    for name, value in attributes.items():
        setattr(owner, name, value)


@contextlib.contextmanager
def patched(owner: Any, **attributes: Any) -> Iterator[None]:
    """Of a class or a module."""
    own = {name: vars(owner)[name] for name in attributes if name in vars(owner)}
    patch(owner, **attributes)
    try:
        yield
    finally:
        for name in attributes:
            setattr(owner, name, own[name]) if name in own else delattr(owner, name)
