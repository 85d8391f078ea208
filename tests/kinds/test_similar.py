import io

import numpy as np
import polars as pl
import pytest
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import schuss
from schuss import SchussError, nn


def test_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    x, towns = rng.normal(size=(300, 3)) * [1, 50, 0.1], rng.integers(150, size=(300, 1))
    table = pl.DataFrame(x).with_columns(town=pl.Series([f"t{n}" for n in towns[:, 0]]))
    points = np.c_[
        StandardScaler().fit_transform(x), OneHotEncoder().fit_transform(towns).toarray() / 2**0.5
    ]
    distances, rows = NearestNeighbors(n_neighbors=9).fit(points).kneighbors(points)
    for row in range(8):
        found = schuss.similar(table, row, 8)
        assert list(found["index"]) == list(rows[row, 1:])
        np.testing.assert_allclose(found["distance"], distances[row, 1:], rtol=1e-5)
        assert found.drop("index", "distance").equals(table[rows[row, 1:]])
        assert schuss.similar(table, table.row(row, named=True)).row(0)[:2] == (row, 0)


def test_only_the_given_columns_are_compared_and_none_is_overwritten():
    table = {"distance": [5.0, 80.0, 11.0], "fare": [900.0, 1.0, 2.0]}
    found = schuss.similar(table, {"Distance": "6"}, 10)
    assert found.columns == ["index", "distance_", "distance", "fare"]
    assert list(found["distance"]) == [5, 11, 80]


def test_the_last_hidden_layer():
    x = np.random.default_rng(0).normal(size=(200, 3))
    table = pl.DataFrame(x).with_columns(y=x[:, 0])
    net = nn.Sequential([nn.Dense(8, "relu"), nn.Dense(6, "tanh"), nn.Dropout(0.1), nn.Dense(1)])
    net.compile("adam", "mse")
    model = schuss.train(table, "y", model=net, epochs=2, threads=1)
    w1, b1, w2, b2, *_ = model.learner.network.get_weights()
    hidden = np.tanh(np.maximum(model.features.transform(table).dense @ w1 + b1, 0) @ w2 + b2)
    expected = np.linalg.norm(hidden - hidden[3], axis=1)
    found = schuss.similar(table, 3, model=model)
    assert list(found["index"]) == list(expected.argsort()[1:6])
    np.testing.assert_allclose(found["distance"], np.sort(expected)[1:6], atol=1e-5)


def test_a_network_finds_rows_that_are_alike_in_what_matters():
    x = np.random.default_rng(0).normal(size=(1500, 12))
    table = pl.DataFrame(x).with_columns(y=x[:, 0])
    model = schuss.train(table, "y", effort="fast", threads=1)

    def gap(**choices):
        return np.abs(schuss.similar(table, 0, 20, **choices)["y"].to_numpy() - x[0, 0]).mean()

    assert gap(model=model) < gap(drop="y") / 2


def test_the_command(cli, penguins):
    table = schuss.read_table(penguins)
    found = pl.read_csv(io.StringIO(cli("similar", penguins, "--row", 1, "--count", 3).out))
    assert list(found["row"] - 1) == list(schuss.similar(table, 0, 3)["index"])
    cli("train", penguins, "--target", "sex", "--model", "linear", "--only", "body_mass_g")
    for extra in [(), ("--model", "model.schuss")]:
        cli("similar", penguins, "--like", "body_mass_g=6290", "--out", "near.csv", *extra)
        assert pl.read_csv("near.csv")["body_mass_g"][0] == 6300
    assert (
        "no row 0 (index -1). The rows are 1 to 344"
        in cli("similar", penguins, "--row", 0, status=2).err
    )
    assert "COL=VALUE" in cli("similar", penguins, "--like", "big", status=2).err


@pytest.mark.parametrize(
    ("like", "choices", "message"),
    [
        (344, {}, r"no row 345 \(index 344\)"),
        ({"iland": "Dream"}, {}, "Did you mean 'island'"),
        ({"body_mass_g": "heavy"}, {}, "body_mass_g"),
        ({"sex": "male"}, {"drop": "sex"}, "none of the columns"),
        (0, {"count": 0}, "count must be"),
        (0, {"model": "rain.schuss"}, "model must come from"),
    ],
)
def test_mistakes(penguins, like, choices, message):
    with pytest.raises(SchussError, match=message):
        schuss.similar(penguins, like, **choices)
