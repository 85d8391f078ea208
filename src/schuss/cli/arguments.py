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
        ("compare", _compare, "score a baseline, a linear model and the network on the same rows"),
        ("cross-validate", _cross_validate, "train and score once for each of several folds"),
        ("tune", _tune, "search for the network's best settings, and save that model"),
        ("features", _features, "write the features that train would choose, as a file to edit"),
    ]:
        command = commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        command.set_defaults(command=name.replace("-", "_"))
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
    if "settings" in arguments:
        pairs = _pairs(arguments["settings"], "--set", "NAME=NUMBER")
        arguments["settings"] = {name: _number_or_word(value) for name, value in pairs.items()}
    return arguments


def _train(parser: _Parser) -> None:
    _table_and_columns(parser)
    _model(parser)
    _model_file(parser)
    parser.add_argument("--refit", action="store_true", help="after scoring, train on all rows")
    _learning(parser)
    _split(parser)


def _compare(parser: _Parser) -> None:
    _table_and_columns(parser)
    models = "net, linear, ridge or lasso; repeatable (default: linear and net)"
    parser.add_argument("--model", metavar="NAME", action="append", dest="models", help=models)
    _learning(parser)
    _split(parser)


def _cross_validate(parser: _Parser) -> None:
    _table_and_columns(parser)
    _model(parser)
    parser.add_argument("--folds", metavar="N", type=int, help="default: 5")
    _learning(parser)
    _split(parser, test_file=False, share="each fold in turn")


def _tune(parser: _Parser) -> None:
    _table_and_columns(parser)
    _model_file(parser)
    add = parser.add_argument
    add("--trials", metavar="N", type=int, help="default: 30, or as many as fit the time budget")
    add("--study", metavar="FILE", help="keep the trials here, to add more later")
    _learning(parser)
    _split(parser)


def _predict(parser: _Parser) -> None:
    _model_and_table(parser)
    formats = "a .csv, .xlsx or .parquet file (default: CSV on standard output)"
    add = parser.add_argument
    add("--out", metavar="FILE", help=formats)
    add("--keep", metavar="COL", action="append", help="copy a column, such as an id; repeatable")
    interval = "add the lower and upper ends that hold this share of true values, such as 0.9"
    add("--interval", metavar="SHARE", type=float, dest="coverage", help=interval)


def _evaluate(parser: _Parser) -> None:
    _model_and_table(parser)
    _json(parser)


def _features(parser: _Parser) -> None:
    _table_and_columns(parser)
    _model(parser)
    parser.add_argument("--out", metavar="FILE", help="a TOML file (default: standard output)")
    _split(parser, test_file=False)


def _table_and_columns(parser: _Parser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help=_TABLE)
    add("--target", metavar="COL", required=True, help="the column to predict")
    add("--task", metavar="NAME", help="regression, classification, binary or multiclass")
    add("--drop", metavar="COL", action="append", help="leave this column out; repeatable")
    add("--only", metavar="COL", action="append", help="learn from these alone; repeatable")
    add("--features", metavar="FILE", help="a TOML file of features; see `schuss features`")
    add("--weight", metavar="COL", help="the column that says how much each row counts")
    add("--seed", metavar="N", type=int, help="the same seed gives the same model (default: 0)")


def _model(parser: _Parser) -> None:
    parser.add_argument("--model", metavar="NAME", help="net (default), linear, ridge or lasso")


def _model_file(parser: _Parser) -> None:
    parser.add_argument("--out", metavar="FILE", help="the model's file (default: model.schuss)")


def _learning(parser: _Parser) -> None:
    _threads(parser)
    _json(parser)
    add = parser.add_argument_group("the network").add_argument
    add("--effort", metavar="NAME", help="fast, default or best")
    add("--time-budget", metavar="SECONDS", type=float, help="the most for the whole command")
    settings = "fix a setting, such as width=256; repeatable"
    add("--set", metavar="NAME=N", action="append", dest="settings", help=settings)
    add = parser.add_argument_group("numbers").add_argument
    add("--loss", metavar="NAME", help="squared (default), absolute, huber, poisson or quantile")
    add("--quantile", metavar="SHARE", type=float, help="the quantile to predict, such as 0.9")
    add = parser.add_argument_group("classes").add_argument
    add("--positive", metavar="LABEL", help="of two classes (default: yes, true, 1 or the rarer)")
    add("--class-weight", metavar="LABEL=N", action="append", help="repeatable; or: balanced")
    threshold = "a probability, or the score to choose it for: f1, accuracy or balanced_accuracy"
    add("--threshold", metavar="VALUE", type=_number_or_word, help=threshold)
    raw = "leave the probabilities as they were learned"
    add("--no-calibration", action="store_false", dest="calibrate", help=raw)


def _split(parser: _Parser, test_file: bool = True, share: str = "a fifth") -> None:
    title = f"test rows (default: {share}, at random and stratified)"
    add = parser.add_argument_group(title).add_argument
    add("--test-size", metavar="SHARE", type=float, help="such as 0.2; 0 keeps nothing back")
    add("--time", metavar="COL", help="test on the latest rows")
    add("--group", metavar="COL", help="keep the rows of each group together")
    add("--split", metavar="NAME", help="random, time or group")
    if test_file:
        add("--test", metavar="FILE", dest="test_data", help="score on this table")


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


def _number_or_word(word: str) -> float | str:
    """The library says what is wrong with a word where it needs a number."""
    try:
        return int(word) if word.isdecimal() else float(word)
    except ValueError:
        return word


def _class_weights(words: list[str]) -> dict[str, float] | str:
    if words == ["balanced"]:
        return "balanced"
    form = "LABEL=NUMBER or balanced"
    given = _pairs(words, "--class-weight", form)
    try:
        return {label: float(number) for label, number in given.items()}
    except ValueError:
        raise SchussError(f"--class-weight takes {form}, not {' '.join(words)!r}.") from None
