"""Whole models: features, learners, adjustments and labels."""

from dataclasses import replace
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import schuss
from schuss import SchussError, nn
from schuss import features as f
from schuss.estimators import SGDClassifier
from schuss.export import to_onnx
from schuss.features.dates import DATE_PARTS
from schuss.model.adjustments import Adjustments

SHORT = {"settings": {"members": 2, "width": 16, "epochs": 4}}
CITIES = ["Paris", "New York", "Köln", "None", "01", "7"]


def table(seed, rows=300, later=False):
    """A later table has gaps, levels and extremes that the first did not."""
    rng = np.random.default_rng(seed)

    def gappy(values):
        return [None if rng.random() < 0.1 else value for value in list(values)]

    start = datetime(1967, 5, 1) if later else datetime(2019, 1, 1)
    seconds = rng.integers(0, (150 if later else 3) * 365 * 86_400, rows).tolist()
    a, b = rng.normal(size=rows), rng.exponential(3, rows)
    columns = {
        "a": gappy(a.tolist()),
        "b": gappy(b.tolist()) if later else b,
        "whole": gappy(rng.integers(-2 * later, 6, rows).tolist()),
        "city": gappy(rng.choice(CITIES + ["Lima"] * later, rows).tolist()),
        "shop": [f"s{n}" for n in rng.integers(0, 20 + 5 * later, rows)],
        "member": gappy(rng.choice(["yes", "no"] + ["perhaps"] * later, rows).tolist()),
        "open": gappy((rng.random(rows) < 0.5).tolist()),
        "day": gappy(date(2020, 2, 25) + timedelta(int(n)) for n in rng.integers(0, 9, rows)),
        "moment": gappy(start + timedelta(seconds=each) for each in seconds),
        "y": a + np.log1p(b) + rng.normal(0, 0.3, rows) + 20,
    }
    if later:
        columns["a"][:4] = [float("inf"), -1e200, 0.0, -1.0]
    return pl.DataFrame(columns)


def random_number(rng, depth=0):
    def inner():
        return random_number(rng, depth + 1)

    makers = [
        lambda: str(rng.choice(["a", "b", "whole", "open", "member"])),
        lambda: f.date_part(str(rng.choice(["day", "moment"])), str(rng.choice(list(DATE_PARTS)))),
        lambda: f.equals("city", ["paris", "01"]),
        lambda: f.equals("whole", 3),
        lambda: f.difference("moment", "day"),
        lambda: f.difference(inner(), inner()),
        lambda: f.ratio(inner(), inner()),
        lambda: f.product(inner(), inner(), "b"),
        lambda: f.threshold(inner(), above=0.5, below=rng.choice([None, 4])),
        lambda: f.numeric(inner(), clip=(0, rng.choice([None, 5])), log1p=bool(rng.integers(2))),
    ]
    return makers[rng.integers(len(makers) if depth < 2 else 5)]()


def random_category(rng):
    column = str(rng.choice(["city", "shop", "whole", "open", "day", "member"]))
    makers = [
        lambda: f.one_hot(column),
        lambda: f.category(column, impute="most_frequent", max_levels=3),
        lambda: f.embedding(column, width=int(rng.integers(1, 4))),
        lambda: f.one_hot("city", levels=["PARIS", "Lima"], impute="Paris"),
        lambda: f.one_hot(f.date_part("moment", "weekday")),
        lambda: f.buckets(random_number(rng), count=4),
        lambda: f.buckets("whole", edges=[0, 2, 3]),
        lambda: f.crossed(random_category(rng), column, buckets=11),
    ]
    return makers[rng.integers(len(makers))]()


def random_features(rng):
    scales = ["auto", "robust", "standard", "minmax", "none"]
    features = [random_category(rng) for _ in range(rng.integers(4))]
    for _ in range(rng.integers(1, 5)):
        impute = rng.choice(["median", "mean", "most_frequent"])
        features.append(f.numeric(random_number(rng), impute=impute, scale=rng.choice(scales[:4])))
    extras = [f.polynomial("a", "b"), f.components("a", "b", "whole"), f.numeric("b", scale="none")]
    return [*features, extras[rng.integers(3)]]


def train(frame, target="y", **choices):
    return schuss.train(frame, target, test_size=0, threads=1, **choices)


@pytest.fixture(scope="module")
def linear():
    return train(table(0), model="linear")


