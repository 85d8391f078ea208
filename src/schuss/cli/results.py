"""What the commands print: for people as aligned text, for scripts as JSON and CSV."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from schuss.cli.terminal import printable

if TYPE_CHECKING:
    import numpy as np
    import polars as pl

    from schuss.model.fitted import Model
    from schuss.model.scores import Comparison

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
    parts.append(_aligned(about, indent=""))
    if training.test:
        title = f"Scores on {training.test.rows:,} test rows, taken {printable(training.split)}"
        parts.append(scores_as_text(training.test, title))
    else:
        parts.append("No rows were kept back, so there are no scores.")
    return "\n\n".join(parts)


def training_as_json(model: "Model", path: str) -> str:
    training, test = model.training, model.training.test
    result = {
        "target": model.target,
        "task": model.task,
        "classes": model.classes,
        "positive": model.positive,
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
    }
    if hasattr(model.learner, "summary"):
        result["coefficients"] = model.summary().to_dicts()
    return as_json(result)


def scores_as_text(comparison: "Comparison", title: str) -> str:
    def line(name: str, ours: str, baseline: str) -> tuple[str, str]:
        return name, f"{ours:>12}  {baseline:>12}"

    lines = [line("", "model", "baseline")]
    for key, value in comparison.scores.items():
        name = _SCORE_NAMES.get(key, key.replace("_", " "))
        lines.append(line(name, _number(value), _number(comparison.baseline[key])))
    guess = "mean" if "rmse" in comparison.scores else "class shares"
    return f"{title}\n{_aligned(lines)}\nThe baseline always predicts the training rows' {guess}."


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
        labels = pl.Series(name, values.tolist(), pl.String)
        return labels.replace({label: spell_text(label) for label in labels.unique()})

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
    return None if isinstance(node, float) and not math.isfinite(node) else node
