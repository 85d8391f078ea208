"""Hard problems with default settings: certified answers, and the usual numerical traps."""

import re
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn.base import clone
from threadpoolctl import threadpool_info

from schuss import estimators as e

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
NIST = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley"]
NIST += [f"Wampler{number}" for number in range(1, 6)]
REGRESSORS = [
    e.LinearRegression(),
    e.Ridge(1e-6),
    e.RidgeCV([1e-6, 1e-5]),
    e.Lasso(1e-6),
    e.HuberRegressor(),
    e.QuantileRegressor(alpha=0),
]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("name", NIST)
def test_nist_certified_values(data_dir, name):
    path = data_dir / "nist" / f"{name}.dat"
    certified = np.array(re.findall(r"^ +B\d+ +(\S+) +(\S+)\s*$", path.read_text(), re.M), float)
    data = np.loadtxt(path, skiprows=60)
    x, intercept = data[:, 1:], not name.startswith("NoInt")
    if x.shape[1] == 1:
        x = x ** np.arange(1, len(certified) + 1 - intercept)
    found = e.LinearRegression(fit_intercept=intercept).fit(x, data[:, 0]).summary().values[0]
    # Rounding Filip's powers to float64 already changes the exact answer in the eighth digit.
    assert_allclose(found[:, 0], certified[:, 0], rtol=1e-7 if name == "Filip" else 1e-8)
    assert_allclose(found[:, 1], certified[:, 1], rtol=1e-6, atol=1e-9 * (certified[0, 1] == 0))


@pytest.mark.parametrize("model", [*REGRESSORS, e.PoissonRegressor(alpha=0)], ids=repr)
def test_a_constant_column_does_not_move_predictions(rng, model):
    x = np.column_stack([rng.standard_normal(1000), np.full(1000, 14.62)])
    model = clone(model).fit(x, x[:, 0] + rng.random(1000) + 5, rng.random(1000))
    assert model.coef_[1] == 0


@pytest.mark.parametrize("model", REGRESSORS, ids=repr)
@pytest.mark.parametrize("container", [np.array, scipy.sparse.csr_array])
def test_unix_seconds(model, container):
    x = np.column_stack([1_700_000_000 + np.arange(100.0), np.arange(100) % 7 == 0])
    model = clone(model).fit(container(x), np.arange(100.0))
    assert model.coef_[0] == pytest.approx(1, abs=1e-7)
    assert_allclose(model.predict(container(x)), np.arange(100), atol=1e-4)


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("classes", [2, 3])
def test_logistic_regression_ignores_a_huge_offset(rng, l1_ratio, classes):
    x = rng.integers(0, 100, (500, 2)).astype(float)
    y = np.digitize(x[:, 0] + 10 * rng.logistic(size=500), [40, 70][: classes - 1])
    near, far = (e.LogisticRegression(l1_ratio=l1_ratio).fit(x + shift, y) for shift in (0, 1.7e9))
    assert_allclose(far.predict_proba(x + 1.7e9), near.predict_proba(x), atol=1e-4)


@pytest.mark.parametrize("apart", [1e-2, 1e-4, 3e-6])
def test_many_float32_rows_with_correlated_columns(rng, apart):
    x = rng.standard_normal((600_000, 2))
    x[:, 1] = x[:, 0] + apart * x[:, 1]
    x = x.astype(np.float32)
    exact = np.column_stack([x, np.ones(len(x))])
    y = (exact[:, 1] - exact[:, 0]) / apart + 0.1 * rng.standard_normal(len(x))
    best = np.linalg.lstsq(exact, y)[1][0]
    assert np.sum((e.LinearRegression().fit(x, y).predict(x) - y) ** 2) == pytest.approx(best)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("rows", [50, 100_000])
def test_a_column_that_repeats_another_shares_its_coefficient(rng, dtype, rows):
    a, c = rng.standard_normal((2, rows)).astype(dtype)
    y = 4 * a + c + 0.01 * rng.standard_normal(rows)
    model = e.LinearRegression().fit(np.column_stack([a, a + 2, c * 1e-6]), y)
    assert_allclose(model.coef_, [2, 2, 1e6], rtol=0.01)
    assert [row["standard_error"] is None for row in model.summary().to_dicts()[1:]] == [1, 1, 0]


def test_dependent_columns_among_ill_conditioned_ones(rng):
    t = rng.uniform(1, 2, 200)
    x = np.column_stack([t[:, None] ** np.arange(1, 9), t + 2])
    model = e.LinearRegression().fit(x, x[:, :8].sum(axis=1))
    assert_allclose(model.coef_, [0.5, *[1] * 7, 0.5], atol=1e-4)


def test_wide_data_with_repeated_rows_and_uneven_scales(rng):
    x = rng.standard_normal((20, 60)) * np.r_[1e5, np.ones(59)]
    x, y = np.vstack([x, x[:3]]), rng.standard_normal(23)
    expected = np.linalg.pinv(x - x.mean(axis=0), rcond=1e-12) @ y
    assert_allclose(e.LinearRegression().fit(x, y).coef_, expected, atol=1e-9)


@pytest.mark.parametrize("seed", range(25))
def test_least_squares_matches_the_pseudo_inverse_for_any_shape_and_rank(seed):
    rng = np.random.default_rng(seed)
    rows, columns, rank = rng.integers(1, 25, 3)
    x = (rng.integers(-3, 4, (rows, rank)) @ rng.integers(-3, 4, (rank, columns))).astype(float)
    y = rng.standard_normal(rows)
    expected = np.linalg.pinv(x - x.mean(axis=0), rcond=1e-10) @ (y - y.mean())
    assert_allclose(e.LinearRegression().fit(x, y).coef_, expected, atol=1e-7)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("parameters", [{"C": np.inf}, {"C": 1e8, "l1_ratio": 1}], ids=str)
def test_separable_classes_stay_finite(rng, classes, parameters):
    x = rng.standard_normal((200, 3))
    y = np.digitize(x[:, 0], [0, 1][: classes - 1])
    model = e.LogisticRegression(**parameters).fit(x, y)
    assert np.isfinite(model.coef_).all() and np.isfinite(model.predict_log_proba(x)).all()
    assert model.score(x, y) == 1


def test_poisson_with_huge_counts_and_unscaled_columns(rng):
    x = rng.uniform(0, 10_000, (500, 1))
    model = e.PoissonRegressor(alpha=0).fit(x, rng.poisson(np.exp(0.002 * x[:, 0] + 1)))
    assert (model.coef_[0], model.intercept_) == pytest.approx((0.002, 1), rel=1e-3)


@pytest.mark.parametrize("model", [e.Ridge(), e.LassoCV(), e.LogisticRegression()], ids=repr)
def test_threads_do_not_change_a_bit_and_blas_is_left_as_it_was(rng, model):
    x = rng.standard_normal((70_000, 30))
    y = x[:, 0] + rng.standard_normal(len(x)) > 0
    before = threadpool_info()
    one, three = (clone(model).set_params(threads=count).fit(x, y) for count in (1, 3))
    assert np.array_equal(one.coef_, three.coef_)
    assert threadpool_info() == before


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_fitting_does_not_copy_x(rng, order, dtype):
    x = np.asarray(rng.standard_normal((100_000, 101), np.float32), dtype, order=order)
    x, y = x[:, :-1], x[:, -1].astype(float)
    e.Ridge().fit(x, y)  # compiles
    tracemalloc.start()
    e.Ridge().fit(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 10