@pytest.mark.parametrize("seed", range(30))
def test_random_features(seed, exported):
    features = random_features(np.random.default_rng(seed))
    choices = SHORT if seed % 4 == 0 else {"model": "linear"}
    model = train(table(seed), features=features, **choices)
    exported(model).check(table(seed + 100, later=True))


@pytest.mark.parametrize("only", ["b", "city", "moment"])
@pytest.mark.parametrize("choices", [SHORT, {"model": "ridge"}])
def test_one_column_is_enough(only, choices, exported):
    graph = exported(train(table(0), only=only, **choices))
    assert list(graph.inputs) == [only]
    graph.check(table(1, later=True))


@pytest.mark.parametrize("labels", [("no", "yes"), ("b", "a"), (False, True), (3, 7, 100)])
@pytest.mark.parametrize("choices", [SHORT, {"model": "linear"}])
def test_labels_calibration_and_threshold(labels, choices, exported):
    frame = table(0)
    places = (frame["y"].rank() / (frame.height + 1)) ** 2 * len(labels)
    model = train(frame.with_columns(y=pl.Series([labels[int(p)] for p in places])), **choices)
    adjusted = Adjustments(1.3, 0.4, 0.3) if len(labels) == 2 else Adjustments(0.8)
    for each in (model, replace(model, adjustments=adjusted)):
        exported(each).check(table(1, later=True))


@pytest.mark.parametrize("choices", [SHORT, {"model": "linear"}])
def test_counts_and_the_floor_at_zero(choices, exported):
    frame = table(0).with_columns(y=(pl.col("y") - 21).clip(0))
    exported(train(frame, loss="poisson", **choices)).check(table(1))
    floored = train(frame, model="linear")
    assert (floored.predict(table(1)) == 0).any()
    exported(floored).check(table(1))


def test_one_against_the_rest(exported):
    frame = table(0).drop_nulls("city")
    exported(train(frame, "city", model=SGDClassifier(loss="log_loss"))).check(frame)


@pytest.mark.parametrize(
    ("target", "units", "activation", "loss"),
    [
        ("y", 1, None, "mse"),
        ("open", 1, "sigmoid", "binary_crossentropy"),
        ("city", 6, "softmax", "categorical_crossentropy"),
        ("open", 2, None, nn.losses.SparseCategoricalCrossentropy(from_logits=True)),
    ],
)
def test_a_network_of_the_users_design(target, units, activation, loss, exported):
    layers = [nn.BatchNormalization(), nn.Dense(8, "gelu"), nn.Dense(units, activation)]
    network = nn.Sequential(layers)
    network.compile("adam", loss)
    exported(train(table(0), target, model=network, epochs=2)).check(table(1, later=True))


def test_the_kinds_of_member_of_a_small_table(penguins, exported):
    frame = schuss.read_table(penguins)
    exported(train(frame, "body_mass_g", effort="fast")).check(frame)


def with_cells(name, cells):
    return (
        table(1)
        .head(1)
        .select(pl.all().gather([0] * len(cells)))
        .with_columns(pl.Series(name, cells))
    )


def test_spellings_that_the_reader_folds(linear, exported):
    cells = ["Paris", "PARIS", "paris", " Paris", "new york ", "KÖLN", "1", "1.0", "7.0", "None"]
    cells += ["", " ", "NA", "n/a", "NaN", "null", "?", "Lima"]
    exported(linear).check(with_cells("city", cells))
    exported(linear).check(with_cells("member", ["Yes", "true", "1", "0.0", "False", "NO"]))


def test_a_spelling_beyond_the_list_is_unknown(linear, exported):
    (values,) = exported(linear).run(with_cells("city", ["New  York", "Lima", "New York"]))
    assert values[0] == values[1] != values[2]


def test_gaps_as_python_and_pandas_give_them(exported):
    model = train(table(0), model="linear", only=["member"])
    cells = np.array([[None], [np.nan], [pd.NA], [""], ["no"]], object)
    (values,) = exported(model).session.run(None, {"member": cells})
    np.testing.assert_allclose(values, model.predict({"member": [None] * 4 + ["no"]}))
    model = train(table(0), model="linear", only=["shop"])  # which had no gaps
    (values,) = exported(model).session.run(None, {"shop": cells[:1]})
    np.testing.assert_allclose(values, model.predict({"shop": [None]}))


