"""Continued training of the ensemble and of a user's network."""

import numpy as np
import polars as pl
import pytest

import schuss
from schuss import SchussError, nn
from schuss import features as f
from schuss.estimators import NetClassifier
from schuss.features import growing
from schuss.model.networks.widening import widened

SHORT = {"settings": {"members": 2, "width": 32, "epochs": 25}}
EFFECTS = {"A": -1, "B": 0, "C": 1, "D": 4}


def table(seed, rows, cities="ABC", shops=range(12), centre=0, rise=0):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(centre, 1, rows), rng.normal(size=rows)
    city, shop = rng.choice(list(cities), rows), rng.choice(shops, rows)
    y = np.abs(x) + z + np.array([EFFECTS[each] for each in city]) + shop % 3 + rise
    columns = {"x": x, "z": z, "city": city, "shop": [f"s{each}" for each in shop]}
    return pl.DataFrame(columns | {"y": y + rng.normal(0, 0.2, rows)})


def train(frame, target="y", **choices):
    return schuss.train(frame, target, test_size=0, threads=1, **choices)


def update(model, frame, **choices):
    return model.update(frame, **{"threads": 1, "refit": False} | choices)


def design(*layers, loss="mse"):
    network = nn.Sequential(layers)
    network.compile(nn.optimizers.Adam(0.01), loss)
    return network


def error(model, frame):
    return model.evaluate(frame)["rmse"]


@pytest.fixture(scope="module", params=["ensemble", "sequential"])
def model(request):
    if request.param == "ensemble":
        return train(table(0, 3_000), **SHORT)
    network = design(nn.BatchNormalization(), nn.Dense(32, "relu"), nn.Dense(1))
    return train(table(0, 3_000), model=network, epochs=20, batch_size=64)


def test_it_follows_a_change_and_leaves_the_old_model_alone(model):
    fresh = table(2, 500, rise=2)
    before = model.predict(fresh)
    updated = update(model, table(1, 600, rise=2))
    assert error(updated, fresh) < 0.4 and error(model, fresh) > 1.8
    assert updated.scores["rmse"] < 0.45 and updated.training.before.scores["rmse"] > 1.8
    np.testing.assert_array_equal(model.predict(fresh), before)


def test_new_levels_are_learned_and_old_ones_kept(model, tmp_path):
    new = {"cities": "D", "shops": [12, 13, 14]}
    update(model, table(1, 600, **new)).save(tmp_path / "model.schuss")
    updated = schuss.load(tmp_path / "model.schuss")
    city, shop = updated.features.layout.categories
    assert (city.levels[-1], shop.levels[-3:]) == ("D", ("s12", "s13", "s14"))
    assert error(updated, table(2, 500, **new)) < 0.45
    assert error(updated, table(3, 500)) < error(model, table(3, 500)) + 0.15


def test_a_new_range_is_learned_and_the_old_one_kept(model):
    updated = update(model, table(1, 600, centre=3))
    assert error(updated, table(2, 500, centre=3)) < 0.55
    assert error(updated, table(3, 500)) < error(model, table(3, 500)) + 0.15


@pytest.mark.parametrize("rows", [1, 10, 300])
def test_more_of_the_same_does_no_harm(model, rows):
    fresh = table(2, 2_000)
    assert error(update(model, table(1, rows)), fresh) < 1.05 * error(model, fresh)


def test_a_fast_model_follows_a_change_too():
    updated = update(train(table(0, 3_000), effort="fast"), table(1, 600, rise=2))
    assert error(updated, table(2, 500, rise=2)) < 0.3


def test_the_seed_fixes_the_result_on_any_number_of_threads(model):
    new = table(1, 300, rise=1)
    one, two, other = (update(model, new, seed=s, threads=t) for s, t in [(0, 1), (0, 2), (1, 1)])
    np.testing.assert_array_equal(one.predict(new), two.predict(new))
    assert (one.predict(new) != other.predict(new)).any()


def test_widening_changes_no_answer(model):
    old, new = table(3, 50), table(1, 50, "AD", [0, 20, 21])
    values = model.features.compute(pl.concat([old, new]))
    encoder, encoded = growing.grow(model.features, values, 100, np.arange(100), 1)
    learner = model.learner
    network = learner.network if learner.kind == "network" else learner.ensemble.members[0]
    expected = network.predict(model.features.assemble(values, 100, 1))
    wider, are_new = widened(network, encoder.layout)
    np.testing.assert_allclose(wider.predict(encoded), expected, atol=1e-5)
    assert sum(each.sum() for each in are_new) == wider.count_params() - network.count_params() > 0


def test_the_loss_is_the_one_that_it_was_trained_with():
    def noisy(seed, rise):
        noise = np.random.default_rng(seed).normal(size=2_000)
        return table(seed, 2_000, rise=rise).with_columns(pl.col("y") + noise)

    updated, fresh = update(train(noisy(0, 0), quantile=0.9, **SHORT), noisy(1, 3)), noisy(2, 3)
    assert 0.84 < (fresh["y"].to_numpy() < updated.predict(fresh)).mean() < 0.95


@pytest.mark.parametrize(
    "choices",
    [
        SHORT,
        {
            "model": design(
                nn.Dense(16, "relu"), nn.Dense(3, "softmax"), loss="categorical_crossentropy"
            )
        },
    ],
)
def test_classes_that_the_new_rows_lack_are_not_forgotten(choices, penguins):
    frame = schuss.read_table(penguins)
    old = train(frame[::2], "species", **choices)
    updated = update(old, frame[1::2].filter(species="Adelie"))
    before, after = (each.evaluate(frame[1::2])["accuracy"] for each in (old, updated))
    assert after > before - 0.02 > 0.9


def test_a_frozen_layer_stays_frozen():
    network = design(nn.Dense(8, "relu", trainable=False), nn.Dense(1))
    old = train(table(0, 200), model=network, epochs=2)
    first, last = zip(
        old.learner.network.layers[1:],
        update(old, table(1, 200)).learner.network.layers[1:],
        strict=True,
    )
    np.testing.assert_array_equal(first[0].kernel, first[1].kernel)
    assert (last[0].kernel != last[1].kernel).any()


def test_a_layer_that_cannot_take_more_inputs_is_named():
    network = design(nn.LayerNormalization(), nn.Dense(1))
    with pytest.raises(SchussError, match="'city' has new levels, but LayerNormalization"):
        update(train(table(0, 200), model=network, epochs=1), table(1, 50, "D"))
    embedded = train(table(0, 200), model=network, epochs=1, features=[f.embedding("city")])
    assert update(embedded, table(1, 50, "D")).features.layout.categories[0].levels[-1] == "D"


def test_an_estimators_class_weights_go_on_counting():
    old, new = (table(seed, 600).with_columns(y=pl.col("z") + pl.col("y") > 4) for seed in (0, 1))
    estimator = NetClassifier((8,), class_weight={True: 20}, max_iter=30)
    updated = update(train(old.drop("z"), model=estimator), new)
    assert updated.predict_proba(new)[:, 1].mean() > 2 * new["y"].mean()


@pytest.mark.parametrize("choices", [SHORT, {"model": "linear"}])
def test_a_poisson_model_refuses_a_negative_target(choices):
    old = train(table(0, 200, rise=9), loss="poisson", **choices)
    with pytest.raises(SchussError, match="negative target -7"):
        update(old, table(1, 50).with_columns(y=-7))
