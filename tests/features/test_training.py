"""Features and splits as users meet them: through `train`, a saved model and the command line."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import schuss
from schuss import features as f
from schuss import nn

EXAMPLES = Path(__file__).parents[2] / "examples"


def own_network():
    net = nn.Sequential([nn.Dense(32, "relu"), nn.Dense(1)])
    net.compile(nn.optimizers.Adam(0.01), "mse")
    return {"model": net, "epochs": 30}


@pytest.mark.parametrize("learner", [lambda: {"model": "linear"}, dict, own_network])
def test_the_same_features_serve_every_model_and_are_saved_with_it(learner, tmp_path):
    rng = np.random.default_rng(0)
    a, b = rng.choice([*"pq"], (2, 1500))
    tags = rng.choice(["hot", "cold", "wet"], (1500, 3))
    data = pd.DataFrame({"a": a, "b": b, "x": rng.normal(size=1500), "tags": map(" ".join, tags)})
    data["y"] = 2.0 * (a == b) + (tags == "hot").sum(axis=1) + (data["x"] > 0)
    specs = [f.crossed("a", "b"), f.bag("tags"), f.buckets("x", edges=[0]), f.ignore("a", "b")]
    model = schuss.train(data, "y", features=specs, task="regression", **learner())
    assert model.scores["r2"] > 0.98
    model.save(tmp_path / "m")
    loaded = schuss.load(tmp_path / "m")
    assert_allclose(loaded.predict(data), model.predict(data))
    assert_allclose(loaded.predict_one(data.iloc[0].to_dict()), model.predict(data)[0], atol=1e-5)


def test_a_forecast_from_the_command_line_takes_its_history(cli):
    days = pd.date_range("2024-01-01", periods=90)
    sales = pd.DataFrame({"day": days, "sold": np.sin(np.arange(90) / 3).round(12)})
    sales[:60].to_csv("train.csv", index=False)
    sales[80:89].to_csv("recent.csv", index=False)
    sales[89:][["day"]].to_csv("tomorrow.csv", index=False)
    lags = [f.numeric(f.lag("sold", steps, time="day")) for steps in (1, 2)]
    Path("lags.toml").write_text(f.to_toml([*lags, f.ignore("day")]))
    train = ["train", "train.csv", "--target", "sold", "--features", "lags.toml"]
    assert "by time (day)" in cli(*train, "--model", "linear").out
    refusal = cli("predict", "model.schuss", "tomorrow.csv", status=2)
    assert "--history FILE" in refusal.err and not refusal.out
    printed = cli("predict", "model.schuss", "tomorrow.csv", "--history", "recent.csv").out
    assert float(printed.split()[1]) == pytest.approx(sales["sold"][89], abs=1e-6)


def test_a_split_by_group_shows_that_knowing_the_patient_is_no_skill():
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(300), 5)
    data = {"patient": patient, "height": rng.normal(size=300)[patient]}
    data["ill"] = rng.integers(2, size=300)[patient]
    job = {"features": [f.one_hot("height")], "model": "ridge"}
    assert schuss.train(data, "ill", **job).scores["auc"] > 0.95
    assert schuss.train(data, "ill", group="patient", **job).scores["auc"] < 0.65


def test_the_rain_features_train_from_their_file(data_dir, cli):
    job = ["--target", "RainTomorrow", "--drop", "RISK_MM", "--features", EXAMPLES / "rain.toml"]
    weather = data_dir / "weatherAUS.csv.gz"
    scores = json.loads(cli("train", weather, *job, "--model", "linear", "--json").out)["scores"]
    assert scores["auc"] > 0.8457 and scores["accuracy"] > 0.8314
    assert cli("predict", "model.schuss", weather).out.count("\n") == 1 + 142_193
