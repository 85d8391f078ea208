"""What surrounds the learner in an update, and the command."""

import json
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import schuss
from schuss import SchussError
from schuss import features as f
from schuss.features.vocabulary import Vocabulary


def table(seed, rows, cities=("Paris", "Rome"), centre=0, noise=1, rise=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(centre, 1, rows)
    y = 2 * x + rise + rng.normal(0, noise, rows)
    return pl.DataFrame({"x": x, "city": rng.choice(cities, rows), "y": y})


def labelled(frame):
    return frame.with_columns(
        y=pl.when(pl.col("y") > 1).then(pl.lit("yes")).otherwise(pl.lit("no"))
    )


def train(frame, **choices):
    return schuss.train(frame, "y", **{"model": "linear", "test_size": 0, "threads": 1} | choices)


@pytest.fixture(scope="module")
def model():
    return train(table(0, 1_000))


def test_both_models_are_scored_on_the_same_held_back_rows(model):
    days = [date(2024, 1, 1) + timedelta(n) for n in range(500)]
    new = table(1, 500, rise=3).with_columns(Day=pl.Series(days).cast(str))
    updated = model.update(new, time="day", refit=False)
    assert updated.training.rows == 1_400
    assert updated.training.before.scores == pytest.approx(model.evaluate(new[400:]))
    assert updated.scores == pytest.approx(updated.evaluate(new[400:]))
    refitted = model.update(new, time="day")
    assert (refitted.training.rows, refitted.scores) == (1_500, updated.scores)


def test_the_split_is_that_of_the_training():
    old, new = (table(n, 300).with_columns(user=pl.int_range(300) // 10 + 50 * n) for n in (0, 1))
    model = train(old, group="user")
    assert model.update(new).training.split.endswith("by group (user)")
    assert model.update(new.with_columns(user=7)).training.split.endswith("at random")
    with pytest.raises(SchussError, match="'user' is missing"):
        model.update(new.drop("user"))
    assert model.update(new.drop("user"), split="random").training.rows == 600


def test_intervals_are_refitted_unless_the_rows_are_few(model):
    fresh = table(2, 2_000, noise=4)
    lower, upper = model.update(table(1, 1_000, noise=4)).predict_interval(fresh, 0.9).T
    assert 0.87 < ((lower < fresh["y"].to_numpy()) & (fresh["y"].to_numpy() < upper)).mean() < 0.93
    assert model.update(table(1, 20, noise=4)).intervals is model.intervals


def test_calibration_and_threshold_are_refitted():
    old = train(labelled(table(0, 4_000)), threshold="f1")
    updated, fresh = (
        old.update(labelled(table(1, 2_000, rise=-2))),
        labelled(table(2, 4_000, rise=-2)),
    )
    assert updated.threshold != old.threshold
    share = (fresh["y"] == "yes").mean()
    assert updated.predict_proba(fresh)[:, 1].mean() == pytest.approx(share, abs=0.02)
    assert train(labelled(table(0, 500)), threshold=0.3).update(fresh).threshold == 0.3
    assert old.update(fresh.filter(y="no")).adjustments == old.adjustments


def test_class_weights_go_on_counting():
    old, new = labelled(table(0, 1_000)), labelled(table(1, 1_000))
    choices = {"class_weight": {"yes": 6}, "calibrate": False}
    expected = train(pl.concat([old, new]), **choices).predict_proba(new)
    np.testing.assert_allclose(
        train(old, **choices).update(new).predict_proba(new), expected, atol=0.01
    )


def test_the_floor_at_zero_needs_all_rows_to_be_above_it(model):
    above, low = table(1, 300, centre=9), pl.DataFrame({"x": [-5.0], "city": ["Rome"]})
    assert model.update(above).predict(low)[0] < 0
    assert train(above).update(above).predict(low)[0] == 0
    assert train(above).update(table(2, 300)).predict(low)[0] < 0


def test_drift_and_explanations_follow_the_new_rows(model):
    moved = {"centre": 4, "cities": ["Rome", "Oslo"]}
    updated, fresh = model.update(table(1, 1_000, **moved)), table(2, 500, **moved)
    assert model.drift(fresh).drifted and not updated.drift(fresh).drifted
    assert updated.contributions(fresh).base == pytest.approx(8, abs=0.3)
    few = model.update(table(1, 20, **moved))
    assert not few.drift(table(2, 500)).drifted
    assert few.contributions(fresh).base == pytest.approx(0, abs=0.3)


def test_a_new_level_is_one_level_however_it_is_spelt(model):
    updated = model.update(table(1, 300, ["Oslo", "Oslo", "OSLO", " oslo", "PARIS"], rise=5))
    assert updated.features.layout.categories[0].levels[1:] == ("Paris", "Rome", "Oslo")
    assert "category of 3 levels" in updated.training.columns[1].text
    values = {updated.predict_one({"x": 0, "city": city}) for city in ("Oslo", "oSLo")}
    assert len(values) == 1 and values.pop() == pytest.approx(5, abs=0.3)


def test_vocabularies_grow_by_their_first_rule():
    old, new = {"a": 5, "b": 3, "rare": 1}, {"b": 2, "c": 9, "d": 2, "e": 1, None: 4}
    grown = Vocabulary.from_state(Vocabulary.fit(old, 2).to_state()).grown(new, 100)
    assert (grown.levels, grown.counts.tolist()) == (["a", "b", "c", "d", None], [5, 5, 9, 2, 4])
    assert Vocabulary.fit(old, 2).grown(new, 1).levels == ["a", "b", "c"]
    assert Vocabulary.fit(old, 2, max_levels=4).grown(new, 100).levels == ["a", "b", "c", None]
    assert Vocabulary.listing(["a", "z"], old).grown(new, 100).levels == ["a", "z"]


def series(days, cities=("Paris", "Rome")):
    frame = pl.DataFrame({"t": days}).join(pl.DataFrame({"city": cities}), how="cross")
    return frame.with_columns(y=(pl.col("t") / 3 + pl.col("city").str.len_chars()).sin())


@pytest.fixture(scope="module")
def forecaster():
    lags = [f.lag("y", n, time="t", by="city") for n in (1, 2)]
    return train(series(range(100)), features=[*lags, f.ignore("t")])


def test_lags_go_on_from_the_new_rows(forecaster):
    everything = series(range(201))
    for first, history in [(100, None), (150, everything)]:
        updated = forecaster.update(series(range(first, 200)), history=history)
        expected = updated.predict(series([200]), history=everything)
        np.testing.assert_array_equal(updated.predict(series([200]).drop("y")), expected)
    assert updated.training.split.endswith("by time (t)")


def test_a_group_that_the_new_rows_leave_out_is_not_taken_for_silent(forecaster):
    updated = forecaster.update(series(range(100, 200), ["Paris"]))
    with pytest.raises(SchussError, match="not enough history"):
        updated.predict(series([200], ["Rome"]))


def test_an_unseen_class_is_refused_by_name():
    new = labelled(table(1, 50)).with_columns(pl.col("y").replace("no", "maybe"))
    with pytest.raises(SchussError, match="'maybe', which is not one of the classes"):
        train(labelled(table(0, 200))).update(new)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"data": table(1, 9).drop("y")}, "'y' is missing"),
        ({"data": table(1, 9).drop("x")}, "'x' is missing"),
        ({"data": table(1, 9).with_columns(y=None)}, "No row has a value"),
        ({"test_size": 1}, "from 0 to below 1"),
        ({"epochs": 3}, "epochs is for networks"),
        ({"seed": -1}, "seed must be"),
        ({"epoch": 3}, "'epoch'"),
    ],
)
def test_mistakes(change, message, model):
    with pytest.raises(SchussError, match=message):
        model.update(**{"data": table(1, 9)} | change)


def test_the_command_overwrites_nothing_unasked(model, cli):
    model.save("model.schuss")
    original = Path("model.schuss").read_bytes()
    table(1, 300, ["Oslo\x1b[2J"], rise=3).write_csv("new.csv")
    printed = cli("update", "model.schuss", "new.csv").out
    assert "300 new rows, 1,300 in all" in printed and "\x1b" not in printed
    assert printed.split("at random\n")[1].split()[:3] == ["before", "after", "baseline"]
    first = Path("model.updated.schuss").read_bytes()

    result = json.loads(cli("update", "model.schuss", "new.csv", "--no-refit", "--json").out)
    assert result["scores"]["rmse"] < 1.3 < 2.5 < result["before"]["rmse"]
    assert (result["new_rows"], result["new_levels"]) == (240, {"city": ["Oslo\x1b[2J"]})
    assert Path("model.updated.old-1.schuss").read_bytes() == first
    assert (
        "also an input"
        in cli("update", "model.schuss", "new.csv", "--out", "new.csv", status=2).err
    )
    assert Path("model.schuss").read_bytes() == original

    cli("update", "model.schuss", "new.csv", "--out", "model.schuss")
    assert Path("model.schuss").read_bytes() == first
