"""`choose_features`: the features that `train` would fit, without a model."""

from typing import Any, Unpack

from schuss.features import Encoder, fit_features
from schuss.tables import ReadOptions
from schuss.workflow.arguments import check_seed
from schuss.workflow.columns import Names, Roles
from schuss.workflow.preparation import TEST_SIZE, TableOptions, prepare


def choose_features(
    data: Any,
    target: str,
    *,
    model: Any = "net",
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
    threads: int | None = None,
    **options: Unpack[ReadOptions],
) -> Encoder:
    """The features that `train` would choose with these arguments, fitted on its training rows.

    Their `to_toml()` is a file to edit and then train with.
    """
    learner = feature_style(model)
    roles = Roles(
        target, weight=weight, time=time, group=group, drop=drop, only=only, features=features
    )
    how = TableOptions(task, split=split, test_size=test_size, seed=check_seed(seed), read=options)
    table = prepare(data, roles, how)
    return fit_features(
        table.frame,
        table.schema,
        table.train_rows,
        specs=table.specs,
        learner=learner,
        columns=table.candidates,
        threads=threads,
    )


def feature_style(model: Any) -> str:
    """The kind of learner that features are made for: "net" or "linear"."""
    if isinstance(model, str) and model == "net":  # the usual case need not load the learners
        return "net"
    from schuss.model.recipes import choose_recipe

    return choose_recipe(model).features
