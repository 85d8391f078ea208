"""Without shuffling, gradient descent follows scikit-learn step for step, to float32 rounding."""

import pickle

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn import linear_model as theirs
from sklearn.exceptions import ConvergenceWarning

from schuss import estimators as ours
from schuss.errors import SchussError

rng = np.random.default_rng(0)
X = rng.standard_normal((150, 19)) * (rng.random((150, 19)) < np.r_[1, np.full(18, 0.3)])
Y = X[:, :4] @ [1, -2, 0.5, 1] + 1 + 0.3 * rng.standard_normal(150)
WEIGHTS = rng.uniform(0.5, 2, 150)
IN_ORDER = {"shuffle": False, "tol": None, "max_iter": 3}


def fit_both(name, y, x=X, **parameters):
    mine = getattr(ours, name)(**IN_ORDER | parameters).fit(x, y, sample_weight=WEIGHTS)
    reference = getattr(theirs, name)(**IN_ORDER | parameters).fit(X, y, sample_weight=WEIGHTS)
    return mine, reference


def assert_same(mine, reference, tolerance=1e-4):
    assert_allclose(mine.coef_, reference.coef_, atol=tolerance, strict=True)
    assert_allclose(mine.intercept_, reference.intercept_, atol=tolerance, strict=True)
    assert mine.t_ == reference.t_


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"loss": "huber", "epsilon": 0.5},
        {"loss": "epsilon_insensitive"},
        {"loss": "squared_epsilon_insensitive"},
        {"penalty": None, "learning_rate": "constant", "fit_intercept": False},
        {"penalty": "l1", "alpha": 0.05},
        {"penalty": "elasticnet", "alpha": 0.05},
        {"loss": "huber", "learning_rate": "optimal", "alpha": 0.1},
        {"average": True},
        {"average": 200},
    ],
    ids=str,
)
def test_regressor(parameters):
    mine, reference = fit_both("SGDRegressor", Y, **parameters)
    assert_same(mine, reference)
    assert np.array_equal(mine.coef_ == 0, reference.coef_ == 0)


@pytest.mark.parametrize(
    "loss", ["hinge", "log_loss", "modified_huber", "squared_hinge", "perceptron", "squared_error"]
)
@pytest.mark.parametrize("edges", [[1], [0, 2]], ids=["two classes", "three"])
def test_classifier(loss, edges):
    y = np.array(["low", "high", "top"])[np.digitize(Y, edges)]
    mine, reference = fit_both("SGDClassifier", y, loss=loss, learning_rate="invscaling", eta0=0.05)
    assert_same(mine, reference)
    assert hasattr(mine, "predict_proba") == hasattr(reference, "predict_proba")
    if hasattr(mine, "predict_proba"):
        assert_allclose(mine.predict_proba(X), reference.predict_proba(X), atol=1e-3)


@pytest.mark.parametrize("parameters", [{}, {"alpha": 0.05}, {"average": True}], ids=str)
def test_sparse_rows_take_the_steps_of_dense_ones(parameters):
    shuffled = scipy.sparse.csr_array(X[:, ::-1])
    mine, reference = fit_both("SGDRegressor", Y, shuffled, **parameters)
    mine.coef_ = mine.coef_[::-1]
    assert_same(mine, reference, 1e-2)


def test_repeated_sparse_entries_add_up():
    plain = scipy.sparse.csr_array(X)
    doubled = scipy.sparse.csr_array(
        (plain.data.repeat(2) / 2, plain.indices.repeat(2), plain.indptr * 2)
    )
    assert_same(*(ours.SGDRegressor(**IN_ORDER).fit(x, Y) for x in (doubled, plain)))


@pytest.mark.parametrize("name", ["SGDRegressor", "SGDClassifier"])
def test_descent_starts_at_given_coefficients(name):
    settings = IN_ORDER | {"learning_rate": "constant", "eta0": 1e-3}
    mine, reference = (
        getattr(library, name)(**settings).fit(X, Y > 1, np.linspace(-1, 1, 19), [2.0])
        for library in (ours, theirs)
    )
    assert_same(mine, reference)
    with pytest.raises(SchussError, match=r"coef_init .* shape is \(150,\)"):
        mine.fit(X, Y > 1, WEIGHTS)


@pytest.mark.parametrize("batch_size", [16, 149, None])
def test_batches_follow_the_mean_gradient_and_every_step_is_recorded(batch_size):
    model = ours.SGDRegressor(
        penalty=None,
        learning_rate="constant",
        eta0=0.1,
        batch_size=batch_size,
        record_steps=True,
        **IN_ORDER,
    ).fit(X, Y)
    x, w, losses, path = np.column_stack([X, np.ones(150)]), np.zeros(20), [], []
    for first in list(range(0, 150, batch_size or 150)) * 3:
        rows = slice(first, first + (batch_size or 150))
        errors = x[rows] @ w - Y[rows]
        w = w - 0.1 * errors @ x[rows] / len(errors)
        losses.append(np.mean(errors**2) / 2)
        path.append(w)
    assert_allclose(model.step_losses_, losses, rtol=1e-3)
    assert_allclose(np.column_stack([model.step_coefs_, model.step_intercepts_]), path, atol=1e-5)
    assert len(model.loss_curve_) == 3


def test_online_learning_equals_one_pass_even_across_pickling():
    settings = {"penalty": "elasticnet", "alpha": 0.02, "average": 20, "shuffle": False}
    whole = ours.SGDClassifier(max_iter=1, tol=None, **settings).fit(X, Y > 1)
    online = ours.SGDClassifier(**settings)
    for rows in np.split(np.arange(150), [1, 2, 70]):
        online.partial_fit(X[rows], Y[rows] > 1, classes=[False, True])
        online = pickle.loads(pickle.dumps(online))
    assert_same(online, whole, 1e-5)
    with pytest.raises(SchussError, match="y holds 5 at row 1"):
        online.partial_fit(X[:2], np.array([1, 5]))


@pytest.mark.parametrize(
    "parameters", [{}, {"early_stopping": True}, {"learning_rate": "adaptive"}], ids=str
)
def test_stopping_rules_end_near_least_squares(parameters):
    model = ours.SGDRegressor(random_state=0, **parameters).fit(X, Y)
    assert model.n_iter_ < 200
    assert model.score(X, Y) > theirs.LinearRegression().fit(X, Y).score(X, Y) - 0.03


def test_a_given_rate_that_diverges_is_named_and_the_model_is_kept():
    model = ours.SGDRegressor(learning_rate="constant", eta0=0.01).partial_fit(X, Y)
    before = model.coef_.copy()
    with pytest.raises(SchussError, match=r"diverged.*learning rate 3 is too high"):
        model.set_params(eta0=3).partial_fit(X, Y)
    assert np.array_equal(model.coef_, before)
    assert model.set_params(eta0=0.01).partial_fit(X, Y).score(X, Y) > 0.5


def test_the_default_rate_is_lowered_for_unscaled_columns():
    with pytest.warns(ConvergenceWarning, match="diverged"):
        model = ours.SGDRegressor(random_state=0).fit(100 * X, Y - 1)
    assert model.score(100 * X, Y - 1) > 0.9


@pytest.mark.parametrize("learning_rate", ["invscaling", "adaptive"])
def test_the_same_epoch_is_the_last(learning_rate):
    settings = {"tol": 1e-2, "max_iter": 500, "penalty": None, "learning_rate": learning_rate}
    mine, reference = (
        library.SGDRegressor(shuffle=False, **settings).fit(X, Y) for library in (ours, theirs)
    )
    assert mine.n_iter_ == reference.n_iter_
    assert_same(mine, reference)
