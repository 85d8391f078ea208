"""Each plot of the textbook jobs is one call, and shows the known answer."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.model_selection import train_test_split

import schuss
from schuss import estimators as e
from schuss import features, nn, plots

LINE = [-0.00767661, 46.31736]


@pytest.fixture
def cars(data_dir):
    return schuss.read_table(data_dir / "auto-mpg.csv")


@pytest.fixture
def standardised(cars):
    weight = cars["weight"].to_numpy()
    return ((weight - weight.mean()) / weight.std())[:, None], cars["mpg"].to_numpy()


def test_a_scatter_with_the_line(cars):
    model = schuss.train(cars, "mpg", only=["weight"], model="linear", test_size=0)
    ax = plots.fit(model, cars)
    rows, line = (each.get_xydata() for each in ax.lines)
    assert np.array_equal(rows, cars["weight", "mpg"].to_numpy())
    assert_allclose(np.polyfit(*line.T, 1), LINE, rtol=1e-6)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("weight", "mpg")


def test_countries_named_beside_the_line(data_dir):
    lives = schuss.read_table(data_dir / "oecd_bli_2015.csv")
    lives = lives.filter(INEQUALITY="TOT", Indicator="Life satisfaction")
    table = lives.join(schuss.read_table(data_dir / "gdp_per_capita.csv"), on="Country")
    model = schuss.train(table, "Value", only=["2015"], model="linear", test_size=0)
    ax = plots.fit(model, table, labels=table["Country"])
    assert np.interp(22_587, *ax.lines[1].get_data()) == pytest.approx(6.28653637)
    (named,) = [text for text in ax.texts if text.get_text() == "Luxembourg"]
    assert tuple(named.xy) == table.filter(Country="Luxembourg")["2015", "Value"].row(0)


def test_gradient_descent_at_three_rates(standardised, curves):
    x, y = standardised
    settings = {"penalty": None, "tol": None, "learning_rate": "constant", "record_steps": True}
    runs = {
        f"rate {rate}": e.SGDRegressor(eta0=2 * rate, batch_size=None, max_iter=100, **settings)
        for rate in (0.995, 0.199, 0.0199)
    }
    runs["batches"] = e.SGDRegressor(eta0=0.02, batch_size=20, max_iter=5, **settings)
    runs["rows"] = e.SGDRegressor(eta0=0.01, batch_size=1, max_iter=1, **settings)
    for run in runs.values():
        run.fit(x, y)
    best = np.polyfit(x[:, 0], y, 1)

    losses = curves(plots.loss_curves(runs))
    assert [len(curve) for curve in losses.values()] == [100, 100, 100, 100, 398]
    least = np.mean((np.polyval(best, x[:, 0]) - y) ** 2) / 2
    assert losses["rate 0.199"][-1, 1] == pytest.approx(least, rel=1e-4)

    lines = curves(plots.fit(runs["rate 0.0199"], x, y, steps=[10, 30, 100]))
    for steps in (10, 30, 100):  # on standardised rows, each step closes the same share of the gap
        expected = best * (1 - (1 - 2 * 0.0199) ** steps)
        assert_allclose(np.polyfit(*lines[f"after {steps} steps"].T, 1), expected, rtol=1e-4)

    path = curves(plots.descent(runs, x, y))["rate 0.199"]
    assert_allclose(path[[0, 1, -1]], [[0, 0], 2 * 0.199 * best, best], rtol=1e-4)


def test_robust_losses_and_their_fits(cars, curves):
    shapes = curves(plots.losses(["mse", "mae", "huber"]))
    error = shapes["mse"][:, 0]
    huber = np.where(abs(error) <= 1, error**2 / 2, abs(error) - 0.5)
    assert_allclose([shape[:, 1] for shape in shapes.values()], [error**2, abs(error), huber])

    wild = cars.with_columns(mpg=pl.when(pl.col("weight") > 4950).then(500).otherwise("mpg"))
    fits = {
        loss: schuss.train(wild, "mpg", only=["weight"], model="linear", loss=loss, test_size=0)
        for loss in ("squared", "absolute", "huber")
    }
    lines = curves(plots.fit(fits, wild))
    drift = {
        loss: abs(y - np.polyval(LINE, x)).max()
        for loss, line in lines.items()
        for x, y in [line.T]
    }
    assert drift["squared"] > 20 and max(drift["absolute"], drift["huber"]) < 1.5


def test_polynomials_of_three_degrees(curves):
    rng = np.random.default_rng(0)
    x = rng.normal(2, 3, 100)
    table = pl.DataFrame({"x": x, "y": x - 2 * x**2 + 0.5 * x**3 + rng.normal(-3, 3, 100)})
    fits = {
        degree: schuss.train(
            table,
            "y",
            model="linear",
            test_size=0,
            features=[features.polynomial("x", degree=degree)],
        )
        for degree in (1, 2, 3)
    }
    for degree, curve in curves(plots.fit(fits, table)).items():
        expected = np.polyval(np.polyfit(x, table["y"], int(degree)), curve[:, 0])
        assert_allclose(curve[:, 1], expected, rtol=1e-7)


def test_penalised_coefficients_beside_least_squares(curves):
    table = load_breast_cancer(as_frame=True)
    x, _, y, _ = train_test_split(table.data, table.target, test_size=0.3, random_state=3)
    models = [e.LinearRegression(), e.Ridge(0.01), e.Ridge(0.05), e.Lasso(0.001), e.Lasso(0.0001)]
    ax = plots.coefficients([model.fit(x, y) for model in models])
    order = [x.columns.get_loc(label.get_text()) for label in ax.get_yticklabels()]
    assert sorted(order) == list(range(30))
    for model, marks in zip(models, curves(ax).values(), strict=True):
        assert_allclose(marks[:, 0], model.coef_[order])
    assert "Lasso(alpha=0.001)" in curves(ax)


def test_one_linear_unit(standardised, curves):
    x, test_x, y, test_y = train_test_split(*standardised, test_size=0.2, random_state=0)
    unit = nn.Sequential([nn.Dense(1)], seed=0, threads=1)
    unit.compile("sgd", "mse")
    history = unit.fit(x, y, batch_size=16, epochs=50, validation_split=0.2, verbose=0)
    rows = plots.true_against_predicted(unit, test_x, test_y).lines[0].get_xydata()
    assert_allclose(rows, np.c_[unit.predict(test_x), test_y])
    assert_allclose(
        curves(plots.loss_curves(history))["validation"][:, 1], history.history["val_loss"]
    )
    assert_allclose(curves(plots.loss_curves(unit))["training"][:, 1], history.history["loss"])


def test_digits(curves):
    digits = load_digits()
    x, y = digits.images / 16, digits.target
    network = nn.Sequential([nn.Flatten(), nn.Dense(10, "softmax")], seed=0, threads=1)
    network.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    batches = nn.Dataset.from_tensor_slices((x, y)).shuffle(1000).batch(128)
    history = network.fit(batches, validation_data=batches, epochs=20, verbose=0)
    said = network.predict(x).argmax(axis=1)

    ax = plots.images(x, y, count=10)
    assert [text.get_text() for text in ax.texts] == list(map(str, y[:10]))
    assert_allclose([image.get_array() for image in ax.images], x[:10])
    first = np.flatnonzero(said != y)[0]
    ax = plots.images(x, y, model=network, mistakes=True)
    assert ax.texts[0].get_text() == f"{y[first]} → {said[first]}"
    accuracy = curves(plots.loss_curves(history, metric="accuracy"))["validation"]
    assert accuracy[-1, 1] == pytest.approx(np.mean(said == y))
    assert f"{np.mean(said == y):.1%} right" in plots.confusion_matrix(network, batches).get_title(
        "left"
    )
