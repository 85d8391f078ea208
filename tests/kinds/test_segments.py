import io
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.preprocessing import StandardScaler

import schuss
from schuss import SchussError, storage

MEASUREMENTS = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"]


@pytest.mark.parametrize("rows", [400, 8_000])
def test_agrees_with_scikit_learn_and_finds_k(rows):
    x = make_blobs(rows, 6, centers=4, cluster_std=2, random_state=0)[0] * np.logspace(0, 5, 6)
    ours, points = schuss.segment(x, threads=1), StandardScaler().fit_transform(x)
    peer = KMeans(4, n_init=5, random_state=0).fit(points)
    assert adjusted_rand_score(ours.labels, peer.labels_) > 0.995  # both stop within a tolerance
    np.testing.assert_allclose(
        ours.centres, peer.cluster_centers_[peer.predict(ours.centres)], atol=3e-3
    )
    expected = silhouette_score(points, peer.labels_, sample_size=1000, random_state=0)
    assert ours.silhouettes[4] == pytest.approx(expected, abs=0.02 if rows > 1000 else 1e-6)


@pytest.fixture(scope="module")
def three(penguins):
    return schuss.segment(penguins, 3, drop="species", threads=1)


def test_the_withheld_species_is_recovered(penguins, three):
    species = schuss.read_table(penguins)["species"]
    measured = schuss.segment(penguins, 3, only=MEASUREMENTS, threads=1)
    assert adjusted_rand_score(species, measured.labels) > 0.75
    assert adjusted_rand_score(species, three.labels) > 0.7


def test_segments_are_described_in_the_users_columns():
    rng = np.random.default_rng(0)
    is_heavy = np.arange(300) < 100
    table = {
        "weight": np.where(is_heavy, 4000, 2000) + rng.normal(0, 1e-3, 300),
        "origin": np.where(is_heavy, 1, rng.integers(1, 4, 300)),
        "sold": np.datetime64("2020-01-01") + np.where(is_heavy, 0, 6),
        "note": ["x" if heavy else None for heavy in is_heavy],
        "noise": rng.normal(size=300),
    }
    light, heavy = schuss.segment(table, 2, threads=1).groups
    assert (light.number, light.rows, heavy.rows) == (1, 200, 100)
    expected = {"weight high", "origin mostly 1", "sold early", "note mostly x"}
    assert {*heavy.description.split(", ")} == expected
    assert "note mostly missing" in light.description
    shown = {trait.column: (trait.here, trait.overall) for trait in heavy.traits}
    assert shown["weight"] == ("mean 4,000", "mean 2,667") and shown["note"] == ("100%", "33%")
    assert shown["sold"] == ("mean 2020-01-01", "mean 2020-01-05")


def test_a_saved_file_assigns_rows_and_holds_none(penguins, three, tmp_path):
    three.save(tmp_path / "three.schuss")
    loaded, table = schuss.load(tmp_path / "three.schuss"), schuss.read_table(penguins)
    assert (loaded.predict(table.drop("species")) == three.labels).all()
    assert [loaded.predict_one(row) for row in table.to_dicts()] == list(three.labels)
    assert loaded.predict_one(table.row(0, named=True) | {"island": "Anvers"}) in (1, 2, 3)
    assert (loaded.groups, loaded.silhouettes) == (three.groups, three.silhouettes)
    assert loaded.labels is None and loaded.map is None and three.map.scores.shape == (344, 2)
    storage.save(tmp_path / "bad.schuss", "segments", three.to_state() | {"centres": np.eye(3)})
    with pytest.raises(SchussError, match="inconsistent"):
        schuss.load(tmp_path / "bad.schuss")


def test_a_category_of_many_levels_gets_few_axes():
    codes = np.r_[np.zeros(1000, int), np.arange(2000) // 2]
    found = schuss.segment({"shop": [f"s{code}" for code in codes]}, 2, threads=1)
    assert found.centres.shape == (2, 32) and found.groups[1].description == "shop mostly s0"


def test_few_different_rows():
    assert list(schuss.segment({"x": [1, 1, 1, 5]}).labels) == [1, 1, 1, 2]
    assert len(schuss.segment({"x": [1, 5]}).groups) == 2
    for k, message in [(3, "too few different rows"), (9, "too few"), (1, "k must be")]:
        with pytest.raises(SchussError, match=message):
            schuss.segment({"x": [1, 1, 1, 5]}, k)


def test_the_commands(cli, penguins, three):
    words = "segment", penguins, "--drop", "species", "--k", 3, "--threads", 1
    assert "island mostly Biscoe" in cli(*words, "--report", "page.html").out
    assert "mostly Biscoe" in Path("page.html").read_text("utf-8")
    result = json.loads(cli(*words, "--json").out)
    assert [group["rows"] for group in result["groups"]] == [g.rows for g in three.groups]
    assigned = cli("predict", "segments.schuss", penguins, "--keep", "species").out
    assert list(pl.read_csv(io.StringIO(assigned))["segment"]) == list(three.labels)
    assert "segments" in cli("evaluate", "segments.schuss", penguins, status=2).err
    assert "also an input" in cli(*words, "--out", penguins, status=2).err
