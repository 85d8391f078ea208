"""What a report says."""

import html
import re
import shlex
import subprocess
import sys
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import schuss
from schuss import SchussError, features, nn, report
from schuss.plots.predictions import Predictions
from schuss.report import weakness, words
from schuss.report.charts import Axis


def words_of(path):
    page = re.sub(r"<style>.*?</style>", "", path.read_text("utf-8"), flags=re.DOTALL)
    page = re.sub(r"</?(b|bdi)>", "", page)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


@pytest.fixture
def said(tmp_path):
    def write(model, data, **choices):
        report.write_report(model, data, tmp_path / "page.html", **choices)
        return words_of(tmp_path / "page.html")

    return write


def shops(rows=2000, seed=0):
    """Sales follow size, and are far harder to predict in the north."""
    rng = np.random.default_rng(seed)
    size, region = rng.uniform(0, 10, rows), rng.choice(["north", "south", "east", "west"], rows)
    noise = rng.normal(size=rows) * np.where(region == "north", 4, 1)
    ids = [f"shop-{row}" for row in range(rows)]
    columns = {"shop_id": ids, "size": size, "luck": rng.normal(size=rows), "region": region}
    return pl.DataFrame(columns | {"sales": 50 + 5 * size + noise})


@pytest.fixture(scope="module")
def model():
    return schuss.train(shops(), "sales", model="linear")


def test_it_finds_the_driver_the_weak_segment_and_the_wrong_row(model, said):
    new = shops(seed=1)
    new[41, "sales"] = 900.0
    text = said(model, new)
    assert "Far better than guessing" in text and "It leans most on size." in text
    assert f"off by {model.scores['mae']:.2f} on average" in text
    assert f"On the 2,000 given rows, it is off by {model.evaluate(new)['mae']:.2f}" in text
    assert re.search(r"Miss shop_id size .*? 42 900 \S+ \S+ shop-41 ", text)
    assert "Where region is north, it is off by" in said(model, shops(seed=1))


@pytest.mark.parametrize(
    "split",
    [
        {},
        {"seed": 3, "test_size": 0.3},
        {"group": "shop_id"},
        {"time": "luck"},
        {"time": "luck", "drop": "luck"},
    ],
)
def test_of_the_training_table_it_shows_only_the_test_rows(said, split):
    model = schuss.train(shops(), "sales", model="linear", **split)
    text = said(model, shops())
    assert f"are of the {model.training.test.rows} test rows." in text and "flatter" not in text


def test_rows_that_it_may_have_seen_are_called_so(model, said):
    assert "flatter" in said(model, shops().reverse())
    assert "flatter" in said(schuss.train(shops(), "sales", model="linear", refit=True), shops())
    untested = schuss.train(shops(), "sales", model="linear", test_size=0)
    assert "flatter" in said(untested, shops()) and "than guessing" not in said(untested, shops())
    assert "nothing says how good" in said(untested, None)


def test_a_useless_model_is_called_useless(said):
    table = shops().with_columns(coin=np.random.default_rng(5).choice(["heads", "tails"], 2000))
    assert "No better than guessing" in said(schuss.train(table, "coin", model="linear"), table)


def test_a_model_that_leans_on_purpose_is_not_called_useless(said):
    luck = np.random.default_rng(1).normal(0, 6, 2000)
    table = shops().with_columns(best=pl.col("size") + luck > 17)
    weighted = schuss.train(table, "best", only="size", model="linear", class_weight="balanced")
    assert weighted.scores["log_loss"] > weighted.training.test.baseline["log_loss"]
    assert "Better than guessing" in said(weighted, None) and "in ranking" in said(weighted, None)
    high = schuss.train(table, "sales", only="luck", model="linear", quantile=0.95)
    assert "Predicts the 0.95 quantile" in said(high, None)
    assert re.search(r"and 9[3-7]% are above it", said(high, table))
    own = schuss.train(table, "sales", model=schuss.estimators.QuantileRegressor(quantile=0.9))
    assert "Predicts the 0.9 quantile" in said(own, None)
    net = nn.Sequential([nn.Dense(1)])
    net.compile("adam", nn.losses.Quantile(0.1))
    low = schuss.train(table, "sales", model=net, epochs=1)
    assert "Predicts the 0.1 quantile" in said(low, None)


