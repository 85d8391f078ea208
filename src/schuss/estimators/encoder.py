"""Schuss's features as a scikit-learn transformer."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from schuss.encoded import Encoded
from schuss.errors import SchussError
from schuss.estimators.base import all_or_nothing
from schuss.features import fit_features
from schuss.features.vocabulary import OTHER
from schuss.linear.design import Design
from schuss.tables import read_typed

MOST_DENSE_LEVELS = 1000


class TableEncoder(TransformerMixin, BaseEstimator):
    """Turn a raw table into a matrix of numbers.

    Numbers come first, then a column for each level of each category, then one for each token of
    each bag. Nothing learns embeddings here, so they are one-hot too. A value with no level of
    its own is zero in all of its category's columns.

    Parameters
    ----------
    features : list of `schuss.features` specs, or the path of a TOML file
        Columns that they do not name get automatic features.
    drop : list of str
        Columns to leave out.
    learner : "linear" or "net"
        "linear" gives standardised float64. "net" gives float32, scaled by the median and
        interquartile range and clipped smoothly.
    sparse_output : bool or "auto"
        "auto" gives a CSR array when there are more than 1,000 levels and tokens in all.

    Attributes
    ----------
    encoder_ : schuss.features.Encoder
    decisions_ : what was done with each column
    """

    def __init__(
        self,
        features: Any = None,
        *,
        drop: Sequence[str] | str = (),
        learner: str = "linear",
        sparse_output: bool | str = "auto",
    ) -> None:
        self.features = features
        self.drop = drop
        self.learner = learner
        self.sparse_output = sparse_output

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn types, statistics and vocabularies from a frame, an array or a file."""
        if self.sparse_output not in (True, False, "auto"):
            raise SchussError(
                f'sparse_output must be True, False or "auto", not {self.sparse_output!r}.'
            )
        table = read_typed(self._checked(X, reset=True))
        dropped = table.schema.select([self.drop] if isinstance(self.drop, str) else self.drop)
        self.encoder_ = fit_features(
            table.frame,
            table.schema,
            specs=self.features,
            learner=self.learner,
            columns=[column for column in table.schema if column not in dropped],
        )
        self.schema_ = table.schema.select(self.encoder_.inputs)
        self.decisions_ = self.encoder_.decisions
        self.n_features_in_ = len(table.schema)
        self._columns = list(table.schema)
        return self

    def transform(self, X: Any, history: Any = None) -> Any:
        """Encode rows. Columns are matched by name; `history` is for rolling and lag features."""
        check_is_fitted(self)
        encoder = self.encoder_
        frame = self.schema_.read(self._checked(X, reset=False))
        if history is not None:
            history = self.schema_.select(encoder.history_inputs).read(history)
        return self._matrix(encoder.transform(frame, history))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The name of each column of the matrix, such as "age" or "city=Oslo"."""
        check_is_fitted(self)
        if input_features is not None:
            if len(input_features) != self.n_features_in_:
                raise SchussError(
                    f"input_features should have length equal to {len(self._columns)}."
                )
            if list(input_features) != list(getattr(self, "feature_names_in_", input_features)):
                raise SchussError("input_features is not equal to feature_names_in_.")
        layout = self.encoder_.layout
        levels = [
            f"{category.name}={level}"
            for category in (*layout.categories, *layout.bags)
            for level in category.levels[OTHER + 1 :]
        ]
        return np.array([*layout.numbers, *levels], object)

    def _checked(self, X: Any, reset: bool) -> Any:
        """Arrays have no names to match, so scikit-learn's rules for their shape apply."""
        is_frame = hasattr(X, "columns")
        is_array = not is_frame and (
            hasattr(X, "__array__") or sparse.issparse(X) or _is_nested_list(X)
        )
        if reset:
            self._by_position = is_array
            self.__dict__.pop("feature_names_in_", None)  # a file or a dict would not replace them
        if is_array or self._by_position:
            X = validate_data(self, X, reset=reset, dtype=None, ensure_all_finite=False)
            return X if reset else dict(zip(self._columns, X.T, strict=True))
        return validate_data(self, X, skip_check_array=True) if is_frame and reset else X

    def _matrix(self, encoded: Encoded) -> Any:
        dtype, layout = encoded.dense.dtype, self.encoder_.layout
        widths = [len(category.levels) for category in (*layout.categories, *layout.bags)]
        is_wide = sum(widths) - len(widths) > MOST_DENSE_LEVELS
        is_sparse = is_wide if self.sparse_output == "auto" else self.sparse_output
        if not widths:
            return sparse.csr_array(encoded.dense) if is_sparse else encoded.dense
        own_levels = np.concatenate([np.arange(width) != OTHER for width in widths])
        levels = Design.of(encoded).csr[:, own_levels].astype(dtype, copy=False)
        if not is_sparse:
            return np.hstack([encoded.dense, levels.toarray()])
        matrix = sparse.hstack([sparse.csr_array(encoded.dense), levels], format="csr")
        # Several of scikit-learn's solvers refuse 64-bit indices.
        matrix.indices, matrix.indptr = sparse.safely_cast_index_arrays(matrix, np.int32)
        return matrix

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


def _is_nested_list(X: Any) -> bool:
    return isinstance(X, list | tuple) and len(X) > 0 and isinstance(X[0], list | tuple)
