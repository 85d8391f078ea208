"""Schuss takes a raw table to a trained model, at the limit of the CPU."""

import importlib
from typing import TYPE_CHECKING, Any

from schuss.errors import SchussError
from schuss.tables import read_table, write_table

if TYPE_CHECKING:
    from schuss.model.fitted import Model, load
    from schuss.workflow.comparing import compare, cross_validate
    from schuss.workflow.training import train
    from schuss.workflow.tuning import tune

__all__ = [
    "Model",
    "SchussError",
    "compare",
    "cross_validate",
    "load",
    "read_table",
    "train",
    "tune",
    "write_table",
]

# Imported on first use, so that `import schuss` and `schuss --help` are instant.
_HOMES = {
    "Model": "model.fitted",
    "load": "model.fitted",
    "train": "workflow.training",
    "compare": "workflow.comparing",
    "cross_validate": "workflow.comparing",
    "tune": "workflow.tuning",
}
_SUBMODULES = ("estimators", "features", "metrics", "nn")


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"schuss.{_HOMES[name]}"), name)
    if name in _SUBMODULES:
        return importlib.import_module(f"schuss.{name}")
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("schuss")
    raise AttributeError(f"module 'schuss' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, *_SUBMODULES])
