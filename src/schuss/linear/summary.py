"""A table of coefficients for people to read. Loading and printing one needs NumPy alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from schuss.errors import SchussError
from schuss.text import printable

if TYPE_CHECKING:
    from schuss.linear.problem import Fit

INTERCEPT = "(intercept)"
_UNIDENTIFIED = "A term that is constant, or a combination of others, has no standard error."
_SEPARATED = (
    "Some terms separate the classes perfectly, so their coefficients have no finite estimate and "
    "there are no standard errors. Give C a finite value, or train with model='linear'."
)
_FIELDS = ("coefficient", "standard_error", "lower", "upper", "p_value")
_MOST_LINES = 100
_WIDEST_NAME = 44


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """`str(summary)` is the table, and `to_dicts()` gives all of it as data."""

    title: str
    terms: tuple[str, ...]
    outputs: tuple[str, ...]  # classes or targets; () if there is one output
    values: np.ndarray  # (outputs, terms, 1), or (outputs, terms, 5) with all of _FIELDS
    confidence: float = 0.95
    notes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        title: str,
        names: Sequence[str],
        fit: "Fit",
        intercept: bool,
        outputs: Sequence[object],
        *,
        confidence: float = 0.95,
        notes: Sequence[str] = (),
        standardised: tuple[np.ndarray, np.ndarray] | None = None,
        shrunk: np.ndarray | None = None,
    ) -> Self:
        """`names` are those of the fit's columns, and `outputs` of its outputs if it has several.

        `standardised` holds the centres and scales of the first columns, which are undone. Columns
        in the mask `shrunk` get no standard errors.
        """
        if not 0 < confidence < 1:
            raise SchussError(f"confidence must lie between 0 and 1, not {confidence!r}.")
        zero, units = np.zeros(len(names)), np.ones(len(names) + 1)
        if standardised is not None:
            centres, scales = standardised
            zero[: len(scales)], units[: len(scales)] = -centres / scales, scales
        coefficients = fit.parameters(zero) / units
        columns, notes = [coefficients], [*notes, *[_SEPARATED] * fit.separated]
        if (covariance := fit.covariance) is not None:
            from scipy.special import stdtr, stdtrit

            errors = covariance.standard_errors(zero) / units
            if shrunk is not None:
                errors[:, :-1][:, shrunk] = np.nan
            notes += [_UNIDENTIFIED] * bool(covariance.unidentified.any())
            margin = errors * stdtrit(covariance.degrees_of_freedom, (1 + confidence) / 2)
            with np.errstate(all="ignore"):
                p_values = 2 * stdtr(covariance.degrees_of_freedom, -np.abs(coefficients / errors))
            columns += [errors, coefficients - margin, coefficients + margin, p_values]
        values = np.stack(columns, axis=2)[:, np.arange(-intercept, len(names))]
        terms = (*[INTERCEPT] * intercept, *map(str, names))
        labels = tuple(map(str, outputs)) if len(values) > 1 else ()
        return cls(title, terms, labels, values, confidence, tuple(notes))

    def to_dicts(self) -> list[dict[str, Any]]:
        """One dict for each output and term. Statistics that are not known are None."""
        rows = []
        for output, block in zip(self.outputs or [None], self.values.tolist(), strict=True):
            for term, numbers in zip(self.terms, block, strict=True):
                row: dict[str, Any] = {"output": output} if self.outputs else {}
                known = {k: v for k, v in zip(_FIELDS, numbers, strict=False) if np.isfinite(v)}
                rows.append(row | {"term": term} | dict.fromkeys(_FIELDS) | known)
        return rows

    def __str__(self) -> str:
        share = f"{100 * self.confidence:g}%"
        headings = ["coefficient", "std. error", f"{share} from", "to", "p-value"]
        terms = len(self.terms)
        shown = min(terms, max(10, _MOST_LINES // len(self.values)))
        names = [printable(term) for term in self.terms[:shown]]
        width = min(max(map(len, names)), _WIDEST_NAME)
        lines = [printable(self.title)]
        for output, block in zip(self.outputs or [None], self.values, strict=True):
            lines += [""] if output is None else ["", f"For {printable(output)}:"]
            lines.append(" " * width + "".join(f"{h:>14}" for h in headings[: block.shape[1]]))
            for name, numbers in zip(names, block, strict=False):
                bounds = _digits_to_tell_apart(*numbers[2:4]) if len(numbers) > 1 else 0
                cells = map(_cell, numbers, (7, 4, bounds, bounds, 2))
                lines.append(f"{name:<{width}}" + "".join(f"{cell:>14}" for cell in cells))
        notes = list(self.notes)
        if shown < terms:
            notes.insert(0, f"{terms - shown:,} more terms are in summary().to_dicts() and --json.")
        return "\n".join(lines + ([""] if notes else []) + [printable(note) for note in notes])

    __repr__ = __str__

    def to_state(self) -> dict[str, Any]:
        return dict(vars(self))

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        terms, outputs, notes = (tuple(map(str, state[k])) for k in ("terms", "outputs", "notes"))
        values = np.asarray(state["values"], np.float64)
        shape = (len(outputs) or 1, len(terms))
        if not terms or values.shape not in ((*shape, 1), (*shape, len(_FIELDS))):
            raise ValueError(f"a summary of {shape} terms has values of shape {values.shape}")
        return cls(str(state["title"]), terms, outputs, values, float(state["confidence"]), notes)


def _digits_to_tell_apart(lower: float, upper: float) -> int:
    """At least 4, and no more than the coefficient has."""
    return 4 + sum(upper - lower < abs(upper) / 10**digits for digits in (2, 3, 4))


def _cell(number: float, digits: int) -> str:
    if np.isnan(number):
        return "-"
    return f"{number:.0f}" if 10**digits <= abs(number) < 1e10 else f"{number:.{digits}g}"
