"""Comparing a tally of new rows with a model's profile."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from schuss.model.drift.bins import Calendar, Change, Clock, either, largest_change
from schuss.model.drift.profile import Profile, Tally
from schuss.model.drift.significance import is_rise
from schuss.model.target import Target
from schuss.tables.names import listed
from schuss.text import aligned, counted, printable

FALSE_ALARMS = 0.001  # the most that chance alone raises, over all the checks of one verdict

_ROWS_OF_A_SEASON = 200
_CHANCE_TO_CONFIRM = 0.05  # of a change that is already sure, against a second set of rows
_WORSE_SCORE, _WORSE_LOG_LOSS = 1.1, 0.01  # a ratio, and a difference that log loss also needs


@dataclass(frozen=True)
class Finding:
    """The outcome of one check."""

    drifted: bool
    text: str
    kind: str | None = None  # of what changed: "gaps", "values", "new_categories" or a score
    before: float | None = None  # the share of rows that the text is about, or the score
    now: float | None = None


@dataclass(frozen=True, repr=False)
class Drift:
    """How new rows differ from the training rows. Print it for the verdict."""

    rows: int
    columns: dict[str, Finding]  # those that changed most come first
    predictions: Finding
    score: Finding

    @property
    def drifted(self) -> list[str]:
        """The columns that drifted."""
        return [name for name, finding in self.columns.items() if finding.drifted]

    @property
    def found(self) -> bool:
        """Whether a column or the predictions drifted, or the score fell."""
        return bool(self.drifted) or self.predictions.drifted or self.score.drifted

    @property
    def verdict(self) -> str:
        rows = counted(self.rows, "row")
        if not self.found:
            return f"No drift in {rows}." if self.rows else "There are no rows to compare yet."
        columns = f"{len(self.drifted):,} of {len(self.columns):,} columns changed"
        parts = [columns] if self.drifted else []
        parts += ["the predictions changed"] * self.predictions.drifted
        parts += ["the score fell"] * self.score.drifted
        return f"Drift in {rows}: {'; '.join(parts)}."

    def to_dict(self) -> dict[str, Any]:
        summary = {"found": self.found, "drifted": self.drifted, "verdict": self.verdict}
        return summary | asdict(self)

    def __repr__(self) -> str:
        notes = [f"Predictions: {self.predictions.text}.", f"Score: {self.score.text}."]
        for note in (_UNLEARNED, _SEASONAL, _TIME):
            if names := [name for name, finding in self.columns.items() if finding == note]:
                notes.append(f"{note.text.capitalize()}: {listed(names, 12)}.")
        columns = [("", name, self.columns[name].text) for name in self.drifted]
        parts = self.verdict, columns and aligned(columns), "\n".join(map(printable, notes))
        return "\n\n".join(part for part in parts if part)


_STEADY = Finding(False, "no change that matters")
_TIME = Finding(False, "taken as time, which may move forward")
_UNLEARNED = Finding(False, "unlike the rows that were learned, but as in the rest of their table")
_SEASONAL = Finding(False, "different, but usual for the time of year")


def judge(profile: Profile, tally: Tally, target: Target) -> Drift:
    # The predictions and the score each get a tenth of the chance, however many columns there are.
    chance, season = 0.8 * FALSE_ALARMS / max(len(profile.columns), 1), _season(profile, tally)
    changes: dict[str, Change] = {}
    findings = {}
    for name, histogram in profile.columns.items():
        bins, now = histogram.bins, tally.columns[profile.spans[name]]
        findings[name] = _TIME if isinstance(bins, Clock | Calendar) else _STEADY
        if not (change := largest_change(bins, histogram.total, now, chance)):
            continue
        others = [counts.sum(axis=0) for counts in histogram.unlearned]
        in_season = (_in_season(counts, season) for counts in histogram.unlearned)
        others += [counts for counts in in_season if counts is not None]
        if not all(largest_change(bins, counts, now, _CHANCE_TO_CONFIRM) for counts in others):
            findings[name] = _UNLEARNED
            continue
        text, usual = str(change), _in_season(histogram.counts, season)
        if usual is not None and not isinstance(bins, Clock | Calendar):
            if not (change := largest_change(bins, usual, now, _CHANCE_TO_CONFIRM)):
                findings[name] = _SEASONAL
                continue
            text = f"{change} at this time of year"
        changes[name] = change
        if change.kind == "new_categories" and (examples := tally.examples.get(name)):
            text += f" (such as {either([label for label, _ in examples.most_common(3)])})"
        findings[name] = Finding(True, text, change.kind, change.before, change.now)
    order = sorted(findings, key=lambda name: -changes[name].size if name in changes else 0)
    return Drift(
        tally.rows,
        {name: findings[name] for name in order},
        _judge_predictions(profile, tally, target),
        _judge_score(profile, tally, target),
    )


def _season(profile: Profile, tally: Tally) -> np.ndarray | None:
    """The months that most of the new rows come from."""
    return None if profile.season is None else 2 * tally.months >= tally.months.max()


def _in_season(counts: np.ndarray, season: np.ndarray | None) -> np.ndarray | None:
    """The counts of those months, unless they hold too few rows or nearly all."""
    if season is None:
        return None
    chosen = counts[season].sum(axis=0)
    return chosen if _ROWS_OF_A_SEASON <= chosen.sum() <= 0.75 * counts.sum() else None


def _judge_predictions(profile: Profile, tally: Tally, target: Target) -> Finding:
    before = profile.predictions
    if not before.total.any():
        return Finding(False, "not compared, as the model has no held-out rows")
    change = largest_change(before.bins, before.total, tally.predictions, FALSE_ALARMS / 10)
    if change is None:
        return _STEADY
    text = str(change)
    if target.task == "binary":
        text = f"in the probability of {target.positive!r}, {text}"
    # A trend or a season moves predictions, and rightly.
    has_time = any(isinstance(each.bins, Clock | Calendar) for each in profile.columns.values())
    if has_time:
        text += " (not counted, as time may move them)"
    elif not profile.like_new_rows:
        text += " (not counted, as the model has no test rows like its whole table)"
    counts = profile.like_new_rows and not has_time
    return Finding(counts, text, change.kind, change.before, change.now)


def _judge_score(profile: Profile, tally: Tally, target: Target) -> Finding:
    old, new = profile.losses.total[:-1], tally.losses[:-1]
    of, out_of = int(old.sum()), int(new.sum())
    if not out_of:
        return Finding(False, f"not compared, as no row has a value for {target.name!r}")
    if not of:
        return Finding(False, "not compared, as the model has no held-out rows")
    before, now = profile.mean_loss, tally.total_loss / out_of
    if target.classes:
        key, name, is_worse = "log_loss", "log loss", now - before >= _WORSE_LOG_LOSS
    else:
        key, name, is_worse, before, now = "rmse", "RMSE", True, math.sqrt(before), math.sqrt(now)
    # Counting rows above each loss, rather than testing the mean, is safe from wild errors.
    above, now_above = of - old.cumsum()[:-1], out_of - new.cumsum()[:-1]
    is_sure = is_rise(above + 1, of, now_above, out_of, FALSE_ALARMS / 10 / len(above)).any()
    is_worse = is_worse and now >= _WORSE_SCORE * before
    text = f"{name} is {now:.4g} on {out_of:,} labelled rows, against {before:.4g} before"
    if is_worse and not is_sure:
        text += ", which could be chance"
    return Finding(bool(is_worse and is_sure), text, key, before, now)
