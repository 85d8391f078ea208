import numpy as np
import polars as pl
import pytest
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import schuss
from schuss import SchussError
from schuss import features as f
from schuss.tables import read_typed


def correlated(rows, width, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(rows, width)) @ rng.normal(size=(width, width)) * 30 + 1e6


@pytest.mark.parametrize("shape", [(50, 4), (12, 40), (70_000, 5)])
def test_agrees_with_scikit_learn(shape):
    x, new = correlated(*shape), correlated(9, shape[1], seed=1)
    ours, peer = schuss.components(x, 3), make_pipeline(StandardScaler(), PCA(3)).fit(x)
    np.testing.assert_allclose(ours.loadings, peer[1].components_, atol=1e-8)
    np.testing.assert_allclose(ours.variances, peer[1].explained_variance_)
    np.testing.assert_allclose(ours.explained, peer[1].explained_variance_ratio_)
    np.testing.assert_allclose(ours.scores, peer.transform(x), atol=1e-7)
    np.testing.assert_allclose(ours.transform(new), peer.transform(new), atol=1e-7)


def test_loadings_are_named(penguins):
    found = schuss.components(penguins, 2, drop="species")
    assert {*found.leading(0, 2)} == {"flipper_length_mm", "body_mass_g"}
    assert "island=Biscoe" in found.names and "flipper_length_mm +0." in repr(found)


def test_there_are_no_more_components_than_directions():
    found = schuss.components({"a": [1.0, 2.0, 4.0], "b": [3.0, 5.0, 9.0], "c": [7, 7, 7]})
    assert found.explained == pytest.approx([1]) and found.names == ("a", "b")
    with pytest.raises(SchussError, match="no column"):
        schuss.components({"c": [7, 7, 7]})


def test_the_feature_is_fitted_on_training_rows_only():
    x = correlated(100, 4)
    x[80:] *= 3
    table = read_typed(pl.DataFrame(x).with_columns(same=14.62))
    specs = f.components(list(table.schema), count=2, name="size")
    encoder = f.fit_features(table.frame, table.schema, np.arange(80), specs=specs)
    expected = make_pipeline(StandardScaler(), PCA(2)).fit(x[:80]).transform(x)
    shown = encoder.preview(table.frame.with_columns(same=99.0), rows=100)
    assert shown.columns == ["size_1", "size_2"]
    np.testing.assert_allclose(shown.to_numpy(), expected, rtol=1e-6, atol=1e-8)


def test_the_feature_in_toml_in_a_file_and_on_single_rows(penguins, tmp_path):
    table = schuss.read_table(penguins)
    feature = f.components(f.numeric("body_mass_g", log1p=True), table.columns[2:5], count=3)
    (tmp_path / "features.toml").write_text(f.to_toml(feature))
    assert f.read_toml(tmp_path / "features.toml") == (feature,)
    choices = {"features": tmp_path / "features.toml", "only": table.columns[2:6]}
    model = schuss.train(table, "species", model="linear", **choices)
    model.save(tmp_path / "model.schuss")
    loaded = schuss.load(tmp_path / "model.schuss")
    assert loaded.features.layout.numbers == ("component_1", "component_2", "component_3")
    rows = [loaded.features.transform_row(row).dense[0] for row in table[:6].to_dicts()]
    np.testing.assert_allclose(rows, model.features.transform(table[:6]).dense)
    assert model.scores["accuracy"] > 0.95


@pytest.mark.parametrize(
    ("sources", "count", "message"),
    [
        (["year"], 1, "at least 2"),
        (["year", "body_mass_g"], 3, "cannot give 3"),
        (["year", "island"], 1, "'island' is used as a number"),
    ],
)
def test_mistakes_in_the_feature(penguins, sources, count, message):
    with pytest.raises(SchussError, match=message):
        f.components(sources, count=count).preview(penguins)
