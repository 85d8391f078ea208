"""From the words of a command line to a command and its arguments.

This is argparse because it starts at once, and a command's start is much of a small job's time.
"""

import argparse
import importlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

import schuss
from schuss.cli.output import show
from schuss.errors import SchussError, did_you_mean

_TABLE_AND_TARGET = "DATA --target COL"
# What each command requires, and what it does. They are in the order of a project.
COMMANDS = {
    "describe": ("DATA", "show each column of a table, and what training would do with it"),
    "segment": ("DATA", "divide a table's rows into groups of similar ones"),
    "similar": ("DATA (--row N | --like COL=VALUE)", "find a table's rows that are nearest to one"),
    "components": ("DATA", "find the principal components of a table"),
    "features": (
        _TABLE_AND_TARGET,
        "write the features that train would choose, for editing",
    ),
    "train": (_TABLE_AND_TARGET, "train a model, score it on test rows, and save it"),
    "compare": (_TABLE_AND_TARGET, "score a baseline and several models on the same test rows"),
    "cross-validate": (_TABLE_AND_TARGET, "train and score a model once for each of several folds"),
    "tune": (_TABLE_AND_TARGET, "search for the network's best settings, and save that model"),
    "evaluate": ("MODEL DATA", "score a model on a labelled table"),
    "explain": ("MODEL DATA", "show which columns drive a model, or one row's prediction"),
    "report": ("MODEL [DATA] --out PAGE", "write an HTML page that presents a model"),
    "predict": ("MODEL DATA", "predict each row of a table"),
    "serve": ("MODEL", "answer predictions over HTTP"),
    "export": ("MODEL --out FILE", "write a model, with its features, as ONNX"),
    "drift": ("MODEL DATA", "check whether new rows still look like the training rows"),
    "update": ("MODEL DATA", "let a model learn from new rows, and save the new model"),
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

    def print_help(self, file: Any = None) -> None:
        show(self.format_help().rstrip())

    def error(self, message: str) -> NoReturn:
        raise SchussError(f"{message}. See `{self.prog} --help`.")


def parse(words: Sequence[str]) -> tuple[Callable[..., int | None], dict[str, Any]]:
    """The function to run, and its arguments. Help ends the process."""
    if words and not words[0].startswith("-") and words[0] not in COMMANDS:
        hint = did_you_mean(words[0], COMMANDS) or " See `schuss --help`."
        raise SchussError(f"There is no command {words[0]!r}.{hint}")
    parser = _Parser(
        prog="schuss",
        description="From a raw table to a trained model, at the limit of the CPU.",
        epilog="`schuss COMMAND --help` lists a command's options.",
    )
    parser.add_argument(
        "--version", action="store_const", dest="run", const=_show_version, help="show the version"
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, (required, summary) in COMMANDS.items():
        command = commands.add_parser(
            name,
            help=summary,
            usage=f"%(prog)s {required} [options]",
            description=f"{summary[0].upper()}{summary[1:]}.",
        )
        if name in words[:1]:
            module = importlib.import_module(f"schuss.cli.commands.{name.replace('-', '_')}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    arguments = vars(parser.parse_args(words))
    if "run" not in arguments:
        parser.print_help()
        parser.exit()
    return arguments.pop("run"), arguments


def _show_version() -> None:
    show(f"schuss {schuss.__version__}")
