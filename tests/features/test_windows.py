"""Rolling and lag features, against a loop over rows, and their history at predict time."""

import contextlib
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from schuss import SchussError, storage
from schuss import features as f

GAP = -999
ORDER = {"time": "day", "by": "shop"}
STATISTICS = ("sum", "mean", "min", "max", "count", "since_last")


def plain(*features):
    numbers = f.numeric(features, impute=GAP, flag=False, scale="none")
    return [numbers, f.ignore("x", "day", "shop")]


def every_window(**order):
    rolling = [f.rolling("x", statistic, window="5d", **order) for statistic in STATISTICS]
    endless = f.rolling("x", "since_last", **order)
    return plain(*rolling, endless, f.lag("x", **order), f.lag("x", 3, **order))


def by_a_loop(table, by):
    results = []
    for _, row in table.iterrows():
        before = table[(table[by] == row[by]).all(axis=1) & (table["day"] < row["day"])]
        age = (row["day"] - before["day"]).dt.days
        x = before["x"][age <= 5]
        is_event = before["x"].fillna(0) != 0
        lags = [*before.groupby("day")["x"].mean()[::-1], np.nan, np.nan, np.nan]
        total = x.sum(min_count=1) if len(x) else 0
        since = [age[is_event & (age <= 5)].min(), age[is_event].min()]
        results.append([total, x.mean(), x.min(), x.max(), x.count(), *since, lags[0], lags[2]])
    return np.nan_to_num(np.array(results, float), nan=GAP)


def sales(seed, pace="daily", days=40):
    """Three shops: a row a day, the same with breaks, or rows whenever, several on some days."""
    rng = np.random.default_rng(seed)
    shop, day = np.divmod(np.arange(3 * days), days)
    if pace == "whenever":
        day = rng.integers(days, size=len(day))
    x = rng.normal(size=len(day)) * (rng.random(len(day)) < 0.5)
    table = pd.DataFrame(
        {
            "shop": np.array([*"abc"])[shop],
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, unit="D"),
            "x": np.where(rng.random(len(day)) < 0.1, np.nan, x),
        }
    )
    return table.sample(frac=0.9 if pace == "breaks" else 1, random_state=seed, ignore_index=True)


def day_of(table):
    return (table["day"] - pd.Timestamp("2024-01-01")).dt.days


PACES = pytest.mark.parametrize("pace", ["daily", "breaks", "whenever"])


@PACES
@pytest.mark.parametrize("by", [[], ["shop"], ["shop", "till"]])
def test_windows_agree_with_a_loop(fit, pace, by):
    table = sales(len(by), pace, days=20)
    table["till"] = np.arange(len(table)) % 2
    fitted = fit(table, every_window(time="day", by=by), f.ignore("till"))
    assert_allclose(fitted.encoded.dense, by_a_loop(table, by), atol=1e-12)


@PACES
@pytest.mark.parametrize("seed", range(5))
def test_windows_see_strictly_earlier_rows_in_any_file_order(fit, pace, seed):
    table, rng = sales(seed, pace), np.random.default_rng(seed)
    expected = fit(table, every_window(**ORDER)).encoded.dense
    day = rng.integers(5, 35)
    changed = table.assign(x=table["x"].mask(day_of(table) >= day, 1e30)).sample(
        frac=1, random_state=1
    )
    dense = fit(changed, every_window(**ORDER)).encoded.dense[np.argsort(changed.index)]
    assert_allclose(dense[day_of(table) <= day], expected[day_of(table) <= day], atol=1e-12)
    assert dense[day_of(table) > day].max() >= 1e30


def test_a_huge_value_outside_the_window_leaves_no_rounding_error(fit):
    data = {"x": [1e30, 0.1, 0.2, 0.3], "day": [1, 2, 3, 4], "shop": [1] * 4}
    dense = fit(data, plain(f.rolling("x", "sum", window=2, **ORDER))).encoded.dense
    assert dense[3, 0] == 0.1 + 0.2


def test_a_row_with_no_group_has_no_history_and_one_with_no_time_is_refused(fit):
    data = {"x": [1, 2, 3, 4], "day": [1, 2, 3, 4], "shop": ["a", None, None, "a"]}
    spec = plain(f.lag("x", **ORDER))
    assert fit(data, spec).encoded.dense[:, 0].tolist() == [GAP, GAP, GAP, 1]
    with pytest.raises(SchussError, match=r"need a 'day' in every row.*row 3"):
        fit(data | {"day": [1, 2, None, 4]}, spec)


@PACES
def test_the_training_table_needs_no_history(fit, assert_same, pace):
    table = sales(0, pace)
    fitted = fit(table, every_window(**ORDER))
    assert_same(fitted(table), fitted.encoded)
    shop = np.flatnonzero(table["shop"] == "b")
    assert_same(fitted(table.iloc[shop]), fitted.encoded.take(shop))