def test_the_users_own_gaps(exported):
    model = train(table(0), model="linear", missing=["-999", "?!"], features=[f.one_hot("whole")])
    for name, cells in {"a": [-999.0, 1.0], "whole": [-999, 1], "city": ["?!", "Paris"]}.items():
        exported(model).check(with_cells(name, cells))


def test_iso_dates(exported):
    parts = f.date_part("moment", ["day_number", "day", "hour", "minute", "day_of_year"])
    graph = exported(train(table(0), model="linear", only="moment", features=[f.numeric(parts)]))
    days = ["2024-02-29", "2000-02-29", "1900-03-01", "1969-12-31", "2023-12-31", "2400-01-01"]
    clocks = ["T23:59", " 00:00:01", "T07:08:09.25", "T07:08Z", "T07:08:09Z", " 01:15:00+05:30"]
    clocks += ["T22:10:00.5-08:00", "T22:10-00:00", ""]
    graph.check(pl.DataFrame({"moment": days}))
    graph.check(pl.DataFrame({"moment": [d + c for d in days for c in clocks] + ["", "NaT", "NA"]}))


@pytest.mark.parametrize("text", ["29/01/2024", "2023-02-29", "1900-02-29", "2024-01-29T25:00"])
def test_a_date_that_is_not_iso_fails_the_run(text, linear, exported):
    with pytest.raises(Exception, match="'day' must be an ISO date"):
        exported(linear).run(with_cells("day", ["2024-01-29", text]))


@pytest.mark.parametrize("choices", [SHORT, {"model": "linear"}])
def test_no_rows(choices, exported):
    prediction, probabilities = exported(train(table(0), "open", **choices)).run(table(0).head(0))
    assert (prediction.shape, probabilities.shape) == ((0,), (0, 2))


@pytest.mark.parametrize("name", ["ensemble", "ensemble_of_values", "network", "linear"])
def test_version_1_files_export(name, exported):
    folder = Path(__file__).parents[1] / "fixtures" / "version_1"
    model = schuss.load(folder / f"{name}.schuss")
    exported(model).check(model.inputs.schema.read(folder / "new_rows.csv"))


def test_the_standards_own_evaluator_agrees(exported):
    from onnx.reference import ReferenceEvaluator

    graph = exported(train(table(0), "open", **SHORT))
    graph.session = ReferenceEvaluator(graph.proto)
    graph.check(table(1, later=True).head(40))


def test_a_column_may_have_any_name(exported):
    frame = table(0).rename({"a": "prediction", "b": "Concat_0", "city": "größe (m)"})
    graph = exported(train(frame, model="linear"))
    assert [each.name for each in graph.session.get_outputs()] == ["prediction_"]
    graph.check(frame)


def test_a_rolling_feature_becomes_an_input(exported):
    frame = table(0).select("a", "y").with_row_index("t")
    recent = f.rolling("y", window=5, time="t", name="recent")
    model = train(frame, model="linear", features=[recent, f.ignore("t")])
    graph = exported(model)
    assert list(graph.inputs) == ["a", "recent"]
    means = frame["y"].shift().rolling_mean(5, min_samples=1)
    (values,) = graph.run(frame.with_columns(recent=means))
    np.testing.assert_allclose(values, model.predict(frame), rtol=1e-9)


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"features": [f.crossed(f.hashed("shop"), "city")]}, "'shop' is hashed"),
        ({"features": [f.bag("city")]}, "'city' is a bag of tokens"),
        ({"model": "knn"}, "neighbours"),
    ],
)
def test_what_cannot_be_expressed_is_refused_by_name(choices, message, tmp_path):
    with pytest.raises(SchussError, match=message):
        to_onnx(train(table(0), **{"model": "linear"} | choices), tmp_path / "model.onnx")
    assert list(tmp_path.iterdir()) == []


def test_levels_that_doubles_cannot_hold_are_refused():
    frame = table(0).with_columns(pl.col("whole") + 2**60)
    with pytest.raises(SchussError, match=r"cannot hold the level 11529\d+ of 'whole'"):
        to_onnx(train(frame, model="linear", features=[f.one_hot("whole")]))


def test_the_command(linear, cli, tmp_path):
    linear.save("model.schuss")
    printed = cli("export", "model.schuss", "--out", "model.onnx")
    assert "double (rows, 1)  a number; NaN is a gap" in printed.out
    assert (tmp_path / "model.onnx").read_bytes() == to_onnx(linear).SerializeToString()
    assert "also an input" in cli("export", "model.schuss", "--out", "model.schuss", status=2).err
