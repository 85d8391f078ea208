"""Schuss takes a raw table to a trained model, at the limit of the CPU."""

import importlib
from typing import TYPE_CHECKING, Any

from schuss.errors import RowError, SchussError
from schuss.tables import read_table, write_table

if TYPE_CHECKING:
    from schuss.model.fitted import Model, load
    from schuss.model.segments import Segments
    from schuss.workflow.comparing import compare, cross_validate
    from schuss.workflow.components import components
    from schuss.workflow.describing import describe
    from schuss.workflow.feature_choice import choose_features
    from schuss.workflow.segments import segment
    from schuss.workflow.similar import similar
    from schuss.workflow.training import train
    from schuss.workflow.tuning import tune

__all__ = [
    "Model",
    "RowError",
    "SchussError",
    "Segments",
    "choose_features",
    "compare",
    "components",
    "cross_validate",
    "describe",
    "load",
    "read_table",
    "segment",
    "similar",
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
    "describe": "workflow.describing",
    "choose_features": "workflow.feature_choice",
    "segment": "workflow.segments",
    "Segments": "model.segments",
    "components": "workflow.components",
    "similar": "workflow.similar",
}
_SUBMODULES = (
    "estimators",
    "export",
    "features",
    "metrics",
    "nn",
    "plots",
    "report",
    "rl",
    "serve",
)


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
