import io
import json

import numpy as np
import polars as pl
import pytest

import schuss


@pytest.fixture
def explain(cli, trained, orders):
    trained("linear", "is_large").save("model.schuss")
    orders.write_csv("orders.csv")
    return lambda *words, **more: cli("explain", "model.schuss", "orders.csv", *words, **more)


def test_importance(explain, trained, orders):
    expected = trained("linear", "is_large").importance(orders, sample=200, repeats=2)
    result = json.loads(explain("--sample", 200, "--repeats", 2, "--json").out)
    assert {c["column"]: c["importance"] for c in result["columns"]} == pytest.approx(
        {name: expected[name] for name in expected.columns}
    )
    assert explain("--sample", 200, "--repeats", 2).out == f"{expected}\n"


def test_one_column(explain):
    result = json.loads(explain("--column", "day", "--points", 3, "--json").out)
    assert [point["value"][:7] for point in result["points"]] == ["2023-01", "2023-07", "2024-01"]
    assert "west" in explain("--column", "shop", "--out", "curve.csv").out
    assert pl.read_csv("curve.csv").columns == ["value", "share", "proba_large", "proba_usual"]


def test_one_row_and_all_rows(explain, trained, orders):
    proba = trained("linear", "is_large").predict_proba(orders)[:, 0]
    row = json.loads(explain("--row", 6, "--json").out)
    assert 1 / (1 + np.exp(-row["total"])) == pytest.approx(proba[5])
    assert {c["column"]: c["value"] for c in row["contributions"]}["price"] == "(missing)"
    assert explain("--row", 6).out.startswith("Row 6: log-odds of 'large' against 'usual'")
    table = pl.read_csv(io.StringIO(explain("--contributions").out))
    total = table.drop("(label)", "(against)", "(total)").sum_horizontal().to_numpy()
    np.testing.assert_allclose(1 / (1 + np.exp(-total)), proba)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--row", 0], "no row 0"),
        (["--row", 1, "--column", "day"], "not allowed with"),
        (["--row", 1, "--sample", 5], "--sample does not go with --row"),
        (["--row", 1, "--label", "huge"], "'large', 'usual'"),
        (["--column", "amount"], "missing from the model"),
        (["--out", "orders.csv"], "also an input"),
    ],
)
def test_mistakes(explain, words, message):
    assert message in explain(*words, status=2).err


def test_names_and_values_stay_text(cli):
    name, levels = "[red]\x1b[2J{x}", ["=1+1", "\x1b[31mred"] * 30
    table = pl.DataFrame({name: levels, "y\x07": np.tile([0.0, 1.0], 30) + np.arange(60) / 600})
    table.write_parquet("t.parquet")
    schuss.train(table, "y\x07", model="linear").save("m.schuss")
    for words in ([], ["--row", 2], ["--column", name]):
        out = cli("explain", "m.schuss", "t.parquet", *words).out
        assert "[red]\\x1b[2J{x}" in out and "\x1b" not in out and "\x07" not in out
    assert ",'=1+1," in cli("predict", "m.schuss", "t.parquet", "--reasons", 1).out
