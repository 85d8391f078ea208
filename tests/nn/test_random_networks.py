"""Seeded networks of odd shapes, against plain NumPy and against themselves on other threads."""

import copy
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import schuss
from schuss import nn
from schuss.engine import program, stages

SMOOTH = ["linear", "tanh", "sigmoid", "gelu", "silu", "softplus", "elu"]
WIDTHS = [2, 3, 4, 5, 15, 16, 17, 33, 63, 64, 65, 100, 129, 260]
HEADS = [
    ("linear", "mse"),
    ("linear", "huber"),
    ("exponential", "poisson"),
    ("sigmoid", "binary_crossentropy"),
    ("softmax", "sparse_categorical_crossentropy"),
]
LAYOUTS = [
    lambda x: x.astype(np.float32),
    lambda x: x.astype(np.int16),
    np.asfortranarray,
    lambda x: x[::-1].copy()[::-1],
    lambda x: np.hstack([x, np.full_like(x, np.nan)])[:, : x.shape[1]],
]


@pytest.fixture(autouse=True)
def threads_even_for_little_work(monkeypatch):
    monkeypatch.setattr(program, "CYCLES_TO_START_THREADS", 0)
    monkeypatch.setattr(stages, "CYCLES_PER_PART", 500)


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def random_layers(rng, width, is_smooth, depth):
    layers, activations = [], SMOOTH if is_smooth else [*SMOOTH, "selu", *["relu"] * 6]
    for _ in range(depth):
        kind = rng.integers(8)
        if kind == 0 and depth > 1:
            layers.append(nn.Residual([*random_layers(rng, width, is_smooth, 1), nn.Dense(width)]))
        elif kind in (1, 2) and width > 4:
            layers.append(pick(rng, [nn.BatchNormalization, nn.LayerNormalization, nn.Scale])())
        elif kind == 3:
            layers.append(nn.Activation(pick(rng, activations)) if is_smooth else nn.Dropout(0.2))
        else:
            width = pick(rng, WIDTHS)
            layers.append(nn.Dense(width, pick(rng, activations), use_bias=kind > 4))
    return layers


def random_problem(rng, is_smooth, optimizer):
    rows, width, outputs = pick(rng, [9, 70, 131, 600]), pick(rng, [1, *WIDTHS]), pick(rng, WIDTHS)
    last, loss = pick(rng, HEADS)
    outputs = pick(rng, [1, outputs]) + (last == "softmax")
    head = nn.Dense(outputs, last, kernel_initializer=nn.initializers.RandomNormal())
    layers = [nn.Input((width,)), *random_layers(rng, width, is_smooth, rng.integers(5)), head]
    model = nn.Sequential(layers, seed=int(rng.integers(99)))
    model.compile(optimizer, loss, metrics=pick(rng, [None, ["mae"]]))
    x = rng.integers(-2, 3, (rows, width)) * (rng.random((rows, width)) < pick(rng, [0.2, 1]))
    y = rng.integers(outputs, size=rows) if last == "softmax" else rng.random((rows, outputs))
    return model, x.astype(float), y


def forward(layers, weights, x):
    """In float64, as in training. `weights` is an iterator."""
    for layer in layers:
        if isinstance(layer, nn.Residual):
            x = x + forward(layer.layers, weights, x)
        elif isinstance(layer, nn.Scale):
            x = x * next(weights)
        elif isinstance(layer, nn.Dense):
            x = layer.activation(x @ next(weights) + (next(weights) if layer.use_bias else 0))
        elif isinstance(layer, nn.Activation):
            x = layer.activation(x)
        else:
            axis = int(isinstance(layer, nn.LayerNormalization))
            x = (x - x.mean(axis, keepdims=True)) / np.sqrt(x.var(axis, keepdims=True) + 1e-3)
            gamma, beta, *_ = (next(weights) for _ in layer.weights)
            x = x * gamma + beta
    return x


@pytest.mark.parametrize("seed", range(30))
def test_a_step_goes_down_the_slope_of_the_plain_loss(seed):
    rng = np.random.default_rng(seed)
    model, x, y = random_problem(rng, True, nn.optimizers.SGD(1.0))
    model.threads, weight = pick(rng, [1, 2, 5]), rng.random(len(x))
    before = [each.astype(float) for each in model.get_weights()]
    scores = model.train_on_batch(pick(rng, LAYOUTS)(x), y, weight, return_dict=True)
    steps = [old - new for old, new in zip(before, model.get_weights(), strict=True)]
    learns = [each.trainable for each in model.stack.parameters]
    way = [rng.normal(size=each.shape) * flag for each, flag in zip(before, learns, strict=True)]

    def loss(distance):
        moved = (each + distance * part for each, part in zip(before, way, strict=True))
        return model.loss(y, forward(model.layers, moved, x), weight)

    products = np.concatenate([(a * b).ravel() for a, b in zip(steps, way, strict=True)])
    slope, tolerance = (loss(1e-6) - loss(-1e-6)) / 2e-6, 1e-3 * np.linalg.norm(products) + 1e-5
    assert scores["loss"] == pytest.approx(loss(0), rel=1e-4)
    assert products.sum() == pytest.approx(slope, abs=tolerance)


@pytest.mark.parametrize("seed", range(30))
def test_threads_layouts_and_copies_give_the_same_bits(seed, tmp_path):
    rng = np.random.default_rng(seed)
    kind = pick(rng, [nn.optimizers.SGD, nn.optimizers.RMSprop, nn.optimizers.AdamW])
    extra = pick(rng, [{}, {"use_ema": True}, {"clipnorm": 0.5}, {"global_clipnorm": 0.5}])
    model, x, y = random_problem(rng, False, kind(1e-4, **extra))
    size = pick(rng, [1, 7, 32, 130, 999] if len(x) < 100 else [7, 32, 130, 999])
    model.fit(x, y, size, verbose=0)
    model.save(tmp_path / "net")
    twins = copy.deepcopy(model), pickle.loads(pickle.dumps(model)), schuss.load(tmp_path / "net")
    results = []
    for net, threads in zip((model, *twins), (1, 2, 3, 8), strict=True):
        net.threads, rows = threads, pick(rng, LAYOUTS)(x)
        history = net.fit(rows, y, size, epochs=2, verbose=0, validation_split=0.2).history
        with ThreadPoolExecutor(3) as pool:
            outputs = {each.tobytes() for each in pool.map(net.predict, [rows] * 3)}
        results.append((history, net.evaluate(rows, y), outputs))
    assert results[1:] == results[:1] * 3


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_a_forked_child_trains_as_its_parent_does():
    x = np.random.default_rng(0).normal(size=(2000, 100))
    model = nn.Sequential([nn.Dense(300, "relu"), nn.Dense(100)], seed=0, threads=2)
    model.compile("adam", "mse")

    def epoch():
        return model.fit(x, x, 128, verbose=0).history["loss"]

    epoch()
    context = multiprocessing.get_context("fork")
    losses = context.Queue()
    context.Process(target=lambda: losses.put(epoch()), daemon=True).start()
    assert losses.get(timeout=30) == epoch()
