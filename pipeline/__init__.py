"""Readers, counting and the Beam transforms."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .cleaning.split import SplitRecords
    from .frames import scan_table
    from .transforms.monitor import MonitorSources

__all__ = ["MonitorSources", "SplitRecords", "scan_table"]

_MODULES = {
    "MonitorSources": ".transforms.monitor",
    "SplitRecords": ".cleaning.split",
    "scan_table": ".frames",
}


def __getattr__(name: str) -> Any:
    """Importing Beam takes a second, which only those who use it should pay."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name], __name__), name)
