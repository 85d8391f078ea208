import numpy as np
import polars as pl
import pytest
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import schuss
from schuss import SchussError, storage
from schuss import features as f
from schuss.model.neighbours.search import Index
from schuss.model.space import caps


def knn(table, target, k=None, **choices):
    settings = None if k is None else {"k": k}
    return schuss.train(table, target, model="knn", settings=settings, threads=1, **choices)


@pytest.mark.parametrize("seed", range(12))
def test_the_search_is_exact(seed):
    rng = np.random.default_rng(seed)
    rows, numbers, categories = rng.choice([1, 40, 257, 3000]), seed % 4 * 3, 1 + seed % 3
    decimals = rng.choice([0, 6])  # whole numbers give ties

    def draw(count):
        codes = rng.integers(rng.choice([2, 500]), size=(count, categories))
        return np.c_[rng.normal(size=(count, numbers)).round(decimals), codes].astype("f4")

    points, queries, count = draw(rows), draw(300), min(rows, rng.integers(1, 60))
    gaps = queries[:, None] - points
    squares = (gaps[..., :numbers] ** 2).sum(2) + (gaps[..., numbers:] != 0).sum(2)
    index = Index(points, caps(numbers, categories))
    found = index.nearest(queries, count, threads=2)
    assert all(len(set(row)) == count for row in found)
    nearest = np.sort(squares)[:, :count]
    np.testing.assert_allclose(np.take_along_axis(squares, found, 1), nearest, rtol=1e-5)
    assert (index.nearest(queries[7:8], count, threads=1) == found[7]).all()
    some = np.arange(0, rows, 3)
    found = index.nearest(queries, min(count, len(some)), threads=1, among=some)
    assert (found % 3 == 0).all()
    nearest = np.sort(squares[:, some])[:, :count]
    np.testing.assert_allclose(np.take_along_axis(squares, found, 1), nearest, rtol=1e-5)


@pytest.mark.parametrize("is_classes", [False, True])
def test_agrees_with_scikit_learn(is_classes):
    rng = np.random.default_rng(0)
    x, new = rng.normal(size=(2, 1500, 5)) * [1, 10, 100, 1, 0.1]
    y = x[:, 0] + x[:, 3] + rng.normal(size=1500)
    y = (y > 0.5) * 1 if is_classes else y
    model = knn(pl.DataFrame(x).with_columns(y=y), "y", 7, test_size=0, calibrate=False)
    peer = (KNeighborsClassifier if is_classes else KNeighborsRegressor)(7)
    expected = make_pipeline(StandardScaler(), peer).fit(x, y).predict(new)
    np.testing.assert_allclose(model.predict(pl.DataFrame(new)), expected)


def test_k_follows_the_noise_and_intervals_cover():
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, 3000)
    clean = knn({"x": x, "y": np.sin(9 * x)}, "y")
    y = np.sin(x) + rng.normal(size=3000)
    noisy = knn({"x": x[:2000], "y": y[:2000]}, "y")
    assert clean.learner.k <= 5 and noisy.learner.k >= 30
    lower, upper = noisy.predict_interval({"x": x[2000:]}, 0.9).T
    assert 0.86 < np.mean((lower <= y[2000:]) & (y[2000:] <= upper)) < 0.94


def test_k_is_chosen_for_new_groups():
    rng = np.random.default_rng(0)
    person = np.arange(1500) // 5
    x, y = rng.normal(size=(2, 300))[:, person]  # a person's rows are alike, and say nothing else
    table = {"person": person, "x": x + 1e-6 * rng.normal(size=1500), "y": y}
    assert knn(table, "y", drop="person").learner.k <= 5
    assert knn(table, "y", group="person").learner.k >= 30


def test_a_category_of_many_levels_counts_like_any_other():
    rng = np.random.default_rng(0)
    shop = rng.integers(400, size=4000)
    table = {"shop": [f"s{n}" for n in shop], "y": rng.normal(size=400)[shop]}
    model = knn(table, "y")
    assert model.scores["r2"] > 0.95
    assert np.isfinite(model.predict_one({"shop": "never seen"}))


def test_weights_count_in_the_vote():
    table = {"x": [0.0, 0.1, 0.2, 9.0, 9.1], "y": [1.5, 2.5, 6.5, 0, 0], "w": [1, 1, 8, 1, 1]}
    model = knn(table, "y", 3, weight="w", test_size=0)
    assert model.predict_one({"x": 0}) == pytest.approx((1.5 + 2.5 + 8 * 6.5) / 10)


def test_the_order_of_the_file_does_not_break_ties():
    table = {"colour": ["red", "blue"] * 1000, "y": ["a"] * 400 + ["b"] * 1600}
    assert list(knn(table, "y", 51).predict({"colour": ["red", "blue"]})) == ["b", "b"]


@pytest.fixture(scope="module")
def species(penguins):
    return knn(penguins, "species")


def test_raw_rows_through_a_file(species, penguins, tmp_path):
    species.save(tmp_path / "knn.schuss")
    loaded, table = schuss.load(tmp_path / "knn.schuss"), schuss.read_table(penguins)
    probabilities = loaded.predict_proba(table)
    assert species.scores["accuracy"] > 0.95
    assert (probabilities == species.predict_proba(table)).all() and probabilities.min() > 0
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert [loaded.predict_one(row) for row in table.to_dicts()] == list(loaded.predict(table))
    assert loaded.predict_one(table.row(0, named=True) | {"body_mass_g": 1e99}) in loaded.classes


@pytest.mark.parametrize(
    "change", [{"k": 10**6}, {"codes": np.zeros((3, 2), np.int32)}, {"weight": np.zeros(3)}]
)
def test_an_inconsistent_file_is_refused(species, change, tmp_path):
    state = species.to_state()
    state["learner"] |= change
    storage.save(tmp_path / "bad.schuss", "model", state)
    with pytest.raises(SchussError, match="inconsistent"):
        schuss.load(tmp_path / "bad.schuss")


@pytest.mark.parametrize("choices", [{}, {"validation_size": 0}, {"settings": {"k": 3}}])
def test_three_rows_are_enough(choices):
    table = {"x": [1.0, 2.0, 3.0], "y": ["a", "b", "a"]}
    model = schuss.train(table, "y", model="knn", test_size=0, **choices)
    assert model.predict_one({"x": 3}) == "a"


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"settings": {"k": 0}}, "k must be"),
        ({"settings": {"k": 999}}, "only 275 training rows"),
        ({"settings": {"width": 8}}, "one setting"),
        ({"effort": "best"}, "only when model is"),
        ({"features": f.bag("island")}, "'island' is a bag"),
    ],
)
def test_mistakes(penguins, choices, message):
    with pytest.raises(SchussError, match=message):
        schuss.train(penguins, "species", model="knn", **choices)


def test_the_command_says_that_the_file_holds_the_rows(cli, penguins):
    printed = cli("train", penguins, "--target", "sex", "--model", "knn", "--setting", "k=9")
    assert "the 9 nearest neighbours (its file holds the training rows)" in printed.out