def test_a_model_that_never_gives_the_rare_answer_is_called_so(said):
    chance = np.where(shops()["region"] == "north", 0.3, 0.03)
    table = shops().select("region", rare=np.random.default_rng(1).random(2000) < chance)
    text = said(schuss.train(table, "rare", model="linear"), table)
    assert "finds no row that is “True”" in text and "every row the same answer" in text
    assert "Where region is north" not in text


def test_a_low_threshold_and_small_weights_do_not_mislead(said):
    luck = np.random.default_rng(1).normal(0, 4, 2000)
    table = shops().select("size", best=pl.col("size") + luck > 9, weight=1e-4)
    model = schuss.train(table, "best", model="linear", threshold=0.1, weight="weight")
    text = said(model, table)
    assert f"answering “False” would be right {1 - table['best'].mean():.0%}"[:-2] in text
    assert "more mistakes" in text
    counts = re.search(r"False True False (\d+) (\d+) True (\d+) (\d+)", text).groups()
    assert sum(map(int, counts)) == 400


def test_a_grade_that_differs_from_the_sentence_is_explained(said):
    skewed = shops().with_columns(sales=np.random.default_rng(1).lognormal(0, 2, 2000))
    text = said(schuss.train(skewed, "sales", model="linear", loss="absolute"), None)
    assert "No better than guessing" in text and "The grade goes by RMSE" in text


def test_an_updated_model_is_called_so(model, said):
    assert "updated again with all the new rows" in said(model.update(shops(300, 1)), None)
    text = said(model.update(shops(300, 1), test_size=0), None)
    assert "has since been updated" in text and "trains the same model" not in text


def test_chance_alone_seldom_makes_a_weak_segment():
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(60):
        errors = Predictions(rng.exponential(size=300) ** 1.5, np.zeros(300), np.zeros(300))
        alarms += bool(
            weakness.weak_groups(errors, errors, pl.DataFrame(rng.random((300, 8)))).groups
        )
    assert alarms <= 6


def test_features_that_look_back(said):
    days = pl.date_range(date(2020, 1, 1), date(2021, 12, 31), eager=True)
    level = np.cumsum(np.random.default_rng(0).normal(size=len(days))) % 20
    table = pl.DataFrame({"day": days, "level": level})
    yesterday = features.lag("level", time="day", name="yesterday")
    model = schuss.train(table, "level", model="linear", features=[yesterday])
    text = said(model, table)
    assert "It leans most on yesterday" in text and "test rows." in text


def test_the_command_on_the_page_trains_the_same_model(cli, tmp_path):
    odd = {"size": "it's $(size)", "luck": "-luck", "region": "a=b; c"}
    table = shops(400).with_columns(big=pl.col("sales") + 20 * pl.col("luck") > 80).rename(odd)
    table.write_csv(tmp_path / "my `shops`.csv")
    cli(
        "train", "my `shops`.csv", "--target", "big", "--model", "linear", "--drop=-luck", "--drop",
        "sales", "--type", "a=b; c=text", "--class-weight", "true=2", "--no-calibrate", "--refit",
        "--threshold", "0.4", "--test-size", "0.25", "--seed", "7", "--time", odd["size"],
        "--out", "first.schuss",
    )  # fmt: skip
    cli("report", "first.schuss", "--out", "page.html")
    command = html.unescape(
        re.findall(r"<pre.*?>(.*?)</pre>", (tmp_path / "page.html").read_text("utf-8"))[-1]
    )
    cli(*shlex.split(command)[1:], "--out", "second.schuss")
    first, second = schuss.load("first.schuss"), schuss.load("second.schuss")
    assert first.training == second.training
    assert np.array_equal(first.predict_proba(table), second.predict_proba(table))


def test_a_model_from_python_objects_gets_a_python_call(said):
    model = schuss.train(shops(200), "sales", model=schuss.estimators.Ridge(), drop=["luck"])
    assert "schuss.train(table, target='sales', model=model, drop=['luck'])" in said(model, None)


def test_no_input_is_overwritten_and_no_page_is_left_half_written(model, cli, tmp_path):
    model.save("model.schuss")
    shops().write_csv("shops.csv")
    for out in ("model.schuss", "shops.csv"):
        assert (
            "also an input"
            in cli("report", "model.schuss", "shops.csv", "--out", out, status=2).err
        )
    with pytest.raises(SchussError, match="also an input"):
        report.write_report(model, "shops.csv", "shops.csv")
    with pytest.raises(SchussError, match="sales"):
        report.write_report(model, shops().drop("sales"), "page.html")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.schuss", "shops.csv"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [1, 2, 40])
