"""The routes that only larger designs take, against plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from schuss import estimators as e
from schuss.engine import losses
from schuss.errors import SchussError
from schuss.linear.column_store import ColumnStore
from schuss.linear.conjugate import ridge_within
from schuss.linear.coordinate import Expansion, descend
from schuss.linear.data import Data
from schuss.linear.design import Design
from schuss.linear.objective import Objective
from schuss.linear.problem import Penalty
from schuss.linear.workers import share_out


@pytest.mark.parametrize("loss", [losses.LOGISTIC, losses.POISSON, losses.HUBER])
@pytest.mark.parametrize(("shape", "dtype"), [((1003, 1001), "f8"), ((60_001, 17), "f4")])
def test_the_fused_pass_agrees_with_the_plain_one(loss, shape, dtype):
    rng = np.random.default_rng(0)
    x = rng.standard_normal(shape).astype(dtype)
    x[:, 0] += 1e12 if dtype == "f8" else 1e4
    targets, weights = rng.integers(0, 2, (1, len(x))) * 1.0, rng.integers(0, 3, len(x)) * 0.7
    parameters = rng.standard_normal((1, shape[1] + 1)) / np.sqrt(shape[1])
    results = []
    for order in "CF":
        objective = Objective(Design.of(np.asarray(x, order=order)), targets, weights, loss, 0.5)
        assert objective.has_fused_pass == (order == "C")
        curvature = np.empty_like(targets)
        results.append((*objective.evaluate(parameters, curvature), curvature))
    for fused, plain in zip(*results, strict=True):
        assert_allclose(fused, plain, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("intercept", [True, False])
def test_iterative_ridge_is_exact_or_gives_up(intercept):
    rng = np.random.default_rng(0)
    x, weights = rng.standard_normal((5100, 200), np.float32) + 0.1, rng.random(5100)
    y = x.sum(axis=1) + rng.standard_normal(5100) + 7
    fitted = ridge_within(Data(Design.of(x, intercept), y[None], weights), 2.0, 100)
    z = np.column_stack([x, np.ones(len(x))])[:, : 200 + intercept]
    penalty = np.diag(2.0 * (np.arange(z.shape[1]) < 200))
    expected = np.linalg.solve(z.T * weights @ z + penalty, z.T * weights @ y)
    assert_allclose(np.append(fitted.coef, fitted.intercept)[: z.shape[1]], expected, rtol=1e-7)
    correlated = Data(Design.of(x.cumsum(axis=1), intercept), y[None], weights)
    assert ridge_within(correlated, 2.0, 100) is None


@pytest.mark.parametrize("intercept", [True, False])
def test_float32_steps_end_at_the_float64_minimum_at_any_number_of_threads(intercept):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((1301, 801)) * np.exp(rng.standard_normal(801))
    x[:, 0], x[5:, 1], x[:, 2] = 3.0, 0, x[:, 2] + 1e6 * intercept
    y, weights = x[:, 3:30].sum(axis=1) > 1, rng.integers(0, 3, len(x))
    one, three = (
        e.LogisticRegression(fit_intercept=intercept, tol=1e-9, threads=count).fit(x, y, weights)
        for count in (1, 3)
    )
    assert_array_equal(one.coef_, three.coef_)
    slope = (one.predict_proba(x)[:, 1] - y) * weights
    assert np.abs(slope @ (x - intercept * x.mean(axis=0)) + one.coef_).max() < 1e-6


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("shape", "alpha"), [((1500, 700), 1e-3), ((3000, 600), 0.0), ((1100, 1200), 1.0)]
)
def test_logistic_regression_converges_on_many_correlated_columns(shape, alpha):
    rng = np.random.default_rng(0)
    x = rng.standard_normal(shape)
    y = x[:, :3].sum(axis=1) + rng.logistic(size=len(x)) > 0
    x = x.cumsum(axis=1) if len(x) > x.shape[1] else x + 30 * x[:, :1]
    model = e.LogisticRegression(alpha=alpha, fit_intercept=False).fit(x, y)
    chances = model.predict_proba(x)[:, 1]
    curvature = chances * (1 - chances)
    hessian = x.T * curvature @ x + alpha * np.eye(x.shape[1])
    newton_step = np.linalg.solve(hessian, (chances - y) @ x + alpha * model.coef_[0])
    assert np.abs(curvature * (x @ newton_step)).max() < 2e-4


def test_a_lasso_swept_by_columns_is_optimal_at_any_number_of_threads():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((900, 700))
    x[:, 3] += 1e9
    y = x[:, 4:100].sum(axis=1) + rng.standard_normal(900)
    one, two = (e.Lasso(0.003, tol=1e-9, threads=count).fit(x, y) for count in (1, 2))
    assert_array_equal(one.coef_, two.coef_)
    centred = x - x.mean(axis=0)
    pull, used = centred.T @ (y - y.mean() - centred @ one.coef_) / 900, one.coef_ != 0
    assert used.sum() > 300 and np.abs(pull).max() < 0.003 * 1.001
    assert_allclose(pull[used], 0.003 * np.sign(one.coef_[used]), rtol=1e-3)


def test_a_value_beyond_float32_does_not_stop_a_lasso_swept_by_columns():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((900, 700))
    y = x[:, 4:100].sum(axis=1) + rng.standard_normal(900)
    x[1, 0] = 1e39
    store = ColumnStore(Design.of(x))
    model = Expansion(y.mean() - y, None, (y.mean() - y) @ x, y.var() * 900, 0.0)
    assert store.rounded
    step = descend(store, model, np.full(700, 1e-60), Penalty(l1=2.7), 1e-6)
    assert not store.rounded and np.var(y - step.scores) < 1.5


def test_the_fused_pass_names_a_gap():
    x = np.ones((1100, 1000))
    x[1099, 7] = np.nan
    with pytest.raises(SchussError, match="row 1099, column 7"):
        e.LogisticRegression().fit(x, np.arange(1100) % 2)


def test_shared_work_keeps_its_order_and_its_errors():
    assert share_out(lambda item: item**2, range(50), 4) == [item**2 for item in range(50)]
    with pytest.raises(ZeroDivisionError):
        share_out(lambda item: 1 / (item - 30), range(50), 4)


def test_a_reused_program_keeps_nothing_of_the_last_fit():
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((50, 3)), rng.standard_normal(50)
    settings = {"penalty": "elasticnet", "average": True, "tol": None, "max_iter": 3}
    first, _, again = (
        e.SGDRegressor(random_state=0, **settings).fit(x, target).coef_ for target in (y, 9 - y, y)
    )
    assert_array_equal(first, again)
