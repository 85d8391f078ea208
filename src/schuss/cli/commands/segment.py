"""`schuss segment`."""

from dataclasses import asdict
from typing import Any

import schuss
from schuss.cli import files, options, results
from schuss.cli.output import say, show
from schuss.cli.progress import interruptible
from schuss.text import counted, printable

_FILE = "segments.schuss"


def add_arguments(parser: options.Parser) -> None:
    options.table(parser)
    add = parser.add_argument
    add("--k", metavar="N", type=int, help="how many segments (default: the best of 2 to 10)")
    add("--out", metavar="FILE", help=f"where to save them, for predict (default: {_FILE})")
    add("--report", metavar="PAGE", help="also write an HTML page, with a map of the rows")
    options.seed(parser)
    options.json(parser)
    options.columns(parser, weight=False)
    options.resources(parser)
    options.reading(parser)


def run(
    data: str, out: str | None = None, report: str | None = None, json: bool = False, **choices: Any
) -> None:
    files.check_outputs([files.path_of(out, _FILE), report], [data], choices)
    segments = interruptible(lambda: schuss.segment(data, **choices))
    path = files.save(segments, out, _FILE)
    show(_as_json(segments, path) if json else _as_text(segments))
    say(f"Saved the segments as {path}. `schuss predict` assigns rows to them.")
    if report is not None:
        interruptible(lambda: schuss.report.write_segments(segments, report))
        say(f"Saved the page as {report}")


def _as_text(segments: "schuss.Segments") -> str:
    k, tried = len(segments.groups), list(segments.silhouettes)
    chosen = f", the best of {tried[0]} to {tried[-1]}" * (len(tried) > 1)
    lines = [f"{k} segments{chosen}, with a silhouette of {max(segments.silhouettes.values()):.2f}"]
    for group in segments.groups:
        rows = counted(group.rows, "row")
        lines += ["", f"Segment {group.number}: {rows} ({group.share:.0%})"]
        width = max((len(str(trait)) for trait in group.traits), default=0)
        traits = [f"  {t!s:<{width}}  {t.here}, against {t.overall} overall" for t in group.traits]
        lines += traits or [f"  {group.description}"]
    if unused := [f"{each.column}: {each.text}" for each in segments.columns if not each.used]:
        lines += ["", *unused]
    return "\n".join(map(printable, lines))


def _as_json(segments: "schuss.Segments", path: str) -> str:
    groups = [asdict(group) | {"description": group.description} for group in segments.groups]
    result = {"k": len(groups), "file": path, "groups": groups, "silhouettes": segments.silhouettes}
    return results.as_json(result | {"columns": results.decisions_as_dicts(segments.columns)})
