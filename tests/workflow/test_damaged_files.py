"""A file whose checksum is right but whose content is not gives an error, or a working model."""

import copy
import os

import numpy as np
import pytest

import schuss
from schuss import SchussError, nn, storage
from schuss import features as f
from schuss.export import to_onnx

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

ROUNDS = int(os.environ.get("SCHUSS_FUZZ_ROUNDS", 120))
SMALL = {"width": 8, "bins": 4, "members": 2, "epochs": 3}
FEATURES = [f.crossed(["island", "species"], buckets=7), f.buckets("year", count=3)]
WRONG = [None, -1, 0, 10**6, 10**30, 0.5, float("nan"), True, "x", [], {}, [[1]], np.zeros(3)]


def own_network():
    layers = [nn.Dense(8, "relu"), nn.BatchNormalization(), nn.Dense(1)]
    network = nn.Sequential(layers, seed=0)
    network.compile("adam", "mse")
    return network


CHOICES = {
    "ensemble": lambda: {"target": "sex", "settings": SMALL},
    "network": lambda: {"target": "body_mass_g", "model": own_network(), "epochs": 2},
    "linear": lambda: {"target": "body_mass_g", "model": "linear"},
    "knn": lambda: {"target": "sex", "model": "knn"},
}


def pick_a_place(state, rng):
    """By a random walk, so that a long list is no likelier than a single number."""
    node = state
    while True:
        keys = list(node) if isinstance(node, dict) else range(len(node))
        key = keys[rng.integers(len(keys))]
        if not isinstance(node[key], dict | list) or not node[key] or rng.random() < 0.1:
            return node, key
        node = node[key]


def spoil(value, rng):
    if isinstance(value, np.ndarray) and value.size and value.ndim:
        large = 1e30 if value.dtype.kind == "f" else np.iinfo(value.dtype).max
        choices = [value[:-1], value[None], value[::-1], value * 0, np.full_like(value, large)]
    elif isinstance(value, list) and value and rng.random() < 0.7:
        choices = [value[:-1], value + value[-1:], value[::-1]]
    else:
        choices = WRONG
    return choices[rng.integers(len(choices))]


@pytest.mark.parametrize("kind", CHOICES)
def test_a_changed_state_gives_an_error_or_a_working_model(kind, penguins, tmp_path):
    path, table = tmp_path / "m", schuss.read_table(penguins)
    schuss.train(table, features=FEATURES, **CHOICES[kind]()).save(path)
    sound, rng, table = storage.load(path, {"model": dict}), np.random.default_rng(0), table[::8]
    uses = [
        lambda model: model.predict_one(table.row(0, named=True)),
        lambda model: model.predict_columns(table, interval=None if model.classes else 0.5),
        lambda model: model.predict_rows(table.head(2).to_dicts(), reasons=2),
        lambda model: str(model.drift(table)),
        lambda model: (repr(model), model._repr_html_()),
        to_onnx,
    ]
    refused = 0
    for _ in range(ROUNDS):
        state = copy.deepcopy(sound)
        node, key = pick_a_place(state, rng)
        node[key] = spoil(node[key], rng)
        storage.save(path, "model", state)
        try:
            model = schuss.load(path)
        except SchussError:
            refused += 1
            continue
        for use in uses:
            try:
                use(model)
            except SchussError:
                continue
    assert ROUNDS / 4 < refused < ROUNDS
