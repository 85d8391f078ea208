"""What the commands print: for people as aligned text, for scripts as JSON and CSV."""

import json
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from schuss.cli.terminal import printable

if TYPE_CHECKING:
    import numpy as np
    import polars as pl

    from schuss.model.fitted import Model
    from schuss.model.scores import Comparison
    from schuss.workflow.comparing import CrossValidation

_WIDEST_NAME = 32
_SCORE_NAMES = {
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R2",
    "auc": "AUC",
    "f1": "F1",
    "top_decile_lift": "top-decile lift",
}


def training_as_text(model: "Model") -> str:
    training = model.training
    columns = [(printable(column.column), printable(column.text)) for column in training.columns]
    parts = ["Columns\n" + _aligned(columns)]
    if hasattr(model.learner, "summary"):
        parts.append(str(model.summary()))
    again = " again after the test," if training.refit else ""
    about = [
        ("Target", printable(model.inputs.target.description)),
        (
            "Model",
            f"{printable(model.learner.description)}, trained{again} on {training.rows:,} rows",
        ),
    ]
    if adjusted := model.adjustments.description:
        about.append(("Output", adjusted))
    if tuning := training.tuning:
        flags = " ".join(f"--set {name}={value}" for name, value in tuning["settings"].items())
        best = f"the best of {len(tuning['trials'])} trials has {flags or 'the default settings'}"
        about.append(("Tuning", printable(best)))
    parts.append(_aligned(about, indent=""))
    if training.test:
        title = f"Scores on {training.test.rows:,} test rows, taken {printable(training.split)}"
        parts.append(scores_as_text(training.test, title))
    else:
        parts.append("No rows were kept back, so there are no scores.")
    parts += [f"Warning: {printable(warning)}" for warning in training.warnings]
    return "\n\n".join(parts)


def training_as_json(model: "Model", path: str) -> str:
    training, test = model.training, model.training.test
    result = {
        "target": model.target,
        "task": model.task,
        "classes": model.classes,
        "positive": model.positive,
        "threshold": model.threshold,
        "model": model.learner.description,
        "file": path,
        "seed": training.seed,
        "split": training.split,
        "refit": training.refit,
        "train_rows": training.rows,
        "test_rows": test.rows if test else 0,
        "unused_rows": training.unused_rows,
        "scores": model.scores,
        "baseline": test.baseline if test else {},
        "columns": [asdict(column) for column in training.columns],
        "warnings": training.warnings,
    }
    if training.tuning:
        result["tuning"] = training.tuning
    if hasattr(model.learner, "summary"):
        result["coefficients"] = model.summary().to_dicts()
    return as_json(result)


def scores_as_text(comparison: "Comparison", title: str) -> str:
    table = as_table({"model": comparison.scores, "baseline": comparison.baseline})
    guess = "mean" if "rmse" in comparison.scores else "class shares"
    return f"{title}\n{table}\nThe baseline always predicts the training rows' {guess}."


def folds_as_text(result: "CrossValidation") -> str:
    columns = {"mean": result.scores, "deviation": result.deviations, "baseline": result.baseline}
    title = f"Scores over {len(result.folds)} folds, taken {printable(result.split)}"
    return f"{title}\n{as_table(columns)}"


def folds_as_json(result: "CrossValidation") -> str:
    summaries = {key: getattr(result, key) for key in ("scores", "deviations", "baseline")}
    return as_json(summaries | asdict(result))


def as_table(columns: dict[str, dict[str, float]]) -> str:
    """A line for each score."""

    def line(name: str, cells: Iterable[str]) -> tuple[str, str]:
        return _SCORE_NAMES.get(name, name.replace("_", " ")), "  ".join(f"{c:>12}" for c in cells)

    keys = next(iter(columns.values()))
    lines = [line(key, (_number(scores[key]) for scores in columns.values())) for key in keys]
    return _aligned([line("", columns), *lines])


def as_json(result: Any) -> str:
    return json.dumps(_without_nan(result), indent=2, allow_nan=False)


def predictions_as_frame(
    columns: "dict[str, np.ndarray]", spell_booleans: bool, spell_text: Callable[[str], str]
) -> "pl.DataFrame":
    import polars as pl

    def series(name: str, values: "np.ndarray") -> pl.Series:
        if values.dtype == bool and spell_booleans:  # as in the names of the other columns
            values = values.astype(str).astype(object)
        if values.dtype != object:
            return pl.Series(spell_text(name), values)
        cells = pl.Series(spell_text(name), values.tolist())
        if cells.dtype != pl.String or spell_text is str:
            return cells
        return cells.replace({text: spell_text(text) for text in cells.drop_nulls().unique()})

    return pl.DataFrame([series(name, values) for name, values in columns.items()])


def _aligned(pairs: Sequence[tuple[str, str]], indent: str = "  ") -> str:
    width = min(max(len(name) for name, _ in pairs), _WIDEST_NAME)
    return "\n".join(f"{indent}{name:<{width}}  {text}" for name, text in pairs)


def _number(value: float) -> str:
    if math.isnan(value):
        return "undefined"
    if value and not 1e-3 <= abs(value) < 1e9:
        return f"{value:.3g}"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4f}"


def _without_nan(node: Any) -> Any:
    """JSON has no NaN, so an undefined score is null."""
    if isinstance(node, dict):
        return {key: _without_nan(value) for key, value in node.items()}
    if isinstance(node, list):
        return [_without_nan(value) for value in node]
    return None if isinstance(node, float) and not math.isfinite(node) else node
