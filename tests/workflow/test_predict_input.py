"""What a trained model makes of the rows that arrive later."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import schuss
from schuss import SchussError

pytestmark = pytest.mark.usefixtures("short_runs")


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    rows = 400
    age, store = rng.integers(18, 80, rows), rng.integers(1, 4, rows)
    colour, code = rng.choice(["red", "blue"], rows), rng.choice(["01", "1", "02"], rows)
    effects = 20 * (colour == "red") + 30 * (store == 2) + 40 * (code == "01") - 40 * (code == "02")
    columns = {"age": age, "city": rng.choice(["Oslo", "Bern"], rows), "colour": colour}
    columns |= {"store": store, "code": code, "memo": rng.random(rows), "price": [14.62] * rows}
    return pl.DataFrame(columns).with_columns(
        note=pl.lit(None, pl.String), spend=age + effects + rng.normal(size=rows)
    )


@pytest.fixture(scope="module", params=["net", "linear"])
def model(request, table):
    features = [schuss.features.one_hot("store")]
    return schuss.train(table, "spend", model=request.param, drop="memo", features=features)


@pytest.fixture(scope="module")
def expected(model, table):
    return model.predict(table)


def test_it_learned_every_effect(table, expected):
    assert np.abs(expected - table["spend"].to_numpy()).mean() < 2


def test_unknown_categories_share_one_finite_path(model, table, caplog):
    green, mauve = (model.predict(table.with_columns(colour=pl.lit(c))) for c in ("green", "mauve"))
    assert np.isfinite(green).all()
    np.testing.assert_array_equal(green, mauve)
    assert "'colour' has a value that training did not see in 400 rows" in caplog.text
    caplog.clear()
    model.predict(table.with_columns(colour=pl.lit(None, pl.String)))
    assert "'colour' is empty in 400 rows" in caplog.text and "did not see" not in caplog.text


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda t: t.select(reversed(t.columns)), id="reordered"),
        pytest.param(lambda t: t.with_columns(extra=pl.lit("x")), id="extra column"),
        pytest.param(lambda t: t.drop("spend", "memo", "note", "price"), id="unused absent"),
        pytest.param(lambda t: t.with_columns(spend=pl.lit("to come")), id="target unreadable"),
        pytest.param(lambda t: t.cast({"store": pl.Float64}), id="codes as floats"),
        pytest.param(lambda t: t.cast({"store": pl.String}), id="codes as text"),
        pytest.param(lambda t: t.with_columns(note=pl.lit("late")), id="empty column filled"),
        pytest.param(lambda t: t.with_columns(price=14.63), id="constant moved"),
        pytest.param(lambda t: t.rename(str.upper), id="headers in capitals"),
    ],
)
def test_harmless_changes_predict_the_same(model, table, expected, change, cli):
    changed = change(table)
    for frame in (changed, changed.to_pandas(), changed.to_arrow()):
        np.testing.assert_array_equal(model.predict(frame), expected)
    model.save("m.schuss")
    changed.write_csv("new.csv")
    np.testing.assert_array_equal(
        np.array(cli("predict", "m.schuss", "new.csv").out.split()[1:], float), expected
    )


def test_absent_columns_are_named_together(model, table):
    with pytest.raises(SchussError, match=r"'age', 'city'"):
        model.predict(table.drop("age", "city"))
    with pytest.raises(SchussError, match=r"'age', 'city'"):
        model.predict_one(table.drop("age", "city").row(0, named=True))


def test_codes_with_and_without_a_zero_stay_apart(model, table):
    row = table.row(0, named=True)
    padded, plain = (model.predict_one(row | {"code": code}) for code in ("01", "1"))
    assert padded - plain == pytest.approx(40, abs=5)


def test_a_code_that_lost_its_zero_is_matched(model, table):
    row = table.row(0, named=True)
    assert model.predict_one(row | {"code": 2}) == model.predict_one(row | {"code": "02"})


def test_a_new_gap_affects_its_own_row_only(model, table, expected):
    predicted = model.predict(table.with_columns(table["age"].clone().scatter(3, None)))
    assert np.isfinite(predicted[3])
    np.testing.assert_array_equal(np.delete(predicted, 3), np.delete(expected, 3))


def test_every_column_has_a_decision(model, table):
    decisions = {decision.column: decision for decision in model.training.columns}
    assert list(decisions) == table.columns
    assert {c for c, d in decisions.items() if not d.used} == {"memo", "price", "note", "spend"}


def test_one_row_agrees_with_the_batch(model, table, expected):
    singly = [model.predict_one(row) for row in table.head(20).iter_rows(named=True)]
    assert type(singly[0]) is float
    np.testing.assert_allclose(singly, expected[:20], rtol=1e-5, atol=1e-4)


def test_no_rows_give_no_predictions(model, table):
    assert model.predict(table.head(0)).shape == (0,)


def test_a_shuffled_pandas_index_is_ignored(model, table, expected):
    frame = table.to_pandas().set_index(pd.Index(range(len(table), 0, -1)))
    np.testing.assert_array_equal(model.predict(frame), expected)


def test_regression_has_no_probabilities(model, table):
    assert model.classes is None
    with pytest.raises(SchussError, match="no probabilities"):
        model.predict_proba(table)
