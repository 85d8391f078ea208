"""`schuss segment`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import schuss
from schuss.cli import files, options, results
from schuss.cli.terminal import interruptible, printable, say
from schuss.errors import SchussError

_FILE = "segments.schuss"


def add_arguments(parser: options.Parser) -> None:
    add_table_and_columns(parser)
    add = parser.add_argument
    add("--k", metavar="N", type=int, help="the number of segments (default: the best of 2 to 10)")
    add("--seed", metavar="N", type=int, help="the same seed gives the same segments (default: 0)")
    add("--out", metavar="FILE", help=f"the file for `schuss predict` (default: {_FILE})")
    add("--report", metavar="PAGE", help="also write an HTML page, with a map of the rows")
    options.threads(parser)
    options.json(parser)
    options.reading(parser)


def add_table_and_columns(parser: options.Parser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help=options.TABLE)
    add("--drop", metavar="COL", action="append", help="leave this column out; repeatable")
    add("--only", metavar="COL", action="append", help="compare these alone; repeatable")
    add("--features", metavar="FILE", help="a TOML file of features")


def run(
    data: str, out: str | None = None, report: str | None = None, json: bool = False, **choices: Any
) -> None:
    path, sources = _FILE if out is None else out, (data, choices.get("features"))
    files.check_output(path, *sources)
    if report is not None:
        files.check_output(report, *sources)
        if Path(report).resolve() == Path(path).resolve():
            raise SchussError(f"The segments and the page cannot both be written to {report}.")
    segments = interruptible(lambda: schuss.segment(data, **choices))
    files.save(segments, out, _FILE)
    print(_as_json(segments, path) if json else _as_text(segments), flush=True)
    say(f"Saved the segments as {path}. `schuss predict` assigns rows to them.")
    if report is not None:
        interruptible(lambda: schuss.report.write_segments(segments, report))
        say(f"Saved the page as {report}")


def _as_text(segments: "schuss.Segments") -> str:
    k, tried = len(segments.groups), list(segments.silhouettes)
    chosen = f", the best of {tried[0]} to {tried[-1]}" * (len(tried) > 1)
    lines = [f"{k} segments{chosen}, with a silhouette of {max(segments.silhouettes.values()):.2f}"]
    for group in segments.groups:
        rows = f"{group.rows:,} row{'s' * (group.rows > 1)}"
        lines += ["", f"Segment {group.number}: {rows} ({group.share:.0%})"]
        width = max((len(str(trait)) for trait in group.traits), default=0)
        traits = [f"  {t!s:<{width}}  {t.here}, against {t.overall} overall" for t in group.traits]
        lines += traits or [f"  {group.description}"]
    if unused := [f"{each.column}: {each.text}" for each in segments.columns if not each.used]:
        lines += ["", *unused]
    return "\n".join(map(printable, lines))


def _as_json(segments: "schuss.Segments", path: str) -> str:
    groups = [asdict(group) | {"description": group.description} for group in segments.groups]
    result = {"k": len(groups), "file": path, "segments": groups}
    columns = [asdict(decision) for decision in segments.columns]
    return results.as_json(result | {"silhouettes": segments.silhouettes, "columns": columns})
