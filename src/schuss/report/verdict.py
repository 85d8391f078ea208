"""How good a model is against the baseline, in plain words and as a table of scores."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from schuss.model.fitted import Model
from schuss.model.scores import Comparison
from schuss.plots.palette import BLUE
from schuss.report import words
from schuss.report.charts import Bar, bar_list
from schuss.text import counted

_FEW_ROWS = 100
# The least share of the baseline's error that a model must remove, for each verdict.
_GRADES = [
    (0.5, "Far better than guessing", "good"),
    (0.1, "Better than guessing", "good"),
    (0.02, "Only a little better than guessing", "fair"),
    (-math.inf, "No better than guessing", "poor"),
]


class Line(NamedTuple):
    name: str
    values: list[str]
    meaning: str


@dataclass(frozen=True)
class ScoreTable:
    headings: list[str]
    lines: list[Line]


@dataclass(frozen=True)
class Verdict:
    grade: str
    tone: str
    sentence: Markup
    caution: str
    measure: str  # what the two bars show
    bars: list[Bar]


def verdict(model: Model, scores: Comparison) -> Verdict:
    ours, theirs = scores.scores, scores.baseline
    if _is_contrary(model):  # always giving the rarer answer is too easy to beat
        theirs = theirs | {"accuracy": 1 - theirs["accuracy"]}
        scores = replace(scores, baseline=theirs)
    key, measure = ("accuracy", "Right answers") if model.classes else ("mae", "Average error")
    bars = bar_list(
        ["Model", "Baseline"],
        [ours[key], theirs[key]],
        _SCORES[key].show,
        span=[1] if model.classes else [],
        colours=[BLUE, "var(--grey)"],
    )
    sentence = (_of_classes if model.classes else _of_numbers)(model, scores)
    return Verdict(*_grade(model, scores), sentence, _caution(model, scores), measure, bars)


def in_brief(model: Model, scores: Comparison) -> str:
    """Words to follow "the model"."""
    if model.classes:
        return f"is right {words.percent(scores.scores['accuracy'])} of the time"
    return f"is off by {words.number(scores.scores['mae'])} on average"


def score_table(model: Model, found: Comparison, other: Comparison | None = None) -> ScoreTable:
    """The model's scores beside the baseline's, and beside its own on some `other` rows."""
    columns = {"Model": _defined(found.scores, found), "Baseline": _defined(found.baseline, found)}
    if other is not None:
        columns["Model, on the given rows"] = _defined(other.scores, other)
    positive = f"“{words.cell(model.positive)}”"
    lines = []
    for key in found.scores:
        name, show, meaning, of_many = _SCORES[key]
        meaning = of_many if model.task == "multiclass" and of_many else meaning
        values = [show(scores[key]) for scores in columns.values()]
        if key == "accuracy" and _is_contrary(model):
            meaning += " The baseline has the model's threshold, so it gives the rarer one."
        lines.append(Line(name, values, meaning.format(positive)))
    return ScoreTable(list(columns), lines)


def _defined(scores: dict[str, float], found: Comparison) -> dict[str, float]:
    """With NaN for a share of no rows, which the scores of two classes give as 0."""
    if "average_precision" not in scores:
        return scores
    # The baseline rates all rows alike, so its average precision is the share that is positive.
    positives = np.nan_to_num(found.baseline["average_precision"])
    calls_none = scores["recall"] == 0 and math.isclose(scores["accuracy"], 1 - positives)
    is_empty = {
        "precision": calls_none,
        "recall": not positives,
        "f1": calls_none and not positives,
    }
    return {key: math.nan if is_empty.get(key) else value for key, value in scores.items()}


def _grade(model: Model, scores: Comparison) -> tuple[str, str]:
    """By RMSE or log loss. Accuracy would call a good model of a rare event useless."""
    if (quantile := _quantile(model)) != 0.5:
        return f"Predicts the {quantile:g} quantile", ""
    loss = "log_loss" if model.classes else "rmse"
    gain = _gain(scores.scores[loss], scores.baseline[loss])
    if _has_class_weights(model):  # it bends the probabilities on purpose
        gain = max(0, 2 * scores.scores["auc"] - 1) ** 2
    return _graded(gain)


def _graded(gain: float) -> tuple[str, str]:
    return next((each[1:] for each in _GRADES if gain >= each[0]), ("Not graded", ""))


def _caution(model: Model, scores: Comparison) -> str:
    rows, leans = counted(scores.rows, "row"), _quantile(model) != 0.5
    cautions = {
        f"With only {rows} to go by, these figures are rough.": scores.rows < _FEW_ROWS,
        "It aims high or low on purpose, which these scores count as error.": leans,
        "Its classes were weighted, which costs accuracy and log loss.": _has_class_weights(model),
        f"It says “{words.cell(model.positive)}” from a probability of {model.threshold or 0:.3g}, "
        "which may cost accuracy.": model.threshold not in (None, 0.5)
        and model.training.arguments.get("threshold") != "accuracy",
        f"Rows count by their {model.inputs.weight}.": model.inputs.weight is not None,
    }
    if not (model.classes or leans):
        rmse, mae = (_gain(scores.scores[key], scores.baseline[key]) for key in ("rmse", "mae"))
        change = _change(rmse, "smaller", "larger") or "about the same"
        graded = f"The grade goes by RMSE, in which large misses count for more: that is {change}."
        cautions[graded] = _graded(rmse) != _graded(mae)
    return " ".join(text for text, applies in cautions.items() if applies)


def _quantile(model: Model) -> float:
    """That of `train`, of a `Sequential`'s loss, or in an estimator's description."""
    loss = getattr(model.learner, "training", {}).get("loss", {})
    arguments = model.training.arguments | loss.get("arguments", {})
    own = re.search(r"\bquantile=([\d.e-]+)", model.learner.description)
    return float(own[1] if own else np.ravel(arguments.get("quantile", 0.5))[0])


def _has_class_weights(model: Model) -> bool:
    """An estimator's own count only if calibration has not undone them."""
    has_own = "class_weight=" in model.learner.description and not model.adjustments.shift
    return has_own or "class_weight" in model.training.arguments


