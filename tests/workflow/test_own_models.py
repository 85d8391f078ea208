"""`train` with a network or an estimator of the user's own."""

import numpy as np
import pandas as pd
import pytest

import schuss
from schuss import SchussError, estimators, nn


def network(outputs, activation, loss, first=None, metrics=None):
    layers = [first or nn.Dense(16, activation="relu"), nn.Dense(outputs, activation=activation)]
    net = nn.Sequential(layers)
    net.compile(optimizer=nn.optimizers.Adam(0.01), loss=loss, metrics=metrics)
    return net


@pytest.mark.parametrize(
    ("target", "ending", "score"),
    [
        ("sex", (1, "sigmoid", "binary_crossentropy"), "auc"),
        ("sex", (1, None, nn.losses.BinaryCrossentropy(from_logits=True)), "auc"),
        ("sex", (2, "softmax", "sparse_categorical_crossentropy"), "auc"),
        ("species", (3, "softmax", "categorical_crossentropy"), "accuracy"),
        ("species", (3, None, nn.losses.SparseCategoricalCrossentropy(True)), "accuracy"),
        ("body_mass_g", (1, None, "mse"), "r2"),
    ],
)
def test_a_sequential_learns_and_is_saved(penguins, tmp_path, target, ending, score):
    model = schuss.train(penguins, target, model=network(*ending))
    assert model.scores[score] > 0.8
    model.save(tmp_path / "m")
    assert schuss.load(tmp_path / "m").evaluate(penguins) == model.evaluate(penguins)
    if model.classes:
        np.testing.assert_allclose(model.predict_proba(penguins).sum(axis=1), 1)


@pytest.mark.parametrize(("loss", "unit", "wild"), [("mse", 1e160, 1), ("mae", 1, 1e7)])
def test_a_sequential_learns_a_target_in_any_units_and_despite_a_wild_one(loss, unit, wild):
    x = np.random.default_rng(0).normal(size=400)
    table = pd.DataFrame({"x": x, "y": unit * x * np.r_[[wild] * 3, [1] * 397]})
    net = network(1, None, loss)
    model = schuss.train(table, "y", model=net, epochs=15, test_size=0, validation_size=0)
    assert np.median(np.abs(model.predict(table) / unit - x)) < 0.1


def test_epochs_batches_and_callbacks_are_passed_on(penguins):
    steps = []
    counter = nn.callbacks.LambdaCallback(on_batch_end=lambda batch, logs: steps.append(batch))
    options = {"epochs": 3, "batch_size": 100, "callbacks": [counter], "validation_size": 0.3}
    model = schuss.train(penguins, "body_mass_g", model=network(1, None, "mse"), **options)
    assert steps == [0, 1] * 3  # 342 rows, less a fifth, less three tenths
    assert len(model.learner.history["val_loss"]) == 3


def test_the_users_network_is_a_design_that_stays_unchanged(penguins):
    net = network(1, None, "mse", first=nn.Dense(8, activation="relu", input_shape=(2,)))
    before = net.get_weights()
    first, second = (schuss.train(penguins, "body_mass_g", model=net, epochs=2) for _ in range(2))
    assert first.scores == second.scores
    np.testing.assert_equal(net.get_weights(), before)


@pytest.mark.parametrize("batch_size", [7, 100])
def test_validation_scores_are_weighted_and_over_all_rows(batch_size):
    heavy = np.arange(1000) % 2 == 0
    table = pd.DataFrame({"day": range(1000), "y": heavy, "w": np.where(heavy, 10, 1)})
    table["x"] = np.random.default_rng(0).normal(size=1000)
    net = network(1, "sigmoid", "binary_crossentropy", metrics=["auc"])
    choices = {"weight": "w", "time": "day", "only": "x", "test_size": 0, "epochs": 3}
    model = schuss.train(table, "y", model=net, batch_size=batch_size, **choices)
    expected, history = model.evaluate(table.tail(100)), model.learner.history
    assert history["val_loss"][-1] == pytest.approx(expected["log_loss"], rel=1e-3)
    assert history["val_auc"][-1] == pytest.approx(expected["auc"])


@pytest.mark.parametrize(
    ("target", "model", "message"),
    [
        ("species", network(5, "softmax", "categorical_crossentropy"), "3 classes need 3"),
        ("species", network(1, "sigmoid", "binary_crossentropy"), "3 classes need 3"),
        ("species", network(1, None, "mse"), "needs numbers"),
        ("species", nn.Sequential([nn.Dense(3)]), "compile"),
        ("species", estimators.Ridge(), "needs numbers"),
        ("year", estimators.Ridge, "an instance"),
    ],
)
def test_a_model_that_does_not_suit_the_target_is_explained(penguins, target, model, message):
    with pytest.raises(SchussError, match=message):
        schuss.train(penguins, target, model=model)


@pytest.mark.parametrize(
    ("target", "estimator", "score"),
    [
        ("body_mass_g", estimators.Ridge(alpha=0.5), "r2"),
        ("body_mass_g", estimators.LassoCV(), "r2"),
        ("body_mass_g", estimators.NetRegressor(), "r2"),
        ("species", estimators.LogisticRegression(), "accuracy"),
        ("sex", estimators.NetClassifier(class_weight={"male": 2}, early_stopping=True), "auc"),
    ],
    ids=repr,
)
def test_an_estimator_is_copied_and_trained(penguins, tmp_path, target, estimator, score):
    before = dict(vars(estimator))
    model = schuss.train(penguins, target, model=estimator)
    assert model.scores[score] > 0.8
    assert vars(estimator) == before
    model.save(tmp_path / "m")
    assert schuss.load(tmp_path / "m").evaluate(penguins) == model.evaluate(penguins)


def test_least_squares_gives_the_textbook_line(data_dir):
    choices = {"model": "linear", "only": "weight", "test_size": 0}
    model = schuss.train(data_dir / "auto-mpg.csv", "mpg", **choices)
    coefficients = [row["coefficient"] for row in model.summary().to_dicts()]
    assert coefficients == pytest.approx([46.31736, -0.00767661], rel=1e-6)
