"""Files of format version 1, as users hold them, must do all that they did when they were saved."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest

import schuss
from schuss import storage

FIXTURES = Path(__file__).parents[1] / "fixtures"
FOLDER = FIXTURES / "version_1"
NEW_ROWS = FOLDER / "new_rows.csv"
RECORDED = json.loads((FOLDER / "answers.json").read_text())
KINDS = ("model", "sequential", "segments", "agent")
# Their keys are names of options, scores or callbacks, not the format's own.
OPEN_OBJECTS = ("arguments", "scores", "baseline", "curves", "silhouettes", "callbacks")

script = runpy.run_path(FIXTURES / "make_version_1.py")


def kind_and_state(path):
    return storage.load(path, {kind: lambda state, kind=kind: (kind, state) for kind in KINDS})


def assert_answers_as_recorded(path, name):
    found = script["answers"](schuss.load(path))
    for key, values in RECORDED[name].items():
        are_labels = isinstance(values[0], str)
        assert found[key] == (values if are_labels else pytest.approx(values, 1e-4, 1e-4)), key


def leaves(node, place=()):
    if not isinstance(node, dict | list):
        yield place, node.tolist() if isinstance(node, np.ndarray) else node
        return
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield from leaves(child, (*place, key))


def with_later_keys(node):
    if isinstance(node, list):
        return [*map(with_later_keys, node)]
    if not isinstance(node, dict):
        return node
    known = {k: v if k in OPEN_OBJECTS else with_later_keys(v) for k, v in node.items()}
    return known | {"from_a_later_release": np.ones(2)}


@pytest.mark.parametrize("name", RECORDED)
def test_it_predicts_explains_and_finds_drift_as_it_did(name):
    assert_answers_as_recorded(FOLDER / f"{name}.schuss", name)


@pytest.mark.parametrize("name", RECORDED)
def test_saving_it_again_loses_nothing(name, tmp_path):
    schuss.load(FOLDER / f"{name}.schuss").save(tmp_path / "again")
    old = dict(leaves(kind_and_state(FOLDER / f"{name}.schuss")[1]))
    new = dict(leaves(kind_and_state(tmp_path / "again")[1]))
    np.testing.assert_equal({place: new[place] for place in old}, old)


@pytest.mark.parametrize("name", RECORDED)
def test_keys_from_a_later_release_are_ignored(name, tmp_path):
    kind, state = kind_and_state(FOLDER / f"{name}.schuss")
    storage.save(tmp_path / "later", kind, with_later_keys(state))
    assert_answers_as_recorded(tmp_path / "later", name)


@pytest.mark.parametrize(
    "name", ["ensemble", "ensemble_of_values", "network", "linear", "logistic"]
)
def test_it_learns_from_new_rows(name):
    model = schuss.load(FOLDER / f"{name}.schuss")
    updated, loss = model.update(NEW_ROWS, test_size=0), "log_loss" if model.classes else "rmse"
    assert updated.training.rows == model.training.rows + 60
    old_rows = script["shops"]()[:-60]
    before, after = (each.evaluate(NEW_ROWS, history=old_rows) for each in (model, updated))
    assert after[loss] < before[loss]


def test_a_network_goes_on_training():
    network, x = schuss.load(FOLDER / "sequential.schuss"), np.eye(4).reshape(4, 2, 2)
    losses = network.fit(x, np.zeros(4), epochs=30, verbose=0).history["loss"]
    assert network.optimizer.iterations == 40 + 30
    assert losses[-1] < losses[0]
