"""Options that several commands share. Each is stored under the name that it has in Python."""

from argparse import Action, Namespace
from argparse import ArgumentParser as Parser
from typing import Any

from schuss.errors import SchussError

MODELS = "net, linear, ridge, lasso or knn"
TABLE_FILE = "a .csv, .xlsx, .parquet or .jsonl file"


def table(parser: Parser) -> None:
    text = "a CSV, xlsx, Parquet, Arrow or JSON Lines file, a folder, a quoted glob, or - for stdin"
    parser.add_argument("data", metavar="DATA", help=text)


def saved_model(parser: Parser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file that `schuss train` wrote")


def target(parser: Parser, required: bool = True) -> None:
    add = parser.add_argument
    add("--target", metavar="COL", required=required, help="the column to predict")
    tasks = "regression, classification, binary or multiclass (default: inferred)"
    add("--task", metavar="NAME", help=tasks)


def model(parser: Parser) -> None:
    parser.add_argument("--model", metavar="NAME", help=f"{MODELS} (default: net)")


def model_file(parser: Parser, default: str) -> None:
    parser.add_argument("--out", metavar="FILE", help=f"where to save it (default: {default})")


def seed(parser: Parser) -> None:
    text = "the same seed gives the same result (default: 0)"
    parser.add_argument("--seed", metavar="N", type=int, help=text)


def history(parser: Parser) -> None:
    text = "earlier rows, for rolling and lag features"
    parser.add_argument("--history", metavar="FILE", help=text)


def json(parser: Parser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def columns(parser: Parser, weight: bool = True) -> None:
    add = parser.add_argument_group("columns (default: all that are of use)").add_argument
    add("--drop", metavar="COL", action="append", help="leave this column out; repeatable")
    add("--only", metavar="COL", action="append", help="use no column but this; repeatable")
    add("--features", metavar="FILE", help="a TOML file of features; see `schuss features`")
    if weight:
        add("--weight", metavar="COL", help="the column that says how much each row counts")


def learning(parser: Parser) -> None:
    add = parser.add_argument_group("the network").add_argument
    add("--effort", metavar="NAME", help="fast, default or best")
    add("--time-budget", metavar="SECONDS", type=float, help="the most for the whole command")
    text = "fix a setting, such as width=256, or k=5 for knn; repeatable"
    add("--setting", metavar="NAME=VALUE", action=_NumberPairs, dest="settings", help=text)
    text = "of the training rows, for early stopping (default: 0.1)"
    add("--validation-size", metavar="SHARE", type=float, help=text)

    add = parser.add_argument_group("a target of numbers").add_argument
    text = "squared, absolute, huber, poisson or quantile (default: squared)"
    add("--loss", metavar="NAME", help=text)
    add("--quantile", metavar="SHARE", type=float, help="the quantile to predict, such as 0.9")

    add = parser.add_argument_group("a target of classes").add_argument
    text = "the positive one of two (default: yes, true, 1, or else the rarer)"
    add("--positive", metavar="LABEL", help=text)
    text = "how much a class counts in training; repeatable, or: balanced"
    add("--class-weight", metavar="LABEL=NUMBER", action=_ClassWeights, help=text)
    text = "a probability, or the score to choose it for: f1, accuracy or balanced_accuracy"
    add("--threshold", metavar="VALUE", type=number_or_word, help=text)
    text = "leave the probabilities as they were learned"
    add("--no-calibrate", action="store_false", dest="calibrate", help=text)


def split(
    parser: Parser, default: str = "a fifth, at random and stratified", test_data: bool = True
) -> None:
    add = parser.add_argument_group(f"test rows (default: {default})").add_argument
    add("--test-size", metavar="SHARE", type=float, help="the share to keep back; 0 for none")
    if test_data:
        add("--test-data", metavar="FILE", help="test on this table instead")
    add("--time", metavar="COL", help="split by time: test on the latest rows")
    add("--group", metavar="COL", help="split by group: keep the rows of each together")
    add("--split", metavar="NAME", help="random, time or group; --time and --group imply theirs")


def resources(parser: Parser, memory: bool = False, cluster: bool = False) -> None:
    add = parser.add_argument_group("resources").add_argument
    add("--threads", metavar="N", type=int, help="how many to use (default: the available cores)")
    if memory:
        text = "such as 2GB; a larger table is read in pieces (default: half of the machine's)"
        add("--memory", metavar="SIZE", help=text)
    if cluster:
        text = "work on a Dask cluster: its scheduler's address, or local to start one"
        add("--cluster", metavar="ADDRESS", dest="client", help=text)


def reading(parser: Parser) -> None:
    add = parser.add_argument_group("reading (default: worked out from the file)").add_argument
    add("--sheet", metavar="NAME", help="a workbook's sheet")
    add("--separator", metavar="CHAR", help="what stands between cells")
    add("--header", metavar="LINE", type=int, help="the line of column names; 0 for none")
    add("--decimal", metavar="CHAR", help="the decimal mark: . or ,")
    add("--date-order", metavar="ORDER", help="dmy, mdy or ymd")
    add("--missing", metavar="WORD", action="append", help="a spelling of a gap; repeatable")
    text = "number, text, verbatim, boolean or date; repeatable"
    add("--type", metavar="COL=TYPE", action=Pairs, dest="types", help=text)


def number_or_word(word: str) -> float | str:
    """The library says what is wrong with a word where it needs a number."""
    try:
        return int(word) if word.isdecimal() else float(word)
    except ValueError:
        return word


class Pairs(Action):
    """Gathers a repeated `NAME=VALUE` in a dict. The name may hold an equals sign itself."""

    def __call__(self, _: Parser, given: Namespace, word: Any, flag: str | None = None) -> None:
        if "=" not in word:
            raise SchussError(f"{flag} takes {self.metavar}, not {word!r}.")
        name, value = self.parse(word)
        setattr(given, self.dest, getattr(given, self.dest, {}) | {name: value})

    def parse(self, word: str) -> tuple[str, Any]:
        name, _, value = word.rpartition("=")
        return name, value


class _NumberPairs(Pairs):
    def parse(self, word: str) -> tuple[str, Any]:
        name, value = super().parse(word)
        return name, number_or_word(value)


class _ClassWeights(_NumberPairs):
    def __call__(self, _: Parser, given: Namespace, word: Any, flag: str | None = None) -> None:
        earlier = getattr(given, self.dest, None)
        if "balanced" not in (word, earlier):
            super().__call__(_, given, word, flag)
        elif earlier is None:
            setattr(given, self.dest, word)
        else:
            raise SchussError(f"{flag} takes either balanced or {self.metavar}, not both.")
