"""`schuss evaluate`."""

from typing import Any

from schuss.cli import files, options, results
from schuss.cli.terminal import interruptible


def add_arguments(parser: options.Parser) -> None:
    options.model_and_table(parser)
    options.json(parser)
    options.memory(parser)
    options.cluster(parser)
    options.reading(parser)


def run(model: str, data: str, json: bool = False, **choices: Any) -> None:
    comparison = interruptible(lambda: files.load_model(model).compare(data, **choices))
    if json:
        print(results.as_json(comparison.scores))
    else:
        print(results.scores_as_text(comparison, f"Scores on {comparison.rows:,} rows"))
