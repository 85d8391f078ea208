"""How a model was trained: the facts, and its losses along the way."""

import numpy as np

from schuss.model.fitted import Model
from schuss.plots.palette import colour
from schuss.report import words
from schuss.report.charts import Axis, Chart, Panel
from schuss.text import counted
from schuss.workflow.preparation import NEW_ROWS

_CURVE_NAMES = {"loss": "training", "val_loss": "validation"}
_WORST_SHOWN = 0.9  # quantile of the losses: the first few would flatten all the rest


def is_updated(model: Model) -> bool:
    return model.training.split.startswith(NEW_ROWS)


def facts(model: Model) -> dict[str, str]:
    training, test = model.training, model.training.test
    learned = counted(training.rows, "row") + ", again after the test" * training.refit
    if is_updated(model):
        learned = f"{counted(training.rows, 'row')}, in training and in later updates"
    tuning = ""
    if training.tuning:
        settings = ", ".join(f"{key} {value}" for key, value in training.tuning["settings"].items())
        tuning = (
            f"the best of {len(training.tuning['trials'])} trials: {settings or 'the defaults'}"
        )
    unused = f"{counted(training.unused_rows, 'row')} with no label or no weight"
    found = {
        "Task": _task(model),
        "Model": model.learner.description,
        "Learned from": learned,
        "Tested on": f"{counted(test.rows, 'row')}, taken {training.split}" if test else "nothing",
        "Left out": unused * bool(training.unused_rows),
        "Output": model.adjustments.description,
        "Tuning": tuning,
        "Seed": str(training.seed),
    }
    return {name: text for name, text in found.items() if text}


def _task(model: Model) -> str:
    kind = counted(len(model.classes), "class", "classes") if model.classes else "regression"
    positive = f"; “{words.cell(model.positive)}” is positive" * (model.task == "binary")
    return f"{kind}, {model.inputs.target.reason}{positive}"


def loss_panel(model: Model) -> Panel | None:
    recorded = model.curves
    is_one_network = "loss" in recorded
    names = _CURVE_NAMES if is_one_network else dict.fromkeys(recorded, "")
    curves = [(names[key], np.asarray(recorded[key], float)) for key in names if key in recorded]
    curves = [(name, curve) for name, curve in curves if len(curve) > 1]
    if not curves:
        return None
    losses = np.concatenate([curve for _, curve in curves])
    top = max(np.nanquantile(losses, _WORST_SHOWN), *(curve[-1] for _, curve in curves))
    across = Axis.shares("share of the run")
    if is_one_network:
        across = Axis.of([1, len(curves[0][1])], "epoch", kind="whole", margin=0)
    chart = Chart(across, Axis.of([np.nanmin(losses), top], "loss", margin=0.08), "Losses")
    for place, (name, curve) in enumerate(curves):
        steps = np.arange(1, len(curve) + 1) / (1 if is_one_network else len(curve))
        first = int(np.argmax(curve <= chart.y.high))
        chart.line(steps[first:], curve[first:], colour(place), name, "line thin")
        if not is_one_network:
            best = np.nanargmin(curve)
            chart.dots([steps[best]], [curve[best]], colour(place), kind="points")
    title, dot = "The loss while it learned", "It kept its weights from the dot."
    if is_updated(model):
        title, dot = "The loss in its last update", "It moved towards its weights at the dot."
    note = f"A line for each network, on its own validation rows. {dot}"
    return Panel(title, "" if is_one_network else note, chart)
