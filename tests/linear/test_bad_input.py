import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from schuss import estimators as e
from schuss.errors import SchussError

MODELS = [
    e.LinearRegression,
    e.Ridge,
    e.RidgeCV,
    e.Lasso,
    e.LassoCV,
    e.LogisticRegression,
    lambda: e.LogisticRegression(l1_ratio=1),
    e.PoissonRegressor,
    e.HuberRegressor,
    e.QuantileRegressor,
    e.SGDRegressor,
    e.SGDClassifier,
]
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def data(columns=4):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((30, columns)) * (rng.random((30, columns)) < 0.3)
    x[:, -1] = rng.random(30)
    return x, np.arange(30) % 2.0


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    ("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity"), (1e300, "1e.300")]
)
@pytest.mark.parametrize("container", [np.array, scipy.sparse.csr_array])
@pytest.mark.parametrize("columns", [4, 300])
def test_a_bad_cell_is_named(model, value, word, container, columns):
    x, y = data(columns)
    x[17, 2] = value
    with pytest.raises(SchussError, match=f"X contains {word} at row 17, column 2"):
        model().fit(container(x), y)


@pytest.mark.parametrize("model", MODELS)
def test_bad_targets_and_weights_are_named(model):
    x, y = data()
    with pytest.raises(SchussError, match="30 and 29 rows"):
        model().fit(x, y[1:])
    with pytest.raises(SchussError, match="y contains NaN at row 3"):
        model().fit(x, np.where(np.arange(30) == 3, np.nan, y))
    with pytest.raises(SchussError, match=r"is -1\.0 at row 0"):
        model().fit(x, y, sample_weight=y - 1)


def test_a_gap_at_predict_time_is_named_even_if_its_coefficient_is_zero():
    x, y = data()
    model = e.Lasso().fit(x, y)
    x[5, 1] = np.nan
    with pytest.raises(SchussError, match="NaN at row 5, column 1"):
        model.predict(x)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (e.Ridge(-1), "alpha must be a number that is not negative"),
        (e.Lasso(np.nan), "alpha must be"),
        (e.LassoCV(alphas=[1, -1]), "alphas must be"),
        (e.LassoCV(cv=31), "cv=31"),
        (e.ElasticNet(l1_ratio=2), "l1_ratio must be a number from 0 to 1, not 2"),
        (e.ElasticNetCV(l1_ratio=0), "Give a list of alphas"),
        (e.LogisticRegression(C=2, alpha=3), "alpha or C"),
        (e.LogisticRegression(C=0), "C must be a number above 0"),
        (e.LogisticRegression(class_weight={"Yes": 2}), r"names 'Yes'.*classes are \[0.0, 1.0\]"),
        (e.QuantileRegressor(quantile=1), "quantile must be"),
        (e.SGDRegressor(loss="hinge"), "loss must be one of 'squared_error'"),
        (e.SGDClassifier(alpha=0), "divides by alpha"),
        (e.Ridge(threads=0), "threads must be"),
    ],
    ids=repr,
)
def test_a_bad_parameter_is_named(model, message):
    with pytest.raises(SchussError, match=message):
        model.fit(*data())


def test_poisson_refuses_a_negative_count():
    x, y = data()
    with pytest.raises(SchussError, match="y is -1 at row 0"):
        e.PoissonRegressor().fit(x, y - 1)


@pytest.mark.parametrize("model", [e.Ridge, e.SGDRegressor])
def test_a_sparse_index_out_of_range_never_reaches_compiled_code(model):
    x, y = data()
    matrix = scipy.sparse.csr_array(x)
    matrix.indices[-1] = 99
    with pytest.raises(SchussError, match=r"outside its shape|out of range"):
        model().fit(matrix, y)


def test_repeated_sparse_entries_add_up_and_the_input_is_left_alone():
    x, y = data()
    plain = scipy.sparse.csr_array(x)
    doubled = scipy.sparse.csr_array(
        (plain.data.repeat(2) / 2, plain.indices.repeat(2), plain.indptr * 2)
    )
    assert np.allclose(e.Ridge().fit(doubled, y).coef_, e.Ridge().fit(x, y).coef_)
    assert doubled.nnz == 2 * plain.nnz


SMALL = np.random.default_rng(1).standard_normal((12, 2))
HALVES = np.arange(12) % 2


@pytest.mark.parametrize("kind", [e.LogisticRegression, e.SGDClassifier])
def test_a_failed_fit_leaves_the_estimator_as_it_was(kind):
    model = kind().fit(SMALL, HALVES)
    before = model.predict(SMALL).tolist()
    with pytest.raises(SchussError):
        model.fit(np.full((12, 3), np.nan), HALVES + 5)
    assert model.predict(SMALL).tolist() == before


@pytest.mark.parametrize("kind", [e.Ridge, e.LogisticRegression])
@pytest.mark.parametrize("masked", range(3))
def test_masked_values_are_gaps(kind, masked):
    arguments = [SMALL, HALVES, np.ones(12)]
    arguments[masked] = np.ma.array(arguments[masked])
    arguments[masked][4] = np.ma.masked
    with pytest.raises(SchussError, match="row 4"):
        kind().fit(*arguments)


@pytest.mark.parametrize("value", ["Ayr", pd.Timestamp("2020-01-01")])
def test_a_column_without_numbers_is_named(value):
    with pytest.raises(SchussError, match=r"'town'.*TableEncoder"):
        e.Ridge().fit(pd.DataFrame({"area": SMALL[:, 0], "town": value}), HALVES)


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (e.LogisticRegression(), pd.Series(["a", "b", None] * 4, dtype="string"), "row 2"),
        (e.LogisticRegression(class_weight=np.ones(2)), HALVES, "class_weight"),
        (e.LogisticRegression(class_weight={0: "much"}), HALVES, "class_weight"),
        (e.LassoCV(cv=[([0, 1], [99])]), HALVES, "12 rows"),
        (e.RidgeCV(scoring="mse"), HALVES, "scoring"),
    ],
)
def test_slips_are_named(model, y, message):
    with pytest.raises(SchussError, match=message):
        model.fit(SMALL, y)
