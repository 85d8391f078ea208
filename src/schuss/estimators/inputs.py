"""Checks of the linear estimators' parameters and data.

Plain NumPy arrays take a short route: scikit-learn's validation costs more than a small fit.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from schuss.encoded import Encoded
from schuss.errors import SchussError, did_you_mean
from schuss.linear.data import Data
from schuss.linear.design import LARGEST_VALUE, bad_value
from schuss.linear.selection import Folds
from schuss.threads import thread_count

MOST_CLASSES = 10_000
Rule = tuple[Callable[[Any], bool], str]


def number(test: Callable[[Any], bool], wanted: str) -> Rule:
    return lambda value: isinstance(value, float | int | Real) and test(value), wanted


def one_of(*choices: Any) -> Rule:
    wanted = "one of " + ", ".join(map(repr, choices))
    return lambda value: isinstance(value, str | None) and value in choices, wanted


def numbers(test: Callable[[Any], bool], wanted: str) -> Rule:
    """One number, or a list of them."""

    def passes(value: Any) -> bool:
        values = np.ravel(np.array(value, dtype=object))
        return len(values) > 0 and all(map(number(test, wanted)[0], values))

    return passes, wanted + ", or a list of them"


FLAG: Rule = (lambda value: isinstance(value, bool | np.bool_), "True or False")
COUNT: Rule = (
    lambda value: isinstance(value, int | Integral) and int(value) > 0,
    "a whole number above 0",
)
NOT_NEGATIVE = number(lambda value: 0 <= value < np.inf, "a number that is not negative")
POSITIVE = number(lambda value: 0 < value < np.inf, "a number above 0")
SHARE = number(lambda value: 0 <= value <= 1, "a number from 0 to 1")
INSIDE_SHARE = number(lambda value: 0 < value < 1, "a number between 0 and 1")
RULES: dict[str, Rule] = {
    "alpha": NOT_NEGATIVE,
    "fit_intercept": FLAG,
    "l1_ratio": SHARE,
    "max_iter": COUNT,
    "positive": FLAG,
    "tol": NOT_NEGATIVE,
    "warm_start": FLAG,
}


def optional(rule: Rule) -> Rule:
    return lambda value: value is None or rule[0](value), "None or " + rule[1]


def check_parameters(estimator: Any) -> None:
    """By the estimator's own `_rules` where it has one, else by the common ones."""
    for name, value in vars(estimator).items():
        rule = estimator._rules.get(name) or RULES.get(name)
        if rule and not rule[0](value):
            raise SchussError(
                f"{type(estimator).__name__}: {name} must be {rule[1]}, not {value!r}."
            )
    if estimator.threads is not None:
        thread_count(estimator.threads)


@contextmanager
def as_schuss_errors() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise SchussError(str(error)) from error


def read_matrix(estimator: Any, x: Any, reset: bool) -> Any:
    """A float array, a sparse matrix or `Encoded` rows. Solvers find non-finite values."""
    if isinstance(x, Encoded):
        estimator.n_features_in_ = (
            x.dense.shape[1] + sum(x.levels) + (x.sparse.width if x.sparse else 0)
        )
        return x
    plain = type(x) is np.ndarray and x.ndim == 2 and x.size and x.dtype in (np.float64, np.float32)
    if plain and not hasattr(estimator, "feature_names_in_"):
        if reset:
            estimator.n_features_in_ = x.shape[1]
        if estimator.n_features_in_ == x.shape[1]:
            return x
    try:
        with as_schuss_errors():
            return validate_data(
                estimator, _unmasked(x), reset=reset, accept_sparse="csr",
                dtype=[np.float64, np.float32], ensure_all_finite=False,
            )  # fmt: skip
    except (SchussError, TypeError):
        _refuse_columns_of_other_things(x)
        raise


def _refuse_columns_of_other_things(frame: Any) -> None:
    for name in getattr(frame, "columns", ()):
        column = np.asarray(frame[name])
        if column.dtype.kind in "mM" or not _are_numbers(column):
            raise SchussError(
                f"Column {name!r} of X holds {column[0]!s:.40} and the like, not numbers. "
                "Put TableEncoder before the estimator, or use schuss.train."
            ) from None


def _are_numbers(values: np.ndarray) -> bool:
    try:
        values.astype(np.float64)
    except (ValueError, TypeError):
        return False
    return True


def _has_mask(values: Any) -> bool:
    return isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values)


def _unmasked(values: Any) -> Any:
    """Masked numbers are gaps, but NumPy would hand over whatever lies under the mask."""
    return values.astype(np.float64).filled(np.nan) if _has_mask(values) else values


def read_targets(y: Any, rows: int, several: bool) -> np.ndarray:
    """Finite float64 numbers of shape (rows,), or (rows, targets) if there may be `several`."""
    if not (type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "fiub"):
        _require_target(y)
        with as_schuss_errors():
            y = check_array(
                _unmasked(y), ensure_2d=False, dtype=np.float64, ensure_all_finite=False
            )
            y = y if several else column_or_1d(y, warn=True)
    y = y.astype(np.float64, copy=False)
    _require_rows("y", y, rows)
    if not -LARGEST_VALUE < y.min() <= y.max() < LARGEST_VALUE:
        place = np.argwhere(~(np.abs(y) < LARGEST_VALUE))[0]
        raise bad_value("y", y[tuple(place)], *place)
    return y


