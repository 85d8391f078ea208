"""Bare networks: every layer and activation."""

import numpy as np
import pytest

from schuss import SchussError, nn
from schuss.encoded import Encoded, SparseRows
from schuss.engine.activations import ACTIVATIONS, SOFTMAX
from schuss.export import networks, to_onnx
from schuss.nn import layers

NAMES = [each.name for each in (*ACTIVATIONS, SOFTMAX)]


def shaken(network, rng):
    """With no weight at its starting value, so that each one shows in the output."""
    named = network.named_weights()
    network.set_weights(
        [
            rng.uniform(0.5, 2, w.shape) if "variance" in name else w + rng.normal(0, 0.2, w.shape)
            for name, w in named.items()
        ]
    )
    return network


def random_layer(rng, width, depth=0):
    """A layer, and the width of its output."""
    activation = str(rng.choice([name for name in NAMES if name != "exponential"]))
    if rng.random() < 0.35:
        units = int(rng.integers(2, 20))
        return layers.Dense(units, activation, use_bias=bool(rng.integers(2))), units
    flags = {"center": bool(rng.integers(2)), "scale": bool(rng.integers(2))}
    makers = [
        lambda: layers.Activation(activation),
        lambda: layers.LeakyReLU(0.1),
        lambda: layers.ReLU(negative_slope=0.25),
        lambda: layers.ELU(0.7),
        layers.Softmax,
        layers.Scale,
        layers.Flatten,
        lambda: layers.Dropout(0.3),
        lambda: layers.Rescaling(rng.uniform(0.5, 2, width), rng.normal()),
        lambda: layers.Normalization(mean=rng.normal(size=width), variance=np.full(width, 2)),
        lambda: layers.LayerNormalization(epsilon=0.05, **flags),
        lambda: layers.BatchNormalization(**flags),
        lambda: layers.Residual([random_layer(rng, width, depth + 1)[0], layers.Dense(width)]),
    ]
    return makers[rng.integers(len(makers) - (depth > 0))](), width


def random_stack(rng, width):
    stack = []
    for _ in range(rng.integers(1, 7)):
        layer, width = random_layer(rng, width)
        stack.append(layer)
    return stack


def assert_same(exported, network, feed, x):
    (output,) = exported(network).session.run(["output"], feed)
    np.testing.assert_allclose(output, network.predict(x, threads=1), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("traced", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_each_activation(name, traced, exported, monkeypatch):
    if traced:  # as a new activation would be, for which ONNX has no operator
        monkeypatch.setattr(networks, "OPERATORS", {})
    x = np.r_[np.linspace(-8, 8, 194), -80, -30, -1e-4, 0, 30, 80].astype(np.float32).reshape(-1, 4)
    assert_same(exported, nn.Sequential([layers.Input(4), layers.Activation(name)]), {"x": x}, x)


@pytest.mark.parametrize("seed", range(40))
def test_random_stacks(seed, exported):
    rng = np.random.default_rng(seed)
    first = [layers.Input((2, 3)), layers.Reshape((3, 2)), layers.Flatten()]
    network = shaken(nn.Sequential([*first, *random_stack(rng, 6)], seed=seed), rng)
    x = rng.normal(size=(50, 2, 3)).astype(np.float32)
    assert_same(exported, network, {"x": x}, x)


@pytest.mark.parametrize("seed", range(20))
def test_random_stacks_on_columns(seed, exported):
    rng = np.random.default_rng(seed)
    edges = [np.sort(rng.normal(size=rng.integers(2, 12))) for _ in range(2)]
    readers = [
        layers.PiecewiseLinear(edges, [2, 0]),
        layers.OneHot(4),
        layers.OneHot(3, mask_zero=True),
        layers.Embedding(5, 2),
        layers.Embedding(7, 2),
        layers.Embedding(6, 3),
        layers.Bag(4, 2),
        layers.Bag(3, 1),
    ]
    readers = [readers[at] for at in rng.permutation(len(readers))]
    network = nn.Sequential([layers.Columns(3, readers)], seed=seed)
    for layer in random_stack(rng, network.output_shape[1]):
        network.add(layer)
    coded = [each for each in readers if each.source == "codes"]
    levels = [getattr(each, "levels", None) or each.input_dim for each in coded]
    numbers = rng.normal(0, 2, (60, 3)).astype(np.float32)
    numbers[: len(edges[0]), 2] = edges[0]
    codes, bags = rng.integers(levels, size=(60, 5)), rng.poisson(0.7, (60, 7)).astype(np.float32)
    sparse = SparseRows(np.arange(61) * 7, np.tile(np.arange(7, dtype="i4"), 60), bags.ravel(), 7)
    encoded = Encoded(numbers, codes.astype(np.int32), tuple(levels), sparse)
    feed = {"numbers": numbers, "codes": codes, "bags": bags}
    assert_same(exported, shaken(network, rng), feed, encoded)


def test_an_embedding_reads_whole_numbers_and_refuses_those_out_of_range(exported):
    network = nn.Sequential([layers.Embedding(9, 4, input_length=3)], seed=0)
    x = np.array([[0, 8, 3], [1, 1, 2]])
    assert_same(exported, network, {"x": x}, x)
    with pytest.raises(Exception, match="a code is out of range"):
        exported(network).session.run(None, {"x": -x})


def test_a_network_with_no_weights_yet_is_refused():
    with pytest.raises(SchussError, match="no weights yet"):
        to_onnx(nn.Sequential([layers.Dense(2)]))
    with pytest.raises(SchussError, match="Only a Model or a Sequential"):
        to_onnx("model.schuss")