@PACES
@pytest.mark.parametrize("seed", range(4))
def test_any_rows_give_the_true_value_or_an_error(fit, tmp_path, pace, seed):
    table, rng = sales(seed, pace), np.random.default_rng(seed)
    days, truth = day_of(table), fit(table, every_window(**ORDER)).encoded.dense
    fitted = fit(table[days < 25], every_window(**ORDER))
    storage.save(tmp_path / "e", "encoder", fitted.encoder.to_state())
    fitted.encoder = storage.load(tmp_path / "e", {"encoder": f.Encoder.from_state})
    for _ in range(25):
        first = rng.choice([0, 25, rng.integers(40)])
        span = (days >= first) & (days <= first + rng.integers(30))
        rows = np.flatnonzero(span & (rng.random(len(table)) < rng.choice([0.5, 0.9, 1])))
        if not len(rows):
            continue
        assert_allclose(fitted(table.iloc[rows], table).dense, truth[rows], atol=1e-12)
        recent = table[days.between(first - rng.integers(12), 99)]
        for history in (None, recent):
            with contextlib.suppress(SchussError):
                assert_allclose(fitted(table.iloc[rows], history).dense, truth[rows], atol=1e-12)


@pytest.fixture
def daily(fit):
    """A model of days 0 to 24, the table of days 0 to 39, and the true values on it."""
    table = sales(0)
    specs = plain(f.rolling("x", "sum", window="5d", name="week", **ORDER), f.lag("x", 2, **ORDER))
    return fit(table[day_of(table) < 25], specs), table, fit(table, specs).encoded.dense


def test_rows_that_follow_on_from_training_need_no_history(daily):
    fitted, table, truth = daily
    later = day_of(table) >= 25
    assert_array_equal(fitted(table[later]).dense, truth[later])
    place = np.flatnonzero(day_of(table) == 25)[0]
    row = fitted.schema.read_row(table.iloc[place].to_dict())
    assert_array_equal(fitted.encoder.transform_row(row).dense[0], truth[place])


def test_later_rows_need_just_their_window(daily):
    fitted, table, truth = daily
    days = day_of(table)
    today, week = table[days == 35], table[days.between(30, 34)]
    assert_array_equal(fitted(today, week).dense, truth[days == 35])
    history = [fitted.schema.read_row(row) for row in week.to_dict("records")]
    row = fitted.schema.read_row(today.iloc[0].to_dict())
    assert_array_equal(fitted.encoder.transform_row(row, history).dense[0], truth[days == 35][0])
    for lacking in (
        None,
        table[days.between(31, 34)],
        table[days.between(20, 33)],
        table[(days < 35) & (days != 32)],
        week[week["shop"] != "b"],
        table[days < 25],
    ):
        with pytest.raises(SchussError, match=r"history to compute 'week'.*2024-02-05.*history="):
            fitted(today, lacking)


def test_a_new_group_can_start_where_training_ended_or_where_its_history_does(daily):
    fitted, table, _ = daily
    new = table[table["shop"] == "a"].assign(shop="new").sort_values("day")
    assert fitted(new[25:26]).dense.tolist() == [[0, GAP]]
    with pytest.raises(SchussError, match="shop 'new'"):
        fitted(new[35:36])
    assert fitted(new[35:36], new[33:35]).dense[0, 1] == new["x"].iloc[33]


def test_irregular_rows_need_a_history_that_is_not_stale(fit):
    table = sales(0, "whenever", days=60)
    days, specs = day_of(table), plain(f.rolling("x", "count", window="5d", **ORDER))
    fitted, truth = fit(table[days < 25], specs), fit(table, specs).encoded.dense
    for start in (0, 25, 45):
        history = table[days.between(start, 54)]
        assert_array_equal(fitted(table[days >= 55], history).dense, truth[days >= 55])
    for history in (None, table[days < 25], table[days.between(53, 54)]):
        with pytest.raises(SchussError, match="not enough history"):
            fitted(table[days >= 55], history)


@pytest.mark.parametrize("frequency", ["MS", "W", "h", "B", "bh"])
def test_the_next_row_of_any_calendar_follows_from_its_history(fit, frequency):
    times = pd.date_range("2020-01-01", periods=180, freq=frequency)
    table = pd.DataFrame({"day": times, "x": np.arange(180.0), "shop": "a"})
    fitted = fit(table[:150], plain(f.lag("x", **ORDER)))
    for row in range(150, 179):
        assert fitted(table[row : row + 1], table[:row]).dense[0, 0] == row - 1
        with pytest.raises(SchussError, match="not enough history"):
            fitted(table[row + 1 : row + 2], table[:row])


def test_a_lagged_target_must_be_known_for_the_rows_in_the_window(fit):
    days = [date(2024, 1, 1) + timedelta(i) for i in range(12)]
    data = {"day": days[:10], "x": np.arange(10.0), "shop": ["a"] * 10}
    fitted = fit(data, plain(f.lag("x", **ORDER)), withheld=["x"])
    assert fitted.encoder.optional_inputs == ["x"]
    future = {"day": days[10:], "shop": ["a", "a"]}
    assert fitted({"day": days[10:11], "shop": ["a"]}).dense.tolist() == [[9]]
    assert fitted(future | {"x": [10.0, None]}).dense.tolist() == [[9], [10]]
    for unknown in (future, future | {"x": [None, None]}):
        with pytest.raises(SchussError, match="its value at 2024-01-11 is not given"):
            fitted(unknown)
    with pytest.raises(SchussError, match="is not given"):
        fitted({"day": days[:10], "shop": ["a"] * 10})


def test_only_the_end_of_the_training_table_is_saved(daily):
    (history,) = (step.args[0] for step in daily[0].encoder.steps if step.op == "history")
    assert len(history.saved.times) == 3 * 5
