"""Each estimator against scikit-learn's converged answer for the same parameters."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn import linear_model as theirs
from sklearn.metrics import log_loss, mean_pinball_loss
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from schuss import estimators as ours

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
both_intercepts = pytest.mark.parametrize("fit_intercept", [True, False])


@pytest.fixture(autouse=True, scope="module")
def references_on_one_thread():
    """On matrices this small, BLAS's threads mostly wait for each other."""
    with threadpool_limits(1):
        yield


def fit_both(name, sample, y, exactly=None, **parameters):
    mine = getattr(ours, name)(**parameters).fit(sample.x, y, sample.weights)
    reference = getattr(theirs, name)(**parameters | (exactly or {}))
    return mine, reference.fit(sample.dense, y, sample.weights)


def assert_same(mine, reference, tolerance):
    assert mine.coef_.shape == reference.coef_.shape
    scale = max(np.abs(reference.coef_).max(), np.abs(reference.intercept_).max())
    assert_allclose(mine.coef_, reference.coef_, atol=tolerance * scale, rtol=0)
    assert_allclose(mine.intercept_, reference.intercept_, atol=tolerance * scale, rtol=0)


@both_intercepts
def test_least_squares(sample, fit_intercept):
    y = np.column_stack([sample.y, sample.counts])
    mine, reference = fit_both("LinearRegression", sample, y, fit_intercept=fit_intercept)
    assert_same(mine, reference, 1e-9)
    assert_allclose(mine.predict(sample.x), reference.predict(sample.dense), atol=1e-8)


@both_intercepts
@pytest.mark.parametrize("alpha", [0.7, [0.1, 30.0]])
def test_ridge(sample, fit_intercept, alpha):
    y = np.column_stack([sample.y, sample.counts])
    parameters = {"alpha": np.array(alpha)[()], "fit_intercept": fit_intercept, "tol": 1e-11}
    assert_same(*fit_both("Ridge", sample, y, {"solver": "svd"}, **parameters), 1e-7)


@pytest.mark.parametrize("shape", ["tall", "correlated", "sparse"])
def test_least_squares_without_negative_coefficients(sample):
    assert_same(*fit_both("LinearRegression", sample, sample.y, positive=True), 1e-8)


@pytest.mark.parametrize(
    "parameters",
    [{"l1_ratio": 1}, {"l1_ratio": 0.3, "fit_intercept": False}, {"l1_ratio": 1, "positive": True}],
    ids=str,
)
def test_elastic_net(sample, parameters):
    mine, reference = fit_both(
        "ElasticNet", sample, sample.y, {"max_iter": 10**6}, alpha=0.01, tol=1e-11, **parameters
    )
    assert_same(mine, reference, 1e-5)
    assert np.array_equal(mine.coef_ == 0, reference.coef_ == 0)


def test_the_duality_gap_bounds_the_distance_from_the_minimum(sample):
    def objective(model):
        squares = np.average((model.predict(sample.dense) - sample.y) ** 2, weights=sample.weights)
        return squares / 2 + 0.005 * np.abs(model.coef_).sum()

    exactly = {"tol": 1e-9, "max_iter": 10**6}
    mine, reference = fit_both("Lasso", sample, sample.y, exactly, alpha=0.005)
    assert objective(mine) - objective(reference) <= mine.dual_gap_ + 1e-12
    assert mine.dual_gap_ <= 2e-4 * sample.y.var()


@pytest.mark.parametrize("cv", [None, 4, TimeSeriesSplit(3)], ids=["leave one out", "4", "time"])
def test_ridge_cv(sample, cv):
    mine, reference = fit_both("RidgeCV", sample, sample.y, alphas=[0.05, 3, 200], cv=cv)
    assert mine.alpha_ == reference.alpha_
    assert mine.best_score_ == pytest.approx(reference.best_score_, rel=1e-3 if cv else 1e-7)
    assert_same(mine, reference, 1e-4)


