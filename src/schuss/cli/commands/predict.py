"""`schuss predict`."""

from collections.abc import Iterator
from typing import Any

from schuss.cli import files, options
from schuss.cli.output import write_frames
from schuss.cli.progress import interruptible

_MORE_COLUMNS = ("keep", "interval", "reasons")


def add_arguments(parser: options.Parser) -> None:
    options.saved_model(parser)
    options.table(parser)
    text = f"{options.TABLE_FILE} to write (default: CSV on standard output)"
    parser.add_argument("--out", metavar="FILE", help=text)
    options.history(parser)
    add = parser.add_argument_group("more columns").add_argument
    add("--keep", metavar="COL", action="append", help="a column of DATA, such as id; repeatable")
    text = "lower and upper ends that hold this share of true values, such as 0.9"
    add("--interval", metavar="SHARE", type=float, help=text)
    add("--reasons", metavar="N", type=int, help="the N columns that most moved each prediction")
    options.resources(parser, memory=True, cluster=True)
    options.reading(parser)


def run(model: str, data: str, out: str | None = None, **choices: Any) -> None:
    files.check_table_output(out, [model, data], choices)
    wanted = {name: choices.pop(name) for name in _MORE_COLUMNS if name in choices}

    def frames() -> Iterator[Any]:
        import polars as pl

        from schuss.model.pieces import Reading, each_piece

        loaded = files.load_model(model, or_segments=True)

        def predict(piece: Any, how: Reading) -> pl.DataFrame:
            columns = loaded.predict_columns(
                piece, history=how.history, threads=how.threads, **wanted, **how.options
            )
            return pl.DataFrame(
                {name: x.tolist() if x.dtype == object else x for name, x in columns.items()}
            )

        yield from each_piece(predict, loaded.inputs, data, **choices)

    write_frames(_each_interruptible(frames()), out)


def _each_interruptible(stream: Iterator[Any]) -> Iterator[Any]:
    while (item := interruptible(lambda: next(stream, None))) is not None:
        yield item
