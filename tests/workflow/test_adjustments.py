"""Calibration, thresholds, losses and the floor at zero."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit, softmax
from sklearn import metrics as reference
from sklearn.linear_model import LogisticRegression

import schuss
from schuss import SchussError, estimators, nn
from schuss.model.adjustments import Adjustments, best_threshold, calibration

pytestmark = pytest.mark.usefixtures("short_runs")


def rare_events(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    return pl.DataFrame({"x": x, "y": np.where(rng.random(rows) < expit(x - 2), "hit", "miss")})


def skewed(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random(rows)
    return pl.DataFrame({"x": x, "y": 2 * x + rng.exponential(size=rows) ** 2})


def both(probability):
    return np.c_[1 - probability, probability]


@pytest.mark.parametrize(("power", "shift"), [(3, 0), (0.4, 1), (1, -2)])
def test_calibration_agrees_with_logistic_regression(power, shift):
    rng = np.random.default_rng(0)
    scores, weight = rng.normal(size=20_000), rng.integers(1, 4, 20_000) * 1.0
    truth, given = (rng.random(20_000) < expit(scores)).astype(int), expit(power * scores + shift)
    found = calibration(both(given), truth, weight, with_shift=True)
    expected = LogisticRegression(C=1e9).fit(logit(given)[:, None], truth, weight)
    assert found.power == pytest.approx(expected.coef_.item(), abs=0.02)
    assert found.shift == pytest.approx(expected.intercept_.item(), abs=0.03)


def test_calibration_finds_the_temperature_of_many_classes():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(10_000, 5))
    truth = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    found = calibration(softmax(4 * scores, axis=1), truth, None, with_shift=False)
    assert found.power == pytest.approx(0.25, abs=0.015)


def test_an_average_is_softened_only_beyond_what_averaging_does():
    rng = np.random.default_rng(0)
    scores = rng.normal(0, 2, 20_000)
    truth = (rng.random(20_000) < expit(scores)).astype(int)
    found = [
        calibration(both(expit(power * scores)), truth, None, False, for_average=True).power
        for power in (0.5, 1.2, 3)
    ]
    assert found == pytest.approx([2, 1, 1 / 3 / 0.75], rel=0.04)


def test_sound_probabilities_from_few_rows_are_left_alone():
    rng, changed = np.random.default_rng(0), 0
    for _ in range(200):
        probability = expit(rng.normal(0, 2, 60))
        truth = (rng.random(60) < probability).astype(int)
        changed += calibration(both(probability), truth, None, with_shift=True) != Adjustments()
    assert changed <= 10


def test_an_underconfident_linear_model_is_calibrated_and_saved_so(tmp_path):
    table, timid = rare_events(6000), estimators.LogisticRegression(C=0.001)
    raw, model = (schuss.train(table, "y", model=timid, calibrate=c) for c in (False, True))
    assert model.scores["log_loss"] < raw.scores["log_loss"] - 0.01
    assert model.predict_proba([{"x": 2}])[0, 0] == pytest.approx(0.5, abs=0.06)
    model.save(tmp_path / "m")
    assert schuss.load(tmp_path / "m").evaluate(table) == model.evaluate(table)


def test_an_overfitted_network_is_calibrated():
    table = rare_events(1000).hstack(pl.DataFrame(np.random.default_rng(1).normal(size=(1000, 20))))
    net = nn.Sequential([nn.Dense(64, activation="relu"), nn.Dense(1, activation="sigmoid")])
    net.compile(nn.optimizers.Adam(0.01), "binary_crossentropy")
    raw, model = (schuss.train(table, "y", model=net, epochs=40, calibrate=c) for c in (0, 1))
    assert model.scores["log_loss"] < 0.7 * raw.scores["log_loss"]


@pytest.mark.parametrize("metric", ["f1", "accuracy", "balanced_accuracy"])
def test_no_threshold_beats_the_chosen_one(metric):
    rng = np.random.default_rng(0)
    probability, weight = rng.beta(1, 3, 300).round(1), rng.random(300)
    truth = (rng.random(300) < probability).astype(int)

    def merit(cut):
        return getattr(reference, f"{metric}_score")(
            truth, probability >= cut, sample_weight=weight
        )

    best = max(map(merit, np.arange(0.05, 1, 0.1)))
    assert merit(best_threshold(metric, probability, truth, weight)) == pytest.approx(best)


@pytest.mark.parametrize("learner", ["net", "linear"])
def test_a_threshold_decides_predictions_and_scores(learner, cli):
    table = rare_events(3000)
    table.write_csv("t.csv")
    flags = f"t.csv --target y --model {learner} --threshold f1 --json"
    result = json.loads(cli("train", *flags.split()).out)
    assert result["scores"]["f1"] > schuss.train(table, "y", model=learner).scores["f1"] + 0.1
    model = schuss.load("model.schuss")
    assert 0.1 < model.threshold == result["threshold"] < 0.35
    hits = model.predict_proba(table)[:, 0] >= model.threshold
    np.testing.assert_array_equal(model.predict(table) == "hit", hits)
    assert model.predict_one({"x": 1.5}) == "hit"
    assert model.evaluate(table)["f1"] == pytest.approx(
        reference.f1_score(table["y"] == "hit", hits)
    )


@pytest.mark.parametrize("learner", ["net", "linear"])
def test_the_test_rows_do_not_touch_calibration_or_threshold(learner):
    table, test = rare_events(500), rare_events(500, seed=1)
    first, second = (
        schuss.train(table, "y", model=learner, threshold="f1", test_data=rows)
        for rows in (test, test.with_columns(-pl.col("x")))
    )
    assert first.adjustments == second.adjustments


@pytest.mark.parametrize("learner", ["net", "linear"])
@pytest.mark.parametrize(
    ("choice", "least", "most"),
    [
        ({"loss": "squared"}, 0.7, 0.8),
        ({"loss": "poisson"}, 0.7, 0.8),
        ({"loss": "huber"}, 0.52, 0.72),
        ({"loss": "absolute"}, 0.44, 0.56),
        ({"quantile": 0.9}, 0.87, 0.93),
    ],
)
def test_each_loss_aims_at_its_part_of_a_skewed_target(learner, choice, least, most):
    model, new = schuss.train(skewed(4000), "y", model=learner, **choice), skewed(4000, seed=1)
    assert least < (new["y"].to_numpy() < model.predict(new)).mean() < most


def test_a_loss_makes_a_few_counts_a_regression(cli):
    skewed(400).with_columns(pl.col("y").round().clip(0, 5)).write_csv("t.csv")
    assert "by regression" in cli("train", "t.csv", "--target", "y", "--loss", "poisson").out


@pytest.mark.parametrize("learner", ["net", "linear"])
def test_only_a_target_that_is_never_negative_has_a_floor(learner):
    x = np.linspace(-1, 1, 300)
    table, far = pl.DataFrame({"x": x, "y": np.maximum(x, 0)}), pl.DataFrame({"x": 3 * x})
    model = schuss.train(table, "y", model=learner)
    assert min(model.predict(far).min(), model.predict_one({"x": -3})) >= 0
    assert model.predict_interval(far).min() == 0
    assert schuss.train(table.with_columns(y="x"), "y", model=learner).predict(far).min() < -0.5


@pytest.mark.parametrize(
    ("table", "arguments", "message"),
    [
        (skewed, {"effort": "bets"}, "Did you mean 'best'"),
        (skewed, {"effort": "fast", "model": "linear"}, "only when model is 'net'"),
        (skewed, {"settings": {"widht": 8}}, "Did you mean 'width'"),
        (skewed, {"time_budget": 0}, "above 0"),
        (skewed, {"loss": "hubber"}, "Did you mean 'huber'"),
        (skewed, {"loss": "huber", "model": "lasso"}, "'net' or 'linear'"),
        (skewed, {"loss": "huber", "quantile": 0.9}, "goes with the quantile loss"),
        (skewed, {"quantile": 90}, "between 0 and 1"),
        (skewed, {"threshold": "f1"}, "for two classes"),
        (lambda n: skewed(n) - 1, {"loss": "poisson"}, "never negative"),
        (rare_events, {"loss": "huber"}, "needs numbers"),
        (rare_events, {"threshold": 30}, "between 0 and 1"),
        (rare_events, {"threshold": "recall"}, "one of f1"),
        (rare_events, {"threshold": "f1", "validation_size": 0}, "needs validation rows"),
    ],
)
def test_bad_choices_are_named(table, arguments, message):
    with pytest.raises(SchussError, match=message):
        schuss.train(table(100), "y", **arguments)


def test_calibration_does_not_undo_the_class_weights_of_an_estimator():
    from schuss.estimators import LogisticRegression

    rng = np.random.default_rng(0)
    table = {"x": rng.normal(size=4000), "y": rng.random(4000) < 0.2}
    model = schuss.train(table, "y", model=LogisticRegression(class_weight="balanced"))
    assert model.predict_proba(table)[:, 1].mean() == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("threshold", [None, 0.2, 0.5])
@pytest.mark.parametrize(("power", "shift"), [(1, 0), (0.6, 0), (1, 0.7), (2, -0.4)])
def test_one_row_is_decided_as_a_table_is(power, shift, threshold):
    from schuss.model.adjustments import Adjustments

    rule, chances = Adjustments(power, shift, threshold), np.random.default_rng(0).random(500)
    rows = np.r_[np.c_[1 - chances, chances], [[0, 1], [1, 0]]]
    assert list(map(rule.choose_one, rows.tolist())) == rule.choose(rule.apply(rows)).tolist()