@pytest.mark.parametrize("shape", ["tall", "wide"])
@pytest.mark.parametrize(
    "parameters",
    [
        {"store_cv_results": True, "alpha_per_target": True},
        {"store_cv_results": True, "scoring": "neg_mean_absolute_error"},
        {"cv": 3, "scoring": "neg_mean_absolute_error"},
        {"cv": 3, "scoring": "neg_mean_squared_error", "fit_intercept": False},
    ],
    ids=str,
)
def test_ridge_cv_options(sample, parameters):
    if sample.weights is not None:
        sample.weights += 0.5
    y = np.column_stack([sample.y, sample.counts])
    mine, reference = fit_both("RidgeCV", sample, y, alphas=[0.05, 3, 200], **parameters)
    assert_allclose(mine.alpha_, reference.alpha_)
    assert_allclose(mine.best_score_, reference.best_score_, rtol=1e-7)
    assert_same(mine, reference, 1e-8)
    if "store_cv_results" in parameters:
        assert_allclose(mine.cv_results_, reference.cv_results_, rtol=1e-5, atol=1e-9)


@pytest.mark.parametrize("cv", [3, KFold(3, shuffle=True, random_state=0), TimeSeriesSplit(2)])
def test_elastic_net_cv(sample, cv):
    parameters = {"l1_ratio": [0.4, 1], "alphas": 5, "eps": 0.03, "cv": cv, "tol": 1e-11}
    mine, reference = fit_both("ElasticNetCV", sample, sample.y, {"max_iter": 10**6}, **parameters)
    assert_allclose(mine.alphas_, reference.alphas_, rtol=1e-9)
    assert_allclose(mine.mse_path_, reference.mse_path_, rtol=1e-5)
    assert (mine.alpha_, mine.l1_ratio_) == pytest.approx((reference.alpha_, reference.l1_ratio_))
    assert_same(mine, reference, 1e-5)


@pytest.mark.parametrize("shape", ["tall"])
@pytest.mark.parametrize(
    ("name", "parameters"),
    [("LassoCV", {}), ("RidgeCV", {}), ("RidgeCV", {"scoring": "neg_mean_absolute_error"})],
)
def test_groups_are_routed_to_the_splitter(sample, name, parameters):
    groups, make = np.arange(len(sample.y)) % 7, {"alphas": [0.01, 0.1, 30], **parameters}
    splits = list(GroupKFold(3).split(sample.x, groups=groups))
    reference = getattr(theirs, name)(cv=splits, **make).fit(sample.x, sample.y, sample.weights)
    with config_context(enable_metadata_routing=True):
        mine = getattr(ours, name)(cv=GroupKFold(3), **make).set_fit_request(sample_weight=True)
        make_pipeline(mine).fit(sample.x, sample.y, groups=groups, sample_weight=sample.weights)
    assert mine.alpha_ == reference.alpha_
    assert_same(mine, reference, 1e-3)


def test_each_point_of_a_path_is_the_fit_at_its_alpha(sample):
    lasso = ours.Lasso(tol=1e-12)
    alphas, coefs, intercepts = lasso.coefficient_path(
        sample.x, sample.y, sample.weights, alphas=4, eps=0.05
    )
    assert np.abs(coefs[0]).max() < 1e-12 < np.abs(coefs[1]).max()
    for alpha, coef, intercept in zip(alphas, coefs, intercepts, strict=True):
        reference = theirs.Lasso(alpha, tol=1e-12, max_iter=10**6)
        reference.fit(sample.dense, sample.y, sample.weights)
        assert_allclose([*coef, intercept], [*reference.coef_, reference.intercept_], atol=1e-6)


@both_intercepts
@pytest.mark.parametrize("target", ["two_classes", "three_classes"])
def test_logistic(sample, target, fit_intercept):
    y, exactly = getattr(sample, target), {"solver": "newton-cg", "tol": 1e-10}
    mine, reference = fit_both(
        "LogisticRegression", sample, y, exactly, C=2.0, fit_intercept=fit_intercept
    )
    assert_same(mine, reference, 5e-4)
    assert_allclose(mine.predict_proba(sample.x), reference.predict_proba(sample.dense), atol=2e-4)


@pytest.mark.parametrize("shape", ["tall"])
@pytest.mark.parametrize("class_weight", ["balanced", {3: 5, 7: 0.5}], ids=str)
def test_class_weights(sample, class_weight):
    y, exactly = sample.three_classes, {"solver": "newton-cg"}
    parameters = {"class_weight": class_weight, "tol": 1e-10}
    assert_same(*fit_both("LogisticRegression", sample, y, exactly, **parameters), 1e-7)


