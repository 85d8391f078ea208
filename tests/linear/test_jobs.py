"""Textbook jobs, with their known answers."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model as theirs
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

import schuss
from schuss import estimators as e
from schuss import features
from schuss.errors import SchussError

LINE = [46.31736, -0.00767661]


@pytest.fixture
def cars(data_dir):
    table = schuss.read_table(data_dir / "auto-mpg.csv")
    return table["weight"].to_numpy()[:, None], table["mpg"].to_numpy()


def test_fuel_use_against_weight(cars, data_dir):
    model = e.LinearRegression().fit(*cars)
    assert_allclose([model.intercept_, *model.coef_], LINE, rtol=1e-6)
    model = schuss.train(
        data_dir / "auto-mpg.csv", target="mpg", only=["weight"], model="linear", test_size=0
    )
    assert_allclose([row["coefficient"] for row in model.summary().to_dicts()], LINE, rtol=1e-6)


def descend(cars, **parameters):
    weight, mpg = cars
    model = e.SGDRegressor(penalty=None, tol=None, random_state=0, **parameters)
    model.fit((weight - weight.mean()) / weight.std(), mpg)
    slope = model.coef_[0] / weight.std()
    return [model.intercept_[0] - slope * weight.mean(), slope]


@pytest.mark.parametrize("rate_on_mse", [0.995, 0.199, 0.0199])
def test_full_batch_descent_finds_the_line(cars, rate_on_mse):
    line = descend(
        cars, learning_rate="constant", eta0=2 * rate_on_mse, batch_size=None, max_iter=1200
    )
    assert_allclose(line, LINE, rtol=1e-4)


@pytest.mark.parametrize("batch_size", [1, 20])
def test_stochastic_descent_finds_the_line(cars, batch_size):
    assert_allclose(descend(cars, batch_size=batch_size, max_iter=400), LINE, rtol=5e-3)


@pytest.mark.parametrize("eta0", [2.01, 3, 1e30])
def test_a_rate_past_the_stable_limit_is_named(cars, eta0):
    with pytest.raises(SchussError, match="diverged.* rate " + f"{eta0:g}".replace("+", ".")):
        descend(cars, learning_rate="constant", eta0=eta0, batch_size=None, max_iter=20)


def test_robust_losses_resist_wild_targets(cars):
    weight, mpg = cars
    wild = mpg.copy()
    wild[np.argsort(weight[:, 0])[-5:]] = 500
    clean = LINE[0] + LINE[1] * weight[:, 0]

    def drift(model):
        return np.abs(model.fit(weight, wild).predict(weight) - clean).max()

    assert drift(e.LinearRegression()) > 20
    assert drift(e.HuberRegressor()) < 1.5 and drift(e.QuantileRegressor(alpha=0)) < 1.5


@pytest.mark.parametrize("degree", [1, 2, 3])
def test_polynomials(degree):
    rng = np.random.default_rng(0)
    x = rng.normal(2, 3, 100)
    y = x - 2 * x**2 + 0.5 * x**3 + rng.normal(-3, 3, 100)
    model = schuss.train(
        pl.DataFrame({"x": x, "y": y}), target="y", model="linear", test_size=0,
        features=[features.polynomial("x", degree=degree)],
    )  # fmt: skip
    found = [row["coefficient"] for row in model.summary().to_dicts()]
    assert_allclose(found, np.polyfit(x, y, degree)[::-1], rtol=1e-9)


@pytest.mark.parametrize(
    ("name", "alpha"), [("Ridge", 0.01), ("Ridge", 0.05), ("Lasso", 0.001), ("Lasso", 0.0001)]
)
def test_penalties_on_unscaled_correlated_measurements(name, alpha):
    x, _, y, _ = train_test_split(
        *load_breast_cancer(return_X_y=True), test_size=0.3, random_state=3
    )
    reference = getattr(theirs, name)(alpha, tol=1e-12, max_iter=10**6).fit(x, y)
    model = getattr(e, name)(alpha).fit(x, y)
    assert_allclose(model.coef_, reference.coef_, rtol=1e-6, atol=1e-9)
    assert np.array_equal(model.coef_ == 0, reference.coef_ == 0)
    assert (model.coef_ == 0).any() == (name == "Lasso")
