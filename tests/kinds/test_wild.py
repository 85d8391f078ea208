from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score

import schuss
from schuss import features as f
from schuss.features.outliers import inliers

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("tame", "wild"),
    [
        (range(18, 91), [999]),
        (range(1, 6), [997, 998, 999]),
        (range(1, 6), [-99, 99]),
        ([0, 1], [999_999]),
        (RNG.normal(size=5000), [-1e30, *RNG.uniform(1e3, 1e4, 40), 1e9]),
        (RNG.lognormal(size=5000), []),
        ([*RNG.normal(size=900), *RNG.normal(500, size=100)], []),
        ([0, 10, 20, 21, 30, 40], []),
        ([0, 1, 12], []),
        ([5], []),
        ([], []),
    ],
)
def test_which_values_are_wild(tame, wild):
    values = np.sort([*tame, *wild]).astype(float)
    assert list(inliers(values)) == sorted(tame)


@pytest.fixture(params=[(1e9, 1), (-1e30, 1), (999_999, 20)], ids=["typo", "huge", "code"])
def table(request):
    """Only `size` tells the kinds apart, and its last rows are wild."""
    (value, count), rng = request.param, np.random.default_rng(0)
    kind = np.arange(600) % 2
    size = 10 * kind + rng.normal(size=600)
    size[-count:] = value
    return pl.DataFrame({"size": size, "noise": rng.normal(size=600), "kind": kind})


def test_neighbours_still_see_the_column(table, tmp_path):
    schuss.train(table, "kind", model="knn", test_size=0, threads=1).save(tmp_path / "m.schuss")
    new = {"size": [0.0, 10.0] * 10, "noise": np.linspace(-1, 1, 20)}
    assert list(schuss.load(tmp_path / "m.schuss").predict(new)) == [0, 1] * 10


def test_similar_rows_still_see_the_column(table, caplog):
    assert {*schuss.similar(table, 0, 20, drop="kind")["kind"]} == {0}
    assert caplog.text.count("'size' has far outliers") == 1
    untamed = schuss.similar(
        table, 0, 20, drop="kind", features=f.numeric("size", scale="standard")
    )
    assert {*untamed["kind"]} == {0, 1}


def test_segments_still_see_the_column(table):
    found = schuss.segment(table, 2, drop="kind", threads=1)
    assert adjusted_rand_score(found.labels[:580], table["kind"][:580]) == 1
    assert (found.predict(table) == found.labels).all()
    means = {g.description: float(g.traits[0].here.removeprefix("mean ")) for g in found.groups}
    assert means == pytest.approx({"size low": 0, "size high": 10}, abs=0.2)


def test_a_date_that_stands_for_never():
    days = [date(2020, 1, 1) + timedelta(7 * week) for week in range(40)] + [date(9999, 12, 31)]
    found = schuss.components({"end": days}, 1)
    assert np.ptp(found.scores[:40]) > 3
