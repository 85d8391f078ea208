"""Options that several commands share. Each is stored under the name that it has in Python."""

from argparse import ArgumentParser as Parser

TABLE = "a CSV, xlsx, Parquet, Arrow or JSON Lines file, a quoted glob, or - for standard input"
MODELS = "net, linear, ridge, lasso or knn"


def table_and_columns(parser: Parser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help=TABLE)
    add("--target", metavar="COL", required=True, help="the column to predict")
    add("--task", metavar="NAME", help="regression, classification, binary or multiclass")
    add("--drop", metavar="COL", action="append", help="leave this column out; repeatable")
    add("--only", metavar="COL", action="append", help="learn from these alone; repeatable")
    add("--features", metavar="FILE", help="a TOML file of features; see `schuss features`")
    add("--weight", metavar="COL", help="the column that says how much each row counts")
    add("--seed", metavar="N", type=int, help="the same seed gives the same model (default: 0)")


def model(parser: Parser) -> None:
    parser.add_argument("--model", metavar="NAME", help=f"{MODELS} (default: net)")


def model_file(parser: Parser) -> None:
    parser.add_argument("--out", metavar="FILE", help="the model's file (default: model.schuss)")


def learning(parser: Parser) -> None:
    threads(parser)
    json(parser)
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
    add("--threshold", metavar="VALUE", type=number_or_word, help=threshold)
    raw = "leave the probabilities as they were learned"
    add("--no-calibration", action="store_false", dest="calibrate", help=raw)


def split(parser: Parser, test_file: bool = True, share: str = "a fifth") -> None:
    title = f"test rows (default: {share}, at random and stratified)"
    add = parser.add_argument_group(title).add_argument
    add("--test-size", metavar="SHARE", type=float, help="such as 0.2; 0 keeps nothing back")
    add("--time", metavar="COL", help="test on the latest rows")
    add("--group", metavar="COL", help="keep the rows of each group together")
    add("--split", metavar="NAME", help="random, time or group")
    if test_file:
        add("--test", metavar="FILE", dest="test_data", help="score on this table")


def saved_model(parser: Parser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file written by `schuss train`")


def model_and_table(parser: Parser) -> None:
    saved_model(parser)
    add = parser.add_argument
    add("data", metavar="DATA", help=TABLE)
    add("--history", metavar="FILE", help="earlier rows, for rolling and lag features")
    threads(parser)


def threads(parser: Parser) -> None:
    parser.add_argument("--threads", metavar="N", type=int, help="default: the available cores")


def memory(parser: Parser) -> None:
    text = "the most to use, such as 2GB; a larger table is read in parts"
    parser.add_argument("--memory", metavar="SIZE", help=text)


def cluster(parser: Parser) -> None:
    text = "a Dask scheduler's address, or local to start one here"
    parser.add_argument("--cluster", metavar="ADDRESS", dest="client", help=text)


def json(parser: Parser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def reading(parser: Parser) -> None:
    add = parser.add_argument_group("reading (default: worked out from the file)").add_argument
    add("--sheet", metavar="NAME", help="a workbook's sheet")
    add("--separator", metavar="CHAR", help="what stands between cells")
    add("--header", metavar="LINE", type=int, help="the line of column names; 0 for none")
    add("--decimal", metavar="CHAR", help="the decimal mark: . or ,")
    add("--date-order", metavar="ORDER", help="dmy, mdy or ymd")
    add("--missing", metavar="WORD", action="append", help="a spelling of a gap; repeatable")
    kinds = "number, text, verbatim, boolean or date; repeatable"
    add("--type", metavar="COL=TYPE", action="append", dest="types", help=kinds)


def number_or_word(word: str) -> float | str:
    """The library says what is wrong with a word where it needs a number."""
    try:
        return int(word) if word.isdecimal() else float(word)
    except ValueError:
        return word
