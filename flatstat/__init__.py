"""Flat profiles with percentiles from GPU and HPC traces. Only the names in `__all__` are public."""

import importlib
from typing import TYPE_CHECKING

from flatstat._model.errors import DataLossWarning, FlatstatError, UsageError
from flatstat._model.notices import Notice

__all__ = [
    "Comparison",
    "DataLossWarning",
    "FlatstatError",
    "KeyTable",
    "Notice",
    "Profile",
    "Report",
    "RowReport",
    "Steps",
    "Stragglers",
    "UsageError",
    "compare",
    "keys",
    "profile",
    "read",
    "report",
    "show",
    "steps",
    "stragglers",
]

if TYPE_CHECKING:
    from flatstat._api.compare import Comparison, compare
    from flatstat._api.keys import KeyTable, keys
    from flatstat._api.profile import profile
    from flatstat._api.read import read
    from flatstat._api.report import Report, report
    from flatstat._api.results import Profile
    from flatstat._api.show import RowReport, show
    from flatstat._api.steps import Steps, steps
    from flatstat._api.stragglers import Stragglers, stragglers
else:
    # Imported on first use, so that the command can set up numpy before it is loaded.
    _HOMES = {"Comparison": "compare", "KeyTable": "keys", "Profile": "results", "RowReport": "show"}

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return importlib.import_module("importlib.metadata").version(__name__)
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"flatstat._api.{_HOMES.get(name, name.lower())}"), name)

    def __dir__() -> list[str]:
        return __all__
