"""`schuss explain`."""

import sys
from typing import Any

import schuss
from schuss.cli import files, options, results
from schuss.cli.terminal import interruptible, say
from schuss.errors import SchussError
from schuss.text import for_encoding, printable

# The options that go with each question, under the option that asks it.
_OPTIONS = {
    "importance": ("rows", "repeats", "seed"),
    "--column": ("rows", "points", "seed"),
    "--row": ("label",),
    "--contributions": ("label",),
}


def add_arguments(parser: options.Parser) -> None:
    options.model_and_table(parser)
    group = parser.add_argument_group("what to show (default: each column's importance)")
    add = group.add_mutually_exclusive_group().add_argument
    add("--column", metavar="COL", help="how the prediction depends on this column")
    add("--row", metavar="N", type=int, help="what each column adds to this row, counted from 1")
    add("--contributions", action="store_true", help="the same for every row, as CSV")
    add = parser.add_argument_group("how").add_argument
    add("--sample", metavar="N", type=int, dest="rows", help="the most rows to average over")
    add("--repeats", metavar="N", type=int, help="shuffles of each column (default: 5)")
    add("--points", metavar="N", type=int, help="values of the column to try (default: 20)")
    add("--seed", metavar="N", type=int, help="for the sample and the shuffles (default: 0)")
    add("--label", metavar="LABEL", help="the class to explain (default: positive, or likeliest)")
    parser.add_argument("--out", metavar="FILE", help="write the result as a table, such as a CSV")
    options.json(parser)
    options.reading(parser)


def run(
    model: str,
    data: str,
    column: str | None = None,
    row: int | None = None,
    contributions: bool = False,
    out: str | None = None,
    json: bool = False,
    **choices: Any,
) -> None:
    asked = {
        "--column": column is not None,
        "--row": row is not None,
        "--contributions": contributions,
    }
    question = next((name for name, is_asked in asked.items() if is_asked), "importance")
    for name in sorted(choices.keys() & set().union(*_OPTIONS.values()) - {*_OPTIONS[question]}):
        raise SchussError(f"--{name.replace('rows', 'sample')} does not go with {question}.")
    if json and contributions:
        raise SchussError("--contributions writes a table. For JSON, add --out FILE.jsonl instead.")
    if out is not None:
        schuss.tables.check_output_format(out)
        files.check_output(out, model, data, choices.get("history"))

    def explain() -> Any:
        fitted = files.load_model(model)
        if column is not None:
            return fitted.partial_dependence(data, column, **choices)
        if question == "importance":
            return fitted.importance(data, **choices)
        return fitted.contributions(data, at=None if row is None else [row - 1], **choices)

    result = interruptible(explain)
    if out is not None:
        schuss.write_table(result.to_frame(), out)
        say(f"Saved the table as {out}")
    if contributions:
        if out is None:
            _print_table(result.to_frame())
    elif json:
        print(results.as_json(result.to_dict() if row is None else {"row": row} | result.row(0)))
    else:
        text = repr(result) if row is None else f"Row {row}: {result.row_as_text(0, most=30)}"
        print(for_encoding(text, sys.stdout.encoding))


def _print_table(frame: Any) -> None:
    spell = printable if sys.stdout.isatty() else str
    columns = {cells.name: cells.to_numpy() for cells in frame}
    schuss.write_table(results.predictions_as_frame(columns, True, spell), sys.stdout)
