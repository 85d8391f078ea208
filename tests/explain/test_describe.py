import json
from datetime import date

import numpy as np
import polars as pl
import pytest
from rich.cells import cell_len
from scipy import stats

import schuss
from schuss.text import for_encoding
from schuss.workflow import describing


@pytest.fixture(scope="module")
def described(penguins):
    return schuss.describe(penguins, "species")


def test_columns_agree_with_pandas(described, penguins):
    table = schuss.read_table(penguins).to_pandas()
    assert (described.rows, described.sampled, described.name) == (344, 344, "penguins.csv")
    for column in described.columns:
        cells = table[column.column]
        assert (column.gaps, column.distinct) == (cells.isna().sum(), cells.nunique())
        assert column.counts.sum() == cells.count()
        if column.type == "number":
            figures = (column.low, column.high, column.mean, column.median)
            assert figures == pytest.approx(tuple(cells.agg(["min", "max", "mean", "median"])))
    mass, island = described["body_mass_g"], described["Island"]
    assert (
        mass.counts.tolist() == np.histogram(table["body_mass_g"].dropna(), mass.edges)[0].tolist()
    )
    shares = table.groupby("island")["species"].value_counts(normalize=True).unstack(fill_value=0)
    assert island.levels == tuple(table["island"].value_counts().index)
    np.testing.assert_allclose(island.target_means, shares.loc[list(island.levels)])


def test_decisions_are_those_of_training(orders):
    table = orders.with_row_index("id").with_columns(same=1, blank=None)
    choices = {"drop": ["amount", "band"], "model": "ridge"}
    found = schuss.describe(table, "is_large", **choices)
    trained = schuss.train(table, "is_large", threads=1, **choices).training.columns
    assert [(c.column, c.used, c.decision) for c in found.columns] == [
        (c.column, c.used, c.text) for c in trained
    ]
    assert (found["day"].low, found["day"].high) == (date(2023, 1, 1), date(2024, 2, 4))
    assert found["id"].strength < 0.05
    # The positive class comes first among the sorted ones here, and last for learners.
    large = (orders.filter(tier=found["tier"].levels[0])["is_large"] == "large").mean()
    assert found["tier"].target_means[0] == pytest.approx([large, 1 - large])


def test_strength_is_the_share_of_variance_that_a_column_explains(known):
    table, effects = known
    found = schuss.describe(table, "y")
    for name in ("line", "bowl", "shop", "noise"):
        assert found[name].strength == pytest.approx(
            effects[name].var() / table["y"].var(), abs=0.03
        )
    means = table.group_by("shop").agg(pl.col("y").mean())
    assert dict(
        zip(found["shop"].levels, found["shop"].target_means, strict=True)
    ) == pytest.approx(dict(means.iter_rows()))


@pytest.mark.parametrize("is_classes", [False, True])
def test_strength_predicts_each_row_from_the_others(is_classes):
    rng = np.random.default_rng(0)
    name = rng.integers(400, size=600)  # many are seen once, and say nothing of another row
    y = rng.normal(size=400)[name] + 0.1 * rng.normal(size=600)
    y = y > 0 if is_classes else y
    others = (name[:, None] == name) & ~np.eye(600, dtype=bool)
    told = np.array([y[row].mean() if row.any() else y.mean() for row in others])
    found = schuss.describe({"name": [f"n{n}" for n in name], "y": y}, "y")
    assert found["name"].strength == pytest.approx(1 - np.mean((y - told) ** 2) / y.var())


def test_correlations_agree_with_scipy_and_the_map_has_each_row_s_target(described, penguins):
    table, found = schuss.read_table(penguins), described.correlations
    expected = stats.spearmanr(table.select(found.names).drop_nulls().to_numpy()).statistic
    np.testing.assert_allclose(found.matrix, expected, atol=1e-3)
    assert found.pairs[0][:2] == ("flipper_length_mm", "body_mass_g")
    first, is_gentoo = described.map.scores[:, 0], described.map_target == "Gentoo"
    assert abs(np.corrcoef(first, is_gentoo)[0, 1]) > 0.8


def test_a_leak_is_warned_of(known):
    found = schuss.describe(known[0].with_columns(receipt=2 * pl.col("y")), "y")
    assert "Warning: 'receipt' alone all but determines 'y'" in repr(found)


