"""`schuss describe`."""

import sys
from typing import Any

import schuss
from schuss.cli import files, options, results
from schuss.cli.terminal import interruptible, say
from schuss.text import for_encoding


def add_arguments(parser: options.Parser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help=options.TABLE)
    add("--target", metavar="COL", help="show how this varies with each column")
    add("--task", metavar="NAME", help="regression, classification, binary or multiclass")
    add("--drop", metavar="COL", action="append", help="as for train; repeatable")
    add("--features", metavar="FILE", help="a TOML file of features, as for train")
    options.model(parser)
    add("--out", metavar="PAGE", help="also write an HTML page, with pictures and correlations")
    options.json(parser)
    options.memory(parser)
    options.threads(parser)
    options.reading(parser)


def run(data: str, out: str | None = None, json: bool = False, **choices: Any) -> None:
    if out is not None:
        files.check_output(out, data, choices.get("features"))
    description = interruptible(lambda: schuss.describe(data, **choices))
    if out is not None:  # first, since the reader of the text may stop early, as `head` does
        from schuss.report import write_description

        write_description(description, out)
    text = results.as_json(description.to_dict()) if json else description.as_text()
    print(for_encoding(text, sys.stdout.encoding), flush=True)
    if out is not None:
        say(f"Saved the page as {out}")
