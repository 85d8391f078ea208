"""Splits, weights and scores, through `schuss.train`."""

import datetime

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as reference

import schuss
from schuss import SchussError
from schuss import features as f
from schuss.model import linear

pytestmark = pytest.mark.usefixtures("short_runs")

LEARNERS = ["net", "linear"]


def line(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    return pl.DataFrame({"x": x, "y": 3 * x + rng.normal(0, 0.1, rows)})


@pytest.fixture
def problems(monkeypatch):
    """Every problem that a linear learner is given."""
    seen, fit = [], linear.fit_linear

    def recording(problem, model):
        seen.append(problem)
        return fit(problem, model)

    monkeypatch.setattr(linear, "fit_linear", recording)
    return seen


@pytest.mark.parametrize("learner", [*LEARNERS, "ridge", "lasso"])
@pytest.mark.parametrize("rows", [10, 65])
def test_tiny_tables_train_normally(rows, learner):
    model = schuss.train(line(rows), "y", model=learner)
    assert model.evaluate(line(rows))["r2"] > 0.7


def test_a_file_sorted_by_class_is_shuffled_and_stratified(problems):
    table = line(500).sort("x").with_columns(y=pl.int_range(500) >= 400)
    model = schuss.train(table, "y", model="linear")
    assert np.bincount(problems[0].target).tolist() == [320, 80]
    assert model.training.test.rows == 100
    assert model.scores["accuracy"] > 0.95
    assert model.training.test.baseline["accuracy"] == pytest.approx(0.8)


@pytest.mark.parametrize("learner", LEARNERS)
def test_held_out_rows_do_not_touch_the_model(learner):
    table = line(100).with_columns(day=pl.int_range(100), shop=pl.Series(["a", "b"] * 50))
    late = pl.col("day") >= 80
    wild = table.with_columns(
        x=pl.when(late).then(1e9).otherwise("x"),
        y=pl.when(late).then(-1e6).otherwise("y"),
        shop=pl.when(late).then(pl.lit("new")).otherwise("shop"),
    )
    calm, shaken = (schuss.train(t, "y", model=learner, time="day") for t in (table, wild))
    np.testing.assert_array_equal(calm.predict(wild), shaken.predict(wild))


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_random_label_beside_500_levels_scores_about_chance(learner):
    rng = np.random.default_rng(0)
    table = {"shop": [f"s{i}" for i in rng.integers(0, 500, 3000)], "y": rng.random(3000) < 0.5}
    model = schuss.train(pl.DataFrame(table), "y", model=learner)
    assert model.scores["auc"] == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize("learner", LEARNERS)
def test_weights_count_in_training_and_scores_and_are_no_feature(learner):
    heavy = np.arange(1000) % 2 == 0
    table = line(1000).with_columns(y=pl.col("y") + 11 * heavy, w=np.where(heavy, 10, 1))
    test = table.tail(200)
    model = schuss.train(table.head(800), "y", model=learner, weight="w", test_data=test)
    assert model.features.inputs == ["x"]
    assert model.predict_one({"x": 0}) == pytest.approx(10, abs=1)
    predicted = model.predict(test)
    expected = reference.r2_score(test["y"], predicted, sample_weight=test["w"])
    assert model.scores["r2"] == model.evaluate(test)["r2"] == pytest.approx(expected)
    unweighted = reference.r2_score(test["y"], predicted)
    assert model.evaluate(test.drop("w"))["r2"] == pytest.approx(unweighted)


@pytest.mark.parametrize("bad", [None, -1.0, np.inf])
def test_a_bad_weight_names_its_row(bad):
    table = line(20).with_columns(w=pl.Series([1.0] * 6 + [bad] + [1.0] * 13))
    with pytest.raises(SchussError, match=r"'w'.*row 7"):
        schuss.train(table, "y", model="linear", weight="w")


def test_class_weights_shift_the_model_but_not_the_scores():
    table = line(400).with_columns(y=pl.Series(["no", "no", "no", "yes"] * 100))
    for class_weight in ("balanced", {"yes": 3}):
        model = schuss.train(table, "y", model="linear", class_weight=class_weight)
        assert model.predict_proba(table).mean(axis=0) == pytest.approx([0.5, 0.5], abs=0.02)
        assert model.training.test.baseline["accuracy"] == pytest.approx(0.75)


def test_a_split_by_time_validates_and_tests_on_later_rows(problems):
    table = line(200).with_columns(y=pl.int_range(200), day=pl.int_range(200))
    schuss.train(table.sample(fraction=1, shuffle=True, seed=0), "y", model="linear", time="day")
    problem = problems[0]
    assert problem.target.max() == 159
    for kept, held in problem.holdouts(4) + problem.folds(3):
        assert problem.target[kept].max() < problem.target[held].min()


def test_a_split_by_group_keeps_each_group_on_one_side(problems):
    table = line(300).with_columns(y=pl.int_range(300) % 30, patient=pl.int_range(300) % 30)
    model = schuss.train(table, "y", model="linear", group="patient")
    problem = problems[0]
    assert model.features.inputs == ["x"]
    assert np.unique(problem.target, return_counts=True)[1].tolist() == [10] * 24
    for kept, held in problem.holdouts(4) + problem.folds(3):
        assert not set(problem.target[kept]) & set(problem.target[held])


def test_a_penalty_is_chosen_with_fewer_folds_when_groups_are_few():
    table = line(200).with_columns(site=pl.int_range(200) % 4)
    assert "3-fold" in repr(schuss.train(table, "y", model="ridge", group="site"))


def test_a_repeating_id_suggests_a_split_by_group(caplog):
    table = line(300).with_columns(patient_id=pl.int_range(300) % 30)
    schuss.train(table, "y", model="linear", group="patient_id")
    assert "--group" not in caplog.text
    schuss.train(table, "y", model="linear")
    assert "--group 'patient_id'" in caplog.text


def test_a_separate_test_table_is_scored_and_not_learned_from():
    table, test = line(100), line(30, seed=1).rename(str.upper)
    model = schuss.train(table.with_columns(same=1), "y", model="linear", test_data=test)
    alone = schuss.train(table, "y", model="linear", test_size=0)
    assert (model.training.rows, model.training.test.rows, alone.scores) == (100, 30, {})
    assert model.scores == pytest.approx(alone.evaluate(test))
    with pytest.raises(SchussError, match=r"test table lacks.*'x'"):
        schuss.train(table, "y", model="linear", test_data=test.drop("X"))


def test_refit_keeps_the_scores_and_learns_from_all_rows():
    table, reported = line(100), []
    refitted = schuss.train(table, "y", refit=True, progress=reported.append)
    assert refitted.scores == schuss.train(table, "y").scores
    everything = schuss.train(table, "y", test_size=0)
    np.testing.assert_array_equal(refitted.predict(table), everything.predict(table))
    assert 0 <= min(reported) < 0.5 < max(reported) == pytest.approx(1)


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_class_that_appears_only_in_the_test_rows_is_scored(learner):
    labels = pl.Series(["a", "b"] * 45 + ["c"] * 10)
    table = line(100).with_columns(y=labels, day=pl.int_range(100))
    model = schuss.train(table, "y", model=learner, time="day", drop="day")
    assert model.predict_proba(table)[:, 2].max() < 0.2
    assert np.isfinite(model.scores["log_loss"])


def test_only_and_drop_choose_the_columns(penguins):
    def inputs(**choice):
        return schuss.train(penguins, "body_mass_g", model="linear", **choice).features.inputs

    assert inputs(only=["Sex", "year"]) == ["sex", "year"]
    assert inputs(only=["sex", "year"], drop="year") == ["sex"]
    with pytest.raises(SchussError, match="Did you mean 'island'"):
        inputs(drop=["iland"])


def test_a_fault_in_a_dropped_column_does_not_matter():
    table = line(50).with_columns(when=pl.Series(["01/02/2024", "03/04/2024"] * 25))
    assert schuss.train(table, "y", model="linear", drop="when").scores["r2"] > 0.9
    assert schuss.train(table, "y", model="linear", date_order="dmy").scores["r2"] > 0.9
    with pytest.raises(SchussError, match="date_order"):
        schuss.train(table, "y", model="linear")


def test_a_unique_id_is_left_out_and_not_saved(tmp_path):
    table = line(20_000).with_columns(customer_id=pl.format("c{}", pl.int_range(20_000)))
    model = schuss.train(table, "y", model="linear")
    assert "id" in model.training.columns[-1].text
    model.save(tmp_path / "m")
    assert (tmp_path / "m").stat().st_size < 50_000  # the ids alone are over 100,000


def test_rolling_features_split_by_time_and_need_history():
    days = pl.date_range(datetime.date(2024, 1, 1), datetime.date(2024, 10, 26), eager=True)
    table = line(300).with_columns(day=days, y=pl.col("x").shift(1).fill_null(0) * 2)
    yesterday = f.lag("x", time="day")
    model = schuss.train(table.head(200), "y", model="linear", features=[yesterday], drop="day")
    assert model.training.split == "by time (day)"

    earlier, later = table[200:250], table[250:]
    np.testing.assert_allclose(model.predict(earlier.drop("y")), earlier["y"], atol=1e-6)
    with pytest.raises(SchussError, match="history"):
        model.predict(later)
    np.testing.assert_allclose(model.predict(later, history=earlier), later["y"], atol=1e-6)
    assert model.evaluate(later, history=earlier)["r2"] == pytest.approx(1)
    one = model.predict_one(later.row(0, named=True), history=earlier.to_dicts())
    assert one == pytest.approx(later["y"][0])


def test_a_lagged_target_may_be_absent_from_the_next_row():
    table = pl.DataFrame({"step": range(100), "y": np.sin(np.arange(100) / 3)})
    lags = [f.lag("y", time="step", steps=n) for n in (1, 2)]
    model = schuss.train(table, "y", model="linear", features=lags, drop="step")
    assert model.predict_one({"step": 100}) == pytest.approx(np.sin(100 / 3), abs=0.1)
    assert model.predict(pl.DataFrame({"step": [100]})) == pytest.approx(np.sin(100 / 3), abs=0.1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": "ride"}, "Did you mean 'ridge'"),
        ({"model": object()}, "model must be"),
        ({"test_size": 20}, "test_size"),
        ({"seed": -1}, "seed"),
        ({"threads": 0}, "threads"),
        ({"epochs": 3}, "only when model is a Sequential"),
        ({"weight": np.ones(30)}, "weight must be the name of a column"),
        ({"features": f.lag("x", time="x", by="Y")}, "cannot order or group"),
        ({"features": f.numeric(f.lag("x", time="y"))}, "cannot order or group"),
        ({"group": "y"}, "cannot order or group"),
        ({"weight": "y"}, "both the target and the weight"),
        ({"class_weight": "balanced"}, "for classes"),
        ({"drop": "x"}, "no column to learn from"),
        ({"test_sise": 0.1}, "Did you mean 'test_size'"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(SchussError, match=message):
        schuss.train(line(30), "y", **arguments)


def test_a_rare_level_with_no_positive_row_is_not_taken_for_certain():
    rng = np.random.default_rng(0)
    x, form = rng.normal(size=12_000), np.r_[["rare"] * 20, rng.choice(["a", "b"], 11_980)]
    y = (rng.random(12_000) < 1 / (1 + np.exp(2 - 2 * np.sin(3 * x)))) & (form != "rare")
    table = pl.DataFrame({"x": x, "form": form, "y": y})
    model = schuss.train(table, "y", test_size=0, settings={"members": 1})
    assert model.predict_proba(table.with_columns(form=pl.lit("rare")))[:, 1].mean() > 0.01


@pytest.mark.parametrize("model", ["ridge", "lasso"])
@pytest.mark.parametrize("target", ["y", "high"])
@pytest.mark.parametrize(("rule", "values"), [("time", 3), ("time", 2), ("group", 2)])
def test_a_penalty_is_chosen_among_very_few_times_or_groups(model, target, rule, values):
    x, noise = np.random.default_rng(0).normal(size=(2, 300))
    y = x + 0.3 * noise
    table = pl.DataFrame({"x": x, "part": np.arange(300) % values, "y": y, "high": y > 0})
    fitted = schuss.train(table, target, model=model, only="x", **{rule: "part"})
    assert fitted.training.test.rows == 300 // values
    assert fitted.scores["r2" if target == "y" else "auc"] > 0.85
