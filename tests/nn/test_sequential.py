import copy
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse

import schuss
from schuss import SchussError, nn, storage

RNG = np.random.default_rng(0)
X = RNG.integers(0, 4, size=(90, 6)).astype(np.float32)
Y = X[:, :2] - X[:, 2:4]
COLUMNS = dict(zip("abcdef", X.T, strict=True))


def network(**options):
    layers = [
        nn.Dense(19, nn.LeakyReLU(0.1), kernel_regularizer="l2", input_shape=(6,)),
        nn.BatchNormalization(),
        nn.Residual([nn.Dense(5, nn.activations.tanh), nn.Dropout(0.2), nn.Dense(19)]),
        nn.Dense(2, name="head"),
    ]
    model = nn.Sequential(layers, **{"seed": 0} | options)
    model.compile("adam", nn.losses.Huber(0.5), metrics=["mae", nn.metrics.R2Score(name="fit")])
    return model


def trained(x=X, **options):
    model = network(**options)
    model.fit(x, Y, epochs=2, verbose=0)
    return model


@pytest.mark.parametrize(
    "x",
    [
        X.tolist(),
        *(X.astype(kind) for kind in ("u1", "i8", "f2", "f8", ">f4", object)),
        np.asfortranarray(X),
        X[::-1, ::-1].copy()[::-1, ::-1],
        X.reshape(90, 2, 3),
        scipy.sparse.csc_array(X),
        COLUMNS,
        pd.DataFrame(COLUMNS),
        pl.DataFrame(COLUMNS),
    ],
)
def test_every_form_of_the_same_rows_trains_alike(x):
    assert np.array_equal(trained(x).predict(x), trained().predict(X))


def test_the_seed_alone_decides_the_result():
    expected = trained(threads=1).predict(X)
    assert np.array_equal(trained(threads=3).predict(X), expected)
    assert not np.array_equal(trained(seed=1).predict(X), expected)


def test_set_random_seed_repeats_unseeded_networks():
    def two_networks():
        nn.utils.set_random_seed(7)
        return [network(seed=None).predict(X) for _ in range(2)]

    first, second = two_networks()
    assert np.array_equal([first, second], two_networks())
    assert not np.array_equal(first, second)


def test_a_rows_prediction_does_not_depend_on_its_company():
    model = trained()
    with ThreadPoolExecutor(4) as pool:
        singly = list(pool.map(model.predict, X[:, None]))
    np.testing.assert_allclose(np.concatenate(singly), model.predict(X), atol=1e-6)
    assert model.predict(X[:0]).shape == (0, 2)


def test_train_on_batch_takes_the_steps_of_fit():
    stepped, fitted = network(), network()
    scores = [stepped.train_on_batch(X[n : n + 30], Y[n : n + 30]) for n in (0, 30, 60)]
    history = fitted.fit(X, Y, 30, shuffle=False, verbose=0).history
    assert np.array_equal(stepped.predict(X), fitted.predict(X))
    assert np.mean(scores, axis=0)[:2] == pytest.approx([history["loss"][0], history["mae"][0]])


@pytest.mark.parametrize(("rows", "batch_size", "steps"), [(65, 64, 2), (10, 32, 1), (1, 1, 1)])
def test_short_batches_count(rows, batch_size, steps):
    model = network()
    model.fit(X[:rows], Y[:rows], batch_size, verbose=0)
    assert model.optimizer.iterations == steps


def test_dropout_drops_its_share_in_training_only_and_keeps_the_mean():
    def dropped(y_true, y_pred):
        return y_pred == 0

    def mean(y_true, y_pred):
        return y_pred

    ones = np.ones((2000, 20))
    model = nn.Sequential([nn.Scale(), nn.Dropout(0.3)], seed=0)
    model.compile(nn.optimizers.SGD(0.0), "mse", metrics=[dropped, mean])
    assert model.train_on_batch(ones, ones)[1:] == pytest.approx([0.3, 1], abs=0.01)
    assert model.evaluate(ones, ones) == [0, 0, 1]


@pytest.mark.parametrize("way", ["file", "pickle", "deepcopy"])
def test_a_copy_scores_and_trains_as_the_original(way, tmp_path):
    model = trained()
    model.save(tmp_path / "net")
    twin = {
        "file": lambda: schuss.load(tmp_path / "net"),
        "pickle": lambda: pickle.loads(pickle.dumps(model)),
        "deepcopy": lambda: copy.deepcopy(model),
    }[way]()
    for each in (model, twin):
        each.fit(X, Y, verbose=0)
    assert twin.evaluate(X, Y, return_dict=True) == model.evaluate(X, Y, return_dict=True)
    assert twin.metrics_names == ["loss", "mae", "fit"]


