"""The features that `train` would choose, written out for the user to edit."""

from typing import Any, Unpack

from schuss.features import fit_features
from schuss.model.recipes import choose_recipe
from schuss.tables import ReadOptions
from schuss.workflow.preparation import TEST_SIZE, Names, Roles, prepare


def features_as_toml(
    data: Any,
    target: str,
    *,
    model: str = "net",
    task: str | None = None,
    drop: Names = (),
    only: Names | None = None,
    features: Any = None,
    weight: str | None = None,
    test_size: float = TEST_SIZE,
    split: str | None = None,
    time: str | None = None,
    group: str | None = None,
    seed: int = 0,
    **options: Unpack[ReadOptions],
) -> str:
    """The arguments are those of `train`."""
    learner = choose_recipe(model).features
    roles = Roles.of(target, weight, drop, only, features, time, group)
    table = prepare(
        data, roles, task=task, split=split, test_size=test_size, seed=seed, options=options
    )
    return fit_features(
        table.frame,
        table.schema,
        table.train_rows,
        specs=roles.specs,
        learner=learner,
        columns=table.candidates,
    ).to_toml()
