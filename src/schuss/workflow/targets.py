"""Deciding from the target column what is to be learned: numbers, two classes or many."""

from dataclasses import replace

import polars as pl

from schuss.errors import SchussError, did_you_mean
from schuss.model.target import Label, Target
from schuss.tables import Column
from schuss.tables.names import fold

TASKS = ("regression", "classification", "binary", "multiclass")
MOST_CLASSES = 1_000
_MOST_INFERRED_CLASSES = 20
_YES = frozenset({"yes", "y", "true", "1", "1.0"})
_YES_OR_NO = _YES | {"no", "n", "false", "0", "0.0"}


def choose_target(
    values: pl.Series,
    column: Column,
    task: str | None,
    reason: str,
    positive: object,
    counts: pl.Series | None,
) -> Target:
    """The target for these labels. `reason` says where a given `task` came from.

    With the `counts` of their rows, the labels are distinct and present. Of more than
    `MOST_CLASSES`, some will do.
    """
    name = values.name
    if task is not None and task not in TASKS:
        raise SchussError(
            f"task must be {', '.join(TASKS[:-1])} or {TASKS[-1]}, not {task!r}."
            + did_you_mean(task, TASKS)
        )
    if column.kind == "date":
        raise SchussError(f"The target {name!r} holds dates. Predict a number of days instead.")
    values = present(values)
    distinct, rows = values.n_unique(), len(values) if counts is None else int(counts.sum())
    is_counted = counts is None or distinct <= MOST_CLASSES
    many = f"{distinct:,}" if is_counted else f"over {MOST_CLASSES:,}"
    if distinct < 2:
        held = f"only one value, {values[0]!r}" if distinct else "no values"
        raise SchussError(f"The target {name!r} has {held}, so there is nothing to learn.")
    if task is None:
        task, reason = _infer_task(values, column, distinct, rows, many)
    if task == "regression":
        if column.kind == "text":
            raise SchussError(
                f"Regression needs numbers, but the target {name!r} holds text such as "
                f"{_a_word_in(values)!r}."
            )
        target = Target(name, reason=reason)
    else:
        _check_class_count(values, distinct, rows, many)
        sizes = _class_counts(values, counts, keep_spellings=task == "multiclass")
        target = Target(name, tuple(sorted(sizes)), _usual_positive(sizes), reason)
        if len(sizes) < 2 or (task == "binary" and len(sizes) > 2):
            raise SchussError(f"The target {name!r} needs two classes, but has {len(sizes):,}.")
    if positive is None:
        return target
    if target.task != "binary":
        raise SchussError(
            f"positive (--positive) is for two classes, but {name!r} is a {target.task} target."
        )
    return replace(target, positive=target.label_named(positive, "positive"))


def present(labels: pl.Series) -> pl.Series:
    return labels.filter(labels.is_finite()) if labels.dtype.is_float() else labels.drop_nulls()


def _infer_task(
    values: pl.Series, column: Column, distinct: int, rows: int, many: str
) -> tuple[str, str]:
    if column.kind != "number" or column.codes:
        return "classification", "since it holds labels"
    if distinct == 2:
        return "classification", "since it has two values"
    is_few = distinct <= _MOST_INFERRED_CLASSES and distinct**2 <= rows
    if is_few and (values == values.round()).all():
        return "classification", f"since it holds only {distinct} whole numbers"
    return "regression", f"since it holds {many} different numbers"


def _check_class_count(values: pl.Series, distinct: int, rows: int, many: str) -> None:
    seldom_repeat = distinct > _MOST_INFERRED_CLASSES and 2 * distinct > rows
    if distinct > MOST_CLASSES or seldom_repeat:
        example = "" if values.dtype.is_numeric() else f", such as {_a_word_in(values)!r}"
        raise SchussError(
            f"The target {values.name!r} has {many} different values in {rows:,} "
            f"rows{example}. Classes must repeat, and number {MOST_CLASSES:,} at most. Choose "
            "another target, group its values, or, for numbers, use regression."
        )


def _class_counts(
    values: pl.Series, rows: pl.Series | None, keep_spellings: bool
) -> dict[Label, int]:
    """The rows of each class. Yes, yes and YES are one class, under its commonest spelling."""
    labels = values.alias("label")
    pairs = labels.value_counts() if rows is None else pl.DataFrame([labels, rows.alias("count")])
    counts: dict[Label, int] = dict(pairs.sort("count", "label", descending=[True, False]).rows())
    if keep_spellings or values.dtype != pl.String:
        return counts
    is_yes_or_no = all(fold(str(label)) in _YES_OR_NO for label in counts)
    spellings: dict[str, Label] = {}
    for label in list(counts):
        usual = spellings.setdefault(fold(str(label)), label)
        if usual != label and not is_yes_or_no:
            raise SchussError(
                f"The target {values.name!r} has the labels {usual!r} and {label!r}, which differ "
                "only in letter case or spacing. Spell them alike or, if they are different "
                "classes, set task='multiclass' (--task multiclass)."
            )
        if usual != label:
            counts[usual] += counts.pop(label)
    return counts


def _usual_positive(counts: dict[Label, int]) -> Label | None:
    """Of two classes: yes, true or 1, else the rarer."""
    if len(counts) != 2:
        return None
    return max(counts, key=lambda label: (fold(str(label)) in _YES, -counts[label], label))


def _a_word_in(texts: pl.Series) -> str:
    """A text that is not a number, if there is one, since that is what made the column text."""
    words = texts.filter(texts.cast(pl.Float64, strict=False).is_null())
    return str((words if len(words) else texts)[0])[:60]
