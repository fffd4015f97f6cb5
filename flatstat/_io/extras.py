"""Imports of optional dependencies."""

import importlib
from types import ModuleType

from flatstat._model.errors import FlatstatError


def require(module: str, extra: str, purpose: str) -> ModuleType:
    """Imports `module`, or says which extra to install for `purpose`."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        remedy = f"in flatstat's source folder, run: pip install '.[{extra}]'"
        raise FlatstatError(f"{purpose} needs the '{extra}' extra ({error}); {remedy}") from error