@pytest.mark.parametrize("target", ["two_classes", "three_classes"])
@pytest.mark.parametrize("l1_ratio", [1.0, 0.5])
def test_l1_logistic_meets_the_conditions_for_a_minimum(sample, target, l1_ratio):
    y = getattr(sample, target)
    model = ours.LogisticRegression(C=1.0, l1_ratio=l1_ratio, tol=1e-7)
    model.fit(sample.x, y, sample.weights)
    errors = model.predict_proba(sample.x) - (y[:, None] == model.classes_)
    errors = errors.T[-len(model.coef_) :] * (1 if sample.weights is None else sample.weights)
    gradient, zero = errors @ sample.dense + (1 - l1_ratio) * model.coef_, model.coef_ == 0
    assert np.abs(errors.sum(axis=1)).max() < 1e-3
    assert (np.abs(gradient[zero]) <= l1_ratio + 1e-3).all()
    assert_allclose(gradient[~zero], -l1_ratio * np.sign(model.coef_[~zero]), atol=1e-3)


@pytest.mark.parametrize("shape", ["fortran float32"])
@pytest.mark.parametrize("target", ["two_classes", "three_classes"])
def test_l1_logistic(sample, target):
    y, exactly = getattr(sample, target), {"solver": "saga", "tol": 1e-9, "max_iter": 10_000}
    mine, reference = fit_both("LogisticRegression", sample, y, exactly, C=0.1, l1_ratio=1)
    assert_same(mine, reference, 1e-3)
    assert np.array_equal(mine.coef_ == 0, reference.coef_ == 0)


@both_intercepts
def test_poisson(sample, fit_intercept):
    exactly = {"solver": "newton-cholesky", "tol": 1e-10}
    parameters = {"alpha": 0.02, "fit_intercept": fit_intercept}
    mine, reference = fit_both("PoissonRegressor", sample, sample.counts, exactly, **parameters)
    assert_same(mine, reference, 5e-4)
    expected = reference.score(sample.dense, sample.counts)
    assert mine.score(sample.x, sample.counts) == pytest.approx(expected, abs=1e-4)


def test_l1_poisson_meets_the_conditions_for_a_minimum(sample):
    model = ours.PoissonRegressor(alpha=0.05, l1_ratio=0.6, tol=1e-7)
    model.fit(sample.x, sample.counts, sample.weights)
    errors = (model.predict(sample.x) - sample.counts)[:, None]
    gradient = np.average(errors * sample.dense, 0, sample.weights) + 0.02 * model.coef_
    zero = model.coef_ == 0
    assert not zero.all() and (np.abs(gradient[zero]) <= 0.03 + 1e-5).all()
    assert_allclose(gradient[~zero], -0.03 * np.sign(model.coef_[~zero]), atol=1e-5)


@pytest.mark.parametrize("shape", ["tall"])
@pytest.mark.parametrize(("alpha", "c"), [(4.0, 0.25), (0, np.inf)])
def test_logistic_alpha_is_one_over_c(sample, alpha, c):
    by_alpha, by_c = (
        ours.LogisticRegression(**given).fit(sample.x, sample.two_classes).summary().to_dicts()
        for given in ({"alpha": alpha}, {"C": c})
    )
    assert by_alpha == by_c


@pytest.mark.filterwarnings("ignore:lbfgs failed")
@pytest.mark.parametrize("alpha", [1e-4, 50.0])
def test_huber(sample, alpha):
    def objective(model):
        size = np.abs(model.predict(sample.dense) - y) / model.scale_
        terms = model.scale_ * (1 + np.where(size < 1.35, size**2, 2.7 * size - 1.35**2))
        weights = np.ones(len(y)) if sample.weights is None else sample.weights
        return weights @ terms + alpha * model.coef_ @ model.coef_

    y = sample.y + 30 * (np.arange(len(sample.y)) % 20 == 0)
    mine, reference = fit_both("HuberRegressor", sample, y, {"max_iter": 500}, alpha=alpha)
    assert objective(mine) <= objective(reference) * (1 + 1e-6) + 1e-5
    if sample.shape == "tall":
        assert_same(mine, reference, 1e-3)
        assert np.array_equal(mine.outliers_, reference.outliers_)


