"""From the words of a command line to a command and its arguments.

This is argparse because it starts at once, and a command's start is much of a small job's time.
"""

import argparse
import importlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

import schuss
from schuss.cli.options import number_or_word
from schuss.errors import SchussError, did_you_mean

_COMMANDS = {
    "describe": "show each column of a table, and what training would do with it",
    "train": "train a model, score it on held-out rows, and save it",
    "predict": "predict each row of a table",
    "evaluate": "score a model on a labelled table",
    "compare": "score a baseline, a linear model and the network on the same rows",
    "cross-validate": "train and score once for each of several folds",
    "tune": "search for the network's best settings, and save that model",
    "features": "write the features that train would choose, as a file to edit",
    "explain": "show which columns drive a model, or one row's prediction",
    "report": "write a page that presents a model",
    "export": "write a model, with its features, as ONNX",
    "serve": "answer predictions over HTTP",
    "drift": "check whether new rows still look like the training rows",
    "update": "let a model learn from new rows",
    "segment": "divide a table's rows into groups of similar ones",
    "similar": "find the rows of a table that are nearest to one row",
}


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


def parse(words: Sequence[str]) -> tuple[Callable[..., int | None], dict[str, Any]]:
    """The function to run, and its arguments. Help ends the process."""
    parser = _Parser(
        prog="schuss", description="From a raw table to a trained model, at the limit of the CPU."
    )
    parser.add_argument(
        "--version", action="store_const", dest="run", const=_show_version, help="show the version"
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        description = f"{summary[0].upper()}{summary[1:]}."
        command = commands.add_parser(name, help=summary, description=description)
        if name in words[:1]:
            module = importlib.import_module(f"schuss.cli.commands.{name.replace('-', '_')}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    arguments = vars(parser.parse_args(words))
    if "run" not in arguments:
        parser.print_help()
        parser.exit()
    if "types" in arguments:
        arguments["types"] = _pairs(arguments["types"], "--type", "COLUMN=TYPE")
    if "class_weight" in arguments:
        arguments["class_weight"] = _class_weights(arguments["class_weight"])
    if "settings" in arguments:
        pairs = _pairs(arguments["settings"], "--set", "NAME=NUMBER")
        arguments["settings"] = {name: number_or_word(value) for name, value in pairs.items()}
    return arguments.pop("run"), arguments


def _show_version() -> None:
    print(f"schuss {schuss.__version__}")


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
