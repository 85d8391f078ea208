"""`schuss update`."""

from pathlib import Path
from typing import Any

import schuss
from schuss.cli import files, options, results
from schuss.cli.terminal import printable, say, with_progress

_SHOWN_LEVELS = 5


def add_arguments(parser: options.Parser) -> None:
    options.model_and_table(parser)
    add = parser.add_argument
    add("--out", metavar="FILE", help="the new model's file (default: MODEL with .updated added)")
    add("--epochs", metavar="N", type=float, help="a network's passes (default: up to 20)")
    add("--no-refit", action="store_false", dest="refit", help="do not learn from the test rows")
    add("--seed", metavar="N", type=int, help="the same seed gives the same model (default: 0)")
    options.json(parser)
    options.split(parser, test_file=False)
    options.reading(parser)


def run(model: str, data: str, out: str | None = None, json: bool = False, **choices: Any) -> None:
    old, given = files.load_model(model), Path(model)
    default = str(given.with_name(f"{given.stem}.updated{given.suffix}"))
    files.check_output(default if out is None else out, data, choices.get("history"))
    new = with_progress("Updating", lambda report: old.update(data, progress=report, **choices))
    path = files.save(new, out, default)
    print(_as_json(old, new, path) if json else _as_text(old, new), flush=True)
    say(f"Saved the model as {path}")


def _new_levels(old: "schuss.Model", new: "schuss.Model") -> dict[str, tuple[str, ...]]:
    before, after = ((*m.features.layout.categories, *m.features.layout.bags) for m in (old, new))
    added = {
        now.name: now.levels[len(was.levels) :] for was, now in zip(before, after, strict=True)
    }
    return {name: levels for name, levels in added.items() if levels}


def _as_text(old: "schuss.Model", new: "schuss.Model") -> str:
    from schuss.tables.names import listed

    training = new.training
    lines = [
        f"Learned from {training.rows - old.training.rows:,} new rows, {training.rows:,} in all."
    ]
    for name, levels in _new_levels(old, new).items():
        lines.append(printable(f"New levels of {name!r}: {listed(levels, _SHOWN_LEVELS)}."))
    if training.test is None or training.before is None:
        return "\n".join([*lines, "No rows were kept back, so there are no scores."])
    test = training.test
    scores = {"before": training.before.scores, "after": test.scores, "baseline": test.baseline}
    lines += ["", f"Scores on {test.rows:,} test rows, taken {printable(training.split)}"]
    lines.append(results.as_table(scores))
    lines += ["After the test, the update was done again with those rows too."] * training.refit
    return "\n".join(lines)


def _as_json(old: "schuss.Model", new: "schuss.Model", path: str) -> str:
    training, test = new.training, new.training.test
    result = {
        "file": path,
        "new_rows": training.rows - old.training.rows,
        "train_rows": training.rows,
        "test_rows": test.rows if test else 0,
        "split": training.split,
        "refit": training.refit,
        "new_levels": _new_levels(old, new),
        "before": training.before.scores if training.before else {},
        "after": new.scores,
        "baseline": test.baseline if test else {},
    }
    return results.as_json(result)
