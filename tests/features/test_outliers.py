"""One typo in a column, and the linear models that are trained on it."""

import numpy as np
import polars as pl
import pytest

import schuss
from schuss.features.outliers import inliers

NEW = {"x": [0.0, 1.0, 2.0], "z": [0.0] * 3}


def with_outlier(is_real):
    rng = np.random.default_rng(0)
    x, z, noise = rng.normal(1, 1, (3, 600))
    typed = np.r_[1e9, x[1:]]
    return {"x": typed, "z": z, "y": 3 * (typed if is_real else x) + z + 0.1 * (noise - 1)}


@pytest.mark.parametrize("model", ["ridge", "lasso"])
def test_a_typo_does_not_flatten_its_column(model, caplog):
    fitted = schuss.train(with_outlier(False), "y", model=model, test_size=0)
    assert fitted.predict(NEW) == pytest.approx([0, 3, 6], abs=0.2)
    assert caplog.text.count("'x' has far outliers, such as 1e+09. They count as") == 1


def test_a_table_that_is_read_in_pieces_is_clipped_alike(tmp_path):
    pl.DataFrame(with_outlier(False)).write_csv(path := tmp_path / "typo.csv")
    fitted = schuss.train(path, "y", model="ridge", test_size=0, memory="100kB")
    assert fitted.predict(NEW) == pytest.approx([0, 3, 6], abs=0.2)


@pytest.mark.parametrize("has_typo", [False, True])
def test_a_long_tail_is_clipped_in_pieces_as_in_memory(tmp_path, monkeypatch, has_typo):
    monkeypatch.setattr("schuss.workflow.large.sample.MOST_ROWS", 2_000)
    rng = np.random.default_rng(0)
    x = np.r_[rng.uniform(size=40_000), 1.5 ** np.arange(1, 25)]  # A sample has jumps in this tail.
    table = pl.DataFrame({"x": np.r_[x, 1e9 if has_typo else 1], "y": rng.normal(size=len(x) + 1)})
    table.write_parquet(path := tmp_path / "tail.parquet")
    for memory in (None, "1MB"):
        fitted = schuss.train(path, "y", model="ridge", test_size=0, memory=memory)
        clips = [end for step in fitted.features.steps if step.op == "clip" for end in step.args]
        deviation = table["x"].clip(0, x.max()).std(ddof=0)
        assert clips == pytest.approx([x.min() - deviation, x.max() + deviation] * has_typo)


def test_skewed_columns_seldom_have_outliers():
    rng = np.random.default_rng(0)
    columns = np.sort(np.r_[rng.lognormal(0, 2, (100, 1000)), rng.pareto(1.16, (100, 1000))])
    assert sum(len(inliers(column)) < 1000 for column in columns) <= 2
    assert all(inliers(np.r_[column, 1e9])[-1] < 1e9 for column in columns)


def test_an_outlier_that_the_target_follows_is_kept():
    table = with_outlier(True)
    fitted = schuss.train(table, "y", model="ridge", test_size=0)
    assert "clip" not in {step.op for step in fitted.features.steps}


def test_least_squares_stays_exact_and_warns(caplog):
    table = with_outlier(False)
    design = np.c_[table["x"], table["z"], np.ones(600)]
    expected = design @ np.linalg.lstsq(design, table["y"])[0]
    fitted = schuss.train(table, "y", model="linear", test_size=0)
    assert fitted.predict(table) == pytest.approx(expected, abs=1e-6)
    assert "They decide its coefficient" in caplog.text