def test_weights_load_into_a_network_of_the_same_shape_only(tmp_path):
    model, fresh = trained(), network(seed=5)
    model.save_weights(tmp_path / "weights")
    fresh.load_weights(tmp_path / "weights")
    assert np.array_equal(fresh.predict(X), model.predict(X))
    with pytest.raises(SchussError, match="Expected 2 arrays"):
        nn.Sequential([nn.Dense(2)]).load_weights(tmp_path / "weights")
    with pytest.raises(SchussError, match="exists"):
        fresh.save(tmp_path / "weights", overwrite=False)


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def test_a_file_with_any_part_spoiled_is_refused_or_works(tmp_path):
    state, path, refused = trained().to_state(), tmp_path / "net", 0
    wrong = [None, -1, 10**12, "x", [], {}, np.zeros(3, np.float32)]
    for number, (node, key) in enumerate(list(places(state))):
        right, node[key] = node[key], wrong[number % len(wrong)]
        storage.save(path, "sequential", state)
        node[key] = right
        try:
            model = schuss.load(path)
            assert np.isfinite(model.predict(X)).all()
            model.fit(X, Y, verbose=0)
        except SchussError:
            refused += 1
    assert refused > number / 2


def test_a_clone_has_the_same_layers_and_its_own_weights():
    model = trained()
    before, clone = model.predict(X), nn.models.clone_model(model)
    assert list(clone.named_weights()) == list(model.named_weights())
    assert not np.array_equal(clone.predict(X), before)
    clone.compile("sgd", "mse")
    clone.fit(X, Y, verbose=0)
    assert np.array_equal(model.predict(X), before)


def test_networks_can_share_layers_and_freeze_them():
    encoder = nn.Sequential([nn.Input((6,)), nn.Dense(3, "tanh")], seed=0)
    whole, start = nn.Sequential([encoder, nn.Dense(6)], seed=0), encoder.predict(X)
    whole.compile("adam", "mse")
    whole.fit(X, X, verbose=0)
    learned = encoder.predict(X)
    encoder.trainable = False
    whole.fit(X, X, verbose=0)
    assert not np.array_equal(learned, start)
    assert np.array_equal(encoder.predict(X), learned)
    assert [weights.shape for weights in whole.trainable_weights] == [(3, 6), (6,)]


def test_weights_by_name_are_those_in_use_and_cannot_be_changed_in_vain():
    layer = nn.Dense(2, bias_initializer="ones")
    np.testing.assert_allclose(layer(X), X @ layer.kernel + 1, atol=1e-5)
    with pytest.raises(ValueError, match="read-only"):
        layer.bias[0] = 5
    table = RNG.normal(size=(4, 3)).astype(np.float32)
    assert np.array_equal(nn.Embedding(4, 3, weights=[table])(X), table[X.astype(int)])


@pytest.mark.parametrize(
    "rows", [X[:50], *(nn.Dataset.from_tensor_slices(x).take(50).batch(8) for x in (X, COLUMNS))]
)
def test_normalization_standardises_by_the_rows_it_was_shown(rows):
    layer = nn.Normalization()
    layer.adapt(rows)
    np.testing.assert_allclose(layer.mean, X[:50].mean(axis=0), rtol=1e-6)
    np.testing.assert_allclose(layer(X), (X - layer.mean) / X[:50].std(axis=0), atol=1e-5)


def test_the_summary_counts_weights(capsys):
    network().summary(show_trainable=True)
    printed = capsys.readouterr().out
    assert "head (Dense)" in printed
    assert f"Total params: {7 * 19 + 4 * 19 + 20 * 5 + 6 * 19 + 20 * 2}" in printed
    assert "Non-trainable params: 38" in printed


def test_a_keras_program_loads_no_heavy_library():
    program = """
import sys
from schuss.nn.models import Sequential
from schuss.nn.layers import Dense
from schuss.nn.optimizers import Adam
from schuss.nn.optimizers.schedules import CosineDecay
model = Sequential([Dense(1)])
model.compile(Adam(CosineDecay(0.1, 5)), "mse", metrics=["r2"])
model.fit([[0.0], [1.0]], [0.0, 1.0])
print(*{"sklearn", "pandas", "polars"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == []


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_a_rate_factor_scales_its_layers_steps_and_is_saved(optimizer, tmp_path):
    def steps(factor):
        layers = [nn.Input((6,)), nn.Dense(7, rate_factor=factor), nn.Dense(2)]
        nn.Sequential(layers, seed=0).save(tmp_path / "net")
        model = schuss.load(tmp_path / "net")
        model.compile(optimizer, "mse")
        before = model.get_weights()
        model.train_on_batch(X, Y)
        return [new - old for new, old in zip(model.get_weights(), before, strict=True)]

    for scaled, plain, factor in zip(steps(3), steps(1), (3, 3, 1, 1), strict=True):
        np.testing.assert_allclose(scaled, factor * plain, atol=1e-6)
