"""Results that several commands print: as aligned text for people, and as JSON for scripts."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from schuss.text import aligned, printable

if TYPE_CHECKING:
    from schuss.features import Decision
    from schuss.model.fitted import Model
    from schuss.model.record import Training
    from schuss.model.scores import Comparison

NO_SCORES = "No rows were kept back, so there are no scores."
COLUMNS_SHOWN = 100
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
    parts = [_columns_as_text(training.columns)]
    if hasattr(model.learner, "summary"):
        parts.append(str(model.summary()))
    trained = "trained again after the test," if training.refit else "trained"
    about = [
        ("Target", model.inputs.target.description),
        ("Model", f"{model.learner.description}, {trained} on {training.rows:,} rows"),
    ]
    if adjusted := model.adjustments.description:
        about.append(("Output", adjusted))
    if tuning := training.tuning:
        flags = [f"--setting {name}={value}" for name, value in tuning["settings"].items()]
        best = " ".join(flags) or "the default settings"
        about.append(("Tuning", f"the best of {len(tuning['trials'])} trials has {best}"))
    parts.append(aligned(about))
    test = training.test
    parts.append(scores_as_text(model, test, scores_title(training, test)) if test else NO_SCORES)
    parts += [f"Warning: {printable(warning)}" for warning in training.warnings]
    return "\n\n".join(parts)


def _columns_as_text(decisions: "Sequence[Decision]") -> str:
    """Of very many, those that were not used come first."""
    if len(decisions) > COLUMNS_SHOWN:
        decisions = sorted(decisions, key=lambda each: each.used)
    shown, rest = decisions[:COLUMNS_SHOWN], decisions[COLUMNS_SHOWN:]
    lines = ["Columns", aligned([("", each.column, each.text) for each in shown])]
    if rest:
        used = sum(each.used for each in rest)
        lines.append(f"  and {len(rest):,} more, of which {used:,} are used; --json lists them all")
    return "\n".join(lines)


def training_as_json(model: "Model", path: str) -> str:
    training = model.training
    result = {
        "target": model.target,
        "task": model.task,
        "classes": model.classes,
        "positive": model.positive,
        "threshold": model.threshold,
        "model": model.learner.description,
        "seed": training.seed,
        **saved_and_scored(model, path),
        "unused_rows": training.unused_rows,
        "columns": decisions_as_dicts(training.columns),
        "warnings": training.warnings,
    }
    if training.tuning:
        result["tuning"] = training.tuning
    if hasattr(model.learner, "summary"):
        result["coefficients"] = model.summary().to_dicts()
    return as_json(result)


def saved_and_scored(model: "Model", path: str) -> dict[str, Any]:
    """The keys of every command that saves a model."""
    training, test = model.training, model.training.test
    return {
        "file": path,
        "split": training.split,
        "refit": training.refit,
        "train_rows": training.rows,
        "test_rows": test.rows if test else 0,
        "scores": model.scores,
        "baseline": test.baseline if test else {},
    }


def decisions_as_dicts(decisions: "Iterable[Decision]") -> list[dict[str, Any]]:
    return [{"column": each.column, "used": each.used, "decision": each.text} for each in decisions]


def scores_title(training: "Training", test: "Comparison") -> str:
    return f"Scores on {test.rows:,} test rows, taken {printable(training.split)}"


def scores_as_text(model: "Model", comparison: "Comparison", title: str) -> str:
    table = score_table({"model": comparison.scores, "baseline": comparison.baseline})
    guess = "mean" if "rmse" in comparison.scores else "class shares"
    lines = [title, table, f"The baseline always predicts the training rows' {guess}."]
    scores = comparison.scores
    if model.task == "binary" and scores["recall"] == 0 and not math.isnan(scores["auc"]):
        lines.append(
            f"At its threshold, the model finds none of the rows of {model.positive!r}. Use its "
            "probabilities, or train with a lower --threshold or with --threshold f1."
        )
    return "\n".join(lines)


def score_table(columns: Mapping[str, Mapping[str, float]]) -> str:
    """A line for each score."""
    lines = [["", "", *columns]]
    for key in next(iter(columns.values())):
        name = _SCORE_NAMES.get(key, key.replace("_", " "))
        lines.append(["", name, *(f"{_score(each[key]):>10}" for each in columns.values())])
    return aligned(lines, right=range(2, 2 + len(columns)))


def as_json(result: Any) -> str:
    return json.dumps(_without_nan(result), indent=2, allow_nan=False)


def _score(value: float) -> str:
    if math.isnan(value):
        return "undefined"
    if value and not 1e-3 <= abs(value) < 1e9:
        return f"{value:.3g}"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4f}"


def _without_nan(node: Any) -> Any:
    """JSON has no NaN, so an undefined score is null."""
    if isinstance(node, dict):
        return {key: _without_nan(value) for key, value in node.items()}
    if isinstance(node, list | tuple):
        return [_without_nan(value) for value in node]
    return None if isinstance(node, float) and not math.isfinite(node) else node
