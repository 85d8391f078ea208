"""`schuss explain`."""

from typing import Any

from schuss.cli import files, options, results
from schuss.cli.output import say, show, write_frames
from schuss.cli.progress import interruptible
from schuss.errors import SchussError

_COLUMNS_SHOWN = 30
# The questions that each option goes with, named by the option that asks them.
_QUESTIONS = {
    "sample": ("importance", "--column"),
    "seed": ("importance", "--column"),
    "repeats": ("importance",),
    "points": ("--column",),
    "values": ("--column",),
    "label": ("--row", "--contributions"),
}


def add_arguments(parser: options.Parser) -> None:
    options.saved_model(parser)
    options.table(parser)
    parser.add_argument("--out", metavar="FILE", help=f"write the result to {options.TABLE_FILE}")
    options.history(parser)
    options.seed(parser)
    options.json(parser)
    group = parser.add_argument_group("what to show (default: each column's importance)")
    add = group.add_mutually_exclusive_group().add_argument
    add("--column", metavar="COL", help="how the prediction depends on this column")
    add("--row", metavar="N", type=int, help="what each column adds to this row, counted from 1")
    add("--contributions", action="store_true", help="the same for every row, as CSV")
    add = parser.add_argument_group("how").add_argument
    add("--sample", metavar="N", type=int, help="the most rows to average over")
    add("--repeats", metavar="N", type=int, help="shuffles of each column (default: 5)")
    add("--points", metavar="N", type=int, help="how many values of --column to try (default: 20)")
    add("--value", metavar="VALUE", action="append", dest="values", help="try this; repeatable")
    add("--label", metavar="LABEL", help="the class to explain (default: positive, or likeliest)")
    options.resources(parser)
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
    asked = {"--column": column, "--row": row, "--contributions": contributions or None}
    question = next((name for name, value in asked.items() if value is not None), "importance")
    for name, questions in _QUESTIONS.items():
        if name in choices and question not in questions:
            raise SchussError(f"--{name.replace('values', 'value')} does not go with {question}.")
    if json and contributions:
        raise SchussError("--contributions writes a table. For JSON, add --out FILE.jsonl instead.")
    files.check_table_output(out, [model, data], choices)

    def explain() -> Any:
        fitted = files.load_model(model)
        if column is not None:
            return fitted.partial_dependence(data, column, **choices)
        if question == "importance":
            return fitted.importance(data, **choices)
        return fitted.contributions(data, index=None if row is None else [row - 1], **choices)

    result = interruptible(explain)
    if contributions or out is not None:
        write_frames([result.to_frame()], out)
    if out is not None:
        say(f"Saved the table as {out}")
    if row is not None:
        text = f"Row {row}: {result.row_as_text(0, most=_COLUMNS_SHOWN)}"
        show(results.as_json({"row": row} | result.row(0)) if json else text)
    elif not contributions:
        show(results.as_json(result.to_dict()) if json else repr(result))
