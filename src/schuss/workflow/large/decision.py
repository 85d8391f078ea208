"""Whether `train` reads its table at once or in pieces, and what cannot be done in pieces."""

from collections.abc import Mapping
from typing import Any

from schuss.errors import SchussError
from schuss.executors import Executor
from schuss.features.naming import name_of
from schuss.memory import Memory
from schuss.model import linear
from schuss.model.pieces import looks_back, too_large
from schuss.tables import fits, source_files
from schuss.tables.pieces import are_files
from schuss.workflow.columns import Roles

ESTIMATORS = ("LinearRegression", "Ridge", "Lasso", "ElasticNet")
_THROUGH_THE_CLIENT = "500MB"  # one file that fits in this budget is not worth dividing


def is_large(arguments: Mapping[str, Any], roles: Roles, executor: Executor) -> bool:
    def all_fit(memory: Memory) -> bool:
        return all(fits(arguments[name], memory) for name in ("data", "test_data"))

    if all_fit(arguments["memory"]):
        if not executor.is_remote or not are_files(data := arguments["data"]):
            return False
        has_partitions = len(source_files(data)) > 1 or not all_fit(_THROUGH_THE_CLIENT)
        return has_partitions and not _obstacle(arguments, roles)
    if obstacle := _obstacle(arguments, roles):
        raise obstacle
    return True


def _obstacle(arguments: Mapping[str, Any], roles: Roles) -> SchussError | None:
    model, memory, loss = arguments["model"], arguments["memory"], arguments["loss"]
    for feature in (part for spec in roles.specs for part in spec.walk() if part.looks_back):
        return looks_back(name_of(feature), memory)
    if not isinstance(model, str):
        if linear.is_linear(model) and (name := type(model).__name__) not in ESTIMATORS:
            others = f"use the model 'linear', or one of {', '.join(ESTIMATORS)}"
            return too_large(f"{name} cannot learn in passes", memory, others)
    elif model == "knn":
        return too_large("The model 'knn' keeps every training row", memory, "use another model")
    elif model == "linear" and (arguments["quantile"] or loss not in (None, "squared")):
        what = f"A linear model with the {loss or 'quantile'} loss cannot learn in passes"
        return too_large(what, memory, "use the model 'net' with that loss")
    return None
