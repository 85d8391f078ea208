"""Standard errors, intervals and p-values against statsmodels."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import statsmodels.api as sm
from numpy.testing import assert_allclose

from schuss.estimators import Lasso, LinearRegression, LogisticRegression

rng = np.random.default_rng(0)
X = np.column_stack([rng.random(300) < 0.2, rng.normal(50, 10, 300), rng.standard_normal(300)])
Y = X @ [1, 0.1, 0] + rng.standard_normal(300)
WEIGHTS = rng.integers(1, 4, 300)


def table_of(result, confidence=0.95):
    intervals = result.conf_int(1 - confidence)
    return np.column_stack([result.params, result.bse, intervals, result.pvalues])


@pytest.mark.parametrize("container", [np.array, scipy.sparse.csr_array])
@pytest.mark.parametrize("intercept", [True, False])
def test_weighted_least_squares_with_two_targets(container, intercept):
    y = np.column_stack([Y, Y**2])
    model = LinearRegression(fit_intercept=intercept).fit(container(X), y, WEIGHTS)
    for values, target in zip(model.summary(confidence=0.9).values, y.T, strict=True):
        result = sm.WLS(target, sm.add_constant(X) if intercept else X, WEIGHTS).fit()
        assert_allclose(values, table_of(result, 0.9), rtol=1e-8)


@pytest.mark.parametrize("container", [np.array, scipy.sparse.csr_array])
def test_logistic_regression_counts_weights_as_repeats(container):
    model = LogisticRegression(C=np.inf).fit(container(X), Y > 5, WEIGHTS)
    result = sm.Logit((Y > 5).repeat(WEIGHTS), sm.add_constant(X).repeat(WEIGHTS, axis=0)).fit(
        disp=0
    )
    assert_allclose(model.summary().values[0], table_of(result), rtol=1e-5)


def test_many_classes_are_compared_with_their_average():
    y = np.digitize(Y, [4.5, 6])
    values = LogisticRegression(penalty=None, tol=1e-8).fit(X, y).summary().values
    result = sm.MNLogit(y, sm.add_constant(X)).fit(disp=0)
    centring = np.kron((np.eye(3) - 1 / 3)[:, 1:], np.eye(4))  # statsmodels fixes class 0 at zero
    errors = np.sqrt(np.diag(centring @ result.cov_params() @ centring.T))
    assert_allclose(values[..., 0].ravel(), centring @ result.params.T.ravel(), rtol=1e-6)
    assert_allclose(values[..., 1].ravel(), errors, rtol=1e-6)


SEPARATED = {
    "wholly": X[:, 1] > 50,
    "at one level": (Y > 5) | (X[:, 0] == 1),
    "at the baseline": (Y > 6) & (X[:, 0] == 1),
    "one of three classes": np.where(X[:, 1] > 60, 2, Y > 5),
}


@pytest.mark.parametrize("container", [np.array, scipy.sparse.csr_array])
@pytest.mark.parametrize("tol", [0.1, 1e-4, 1e-12])
@pytest.mark.parametrize("how", SEPARATED)
def test_separated_classes_have_a_note_in_place_of_standard_errors(how, tol, container):
    summary = LogisticRegression(C=np.inf, tol=tol).fit(container(X), SEPARATED[how]).summary()
    assert {row["standard_error"] for row in summary.to_dicts()} == {None}
    assert "separate the classes" in str(summary)


@pytest.mark.parametrize("tol", [0.1, 1e-4])
def test_classes_that_barely_overlap_keep_their_standard_errors(tol):
    y = X[:, 1] + np.resize([1, -1], 300) > 50
    x = np.vstack([X, [0, 1e5, 0]])  # far out on the wrong side, but of no weight
    model = LogisticRegression(C=np.inf, tol=tol).fit(x, np.append(y, False), np.arange(301) < 300)
    assert np.isfinite(model.summary().values[..., 1]).all() and not model.summary().notes


def test_a_penalised_fit_has_named_coefficients_and_no_p_values():
    model = Lasso(0.1).fit(pd.DataFrame(X, columns=["flag", "age", "noise"]), Y)
    rows = json.loads(json.dumps(model.summary().to_dicts(), allow_nan=False))
    assert [row["term"] for row in rows] == ["(intercept)", "flag", "age", "noise"]
    assert [row["coefficient"] for row in rows] == [model.intercept_, *model.coef_]
    assert {row["p_value"] for row in rows} == {None}


def test_names_cannot_act_on_the_terminal():
    text = str(LinearRegression().fit(X, Y).summary(["\x1b[2Jx", "two\nlines", "größe"]))
    assert "\x1b" not in text and r"two\nlines" in text and "größe" in text


def test_a_long_table_is_cut_and_says_so():
    summary = LinearRegression().fit(np.eye(3, 4999), np.arange(3)).summary()
    assert len(str(summary).splitlines()) < 110 and "4,900 more terms" in str(summary)
    assert len(summary.to_dicts()) == 5000


def test_the_ends_of_a_narrow_interval_are_printed_apart():
    x = np.arange(100.0)[:, None]
    summary = LinearRegression().fit(x, 2 * x[:, 0] + np.tile([0.01, -0.01], 50)).summary()
    coefficient, _, lower, upper, _ = map(float, str(summary).splitlines()[-1].split()[1:])
    assert lower < coefficient < upper
