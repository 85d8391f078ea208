"""`Model.drift` and `schuss drift`, on tables whose truth is known."""

import copy
import json
import random
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import schuss
from schuss import SchussError
from schuss.model.drift.window import Window


def shops(rows, seed):
    rng = np.random.default_rng(seed)
    size, age = rng.lognormal(4, 0.5, rows), rng.normal(40, 10, rows)
    colour = rng.choice(["red", "blue", "grey"], rows, p=[0.6, 0.3, 0.1])
    frame = pl.DataFrame(
        {
            "size": size,
            "age": age,
            "visits": rng.poisson(3, rows),
            "colour": colour,
            "member": rng.random(rows) < 0.3,
            "rating": pl.Series(np.where(rng.random(rows) < 0.1, np.nan, rng.random(rows))),
            "sales": size + 3 * age + 20 * (colour == "red") + rng.normal(0, 10, rows),
        }
    )
    return frame.fill_nan(None)


def fit(frame, target="sales", **choices):
    return schuss.train(frame, target, **{"model": "ridge", "threads": 1} | choices)


@pytest.fixture(scope="module")
def model():
    return fit(shops(3_000, 0))


@pytest.mark.parametrize("trained", [100, 100_000])
def test_fresh_samples_of_any_size_raise_no_alarm(trained):
    model = fit(shops(trained, 1))
    for seed, rows in enumerate([1, 5, 5, 5, 30, 30, 200, 200, 5_000, 300_000], 2):
        drift = model.drift(shops(rows, seed), threads=1)
        assert not drift.found, drift
        assert drift.rows == rows


def test_two_thousand_columns_raise_no_alarm_and_hide_no_shift():
    rng = np.random.default_rng(0)

    def wide(rows):
        frame = pl.from_numpy(rng.normal(size=(rows, 2_000)), [f"x{at}" for at in range(2_000)])
        return frame.with_columns(y=pl.col("x0") + rng.normal(size=rows))

    model = fit(wide(150), "y")
    assert model.drift(wide(300).with_columns(pl.col("x7") + 2)).drifted == ["x7"]


def every(nth):
    return pl.int_range(pl.len()) % nth == 0


SHIFTS = {
    "a change of unit": (pl.col("size") * 10.76, "values"),
    "a shifted mean": (pl.col("age") + 5, "values"),
    "a wider spread": ((pl.col("age") - 40) * 2 + 40, "values"),
    "a stuck value": (pl.lit(3).alias("visits"), "values"),
    "a code for gaps": (pl.when(~every(10)).then("age").otherwise(-999), "values"),
    "new categories": (
        pl.when(~every(10)).then("colour").otherwise(pl.lit("green")),
        "new_categories",
    ),
    "other shares": (pl.col("colour").replace({"red": "blue", "blue": "red"}), "values"),
    "a flag turned over": (~pl.col("member"), "values"),
    "an empty column": (pl.lit(None).alias("age"), "gaps"),
    "more gaps": (pl.when(~every(3)).then("rating"), "gaps"),
}


@pytest.mark.parametrize("shift", SHIFTS)
def test_real_shifts_are_found_in_their_column_alone(model, shift):
    expression, kind = SHIFTS[shift]
    name = expression.meta.output_name()
    drift = model.drift(shops(1_000, 5).with_columns(expression))
    assert drift.drifted == [name]
    assert drift.columns[name].kind == kind
    assert name in str(drift)


def test_five_rows_are_enough_for_a_gross_fault(model):
    rows = shops(5, 6).with_columns(pl.col("size") * 1000, age=None)
    assert sorted(model.drift(rows).drifted) == ["age", "size"]


def test_the_shares_in_a_finding_are_those_of_the_rows(model):
    rows = shops(1_000, 7).with_columns(SHIFTS["new categories"][0])
    finding = model.drift(rows).columns["colour"]
    assert (finding.before, finding.now) == (0, 0.1)
    assert "'green'" in finding.text


def test_a_fall_in_the_score_is_found_when_no_column_has_changed(model):
    rows = shops(500, 8)
    changed = rows.with_columns(pl.col("sales") - 0.4 * pl.col("age"))
    drift = model.drift(changed)
    assert (drift.found, drift.drifted, drift.score.drifted) == (True, [], True)
    assert drift.score.before == pytest.approx(model.scores["rmse"])
    assert drift.score.now == pytest.approx(model.evaluate(changed)["rmse"])
    assert not model.drift(changed.drop("sales")).found
    assert not model.drift(changed.with_columns(sales=None)).found
    assert not model.drift(rows.with_columns(sales=model.predict(rows))).found  # it rose


