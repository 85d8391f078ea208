"""One typo in a column, and the linear models that are trained on it."""

import numpy as np
import polars as pl
import pytest

import schuss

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