def test_a_far_outlier_does_not_flatten_the_histogram(known):
    column = schuss.describe(known[0].select(known[0]["line"].clone().scatter(0, 1e9)))["line"]
    assert (column.high, column.counts.sum()) == (1e9, 4000)
    assert column.counts.min() > 100


def test_chunks_give_exact_totals_and_a_fair_sample(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    rising = pl.Series(np.arange(300_000) / 7).scatter(np.arange(3, 300_000, 50), None)
    table = pl.DataFrame({"rising": rising, "kind": rng.choice(["a", "b"], 300_000, p=[0.8, 0.2])})
    table.write_csv(tmp_path / "long.csv")
    monkeypatch.setattr(describing, "_STREAMED", (10_000, 10**6))
    found = schuss.describe(tmp_path / "long.csv", "kind", memory="8MB")
    column = found["rising"]
    assert (found.rows, found.sampled, column.gaps) == (300_000, 10_000, 6_000)
    assert (column.low, column.high, column.mean) == pytest.approx((0, rising.max(), rising.mean()))
    assert np.ptp(column.counts) < 0.3 * column.counts.mean()
    assert found["kind"].counts / 10_000 == pytest.approx([0.8, 0.2], abs=0.02)
    assert "a sample of 10,000 rows" in repr(found)


def test_a_wide_table_finds_its_correlated_pair():
    x = np.random.default_rng(0).normal(size=(100, 600))
    x[:, 599] -= 5 * x[:, 17]
    found = schuss.describe(pl.DataFrame(x))
    assert found.correlations.pairs[0][:2] == ("column_17", "column_599")
    assert {"column_17", "column_599"} < set(found.correlations.names)
    assert found.correlations.matrix.shape == (25, 25)
    assert len(repr(found).splitlines()) < 70 < len(found.as_text().splitlines())


@pytest.mark.parametrize(
    "table",
    [
        {"a": [1], "b": ["x"]},
        {"a": [None, None], "b": [True, True]},
        {"a": [float("inf"), 1.0, 1e300, -2.0], "b": [True, False, None, True]},
        {"a": [date(2020, 1, 1), None], "b": [2**62, -(2**62)]},
    ],
)
def test_odd_tables_are_described(table):
    found = schuss.describe(pl.DataFrame(table))
    assert [c.gaps + c.counts.sum() for c in found.columns] == [found.rows] * 2
    assert all(c.decision for c in found.columns) and found.to_frame().height == 2
    assert json.dumps(found.to_dict())
    assert found.map is None or len(found.map.scores) == found.rows


def test_names_and_values_stay_text_and_line_up(cli):
    names = ["[red]x[/red]", "\x1b[2Jwipe", "温度と湿度", "n" * 300 + "end", "two\nlines"]
    pl.DataFrame({name: ["\x1b]0;t\x07", "雨", "雨"] * 9 for name in names}).write_parquet(
        "t.parquet"
    )
    out = cli("describe", "t.parquet").out
    assert "\x1b" not in out and "\x07" not in out
    assert "[red]x[/red]" in out and "\\x1b[2Jwipe" in out and "end  text" in out
    lines = out.splitlines()[3:]
    assert len(lines) == 5
    assert len({cell_len(line.split("  text  ")[0]) for line in lines}) == 1
    assert for_encoding("▁█ é", "cp1252") == ".# é"


def test_the_command_prints_json_and_writes_a_page(cli, penguins, tmp_path):
    printed = cli("describe", penguins, "--target", "sex", "--json", "--out", "page.html")
    result = json.loads(printed.out)
    assert (result["rows"], result["task"], len(result["columns"])) == (344, "binary", 8)
    assert "bill_depth_mm" in (tmp_path / "page.html").read_text("utf-8")
    assert "also an input" in cli("describe", penguins, "--out", penguins, status=2).err
    assert "Did you mean 'sex'" in cli("describe", penguins, "--target", "sexx", status=2).err


def test_a_long_range_loses_whole_parts():
    times = ["2017-01-01 06:03:07", "2017-06-01 10:00:00", "2018-01-01 23:52:35"]
    found = schuss.describe({"at": times, "area": [f"Downtown West {n}" for n in "abc"]})
    assert found["at"].range == "2017-01-01 to 2018-01-01"
    assert found["area"].range == "3 levels: Downtown West a, ..."
    assert schuss.describe({"x": [1]}).as_text().startswith("1 row, 1 column\n")
