"""The features that `train` would choose, written out for the user to edit."""

from typing import Any

from schuss.features import fit_features
from schuss.model.recipes import choose_recipe
from schuss.workflow.preparation import Roles, prepare


def features_as_toml(data: Any, roles: Roles, model: str, **choices: Any) -> str:
    """`choices` are those of `prepare`."""
    prepared = prepare(data, roles, **choices)
    return fit_features(
        prepared.frame,
        prepared.schema,
        prepared.train_rows,
        specs=roles.specs,
        learner=choose_recipe(model).features,
        columns=prepared.candidates,
    ).to_toml()
