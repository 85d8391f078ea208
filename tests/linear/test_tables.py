"""Linear models through `schuss.train`."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss

import schuss
from schuss import estimators as e
from schuss.errors import SchussError
from schuss.model.linear import LinearLearner


def houses(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "area": rng.normal(90, 20, rows),
            "age": rng.uniform(0, 80, rows),
            "town": rng.choice(["Ayr", "Bath", "Cork"], rows, p=[0.2, 0.5, 0.3]),
        }
    )
    value = 2 * table.area - 0.5 * table.age + table.town.map({"Ayr": -20, "Bath": 0, "Cork": 30})
    return table.assign(price=value + rng.normal(0, 15, rows))


def with_target(table, kind):
    edges = {"two": [160], "three": [140, 190]}.get(kind)
    return (
        table.assign(price=np.array(["a", "b", "c"])[np.digitize(table.price, edges)])
        if edges
        else table
    )


def train(table, model, **options):
    return schuss.train(table, target="price", model=model, test_size=0, **options)


@pytest.mark.parametrize("logistic", [False, True])
@pytest.mark.parametrize("rows", [600, 60_000], ids=["expanded", "sparse"])
@pytest.mark.parametrize("named", [True, False])
def test_the_summary_is_in_the_users_columns_and_units(logistic, rows, named):
    table = houses(rows)
    table["price"] = (table.price > 160).astype(int) if logistic else table.price
    formula = "price ~ area + age + C(town, Treatment('Bath'))"
    result = smf.logit(formula, table).fit(disp=0) if logistic else smf.ols(formula, table).fit()
    expected = np.column_stack([result.params, result.bse, result.conf_int(), result.pvalues])
    estimator = e.LogisticRegression(C=np.inf, tol=1e-7) if logistic else e.LinearRegression()
    model = train(table, "linear" if named else estimator)
    found = dict(zip(model.summary().terms, model.summary().values[0], strict=True))
    order = ["(intercept)", "town=Ayr", "town=Cork", "area", "age"]
    assert_allclose([found[term] for term in order], expected, rtol=1e-4, atol=1e-12)
    assert "compared with town=Bath" in str(model.summary())
    predicted = model.predict_proba(table)[:, 1] if logistic else model.predict(table)
    assert_allclose(predicted, result.predict(table), rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("name", ["linear", "ridge", "lasso"])
@pytest.mark.parametrize("kind", ["number", "two", "three"])
def test_every_name_learns_every_task_and_survives_saving(tmp_path, name, kind):
    model, fresh = train(with_target(houses(), kind), name), with_target(houses(seed=1), kind)
    scores = model.evaluate(fresh)
    assert scores["rmse"] < 16 if kind == "number" else scores["accuracy"] > 0.78
    model.save(tmp_path / "model.schuss")
    loaded = schuss.load(tmp_path / "model.schuss")
    assert np.array_equal(loaded.predict(fresh), model.predict(fresh))
    assert str(loaded.summary()) == str(model.summary())
    answer = model.predict if kind == "number" else model.predict_proba
    assert_allclose([answer(fresh[row : row + 1])[0] for row in range(4)], answer(fresh)[:4])


@pytest.mark.parametrize(
    "estimator",
    [
        e.RidgeCV(),
        e.LassoCV(),
        e.HuberRegressor(),
        e.QuantileRegressor(alpha=0),
        e.PoissonRegressor(alpha=0),
        e.SGDRegressor(),
        e.LinearRegression(fit_intercept=False),
    ],
    ids=repr,
)
def test_estimators_are_cloned_and_fitted(estimator):
    table = houses().query("price > 0")
    assert train(table, estimator).evaluate(houses(seed=1))["r2"] > 0.84
    assert not hasattr(estimator, "coef_")


def test_no_intercept_means_through_the_users_origin():
    table = houses()[["area", "price"]]
    model = train(table, e.LinearRegression(fit_intercept=False))
    slope = table.area @ table.price / (table.area @ table.area)
    assert_allclose(model.predict(table), slope * table.area)
    assert_allclose([row["coefficient"] for row in model.summary().to_dicts()], [slope])


def test_classifiers_take_class_weights_by_the_users_labels():
    table = with_target(houses(), "three")
    plain, weighted = (
        (
            train(table, e.SGDClassifier("log_loss", class_weight=weights)).predict(table) == "b"
        ).mean()
        for weights in (None, {"b": 10})
    )
    assert weighted > plain + 0.1


@pytest.mark.parametrize(
    ("estimator", "message"), [(e.Ridge(), "[Rr]egression"), (e.SGDClassifier(), "log_loss")]
)
def test_an_estimator_that_cannot_give_probabilities_is_refused(estimator, message):
    with pytest.raises(SchussError, match=message):
        train(with_target(houses(), "two"), estimator)


def test_an_unseen_level_acts_as_the_average_one():
    table = houses()
    model = train(table, "linear")
    house = table.assign(area=100.0, age=10.0)
    assert model.predict(house.assign(town="Derry"))[0] == pytest.approx(
        model.predict(house).mean()
    )


@pytest.mark.parametrize("kind", ["two", "three"])
def test_a_level_seen_with_one_class_only_is_not_taken_as_certain(kind):
    table = with_target(houses(), kind)
    table.loc[table.index[table.price == "a"][:4], "town"] = "Derry"
    model = train(table, "linear")
    errors = {row["term"]: row["standard_error"] for row in model.summary().to_dicts()}
    assert errors["town=Derry"] is None and errors["area"] > 0
    fresh = with_target(houses(seed=1), kind).assign(town="Derry")
    assert log_loss(fresh.price, model.predict_proba(fresh), labels=model.classes) < 1


@pytest.mark.parametrize("name", ["linear", "ridge", "lasso"])
def test_ten_thousand_levels_are_never_expanded(name):
    rng = np.random.default_rng(0)
    codes, effects = np.arange(60_000) % 10_000, 3 * rng.standard_normal(10_000)
    table = pd.DataFrame({"shop": [f"s{code}" for code in codes], "x": rng.standard_normal(60_000)})
    table["price"] = effects[codes] + table.x + 0.1 * rng.standard_normal(60_000)
    tracemalloc.start()
    model = train(table, name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6  # expanded, it would take 4,800 MB, and its Gram matrix 800 MB
    assert model.evaluate(table)["rmse"] < 0.15


def test_a_saved_model_predicts_with_numpy_alone(tmp_path):
    train(houses(), "linear").save(tmp_path / "model.schuss")
    script = (
        "import sys, schuss; model = schuss.load(sys.argv[1]); str(model.summary());"
        "model.predict_one({'area': 80, 'age': 3, 'town': 'Ayr'});"
        "print(sorted({'numba', 'scipy', 'sklearn'} & set(sys.modules)))"
    )
    command = [sys.executable, "-c", script, tmp_path / "model.schuss"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "[]\n"


@pytest.mark.parametrize(
    "damage",
    [
        {"link": "softmax"},
        {"link": "cube"},
        {"intercept": np.array([np.nan])},
        {"coef": np.zeros(3)},
    ],
    ids=str,
)
def test_an_inconsistent_state_is_refused(damage):
    state = train(houses(), "linear").learner.to_state()
    LinearLearner.from_state(state)
    with pytest.raises(ValueError, match="linear"):
        LinearLearner.from_state(state | damage)


@pytest.mark.parametrize("name", ["linear", "ridge", "lasso"])
def test_three_rows_are_enough(name):
    table = pd.DataFrame({"x": [0.1, 0.2, 0.35], "price": ["a", "b", "a"]})
    assert np.isfinite(train(table, name).predict_proba(table)).all()


def test_least_squares_says_when_it_has_more_terms_than_rows():
    table = pd.DataFrame(np.random.default_rng(0).random((30, 40))).add_prefix("x")
    summary = train(table.rename(columns={"x0": "price"}), "linear").summary()
    assert "39 terms for 30 rows" in str(summary) and "'lasso'" in str(summary)
    assert "'lasso'" not in str(train(houses(), "linear").summary())


def test_too_few_rows_to_choose_a_penalty():
    with pytest.raises(SchussError, match="too few rows"):
        train(pd.DataFrame({"x": [0.1, 0.2], "price": ["a", "b"]}), "ridge")


def test_any_whole_number_of_folds_follows_the_split():
    plain, from_numpy = (
        schuss.train(houses(), target="price", model=e.LassoCV(cv=cv)).summary().to_dicts()
        for cv in (3, np.int64(3))
    )
    assert plain == from_numpy
    with pytest.raises(SchussError, match="at least 2"):
        schuss.train(houses(), target="price", model=e.LassoCV(cv=1))
