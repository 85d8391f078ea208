from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from schuss import SchussError


def test_numbers_are_scaled_by_median_and_quartiles_and_clipped_smoothly(fit):
    x = np.random.default_rng(0).lognormal(0, 2, 501)
    low, median, high = np.quantile(x, [0.25, 0.5, 0.75])
    z = (x - median) / (high - low)
    dense = fit({"x": x}, learner="net").encoded.dense
    assert dense.dtype == np.float32
    assert_allclose(dense[:, 0], z / np.sqrt(1 + (z / 3) ** 2), rtol=1e-6)


def test_linear_models_get_standardised_float64(fit):
    x = np.random.default_rng(0).lognormal(0, 2, 500)
    assert_allclose(fit({"x": x}).encoded.dense[:, 0], (x - x.mean()) / x.std(), atol=1e-13)


def test_a_column_that_is_mostly_zero_keeps_its_other_values_apart(fit):
    dense = fit({"x": [0.0] * 97 + [10.0, 100.0, 1000.0]}, learner="net").encoded.dense
    assert len(np.unique(dense)) == 4


def test_gaps_are_filled_with_the_median_and_flagged(fit):
    fitted = fit({"x": [1.0, None, 2.0, 9.0], "whole": [1, 2, 3, 4]})
    assert fitted.encoder.layout.numbers == ("x", "x_missing", "whole")
    assert_allclose(fitted.column("x"), [1, 2, 2, 9])
    assert_allclose(fitted.column("x_missing"), [0, 1, 0, 0])


def test_one_value_with_gaps_becomes_only_a_flag(fit):
    assert fit({"x": [5.0, None, 5.0]}).encoder.layout.numbers == ("x_missing",)


@pytest.mark.parametrize(("levels", "width"), [(2, None), (8, None), (9, 8)])
def test_few_levels_are_one_hot_and_more_are_embedded(fit, levels, width):
    (category,) = fit({"c": [f"v{i}" for i in range(levels)] * 2}).encoder.layout.categories
    assert (category.embedding, category.counts.tolist()) == (width, [0] + [2] * levels)


def test_levels_seen_once_share_the_unknown_row_of_an_embedding(fit):
    fitted = fit({"c": [*"abcdefghij", *"abcdefghi"]})
    assert fitted.column("c")[8:10] == ["i", "(other)"]
    assert fitted.column("c", fitted({"c": ["j", "new"]})) == ["(other)"] * 2


def test_numbers_marked_as_categories_are_categories(fit):
    fitted = fit(pd.DataFrame({"store": pd.Categorical([10, 2, 10])}))
    assert fitted.encoder.layout.categories[0].levels == ("(other)", "2", "10")


@pytest.mark.parametrize(
    ("step", "numbers", "categories"),
    [
        (timedelta(hours=1), ["day_number"], ["hour"]),
        (timedelta(days=1), ["day_number", "day"], ["weekday"]),
        (timedelta(days=7), ["day_number", "day"], ["month"]),
    ],
)
def test_dates_give_a_day_number_and_the_cycles_they_cover(fit, step, numbers, categories):
    dates = [datetime(2020, 1, 1) + step * i for i in range(120)]
    layout = fit({"t": dates}, learner="net").encoder.layout
    assert list(layout.numbers) == [f"t_{part}" for part in numbers]
    assert [c.name for c in layout.categories] == [f"t_{part}" for part in categories]


def test_constant_empty_and_id_columns_are_left_out_with_the_reason(fit):
    fitted = fit(
        {
            "x": np.arange(20),
            "PassengerId": np.arange(20) + 1,
            "customer": [f"c{i}" for i in range(20)],
            "review": [f"it was number {i} of all" for i in range(20)],
            "rounded": [0.1 + 0.2, 0.3] * 10,
            "country": ["NZ"] * 20,
            "day": [date(2020, 1, 1)] * 20,
            "note": [None] * 20,
        }
    )
    assert fitted.encoder.inputs == ["x"]
    reasons = {"PassengerId": "an id", "customer": "an id", "review": "bag", "note": "no values"}
    for column in list(fitted.told)[1:]:
        assert reasons.get(column, "the same value") in fitted.told[column]


@pytest.mark.parametrize("name", ["year", "paid", "COVID", "humid", "uv_index", "grid"])
def test_distinct_whole_numbers_are_kept_unless_named_like_an_id(fit, name):
    assert fit({name: np.arange(30)}).encoder.layout.numbers == (name,)


@pytest.mark.parametrize("name", ["ID", "PID", "userid", "Row Number", "sale_id", "Unnamed: 0"])
def test_distinct_whole_numbers_named_like_an_id_are_left_out(fit, name):
    assert fit({name: np.arange(30), "x": np.arange(30)}).encoder.inputs == ["x"]


def test_the_index_that_pandas_saves_is_left_out(fit, tmp_path):
    pd.DataFrame({"x": np.arange(30) % 7, "z": np.arange(30) % 4}).to_csv(tmp_path / "t.csv")
    assert fit(tmp_path / "t.csv").encoder.inputs == ["x", "z"]


def test_half_a_million_unique_ids_leave_nothing_in_the_encoder(fit):
    ids = np.arange(500_000)
    fitted = fit(pd.DataFrame({"customer_id": np.char.add("c", ids.astype(str)), "x": ids % 7}))
    assert "an id" in fitted.told["customer_id"]
    assert fitted.encoded.dense.shape == (500_000, 1) and not fitted.encoded.codes.size
    assert len(str(fitted.encoder.to_state())) < 2000


def test_a_table_with_nothing_to_learn_from_says_why(fit):
    with pytest.raises(SchussError, match=r"no column to learn from.*'a' is left out.*same value"):
        fit({"a": [1, 1, 1]})


def test_a_name_that_the_table_already_has_is_not_reused(fit):
    layout = fit({"x": [1.0, None, 3.0], "x_missing": [1, 2, 3]}).encoder.layout
    assert len(set(layout.numbers)) == 3


@pytest.mark.parametrize("name", ["rownames", "No", "Sr. No.", "#", "Unnamed: 0.1", "obs", "id"])
@pytest.mark.parametrize("dtype", [int, float])
def test_row_counters_are_left_out_since_they_give_away_a_sorted_target(fit, name, dtype):
    rows = np.arange(1, 41).astype(dtype)
    assert fit({name: rows, "year": 1980 + rows}).encoder.layout.numbers == ("year",)
    assert name in fit({name: rows % 4, "year": 1980 + rows}).encoder.layout.numbers


def test_whole_numbers_are_also_embedded_if_they_are_codes_and_not_quantities(fit):
    rng = np.random.default_rng(0)
    codes = rng.choice(10**6, 300, replace=False)
    table = {
        "store": rng.choice(codes, 20_000, p=rng.dirichlet(np.ones(300))),
        "balance": rng.lognormal(6, 1.5, 20_000).round(),
        "age": rng.integers(18, 90, 20_000),
    }
    layout = fit(table, learner="net").encoder.layout
    assert [each.name for each in layout.categories] == ["store_code"]
    assert layout.numbers == ("store", "balance", "age")
    assert not fit(table, learner="linear").encoder.layout.categories
