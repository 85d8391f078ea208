"""`schuss evaluate`."""

from typing import Any

from schuss.cli import files, options, results
from schuss.cli.output import show
from schuss.cli.progress import interruptible


def add_arguments(parser: options.Parser) -> None:
    options.saved_model(parser)
    options.table(parser)
    options.history(parser)
    options.json(parser)
    options.resources(parser, memory=True, cluster=True)
    options.reading(parser)


def run(model: str, data: str, json: bool = False, **choices: Any) -> None:
    fitted = files.load_model(model)
    comparison = interruptible(lambda: fitted.compare_to_baseline(data, **choices))
    if json:
        show(results.as_json(comparison.scores))
    else:
        show(results.scores_as_text(fitted, comparison, f"Scores on {comparison.rows:,} rows"))
