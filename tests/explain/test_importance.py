import numpy as np
import polars as pl
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.inspection import partial_dependence, permutation_importance

import schuss
from schuss import SchussError
from schuss import features as f


class AsEstimator(RegressorMixin, BaseEstimator):
    def __init__(self, model):
        self.model = model

    def fit(self, x, y):
        return self

    def predict(self, x):
        return self.model.predict(x, threads=1)

    def __sklearn_is_fitted__(self):
        return True


def shuffles(rows, seed=0):
    """The first shuffle that `importance` makes of a whole table."""
    rng = np.random.default_rng(seed)
    rng.permutation(rows)
    return rng.permutation(rows)


def test_importance_ranks_known_effects(known, known_model):
    result = known_model.importance(known[0], threads=1)
    assert result.columns[:3] == ("line", "bowl", "shop")
    assert set(result.columns[3:5]) == {"left", "right"}
    assert abs(result["noise"]) < 0.05 * result["left"]


def test_importance_agrees_with_scikit_learn(known, known_model):
    x, y = known[0].drop("y").to_pandas(), known[0]["y"].to_numpy()
    theirs = permutation_importance(
        AsEstimator(known_model), x, y, scoring="neg_root_mean_squared_error", random_state=0
    )
    ours = known_model.importance(known[0], threads=1)
    np.testing.assert_allclose([ours[name] for name in x], theirs.importances_mean, 0.03, 0.005)


def test_importance_is_the_loss_on_a_table_with_that_column_shuffled(model, orders):
    table = orders.head(120)
    result = model.importance(table, repeats=1, threads=1)
    assert result.loss == pytest.approx(model.evaluate(table)[result.metric], rel=1e-5)
    assert set(result.columns) == {"day", "price", "size", "shop", "tier", "notes", "tags"}
    for name in result.columns:
        shuffled = model.evaluate(table.with_columns(table[name][shuffles(120)]))[result.metric]
        assert result.loss + result[name] == pytest.approx(shuffled, rel=1e-4), name


def test_importance_counts_weights_and_skips_unlabelled_rows(known):
    table = known[0].head(300).with_columns(w=pl.col("line") + 2.1)
    model = schuss.train(table, "y", model="linear", weight="w", threads=1)
    table = table.with_columns(table["y"].scatter([0, 7], None))
    result = model.importance(table)
    assert (result.rows, "w" in result.columns) == (298, False)
    assert result.loss == pytest.approx(model.evaluate(table)["rmse"])


def test_importance_is_the_same_on_any_threads(known, known_model):
    one, two = (known_model.importance(known[0], sample=1500, threads=count) for count in (1, 2))
    assert one.rows == 1500
    np.testing.assert_array_equal(one.rises, two.rises)


def test_importance_finds_the_few_that_matter_among_many_columns():
    x = np.random.default_rng(0).normal(size=(400, 500))
    table = pl.DataFrame(x).with_columns(y=3 * x[:, 7] + 2 * x[:, 450])
    result = schuss.train(table, "y", model="lasso", threads=1).importance(table, repeats=2)
    assert result.columns[:2] == ("column_7", "column_450")
    assert "470 more columns" in repr(result)
    assert result.to_frame().shape == (500, 3)


def test_dependence_agrees_with_scikit_learn(known, known_model):
    table = known[0].head(300)
    ours = known_model.partial_dependence(table, "bowl", points=7, threads=1)
    theirs = partial_dependence(
        AsEstimator(known_model),
        table.drop("y").to_pandas(),
        ["bowl"],
        custom_values={"bowl": ours.values},
    )
    np.testing.assert_allclose(ours.average, theirs["average"][0], atol=1e-4)
    assert np.ptp(ours.average - 1.5 * np.square(ours.values)) < 0.6
    assert ours.shares.sum() == pytest.approx(1)


@pytest.mark.parametrize("column", ["day", "size", "shop", "notes"])
def test_dependence_is_the_mean_prediction_with_that_value_in_every_row(model, orders, column):
    table = orders.head(40)
    result = model.partial_dependence(table, column, points=3, threads=1)
    predict = model.predict_proba if model.classes else model.predict
    expected = [
        predict(table.with_columns(pl.lit(value).alias(column))).mean(axis=0)
        for value in result.values
    ]
    np.testing.assert_allclose(result.average, expected, atol=2e-5)
    assert result.to_frame().height == 3


def test_dependence_at_given_values_is_a_linear_model_s_slope(known):
    model = schuss.train(known[0], "y", model="linear", threads=1)
    slope = next(t["coefficient"] for t in model.summary().to_dicts() if t["term"] == "line")
    result = model.partial_dependence(known[0], "Line", values=[10, -1, 0])
    assert (result.column, result.values) == ("line", [-1, 0, 10])
    np.testing.assert_allclose(np.diff(result.average), [slope, 10 * slope])


def test_a_lag_is_explained_under_its_own_name():
    rng = np.random.default_rng(0)
    push, sales = rng.normal(size=500), np.zeros(500)
    for day in range(1, 500):
        sales[day] = 0.8 * sales[day - 1] + 0.3 * push[day] + 0.01 * rng.normal()
    table = pl.DataFrame({"t": np.arange(500), "push": push, "sales": sales})
    lag = f.lag("sales", time="t")
    model = schuss.train(table, "sales", model="linear", features=[lag, f.ignore("t")], threads=1)
    assert model.importance(table).columns == ("sales_lag_1", "push")
    curve = model.partial_dependence(table, "sales_lag_1", values=[0, 1]).average
    assert curve[1] - curve[0] == pytest.approx(0.8, abs=0.01)
    found = model.contributions(table, index=[100, 200])
    assert np.diff(found["sales_lag_1"]) == pytest.approx(0.8 * (sales[199] - sales[99]), abs=0.02)
    assert float(found.cell(1, found.columns.index("sales_lag_1"))) == pytest.approx(sales[199])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, t: m.importance(t.drop("y")), "'y' is missing"),
        (lambda m, t: m.importance(t, repeats=0), "repeats must be"),
        (lambda m, t: m.importance(t.head(1)), "at least two"),
        (lambda m, t: m.partial_dependence(t, "bowel"), "Did you mean 'bowl'"),
        (lambda m, t: m.partial_dependence(t, "bowl", values=["deep"]), "not a number"),
        (lambda m, t: m.partial_dependence(t.with_columns(bowl=None), "bowl"), "no rows with"),
        (lambda m, t: m.contributions(t, label="a"), "label is for classes"),
        (lambda m, t: m.contributions(t, index=[4000]), "no row 4,001"),
        (lambda m, t: m.contributions(t, index=[True, False]), "positions of rows"),
        (lambda m, t: m.partial_dependence(t, "bowl", values="deep"), "'deep'"),
        (lambda m, t: m.predict_columns(t, reasons=-1), "reasons must be"),
    ],
)
def test_mistakes_are_named(known, known_model, call, message):
    with pytest.raises(SchussError, match=message):
        call(known_model, known[0])


def test_a_dates_grid_keeps_to_one_weekday_and_hour():
    rng = np.random.default_rng(0)
    times = np.datetime64("2023-01-01", "us") + rng.integers(365 * 86_400, size=9_000) * 10**6
    table = pl.DataFrame({"at": times}).with_columns(y=pl.col("at").dt.hour().cast(float))
    curve = schuss.train(table, "y", model="linear", task="regression").partial_dependence(
        table, "at"
    )
    assert len({(each.weekday(), each.hour) for each in curve.values}) == 1
    assert (curve.values[-1] - curve.values[0]).days > 300