@pytest.mark.parametrize("rows", [400, 401])
def test_huber_on_a_target_far_from_zero(rows):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((rows, 3))
    y = (x.sum(axis=1) + rng.standard_t(3, rows)) / 10
    mine, reference = ours.HuberRegressor().fit(x, y + 1e9), theirs.HuberRegressor().fit(x, y)
    assert_allclose([*mine.coef_, mine.scale_], [*reference.coef_, reference.scale_], rtol=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_huber_at_an_epsilon_of_1_is_least_absolute_deviations(seed):
    rng = np.random.default_rng(seed)
    x, weights = rng.standard_normal((200, 3)), rng.exponential(size=200) * (np.arange(200) % 5)
    y = x.sum(axis=1) + rng.standard_cauchy(200)
    mine, reference = (
        weights @ np.abs(model.fit(x, y, weights).predict(x) - y)
        for model in (ours.HuberRegressor(epsilon=1, alpha=0), theirs.QuantileRegressor(alpha=0))
    )
    assert mine == pytest.approx(reference, rel=1e-5)


@pytest.mark.parametrize(
    ("quantile", "alpha", "fit_intercept"), [(0.5, 0, True), (0.9, 0.01, True), (0.2, 0.02, False)]
)
def test_quantile(sample, quantile, alpha, fit_intercept):
    def objective(model):
        predicted = model.predict(sample.dense)
        loss = mean_pinball_loss(sample.y, predicted, alpha=quantile, sample_weight=sample.weights)
        return loss + alpha * np.abs(model.coef_).sum()

    parameters = {"quantile": quantile, "alpha": alpha, "fit_intercept": fit_intercept}
    mine, reference = fit_both("QuantileRegressor", sample, sample.y, **parameters)
    assert objective(mine) == pytest.approx(objective(reference), rel=1e-7, abs=1e-9)
    if alpha and sample.shape != "sparse, many columns":  # whose minimum is not unique
        assert np.array_equal(mine.coef_ == 0, np.abs(reference.coef_) < 1e-12)


def test_quantile_with_thousands_of_sparse_columns():
    rng = np.random.default_rng(0)
    x = scipy.sparse.random_array((200, 2500), density=0.02, rng=rng, format="csc")
    y = x @ rng.standard_normal(2500) + 5
    mine, reference = (
        library.QuantileRegressor(quantile=0.333, alpha=0.004).fit(x, y)
        for library in (ours, theirs)
    )
    assert_same(mine, reference, 1e-6)


@pytest.mark.parametrize("kind", ["dense", "rare column", "categories"])
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_logistic_on_enough_rows_for_sampled_hessians_and_kernels(kind, l1_ratio):
    rng = np.random.default_rng(1)
    x = rng.standard_normal((40_000, 5))
    if kind == "rare column":
        x[6:, 0] = 0
    if kind == "categories":
        levels = scipy.sparse.eye_array(1500, format="csr")[rng.integers(0, 1500, len(x))]
        x = scipy.sparse.hstack([x, levels]).tocsr()
    y = x @ rng.standard_normal(x.shape[1]) + rng.logistic(size=x.shape[0]) > 1

    def objective(model):
        penalty = np.abs(model.coef_).sum() if l1_ratio else (model.coef_**2).sum() / 2
        return log_loss(y, model.predict_proba(x), normalize=False) + penalty

    exactly = (
        {"solver": "liblinear", "intercept_scaling": 100} if l1_ratio else {"solver": "newton-cg"}
    )
    reference = theirs.LogisticRegression(l1_ratio=l1_ratio, tol=1e-6, **exactly).fit(x, y)
    mine = ours.LogisticRegression(l1_ratio=l1_ratio).fit(x, y)
    assert objective(mine) <= objective(reference) * (1 + 1e-7)


@pytest.mark.parametrize("name", ["Lasso", "LogisticRegression", "PoissonRegressor"])
def test_a_warm_start_reaches_the_same_answer(sample, name):
    change = {"C": 0.5} if name == "LogisticRegression" else {"alpha": 0.05}
    y = sample.counts if name == "PoissonRegressor" else sample.three_classes
    warm = getattr(ours, name)(warm_start=True, tol=1e-9).fit(sample.x, y, sample.weights)
    warm.set_params(**change).fit(sample.x, y, sample.weights)
    cold = getattr(ours, name)(tol=1e-9, **change).fit(sample.x, y, sample.weights)
    assert_same(warm, cold, 1e-4)
