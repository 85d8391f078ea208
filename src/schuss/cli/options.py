"""Arguments and options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

from typer import Argument, Option

from schuss.errors import SchussError
from schuss.tables import ReadOptions


def text(metavar: str, help: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=help)


Data = Annotated[
    str,
    Argument(metavar="DATA", help="A CSV, xlsx, Parquet, Arrow or JSON Lines file, a glob, or -."),
]
ModelFile = Annotated[str, Argument(metavar="MODEL", help="A file written by `schuss train`.")]
Target = Annotated[str, text("COL", "The column to predict.")]
Learner = Annotated[str, text("NAME", "net, linear, ridge or lasso.")]
Task = Annotated[
    str | None, text("NAME", "regression, classification, binary or multiclass. Default: inferred.")
]
Drop = Annotated[list[str] | None, text("COL", "Leave this column out. Repeatable.")]
Only = Annotated[list[str] | None, text("COL", "Learn from this column only. Repeatable.")]
Features = Annotated[str | None, text("FILE", "A TOML file of features; see `schuss features`.")]
Weight = Annotated[str | None, text("COL", "The column that says how much each row counts.")]
TestSize = Annotated[float, text("SHARE", "The share of rows to score on; 0 keeps nothing back.")]
Split = Annotated[str | None, text("NAME", "random, time or group. Default: random, stratified.")]
Time = Annotated[str | None, text("COL", "Split by this time, and test on the latest rows.")]
Group = Annotated[str | None, text("COL", "Split so that each of these groups stays on one side.")]
Seed = Annotated[int, text("N", "The same seed gives the same model.")]
Threads = Annotated[int | None, text("N", "Default: every core that is available.")]
History = Annotated[str | None, text("FILE", "Earlier rows, for rolling and lag features.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]


def _reader_options(
    sheet: Annotated[str | None, text("NAME", "A workbook's sheet.")] = None,
    separator: Annotated[str | None, text("CHAR", "What stands between cells.")] = None,
    header: Annotated[int | None, text("LINE", "The line of column names; 0 for none.")] = None,
    decimal: Annotated[str | None, text("CHAR", "The decimal mark: . or ,")] = None,
    date_order: Annotated[str | None, text("ORDER", "dmy, mdy or ymd.")] = None,
    missing: Annotated[list[str] | None, text("WORD", "A spelling of a gap. Repeatable.")] = None,
    types: Annotated[
        list[str] | None, text("COL=TYPE", "number, text, boolean or date. Repeatable.", "--type")
    ] = None,
) -> ReadOptions:
    return ReadOptions(
        sheet=sheet,
        separator=separator,
        header=header,
        decimal=decimal,
        date_order=date_order,
        missing=missing,
        types=pairs(types or [], "--type", "COLUMN=TYPE") or None,
    )


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the reader's flags, which reach it as its parameter `reading`."""
    flags = inspect.signature(_reader_options).parameters

    @functools.wraps(command)
    def with_flags(**arguments: Any) -> None:
        reading = _reader_options(**{name: arguments.pop(name) for name in flags})
        command(reading=reading, **arguments)

    own = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]
    with_flags.__signature__ = inspect.Signature([*own, *flags.values()])  # type: ignore[attr-defined]
    with_flags.__annotations__ = {p.name: p.annotation for p in [*own, *flags.values()]}
    return with_flags


def pairs(words: list[str], flag: str, form: str) -> dict[str, str]:
    """Words such as `name=value`. The name may hold an equals sign itself."""
    for word in words:
        if "=" not in word:
            raise SchussError(f"{flag} takes {form}, not {word!r}.")
    return dict(word.rsplit("=", 1) for word in words)


def class_weights(words: list[str] | None) -> dict[str, float] | str | None:
    if not words or words == ["balanced"]:
        return words[0] if words else None
    form = "LABEL=NUMBER or balanced"
    given = pairs(words, "--class-weight", form)
    try:
        return {label: float(number) for label, number in given.items()}
    except ValueError:
        raise SchussError(f"--class-weight takes {form}, not {' '.join(words)!r}.") from None
