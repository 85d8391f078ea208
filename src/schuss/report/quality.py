"""Pictures of how a model's predictions compare with the truth."""

import numpy as np

from schuss import metrics
from schuss.plots.predictions import Predictions
from schuss.report import words
from schuss.report.charts import Axis, Chart, Matrix, Panel, bar_list

_MOST_CLASSES_IN_MATRIX = 30
_LISTED = 8


def quality_panels(found: Predictions) -> list[Panel]:
    if not found.labels:
        return [_true_against_predicted(found), _errors(found)]
    has_both = len(found.labels) == 2 and found.truth.min() < found.truth.max()
    return [*([_roc(found)] if has_both else []), _calibration(found)]


def confusion(found: Predictions) -> Matrix | None:
    if not 0 < len(found.labels) <= _MOST_CLASSES_IN_MATRIX:
        return None
    cells = [
        [(f"{count:,.0f}" if count or len(row) <= 8 else "", shade) for count, shade in row]
        for row in np.dstack(found.confusion()).tolist()
    ]
    return Matrix([words.cell(label) for label in found.labels], cells)


def class_panels(found: Predictions) -> list[Panel]:
    """The weak points of a model of many classes, if it makes any mistakes."""
    wrong = found.truth != found.chosen
    if len(found.labels) < 3 or not wrong.any():
        return []
    names = [words.cell(label) for label in found.labels]
    present = np.unique(found.truth)
    recalls = [metrics.recall(found.truth == c, found.chosen == c, found.weight) for c in present]
    hardest = np.argsort(recalls, kind="stable")[:_LISTED]
    missed = bar_list(
        [names[c] for c in present[hardest]], 1 - np.take(recalls, hardest), words.percent
    )
    pairs, rows = np.unique(np.c_[found.truth, found.chosen][wrong], axis=0, return_counts=True)
    commonest = np.argsort(-rows, kind="stable")[:_LISTED]
    mistakes = [
        f"\u2068{names[true]}\u2069 as \u2068{names[said]}\u2069" for true, said in pairs[commonest]
    ]
    return [
        Panel("The hardest classes", "The share of each one's rows that the model misses.", missed),
        Panel(
            "The commonest mistakes",
            "The number of rows of one class that it labels as another.",
            bar_list(mistakes, rows[commonest], "{:,.0f}".format),
        ),
    ]


def _true_against_predicted(found: Predictions) -> Panel:
    both = np.r_[found.truth, found.output]
    across, up = Axis.of(both, "predicted"), Axis.of(both, "true")
    chart = Chart(across, up, "True values against predicted ones")
    chart.dots(found.output, found.truth).guide([up.low, up.high], [up.low, up.high])
    note = "Each dot is a row. A perfect model would put them all on the dashed line."
    return Panel("True against predicted", note, chart)


def _errors(found: Predictions) -> Panel:
    errors = found.output - found.truth
    most, nearly_all = np.quantile(
        np.abs(errors), [0.9, 0.99], weights=found.weight, method="inverted_cdf"
    )
    reach = float(nearly_all) or 1.0
    edges = np.linspace(-reach, reach, 2 * int(np.clip(len(errors) ** 0.5 / 1.5, 4, 20)) + 2)
    counts, _ = np.histogram(errors.clip(-reach, reach), edges)
    across = Axis.of(edges, "predicted less true", margin=0.01)
    chart = Chart(across, Axis.of([0, counts.max()], "rows", kind="whole"), "The errors")
    high = words.percent(np.average(errors > 0, weights=found.weight), 0)
    note = f"Nine predictions in ten are within {words.number(most)} of the truth, and {high} are "
    note += "above it. The end bars also hold all that lie beyond."
    return Panel("The size of the errors", note, chart.bars(edges, counts))


def _roc(found: Predictions) -> Panel:
    alarms, hits = found.roc(1)
    chart = Chart(Axis.shares("false alarms"), Axis.shares("found"), "The ROC curve")
    chart.area(alarms, hits).guide([0, 1], [0, 1]).line(alarms, hits)
    right, wrong, left_alone, missed = metrics.confusion_counts(
        found.truth, found.chosen, found.weight
    )
    chart.dots(
        [wrong / (wrong + left_alone)], [right / (right + missed)], "var(--ink)", kind="points"
    )
    note = (
        f"The share of “{words.cell(found.labels[1])}” found at each threshold (ROC). "
        "The dot is the threshold in use."
    )
    return Panel("Finding more costs false alarms", note, chart)


def _calibration(found: Predictions) -> Panel:
    promised, kept, rows = found.calibration(10 if len(found.truth) >= 500 else 5)
    enough = rows >= min(5, rows.max())
    subject = f"“{words.cell(found.labels[1])}”" if len(found.labels) == 2 else "its answer"
    chart = Chart(Axis.shares("probability given"), Axis.shares("came true"), "Calibration")
    chart.guide([0, 1], [0, 1]).line(promised[enough], kept[enough])
    chart.dots(promised[enough], kept[enough], kind="points")
    note = (
        f"On the dashed line, the probability that it gives to {subject} is how often that is so."
    )
    return Panel("Can its probabilities be trusted?", note, chart)
