import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import estimator_checks

from schuss import features as f
from schuss.estimators.encoder import TableEncoder


@estimator_checks.parametrize_with_checks([TableEncoder()])
def test_scikit_learns_contract(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
    ],
)
def test_scikit_learns_contract_for_names_and_frames(check):
    check("TableEncoder", TableEncoder())


def test_it_agrees_with_a_column_transformer():
    train = pd.DataFrame({"c": [*"bab"], "x": [1.0, 2.0, 6.0], "leak": [1, 2, 3]})
    later = pd.DataFrame({"x": [0.0, 3.0], "c": ["a", "new"]}, index=[7, 9])
    reference = make_column_transformer(
        (StandardScaler(), ["x"]), (OneHotEncoder(handle_unknown="ignore"), ["c"])
    )
    result = TableEncoder(drop="leak").set_output(transform="pandas").fit(train).transform(later)
    assert_allclose(result, reference.fit(train).transform(later))
    assert (list(result.columns), list(result.index)) == (["x", "c=a", "c=b"], [7, 9])


def test_sparse_and_dense_hold_the_same_named_columns(shop, every_kind):
    data = pd.DataFrame(shop(0))
    encoder = pickle.loads(pickle.dumps(TableEncoder(every_kind).fit(data)))
    dense = pd.DataFrame(encoder.transform(data), columns=encoder.get_feature_names_out())
    assert_allclose(dense["tags=a"], data["tags"].str.count("a"))
    assert_allclose(dense["town_words=town"], data["town"].notna())
    assert_allclose(
        TableEncoder(every_kind, sparse_output=True).fit_transform(data).toarray(), dense
    )


def test_many_levels_are_never_expanded():
    matrix = TableEncoder().fit_transform({"c": [f"v{i // 2}" for i in range(20_000)]})
    assert sparse.issparse(matrix) and (matrix.shape, matrix.nnz) == ((20_000, 10_000), 20_000)


def test_a_grid_search_can_choose_features():
    x = np.random.default_rng(0).normal(size=100)
    grid = {"tableencoder__features": [None, [f.polynomial("x")]]}
    search = GridSearchCV(make_pipeline(TableEncoder(), Ridge(1e-6)), grid)
    assert search.fit(pd.DataFrame({"x": x}), x**2).best_score_ > 0.999


def test_a_random_label_beside_500_levels_scores_about_chance():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"c": [f"v{i}" for i in rng.integers(500, size=2000)]})
    pipeline = make_pipeline(TableEncoder(), LogisticRegression())
    scores = cross_val_score(pipeline, data, rng.integers(2, size=2000), cv=3, scoring="roc_auc")
    assert abs(scores.mean() - 0.5) < 0.04


def test_history_is_given_to_transform():
    data = pd.DataFrame({"t": range(10), "x": np.arange(10.0)})
    lagged = f.numeric(f.lag("x", time="t"), flag=False, scale="none")
    encoder = TableEncoder([lagged]).fit(data[:5])
    assert encoder.transform(data[9:], history=data[:9])[0, 0] == 8