def read_labels(y: Any, rows: int) -> np.ndarray:
    if not (type(y) is np.ndarray and y.ndim == 1):
        _require_target(y)
        with as_schuss_errors():
            y = column_or_1d(y.tolist() if _has_mask(y) else y, warn=True)
    _require_rows("y", y, rows)
    if y.dtype.kind == "f":
        if (read_targets(y, rows, False) != np.trunc(y)).any():
            raise SchussError(
                "Unknown label type: continuous. y holds fractions, which are not classes; "
                "use a regressor."
            )
    elif y.dtype.kind not in "iubU":
        for row in (row for row, label in enumerate(y) if _is_gap(label)):
            raise SchussError(f"y has no label at row {row} (counting from 0). Drop that row.")
        with as_schuss_errors():
            check_classification_targets(y)
    return y


def _is_gap(label: Any) -> bool:
    """None, NaN, or pandas' NA, whose comparisons are neither true nor false."""
    same = label == label
    return label is None or not (isinstance(same, bool | np.bool_) and same)


def read_classes(
    y: Any, sample_weight: Any, rows: int, class_weight: Any, classes: Any = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The sorted classes (by default those in y), each row's index among them, and its weight."""
    y, weights = read_labels(y, rows), read_weights(sample_weight, rows)
    given, classes = classes is not None, _distinct(y if classes is None else np.asarray(classes))
    if not 2 <= len(classes) <= MOST_CLASSES:
        raise SchussError(
            f"y has {len(classes):,} class{'es' * (len(classes) > 1)}, such as "
            f"{classes[:1].tolist()}; a classifier needs from 2 to {MOST_CLASSES:,}."
        )
    for row in np.flatnonzero(~np.isin(y, classes))[:1] if given else ():
        raise SchussError(
            f"y holds {y.tolist()[row]!r} at row {row}, which is not in {classes.tolist()}."
        )
    codes = (y == classes[1]).astype(np.intp) if len(classes) == 2 else classes.searchsorted(y)
    if class_weight is None:
        return classes, codes, weights
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(codes, weights, len(classes))
        factors = totals.sum() / len(totals) / np.where(totals > 0, totals, 1)
    else:
        factors = named_class_weights(class_weight, classes.tolist())
    return classes, codes, read_weights(factors[codes] * (1 if weights is None else weights), rows)


def named_class_weights(class_weight: Any, classes: list[Any]) -> np.ndarray:
    if not isinstance(class_weight, dict):
        raise SchussError(f"class_weight must be a dict or 'balanced', not {class_weight!r}.")
    if not all(map(NOT_NEGATIVE[0], class_weight.values())):
        raise SchussError(f"Each class_weight must be {NOT_NEGATIVE[1]}; got {class_weight!r}.")
    unknown = [key for key in class_weight if key not in classes]
    # A fold may lack a class, so a spare key is a fault only if some class has no weight.
    if unknown and any(label not in class_weight for label in classes):
        hint = did_you_mean(unknown[0], map(str, classes))
        raise SchussError(
            f"class_weight names {unknown[0]!r}, but the classes are {classes}.{hint}"
        )
    return np.array([class_weight.get(label, 1.0) for label in classes], np.float64)


def _distinct(labels: np.ndarray) -> np.ndarray:
    """As np.unique, which takes as long as a pass of the fit on the common 0/1 labels."""
    if labels.dtype.kind in "iub" and len(labels) > 1000:
        low, high = labels.min(), labels.max()
        if int(high) - int(low) == 1:
            return np.array([low, high])
    return np.unique(labels)


def read_weights(weights: Any, rows: int) -> np.ndarray | None:
    if weights is None:
        return None
    with as_schuss_errors():
        weights = np.asarray(_unmasked(weights), np.float64)
    weights = np.full(rows, weights) if weights.ndim == 0 else weights
    if weights.ndim != 1:
        raise SchussError(
            f"sample_weight must have one number for each row, not shape {weights.shape}."
        )
    _require_rows("sample_weight", weights, rows)
    for row in np.flatnonzero(~((weights >= 0) & (weights < LARGEST_VALUE)))[:1]:
        raise SchussError(
            f"sample_weight must be finite and not negative, but is {weights[row]} at row {row}."
        )
    if not weights.any():
        raise SchussError("sample_weight is zero for every row, so there is nothing to fit.")
    return weights


def read_folds(cv: Any, x: Any, data: Data, groups: Any) -> Folds:
    """`cv` is a number of consecutive folds, a scikit-learn splitter or pairs of row numbers."""
    (design, targets, weights), rows = data, len(data.design)
    if isinstance(cv, Integral):
        count = int(cv)
        if not 2 <= count <= rows:
            raise SchussError(f"cv={cv} must be from 2 to the number of rows (n_samples={rows}).")
        edges = [fold * (rows // count) + min(fold, rows % count) for fold in range(count + 1)]
        folds = Folds(data, [slice(*edges[fold : fold + 2]) for fold in range(count)])
    else:
        from sklearn.model_selection import check_cv

        x = design.dense if isinstance(x, Encoded) else x
        with as_schuss_errors():
            pairs = list(
                check_cv(cv).split(x, targets[0] if len(targets) == 1 else targets.T, groups)
            )
        everything = np.arange(rows)
        if not pairs or any(len(part) == 0 for pair in pairs for part in pair):
            raise SchussError("cv must give at least one split, with rows on both sides of each.")
        try:
            splits = [(everything[training], everything[held]) for training, held in pairs]
        except IndexError as error:
            raise SchussError(f"cv must give numbers of X's {rows} rows: {error}.") from error
        folds = Folds.of_splits(data, splits)
    if weights is not None and not all(weights[part].any() for part in folds.validation):
        raise SchussError(
            "sample_weight is zero for every row of a fold. Drop the rows of weight 0."
        )
    return folds


def _require_target(y: Any) -> None:
    if y is None:
        raise SchussError("Fitting requires y to be passed, but the target y is None.")


def _require_rows(name: str, values: np.ndarray, rows: int) -> None:
    if len(values) != rows:
        raise SchussError(
            f"X and {name} have inconsistent numbers of samples: {rows} and {len(values)} rows."
        )