def test_one_wild_label_is_no_fall_in_the_score(model):
    rows = shops(200, 9)
    rows[0, "sales"] = 1e300
    assert not model.drift(rows).found


def test_predictions_show_a_change_that_no_single_column_does():
    def pairs(sign, seed):
        a, noise, error = np.random.default_rng(seed).normal(size=(3, 2_000))
        b = sign * 0.9 * a + 0.436 * noise
        return pl.DataFrame({"a": a, "b": b, "y": a + b + error > 0})

    model = fit(pairs(1, 0), "y", model="linear")
    assert not model.drift(pairs(1, 1)).found
    drift = model.drift(pairs(-1, 2).drop("y"))
    assert (drift.found, drift.drifted, drift.predictions.drifted) == (True, [], True)


def test_a_class_that_training_lacked_is_a_fall_in_the_score(penguins):
    table = schuss.read_table(penguins)
    model = fit(table, "species", model="linear")
    assert not model.drift(table).found
    assert model.drift(
        table.with_columns(pl.col("species").replace("Gentoo", "King"))
    ).score.drifted


def orders(first, rows, seed):
    """Ten orders a day, with every way of telling the time."""
    rng, number = np.random.default_rng(seed), np.arange(first, first + rows)
    days = pl.Series([date(2021, 1, 1) + timedelta(int(n) // 10) for n in number])
    amount = rng.normal(size=rows)
    return pl.DataFrame(
        {
            "placed": days,
            "year": days.dt.year(),
            "OrderMonth": days.dt.month(),
            "label": days.dt.strftime("%B"),
            "fiscal": days.dt.strftime("%Y-Q") + days.dt.quarter().cast(str),
            "yyyymm_period": days.dt.year() * 100 + days.dt.month(),
            "created_at": days.dt.epoch("s") + rng.integers(86_400, size=rows),
            "invoice": 5_000 + 3 * number,
            "odometer": 10.0 * number + rng.random(rows),
            "customer_id": rng.integers(number // 4 + 1),
            "amount": amount,
            "y": amount + number / 500 + rng.normal(size=rows),
        }
    )


@pytest.fixture(scope="module", params=[None, "placed"])
def dated(request):
    return fit(orders(0, 5_000, 0), "y", time=request.param)


def test_time_moving_forward_is_not_drift(dated):
    for later in (orders(5_500, 250, 1), orders(5_000, 8_000, 2)):
        drift = dated.drift(later.drop("y"))
        assert not drift.found, drift
    broken = later.drop("y").with_columns(
        pl.col("amount") + 1, pl.col("created_at") * 1000, placed=date(1970, 1, 1), year=None
    )
    assert sorted(dated.drift(broken).drifted) == ["amount", "created_at", "placed", "year"]


NO_PASSING_OF_TIME = {
    "years in another unit": pl.col("year") * 10,
    "months that go on to 18": pl.col("OrderMonth") + 6,
    "months as fractions": pl.col("OrderMonth") / 12,
    "months spelt otherwise": pl.col("label").str.head(3),
}


@pytest.mark.parametrize("change", NO_PASSING_OF_TIME)
def test_a_time_column_that_breaks_is_named(dated, change):
    expression = NO_PASSING_OF_TIME[change]
    later = orders(5_000, 4_000, 1).drop("y").with_columns(expression)
    assert dated.drift(later).drifted == [expression.meta.output_name()]


def test_months_that_training_had_not_reached_are_not_drift():
    model = fit(orders(0, 1_500, 0), "y")
    later = orders(1_500, 4_000, 1).drop("y")
    assert not model.drift(later).found
    assert model.drift(later.with_columns(pl.col("label").str.reverse())).drifted == ["label"]


NOT_LEARNED = {
    "the latest": (pl.col("sales"), {"time": "step"}),
    "whole groups": (pl.col("sales"), {"group": "region"}),
    "with no label": (pl.when(pl.col("step") < 1_500).then("sales"), {}),
    "with no weight": (pl.col("sales"), {"weight": "counts"}),
}


@pytest.mark.parametrize("rows", NOT_LEARNED)
def test_the_training_table_is_no_drift_whichever_rows_were_left_out(rows, tmp_path):
    (label, choices), step = NOT_LEARNED[rows], pl.int_range(pl.len())
    table = shops(2_000, 0).with_columns(
        step=step, region=pl.format("r{}", step // 200), rating=pl.col("rating") + step // 200
    )
    table = table.with_columns(label, counts=(step < 1_500).cast(int))
    fit(table, **choices).save(tmp_path / "m")
    model = schuss.load(tmp_path / "m")
    drift = model.drift(table)
    assert not drift.found, drift
    assert "as in the rest of their table" in drift.columns["rating"].text
    if "time" in choices:
        assert not model.drift(table.tail(400)).found
    shifted = table.with_columns(pl.col("rating") + 10, pl.col("age") + 5)
    assert sorted(model.drift(shifted).drifted) == ["age", "rating"]


@pytest.mark.parametrize(
    "name", ["hours_per_week", "hours_day", "wait_hr", "response_time", "years", "day_calls", "age"]
)
def test_an_amount_is_not_taken_for_time(name):
    rng = np.random.default_rng(0)
    values = rng.poisson(30, 1_000)
    table = pl.DataFrame({name: values, "y": values + rng.normal(size=1_000)})
    model = fit(table.sort(name) if name == "age" else table, "y")
    assert model.drift(table.with_columns(pl.col(name) + 30)).drifted == [name]


def weather(first, days, seed):
    rng, day = np.random.default_rng(seed), np.arange(first, first + days).repeat(10)
    heat = 15 - 10 * np.cos(2 * np.pi * day / 365.25) + rng.normal(0, 3, len(day))
    dates = [date(2020, 1, 1) + timedelta(int(each)) for each in day]
    return pl.DataFrame({"date": dates, "heat": heat, "y": heat + rng.normal(size=len(day))})


@pytest.mark.parametrize(("month", "first"), [(4, 1_186), (7, 1_277)])
def test_a_month_that_had_no_labels_is_not_drift(month, first):
    table, new = weather(0, 1_096, 0), weather(first, 30, 1)
    model = fit(table.with_columns(y=pl.when(pl.col("date").dt.month() != month).then("y")), "y")
    assert model.drift(new).drifted == []
    assert model.drift(new.with_columns(pl.col("heat") + 5)).drifted == ["heat"]


@pytest.mark.parametrize("first", [366, 547, 670])
def test_one_year_that_is_split_by_time_has_seasons(first):
    model, new = fit(weather(0, 366, 0), "y", time="date"), weather(first + 1, 29, 1)
    assert model.drift(new).drifted == []
    assert model.drift(new.with_columns(pl.col("heat") + 5)).drifted == ["heat"]


def test_a_month_is_compared_with_the_same_time_of_year():
    model, july = fit(weather(0, 1_096, 0), "y"), weather(1_277, 31, 1)
    drift = model.drift(july)
    assert not drift.found
    assert "usual for the time of year" in drift.columns["heat"].text
    assert model.drift(july.with_columns(pl.col("heat") * 1.8 + 32)).drifted == ["heat"]


def test_a_new_number_among_codes_is_a_new_category():
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"store": rng.choice([10, 20, 30], 600), "y": rng.normal(size=600)})
    model = fit(table, "y", features=[schuss.features.one_hot("store")])
    assert not model.drift(table.cast({"store": float})).found
    finding = model.drift(table.with_columns(pl.col("store").replace(20, 25))).columns["store"]
    assert finding.kind == "new_categories" and "'25'" in finding.text


def test_chunks_and_single_rows_give_the_verdict_of_the_whole_table(model, tmp_path):
    rows = shops(60_000, 10).with_columns(pl.col("age") + 5, SHIFTS["more gaps"][0]).drop("sales")
    rows.write_csv(path := tmp_path / "rows.csv")
    assert len(list(model.inputs.schema.read_chunks(path, optional=["sales"], memory="8MB"))) > 1
    assert model.drift(path, memory="8MB") == model.drift(rows)
    window = Window(model.profile, model.inputs, 10_000)
    for row in rows.head(500).to_dicts():
        model.predict_rows([row], observe=window.add)
    assert window.drift() == model.drift(rows.head(500))
    assert sorted(window.drift().drifted) == ["age", "rating"]


def test_a_window_forgets_old_rows(model):
    window = Window(model.profile, model.inputs, 500)

    def send(rows):
        for part in rows.iter_slices(100):
            model.predict_rows(part.to_dicts(), observe=window.add)
        return window.drift()

    assert send(shops(1_000, 11).with_columns(age=None)).drifted == ["age"]
    drift = send(shops(1_400, 12))
    assert not drift.found and 500 <= drift.rows < 1_300


def test_the_profile_is_small_and_keeps_no_ones_words():
    rng = np.random.default_rng(0)
    notes = [f"call {n} about the matter of {'the invoice ' * 10}" for n in range(500)]
    table = pl.DataFrame({"note": notes, "x": rng.normal(size=500), "y": rng.normal(size=500)})
    state = fit(table, "y", features=[schuss.features.bag("note")]).profile.to_state()
    assert "call" not in repr(state)
    assert len(repr(state)) < 3_000


def test_a_damaged_profile_is_refused_or_harmless(tmp_path):
    rng, table = (
        random.Random(0),
        orders(0, 4_000, 0).with_columns(kind=pl.int_range(4_000) % 3_000 > 1_000),
    )
    model, path, refused = fit(table, "y", time="placed"), tmp_path / "model.schuss", 0
    odd = [None, -1, 1e308, float("nan"), "x", [], {}, [3, 1], True, "numbers", "clock", 2**70]
    for _ in range(150):
        state = model.to_state()
        state["profile"] = node = copy.deepcopy(state["profile"])
        key = rng.choice([*node, "columns", "columns", "columns", "columns"])
        while isinstance(node[key], list | dict) and node[key] and rng.random() < 0.8:
            node = node[key]
            key = rng.choice([*node] if isinstance(node, dict) else range(len(node)))
        node[key] = rng.choice(odd)
        schuss.storage.save(path, "model", state)
        try:
            damaged = schuss.load(path)
        except SchussError:
            refused += 1
        else:
            assert str(damaged.drift(table.head(50)))
    assert 75 < refused < 150


def test_a_model_without_a_profile_says_so(model):
    with pytest.raises(SchussError, match="no profile"):
        replace(model, profile=None).drift(shops(5, 0))


def test_the_command_gives_a_verdict_json_and_an_exit_status(cli, model):
    model.save("model.schuss")
    shops(500, 13).write_csv("same.csv")
    shops(500, 13).with_columns(colour=pl.lit("\x1b[31m")).write_csv("changed.csv")
    assert cli("drift", "model.schuss", "same.csv").out.startswith("No drift in 500 rows.")
    assert json.loads(cli("drift", "model.schuss", "same.csv", "--json").out)["drifted"] == []
    text = cli("drift", "model.schuss", "changed.csv", status=3).out
    assert text.startswith("Drift in 500 rows: 1 of 6 columns changed") and "\x1b" not in text
    result = json.loads(cli("drift", "model.schuss", "changed.csv", "--json", status=3).out)
    assert (result["found"], result["drifted"]) == (True, ["colour"])
    shops(5, 0).drop("age").write_csv("short.csv")
    assert "'age'" in cli("drift", "model.schuss", "short.csv", status=2).err
    shops(5, 0).clear().write_csv("empty.csv")
    assert "no rows" in cli("drift", "model.schuss", "empty.csv", status=2).err


def test_the_weather_tables_latest_rows_are_no_drift_if_they_were_held_out(data_dir):
    table = schuss.read_table(data_dir / "weatherAUS.csv.gz").sort("Date")
    model = fit(
        table, "RainTomorrow", model="linear", only=["WindSpeed3pm", "Sunshine"], time="Date"
    )
    assert not model.drift(table.tail(len(table) // 5)).found


def test_halves_of_the_weather_table_agree(data_dir):
    table = schuss.read_table(data_dir / "weatherAUS.csv.gz").sample(30_000, seed=0, shuffle=True)
    model = fit(table.head(15_000), "RainTomorrow", model="linear", drop="RISK_MM")
    assert not model.drift(table.tail(15_000)).found
    in_knots = table.tail(500).with_columns(pl.col("WindGustSpeed") / 1.852)
    assert model.drift(in_knots).drifted == ["WindGustSpeed"]


def test_a_months_unlabelled_rows_are_no_drift_in_that_month():
    def visits(seed):
        rng = np.random.default_rng(seed)
        days = rng.integers(365, size=12_000)
        is_blank = (days >= 334) & (rng.random(12_000) < 0.15)
        x, y = np.where(is_blank, np.nan, rng.normal(size=(2, 12_000)))
        return pl.DataFrame({"day": np.datetime64("2023-01-01") + days, "x": x, "y": y})

    model, new = fit(visits(0), "y"), visits(1)
    assert not model.drift(new.filter(pl.col("day").dt.month() == 12)).found
    in_june = new.filter(pl.col("day").dt.month() == 12).with_columns(
        pl.col("day").dt.offset_by("6mo")
    )
    assert model.drift(in_june).drifted == ["x"]
