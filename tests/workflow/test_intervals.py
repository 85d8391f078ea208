import io
import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import schuss
from schuss import SchussError, metrics, nn, storage


def fanning_out(rows, seed=0):
    """The noise follows `risk` and `kind`, which say nothing about the mean."""
    rng = np.random.default_rng(seed)
    x, risk, wild = rng.normal(size=rows), rng.random(rows), rng.random(rows) < 0.3
    noise = np.exp(2 * risk) * (1 + 2 * wild) * rng.normal(0, 0.1, rows)
    return pl.DataFrame({"x": x, "risk": risk, "kind": np.where(wild, "w", "c"), "y": x + noise})


def covered(model, table, coverage=0.9):
    lower, upper = model.predict_interval(table, coverage).T
    truth = table[model.target].to_numpy()
    return (lower <= truth) & (truth <= upper)


def own_network():
    net = nn.Sequential([nn.Dense(16, activation="relu"), nn.Dense(1)])
    net.compile("adam", "mse")
    return {"model": net, "epochs": 5, "validation_size": 0.3}


@pytest.fixture(scope="module")
def linear():
    return schuss.train(fanning_out(300), "y", model="linear")


@pytest.mark.parametrize("choices", [{"effort": "fast"}, {"model": "linear"}, own_network()])
def test_the_width_follows_the_row(choices):
    model = schuss.train(fanning_out(12_000), "y", test_size=0, **choices)
    new = fanning_out(10_000, seed=1)
    for coverage in (0.5, 0.9, 0.99):
        assert covered(model, new, coverage).mean() == pytest.approx(coverage, abs=0.03)
    for rows in (pl.col("risk") < 0.2, pl.col("risk") > 0.8, pl.col("kind") == "w"):
        assert covered(model, new.filter(rows)).mean() == pytest.approx(0.9, abs=0.05)


def test_the_disagreement_of_members_is_what_averaging_gains():
    table = fanning_out(500)
    model = schuss.train(table, "y", effort="fast", settings={"members": 3})
    whole, encoded = model.learner.ensemble, model.features.transform(table)
    alone = [replace(whole, members=[m], shares=[1]).predict(encoded) for m in whole.members]
    errors = [metrics.mse(table["y"], each) for each in [whole.predict(encoded), *alone]]
    gain = np.dot(whole.shares, errors[1:]) - errors[0]
    assert model.learner.disagreement(encoded, None) ** 2 == pytest.approx(gain)


def test_small_wide_tables_are_covered_on_average():
    shares = []
    for seed in range(20):
        table = pl.DataFrame(np.random.default_rng(seed).normal(size=(560, 16)))
        model = schuss.train(table.head(60), "column_0", model="linear", test_size=0)
        shares.append(covered(model, table.tail(500)).mean())
    assert 0.88 < np.mean(shares) < 0.95


def test_coverage_is_by_weight():
    table = fanning_out(4000).with_columns(w=pl.when(kind="w").then(10).otherwise(1))
    model = schuss.train(table.head(2000), "y", model="linear", weight="w", drop="kind")
    share = np.average(covered(model, table.tail(2000)), weights=table["w"].tail(2000))
    assert share == pytest.approx(0.9, abs=0.03)


def test_one_wild_value_does_not_widen_the_intervals():
    table = fanning_out(2000)
    typo = table.with_columns(y=table["y"].clone().scatter(7, 1e9))
    widths = [
        np.diff(
            schuss.train(t, "y", model="linear", loss="absolute", test_size=0).predict_interval(t)
        )
        for t in (table, typo)
    ]
    assert widths[1].mean() == pytest.approx(widths[0].mean(), rel=0.1)


def test_an_exact_fit_has_intervals_of_no_width():
    table = pl.DataFrame({"x": np.arange(400.0) % 7, "y": np.arange(400.0) % 7})
    model = schuss.train(table, "y", model="linear", task="regression")
    np.testing.assert_allclose(model.predict_interval([{"x": 3}]), [[3, 3]])


@pytest.mark.parametrize("name", ["california_housing", "diamonds", "bike_hourly"])
def test_real_tables_are_covered_throughout(data_dir, name):
    suite = json.loads((data_dir / "suite" / "suite.json").read_text())
    (case,) = (case for case in suite if case["name"] == name)
    table = schuss.read_table(data_dir / "suite" / case["file"]).sample(
        fraction=1, shuffle=True, seed=0
    )
    test, rest = table[: len(table) // 5], table[len(table) // 5 :]
    model = schuss.train(rest, case["target"], drop=case["drop"], test_size=0, effort="fast")
    inside = covered(model, test)
    assert 0.88 <= inside.mean() <= 0.92
    assert min(map(np.mean, np.array_split(inside[model.predict(test).argsort()], 4))) >= 0.85


def test_the_command_line_gives_the_saved_intervals(linear, cli):
    table = fanning_out(9, seed=1)
    table.write_csv("t.csv")
    linear.save("m")
    printed = pl.read_csv(io.StringIO(cli("predict", "m", "t.csv", "--interval", 0.8).out))
    assert printed.columns == ["prediction", "lower", "upper"]
    np.testing.assert_allclose(printed[:, 1:], linear.predict_interval(table, 0.8))


def test_what_cannot_be_given_is_refused(linear, tmp_path):
    table = fanning_out(40)
    for model, coverage, message in [
        (linear, 90, "between 0 and 1"),
        (linear, 0.999, "240 held-out errors.* at most 0.9958"),
        (schuss.train(table, "kind", model="linear"), 0.9, "for numbers"),
        (schuss.train(table, "y", effort="fast", validation_size=0), 0.9, "no validation rows"),
    ]:
        with pytest.raises(SchussError, match=message):
            model.predict_interval(table, coverage)

    state = linear.to_state()
    state["intervals"]["curves"] = [{"column": 99, "knots": [0], "log_factors": [0]}]
    storage.save(tmp_path / "m", "model", state)
    with pytest.raises(SchussError, match="intervals do not match"):
        schuss.load(tmp_path / "m")


def test_a_file_without_the_optional_sections_predicts(linear):
    optional = ("intervals", "profile", "reference")
    state = {key: part for key, part in linear.to_state().items() if key not in optional}
    table = fanning_out(5)
    np.testing.assert_array_equal(
        schuss.Model.from_state(state).predict(table), linear.predict(table)
    )
