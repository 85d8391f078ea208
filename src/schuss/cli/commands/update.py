"""`schuss update`."""

from functools import partial
from pathlib import Path
from typing import Any

import schuss
from schuss.cli import files, options, results
from schuss.cli.output import say, show
from schuss.cli.progress import with_progress
from schuss.tables.names import listed
from schuss.text import printable

_SHOWN_LEVELS = 5


def add_arguments(parser: options.Parser) -> None:
    options.saved_model(parser)
    options.table(parser)
    options.model_file(parser, "MODEL, with .updated in its name")
    add = parser.add_argument
    add("--epochs", metavar="N", type=float, help="a network's passes (default: up to 20)")
    add("--no-refit", action="store_false", dest="refit", help="do not learn from the test rows")
    options.history(parser)
    options.seed(parser)
    options.json(parser)
    options.split(parser, "a fifth of the new rows, split as in training", test_data=False)
    options.resources(parser)
    options.reading(parser)


def run(model: str, data: str, out: str | None = None, json: bool = False, **choices: Any) -> None:
    old, given = files.load_model(model), Path(model)
    default = str(given.with_name(f"{given.stem}.updated{given.suffix}"))
    files.check_outputs([files.path_of(out, default)], [data], choices)
    new = with_progress("Updating", partial(old.update, data, **choices))
    path = files.save(new, out, default)
    show(_as_json(old, new, path) if json else _as_text(old, new))
    say(f"Saved the model as {path}")


def _new_levels(old: "schuss.Model", new: "schuss.Model") -> dict[str, tuple[str, ...]]:
    before, after = ((*m.features.layout.categories, *m.features.layout.bags) for m in (old, new))
    added = {
        now.name: now.levels[len(was.levels) :] for was, now in zip(before, after, strict=True)
    }
    return {name: levels for name, levels in added.items() if levels}


def _as_text(old: "schuss.Model", new: "schuss.Model") -> str:
    training, test = new.training, new.training.test
    lines = [
        f"Learned from {training.rows - old.training.rows:,} new rows, {training.rows:,} in all."
    ]
    for name, levels in _new_levels(old, new).items():
        lines.append(printable(f"New levels of {name!r}: {listed(levels, _SHOWN_LEVELS)}."))
    if test is None or training.before is None:
        return "\n".join([*lines, results.NO_SCORES])
    scores = {"before": training.before.scores, "after": test.scores, "baseline": test.baseline}
    lines += ["", results.scores_title(training, test), results.score_table(scores)]
    if training.refit:
        lines.append("After the test, the update was done again with those rows too.")
    return "\n".join(lines)


def _as_json(old: "schuss.Model", new: "schuss.Model", path: str) -> str:
    before = new.training.before
    result = results.saved_and_scored(new, path) | {
        "before": before.scores if before else {},
        "new_rows": new.training.rows - old.training.rows,
        "new_levels": _new_levels(old, new),
    }
    return results.as_json(result)
