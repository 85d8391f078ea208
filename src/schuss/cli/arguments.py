"""The commands' arguments. Each is stored under the name that it has in Python.

This is argparse because it starts at once, and a command's start is much of a small job's time.
"""

import argparse
from collections.abc import Sequence
from functools import partial
from typing import Any, NoReturn

from schuss.errors import SchussError, did_you_mean

_TABLE = "a CSV, xlsx, Parquet, Arrow or JSON Lines file, a quoted glob, or - for standard input"


class _Parser(argparse.ArgumentParser):
    """Leaves out the options that were not given, so that the library's defaults apply."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(
            allow_abbrev=False,
            argument_default=argparse.SUPPRESS,
            formatter_class=partial(argparse.HelpFormatter, max_help_position=28),
            **settings,
        )

    def parse_known_args(self, *given: Any, **named: Any) -> Any:
        arguments, unknown = super().parse_known_args(*given, **named)
        if unknown:
            hint = did_you_mean(unknown[0], self._option_string_actions)
            raise SchussError(f"{self.prog} does not take {' '.join(unknown)!r}.{hint}")
        return arguments, unknown

    def error(self, message: str) -> NoReturn:
        raise SchussError(f"{message}. See `{self.prog} --help`.")


def parse(words: Sequence[str]) -> dict[str, Any]:
    """The arguments of one `command`. Help ends the process."""
    parser = _Parser(
        prog="schuss", description="From a raw table to a trained model, at the limit of the CPU."
    )
    parser.add_argument(
        "--version", action="store_const", dest="command", const="version", help="show the version"
    )
    commands = parser.add_subparsers(title="commands", dest="subcommand", metavar="COMMAND")
    for name, add_arguments, summary in [
        ("train", _train, "train a model, score it on held-out rows, and save it"),
        ("predict", _predict, "predict each row of a table"),
        ("evaluate", _evaluate, "score a model on a labelled table"),
        ("features", _features, "write the features that train would choose, as a file to edit"),
    ]:
        command = commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        command.set_defaults(command=name)
        add_arguments(command)
        _reading(command)
    arguments = vars(parser.parse_args(words))
    if "command" not in arguments:
        parser.print_help()
        parser.exit()
    arguments.pop("subcommand", None)
    if "types" in arguments:
        arguments["types"] = _pairs(arguments["types"], "--type", "COLUMN=TYPE")
    if "class_weight" in arguments:
        arguments["class_weight"] = _class_weights(arguments["class_weight"])
    return arguments


def _train(parser: _Parser) -> None:
    _table_and_columns(parser)
    add = parser.add_argument
    add("--out", metavar="FILE", help="where to save the model (default: model.schuss)")
    add("--positive", metavar="LABEL", help="of two classes (default: yes, true, 1 or the rarer)")
    add("--class-weight", metavar="LABEL=N", action="append", help="repeatable; or: balanced")
    add("--refit", action="store_true", help="after scoring, train again on all the rows")
    _threads(parser)
    _json(parser)
    _split(parser).add_argument("--test", metavar="FILE", dest="test_data", help="score on this")


def _predict(parser: _Parser) -> None:
    _model_and_table(parser)
    formats = "a .csv, .xlsx or .parquet file (default: CSV on standard output)"
    parser.add_argument("--out", metavar="FILE", help=formats)


def _evaluate(parser: _Parser) -> None:
    _model_and_table(parser)
    _json(parser)


def _features(parser: _Parser) -> None:
    _table_and_columns(parser)
    parser.add_argument("--out", metavar="FILE", help="a TOML file (default: standard output)")
    _split(parser)


def _table_and_columns(parser: _Parser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help=_TABLE)
    add("--target", metavar="COL", required=True, help="the column to predict")
    add("--model", metavar="NAME", help="net (default), linear, ridge or lasso")
    add("--task", metavar="NAME", help="regression, classification, binary or multiclass")
    add("--drop", metavar="COL", action="append", help="leave this column out; repeatable")
    add("--only", metavar="COL", action="append", help="learn from these alone; repeatable")
    add("--features", metavar="FILE", help="a TOML file of features; see `schuss features`")
    add("--weight", metavar="COL", help="the column that says how much each row counts")
    add("--seed", metavar="N", type=int, help="the same seed gives the same model (default: 0)")


def _split(parser: _Parser) -> Any:
    group = parser.add_argument_group("test rows (default: a fifth, at random and stratified)")
    add = group.add_argument
    add("--test-size", metavar="SHARE", type=float, help="such as 0.2; 0 keeps nothing back")
    add("--time", metavar="COL", help="test on the latest rows")
    add("--group", metavar="COL", help="keep the rows of each group together")
    add("--split", metavar="NAME", help="random, time or group")
    return group


def _model_and_table(parser: _Parser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a file written by `schuss train`")
    add("data", metavar="DATA", help=_TABLE)
    add("--history", metavar="FILE", help="earlier rows, for rolling and lag features")
    _threads(parser)


def _threads(parser: _Parser) -> None:
    parser.add_argument("--threads", metavar="N", type=int, help="default: the available cores")


def _json(parser: _Parser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def _reading(parser: _Parser) -> None:
    add = parser.add_argument_group("reading (default: worked out from the file)").add_argument
    add("--sheet", metavar="NAME", help="a workbook's sheet")
    add("--separator", metavar="CHAR", help="what stands between cells")
    add("--header", metavar="LINE", type=int, help="the line of column names; 0 for none")
    add("--decimal", metavar="CHAR", help="the decimal mark: . or ,")
    add("--date-order", metavar="ORDER", help="dmy, mdy or ymd")
    add("--missing", metavar="WORD", action="append", help="a spelling of a gap; repeatable")
    kinds = "number, text, verbatim, boolean or date; repeatable"
    add("--type", metavar="COL=TYPE", action="append", dest="types", help=kinds)


def _pairs(words: list[str], flag: str, form: str) -> dict[str, str]:
    """Words such as `name=value`. The name may hold an equals sign itself."""
    for word in words:
        if "=" not in word:
            raise SchussError(f"{flag} takes {form}, not {word!r}.")
    return dict(word.rsplit("=", 1) for word in words)


def _class_weights(words: list[str]) -> dict[str, float] | str:
    if words == ["balanced"]:
        return "balanced"
    form = "LABEL=NUMBER or balanced"
    given = _pairs(words, "--class-weight", form)
    try:
        return {label: float(number) for label, number in given.items()}
    except ValueError:
        raise SchussError(f"--class-weight takes {form}, not {' '.join(words)!r}.") from None
