"""`schuss predict`."""

import sys
from collections.abc import Iterator
from typing import Any

from schuss.cli import files, options, results
from schuss.cli.terminal import interruptible, printable
from schuss.tables import check_output_format, write_chunks

_OF_COLUMNS = ("keep", "coverage", "reasons")


def add_arguments(parser: options.Parser) -> None:
    options.model_and_table(parser)
    formats = "a .csv, .xlsx or .parquet file (default: CSV on standard output)"
    add = parser.add_argument
    add("--out", metavar="FILE", help=formats)
    add("--keep", metavar="COL", action="append", help="copy a column, such as an id; repeatable")
    interval = "add the lower and upper ends that hold this share of true values, such as 0.9"
    add("--interval", metavar="SHARE", type=float, dest="coverage", help=interval)
    add("--reasons", metavar="N", type=int, help="add the N columns that most moved each row")
    options.memory(parser)
    options.cluster(parser)
    options.reading(parser)


def run(model: str, data: str, out: str | None = None, **choices: Any) -> None:
    form = "csv"
    if out is not None:
        form = check_output_format(out)
        files.check_output(out, model, data, choices.get("history"))
    spell_text = printable if out is None and sys.stdout.isatty() else str
    wanted = {name: choices.pop(name) for name in _OF_COLUMNS if name in choices}

    def frames() -> Iterator[Any]:
        from schuss.model.pieces import Reading, each_piece

        loaded = files.load_model(model, or_segments=True)

        def predict(piece: Any, how: Reading) -> Any:
            columns = loaded.predict_columns(
                piece, history=how.history, threads=how.threads, **wanted, **how.options
            )
            return results.predictions_as_frame(
                columns, form.startswith(("csv", "tsv")), spell_text
            )

        yield from each_piece(predict, loaded.inputs, data, **choices)

    write_chunks(_each_interruptible(frames()), out or sys.stdout)


def _each_interruptible(stream: Iterator[Any]) -> Iterator[Any]:
    while (item := interruptible(lambda: next(stream, None))) is not None:
        yield item
