"""What `describe` finds. What only its page needs is worked out on first use."""

import importlib
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from schuss.errors import SchussError
from schuss.model.target import Target
from schuss.tables import Schema
from schuss.text import aligned, counted, histogram, printable
from schuss.workflow.column_summary import WIDEST_RANGE, ColumnSummary, as_numbers

if TYPE_CHECKING:
    from schuss.workflow.components import Components

_MOST_CORRELATED, _MOST_PAIRS = 25, 20
_FEWEST_SHARED = 5  # rows in which two columns both have values, for them to have a correlation
_MAP_ROWS = 1_500
_COLUMNS_SHOWN = 60


class Correlations(NamedTuple):
    """Of ranks, between columns of numbers, dates and truth values."""

    names: tuple[str, ...]
    matrix: np.ndarray
    pairs: tuple[tuple[str, str, float], ...]  # the strongest, of all the columns


@dataclass(frozen=True, eq=False, repr=False)
class Description:
    name: str | None  # of the file
    rows: int
    sampled: int  # the rows behind all but the gaps, ranges and means
    columns: tuple[ColumnSummary, ...]
    target: Target | None
    warnings: tuple[str, ...]
    schema: Schema
    sample: pl.DataFrame  # a bounded one, in a random order

    def __getitem__(self, name: str) -> ColumnSummary:
        return self.columns[list(self.schema).index(self.schema.resolve(name))]

    @cached_property
    def correlations(self) -> Correlations:
        kinds = ("number", "date", "boolean")
        columns = [each for each in self.columns if each.type in kinds and each.distinct > 1]
        names = [each.column for each in columns]
        matrix = _rank_correlations(self.sample.select(self.sample[name] for name in names))
        sizes = np.triu(np.nan_to_num(np.abs(matrix)), 1)
        count = min(_MOST_PAIRS, int(np.count_nonzero(sizes)))
        strongest = np.argpartition(-sizes, count, axis=None)[:count].tolist() if count else []
        places = sorted(
            (divmod(at, len(names)) for at in strongest), key=lambda at: (-sizes[at], at)
        )
        merits = np.maximum(sizes, sizes.T).max(axis=0, initial=0)
        if self.target is not None:  # the target alone has no strength
            merits = np.array([2 if each.strength is None else each.strength for each in columns])
        kept = np.sort(np.argsort(-merits, kind="stable")[:_MOST_CORRELATED])
        pairs = tuple((names[a], names[b], float(matrix[a, b])) for a, b in places)
        return Correlations(tuple(names[at] for at in kept), matrix[np.ix_(kept, kept)], pairs)

    @cached_property
    def map(self) -> "Components | None":
        """The first two principal components of some rows, in the columns that training uses."""
        from schuss.workflow.components import Components
        from schuss.workflow.unlabelled import Unlabelled

        used = [each.column for each in self.columns if each.used]
        used = [name for name in used if self.target is None or name != self.target.name]
        table = Unlabelled(self.sample.head(_MAP_ROWS), self.schema, used)
        try:
            return Components.fit(*table.encode(None, warn=False), 2)
        except SchussError:  # nothing varies
            return None

    @property
    def map_target(self) -> np.ndarray | None:
        """The target of each row of the map."""
        if self.target is None or self.map is None:
            return None
        truth = self.target.encode(self.sample[self.target.name].head(_MAP_ROWS))
        if not self.target.classes:
            return truth
        return np.array([*self.target.labels, None], object)[
            np.nan_to_num(truth, nan=-1).astype(int)
        ]

    def to_frame(self) -> pl.DataFrame:
        """A row for each column."""
        names = ("column", "type", "gaps", "distinct", "range", "strength", "used", "decision")
        return pl.DataFrame({key: [getattr(each, key) for each in self.columns] for key in names})

    def to_dict(self) -> dict[str, Any]:
        target = self.target
        return {
            "rows": self.rows,
            "sampled": self.sampled,
            "target": target and target.name,
            "task": target and target.task,
            "classes": (target and list(target.classes)) or None,
            "columns": [each.to_dict() for each in self.columns],
            "correlations": [{"columns": [a, b], "rank": r} for a, b, r in self.correlations.pairs],
            "warnings": list(self.warnings),
        }

    def as_text(self, most: int | None = None) -> str:
        """With a line for each column, or for the first `most`."""
        lines = [["column", "type", "gaps", "range", "histogram", "explains", "training"]]
        for each in self.columns[:most]:
            strength = "" if each.strength is None else f"{each.strength:.0%}"
            # The bar for all the rarer levels would dwarf the rest.
            counts = each.counts[:-1] if 0 < len(each.levels) < each.distinct else each.counts
            gaps, bars = _share(each.gaps, self.rows), histogram(counts.tolist())
            lines.append([each.column, each.type, gaps, each.range, bars, strength, each.decision])
        if self.target is None:
            lines = [line[:5] + line[6:] for line in lines]
        notes = [f"{counted(self.rows, 'row')}, {counted(len(self.columns), 'column')}"]
        if self.sampled < self.rows:
            notes.append(
                f"All but the gaps and ranges come from a sample of {self.sampled:,} rows."
            )
        if self.target is not None:
            notes.append(f"Training would predict {self.target.description}.")
        parts = [
            "\n".join(map(printable, notes)),
            aligned(lines, [2, 5] if self.target else [2], WIDEST_RANGE),
        ]
        if hidden := len(self.columns) + 1 - len(lines):
            parts.append(f"{hidden:,} more columns are in to_frame() and as_text().")
        return "\n\n".join(parts + [f"Warning: {printable(each)}" for each in self.warnings])

    def __repr__(self) -> str:
        return self.as_text(_COLUMNS_SHOWN)

    def _repr_html_(self) -> str:
        return importlib.import_module("schuss.report.notebook").description_html(self)


def _share(part: int, whole: int) -> str:
    """Never rounded to none or all."""
    text = f"{part / whole:.0%}"
    return {"0%": "<1%" * (part > 0), "100%": ">99%" if part < whole else text}.get(text, text)


def _rank_correlations(frame: pl.DataFrame) -> np.ndarray:
    """Each over the rows in which both columns have values. Ranks are taken once, over all rows."""
    if not frame.width:
        return np.empty((0, 0))
    numbers = (cells.cast(float) if cells.dtype == pl.Boolean else cells for cells in frame)
    ranks = np.array(
        [pl.Series(as_numbers(cells), nan_to_null=True).rank().to_numpy() for cells in numbers]
    )
    known = (ranks == ranks).astype(float)
    ranks = np.nan_to_num(ranks - (known.sum(axis=1, keepdims=True) + 1) / 2)
    counts, sums = known @ known.T, ranks @ known.T
    with np.errstate(all="ignore"):
        variances = np.square(ranks) @ known.T - sums**2 / counts
        spreads = np.sqrt(variances * variances.T)
        matrix = (ranks @ ranks.T - sums * sums.T / counts) / spreads
    return np.where((counts >= _FEWEST_SHARED) & (spreads > 1e-3), matrix.clip(-1, 1), np.nan)
