"""Short displays for Jupyter. They show what is already known, and compute nothing long."""

from typing import TYPE_CHECKING

from schuss.model.fitted import Model
from schuss.report.column_cards import spark
from schuss.report.pages import render
from schuss.report.training import facts
from schuss.report.verdict import score_table, verdict

if TYPE_CHECKING:
    from schuss.model.segments import Segments
    from schuss.workflow.description import Description

_MOST_COLUMNS = 200  # a notebook saves every display


def model_html(model: Model) -> str:
    test = model.training.test
    return render(
        "model_display.html",
        model=model,
        verdict=test and verdict(model, test),
        scores=test and score_table(model, test),
        facts=facts(model),
        most=_MOST_COLUMNS,
    )


def description_html(description: "Description") -> str:
    return render(
        "description_display.html", description=description, sparks=spark, most=_MOST_COLUMNS
    )


def segments_html(segments: "Segments") -> str:
    return render("segments_display.html", segments=segments)