def _is_contrary(model: Model) -> bool:
    """Whether the threshold makes the baseline answer with the rarer of two classes."""
    if model.threshold is None:
        return False
    return bool(model.adjustments.choose(model.average[None])[0] != model.average.argmax())


def _of_numbers(model: Model, scores: Comparison) -> Markup:
    ours, theirs = scores.scores["mae"], scores.baseline["mae"]
    change = _change(_gain(ours, theirs), "smaller", "larger")
    return Markup(
        "The model is off by <b>{}</b> on average. Always guessing the mean, {}, would be off by "
        "{}, so the model's errors are <b>{}</b>."
    ).format(*map(words.number, (ours, float(model.average), theirs)), change or "about the same")


def _of_classes(model: Model, scores: Comparison) -> Markup:
    ours, theirs = scores.scores["accuracy"], scores.baseline["accuracy"]
    usual = model.inputs.target.labels[model.average.argmax()]
    change = _change(_gain(1 - ours, 1 - theirs), "fewer", "more") or "about as many"
    sentence = Markup(
        "The model is right <b>{}</b> of the time. Always answering “<bdi>{}</bdi>” would be right "
        "{} of the time, so the model makes <b>{} mistakes</b>."
    ).format(words.percent(ours), words.cell(usual), words.percent(theirs),
             "no" if ours == 1 else change)  # fmt: skip
    if model.task == "binary" and scores.scores["recall"] == 0 and scores.scores["auc"] > 0.5:
        sentence += Markup(
            " It <b>finds no row that is “<bdi>{}</bdi>”</b>; a lower threshold would find some."
        ).format(words.cell(model.positive))
    lift = scores.scores.get("top_decile_lift", 0)
    if _gain(1 - ours, 1 - theirs) < 0.1 and lift >= 1.5:
        sentence += Markup(
            " Its use is in ranking: “<bdi>{}</bdi>” is <b>{:.1f} times as common</b> in the tenth "
            "of the rows that it rates highest."
        ).format(words.cell(model.positive), lift)
    return sentence


def _gain(ours: float, theirs: float) -> float:
    """The share of the baseline's error that is gone."""
    return 1 - ours / theirs if theirs else -float(ours > 0)


def _change(gain: float, less: str, more: str) -> str:
    if abs(gain) < 0.005:
        return ""
    return f"{words.percent(abs(gain), 0).replace('>', 'over ')} {less if gain > 0 else more}"


class _Score(NamedTuple):
    name: str
    show: Callable[[float], str]
    meaning: str  # with a place for the positive class
    of_many_classes: str = ""


def _decimals(value: float) -> str:
    if 0.9995 <= value < 1:
        return ">0.999"
    return (
        f"{value:z.3f}".replace("-", "\N{MINUS SIGN}") if abs(value) < 1e3 else words.number(value)
    )


_SCORES = {
    "rmse": _Score("RMSE", words.number, "An average error in which large misses count for more."),
    "mae": _Score("Average error", words.number, "How far off a prediction is, on average (MAE)."),
    "r2": _Score("R²", _decimals, "The share of the variation that is explained; 1 is perfect."),
    "log_loss": _Score("Log loss", _decimals, "How far off the probabilities are; 0 is perfect."),
    "accuracy": _Score("Accuracy", words.percent, "The share of answers that are right."),
    "auc": _Score(
        "AUC",
        _decimals,
        "How often a row that is {} is rated above one that is not.",
        "How well each class is ranked above the rest; 1 is perfect.",
    ),
    "precision": _Score(
        "Precision",
        words.percent,
        "Of the rows that it calls {}, the share that are.",
        "Of the rows given to a class, the share that belong; averaged over classes.",
    ),
    "recall": _Score(
        "Recall",
        words.percent,
        "Of the rows that are {}, the share that it finds.",
        "Of a class's rows, the share that it finds; averaged over classes.",
    ),
    "f1": _Score("F1", _decimals, "Precision and recall in one figure; 1 is perfect."),
    "average_precision": _Score(
        "Average precision", _decimals, "Precision, averaged over every threshold."
    ),
    "top_decile_lift": _Score(
        "Top-decile lift", words.number, "How many times commoner {} is in the top-rated tenth."
    ),
}