def test_tiny_and_degenerate_tables(said, tmp_path, rows):
    count = np.arange(40)
    moments = [datetime(2024, 1, 1) + timedelta(minutes=7 * n) for n in range(40)]
    table = pl.DataFrame(
        {"when": moments, "same": 1.0, "none": None, "huge": count * 1e150, "flag": count % 2 == 0}
        | {"tiny": 1e9 + count * 1e-3, "kind": count % 3 == 0, "y": count * 0.5}
    )
    for target in ("y", "kind"):
        model = schuss.train(table, target, model="ridge")
        assert f"Predicting {target}" in said(model, table.head(rows))
        report.write_description(schuss.describe(table, target=target), tmp_path / "table.html")
    report.write_description(schuss.describe(table.head(rows)), tmp_path / "table.html")
    for path in tmp_path.glob("*.html"):
        assert not re.search(r"\bnan\b", path.read_text("utf-8"))


def test_pages_load_no_plotting_or_scientific_library(model, tmp_path):
    model.save(tmp_path / "model.schuss")
    code = (
        "import sys, schuss; model = schuss.load('model.schuss');"
        "schuss.report.write_report(model, None, 'page.html');"
        "print({'matplotlib', 'sklearn', 'scipy', 'numba'} & set(sys.modules))"
    )
    ran = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert ran.stdout == "set()\n", ran.stderr


def test_axes_have_a_few_distinct_ticks_over_any_range():
    rng = np.random.default_rng(0)
    for _ in range(500):
        centre = rng.choice([-1, 0, 1]) * 10 ** rng.uniform(-8, 16)
        width = max(abs(centre), 1e-6) * 10 ** rng.uniform(-7, 2)
        for kind in ("number", "date") if 10 < width < 1e10 and abs(centre) < 1e10 else ("number",):
            axis = Axis.of([centre - width, centre + width], kind=kind)
            places, labels = zip(*axis.ticks, strict=True)
            assert 1 <= len(set(labels)) == len(labels) <= 6
            assert np.all(abs(axis.place(places) - 0.5) <= 0.5 + 1e-6)


def test_rounding_never_claims_perfection():
    shown = [words.percent(share) for share in (0, 1e-6, 0.1234, 0.99996, 1)]
    assert shown == ["0%", "<0.1%", "12.3%", ">99.9%", "100%"]


@pytest.mark.parametrize("words", [[], ["--memory", "100kB"]])
def test_the_worst_row_of_a_test_file_has_its_number_in_that_file(cli, tmp_path, words):
    x = np.random.default_rng(0).normal(size=2000)
    pl.DataFrame({"x": x, "y": x + 0.01 * x[::-1]}).write_csv("train.csv")
    y = [None, None, *x[2:39], 50.0, *x[40:100]]
    pl.DataFrame({"x": x[:100], "y": y}).write_csv("test.csv")
    choices = ["--target", "y", "--model", "linear", "--test-data", "test.csv", *words]
    cli("train", "train.csv", *choices, "--report", "page.html")
    assert re.search(r"The worst rows .*? 40 50\b", words_of(tmp_path / "page.html"))


def test_a_share_of_no_rows_is_undefined_but_all_false_alarms_are_0(said):
    table = shops().with_columns(sales=pl.col("size") > 8).drop("shop_id")
    model = schuss.train(table, "sales", model="linear")
    assert re.search(r"Precision \S+% undefined ", said(model, None))

    never = table.with_columns(size=1.0)
    assert re.search(r"Precision \S+% undefined undefined .*Recall \S+% 0% 0% ", said(model, never))
    wrong = table.with_columns(size=10 - pl.col("size"))
    assert re.search(r"Precision \S+% undefined 0% ", said(model, wrong))
    negative = table.with_columns(sales=False)
    assert re.search(r"undefined 0% .*Recall \S+% 0% undefined ", said(model, negative))


def test_earlier_rows_give_the_same_page_once_or_overlapping(said):
    days = pl.date_range(date(2024, 1, 1), date(2024, 10, 26), eager=True)
    x = np.random.default_rng(0).normal(size=len(days))
    table = pl.DataFrame({"day": days, "x": x, "y": np.roll(x, 1) + 0.1 * x})
    lagged = [features.lag("x", time="day")]
    model = schuss.train(table[:200], "y", model="linear", features=lagged)
    later = table[250:]
    text = said(model, later, history=table[:250])
    assert text == said(model, later, history=table)
    assert f"off by {words.number(model.evaluate(later, history=table)['mae'])} on" in text
