"""The engine's losses and gradients against a plain float64 network and its finite differences."""

import numpy as np
import pytest
from scipy import special

from schuss import nn
from schuss.encoded import Encoded, SparseRows

FUNCTIONS = {
    "linear": lambda z: z,
    "relu": lambda z: np.maximum(z, 0),
    "tanh": np.tanh,
    "sigmoid": special.expit,
    "gelu": lambda z: z * special.ndtr(z),
    "softmax": lambda z: special.softmax(z, axis=1),
}


def standardised(x, axis):
    return (x - x.mean(axis, keepdims=True)) / np.sqrt(x.var(axis, keepdims=True) + 1e-3)


def columns_twin(layer, rows, weights):
    parts, codes, first_token = [rows.dense], iter(rows.codes.T), 0
    for part in layer.layers:
        if isinstance(part, nn.OneHot):
            parts.append(np.eye(part.levels)[next(codes)][:, int(part.mask_zero) :])
        elif isinstance(part, nn.Bag):
            counts = np.zeros((len(rows), rows.sparse.width))
            owners = np.repeat(np.arange(len(rows)), np.diff(rows.sparse.starts))
            np.add.at(counts, (owners, rows.sparse.columns), rows.sparse.values)
            parts.append(counts[:, first_token : first_token + part.input_dim] @ next(weights))
            first_token += part.input_dim
        elif isinstance(part, nn.Embedding):
            parts.append(next(weights)[next(codes)])
        else:
            rises = next(weights)
            for column, edges in part.edges.items():
                own, rises = np.split(rises, [len(edges) - 1])
                parts.append(
                    np.clip((rows.dense[:, [column]] - edges[:-1]) / np.diff(edges), 0, 1) @ own
                )
    return np.hstack(parts)


def twin(layers, x, weights):
    for layer in layers:
        if isinstance(layer, nn.Columns):
            x = columns_twin(layer, x, weights)
        elif isinstance(layer, nn.Residual):
            x = x + twin(layer.layers, x, weights)
        elif isinstance(layer, nn.Scale):
            x = x * next(weights)
        elif isinstance(layer, nn.LayerNormalization):
            x = standardised(x, 1) * next(weights) + next(weights)
        elif isinstance(layer, nn.BatchNormalization):
            x = standardised(x, 0) * next(weights) + next(weights)
            next(weights), next(weights)
        else:
            x = x @ next(weights) + next(weights) if isinstance(layer, nn.Dense) else x
            x = FUNCTIONS[layer.activation.__name__](x)
    return x


def check_gradients(layers, x, threads, rng):
    """One step of SGD at rate 1 moves each weight by its gradient."""
    net = nn.Sequential(layers, seed=0, threads=threads)
    net.build((None, getattr(x, "dense", x).shape[1]))
    net.set_weights([w + rng.normal(0, 0.05, w.shape) for w in net.get_weights()])
    before = [w.astype(float) for w in net.get_weights()]
    y = rng.normal(size=(len(x), net.output_shape[1]))

    def loss(weights):
        return np.mean((twin(net.layers, x, iter(weights)) - y) ** 2)

    net.compile(nn.optimizers.SGD(1.0), "mse")
    assert net.train_on_batch(x, y) == pytest.approx(loss(before), rel=1e-5)
    for position, (name, after) in enumerate(net.named_weights().items()):
        if "moving" in name:
            continue
        gradient = before[position] - after
        for direction in rng.normal(size=(2, *after.shape)):
            up, down = (
                [w + h * direction if i == position else w for i, w in enumerate(before)]
                for h in (1e-8, -1e-8)
            )
            expected = (loss(up) - loss(down)) / 2e-8
            tolerance = 1e-4 * np.linalg.norm(gradient) + 3e-7 * after.size**0.5
            assert np.vdot(gradient, direction) == pytest.approx(expected, abs=tolerance), name


@pytest.mark.parametrize("seed", range(40))
def test_dense_networks_of_any_shape(seed):
    rng = np.random.default_rng(seed)
    sizes = [1, 2, 4, 5, 15, 16, 17, 33, 63, 64, 65, 100, 129, 200, 321]
    inputs, *widths = rng.choice(sizes, rng.integers(2, 6)).tolist()
    rows = int(rng.choice([1, 2, 3, 5, 7, 9, 32, 65, 130, 515, 1100]))
    x = rng.normal(size=(rows, inputs)) * (rng.random((rows, inputs)) < rng.choice([0.1, 1]))
    layers = [
        nn.Dense(width, str(rng.choice(["relu", "relu", "tanh", "gelu", "linear"])))
        for width in widths
    ]
    check_gradients(layers, x, int(rng.choice([1, 2, 3])), rng)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(("width", "rows"), [(7, 5), (150, 37), (300, 600)])
def test_normalisation_softmax_and_residual_blocks(width, rows, threads):
    rng = np.random.default_rng(width)
    inner = [nn.LayerNormalization(), nn.Dense(width + 3, "relu"), nn.Dense(width)]
    layers = [
        nn.Scale(),
        nn.Dense(width),
        nn.BatchNormalization(),
        nn.Activation("sigmoid"),
        nn.Residual([nn.Residual(inner), nn.Activation("tanh")]),
        nn.Dense(width, "softmax"),
        nn.Dense(width),
    ]
    check_gradients(layers, rng.normal(size=(rows, 70)), threads, rng)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("rows", [1, 45, 700])
def test_every_kind_of_column(rows, threads):
    rng = np.random.default_rng(rows)
    starts = np.cumsum([0, *rng.integers(0, 6, rows)])
    bags = SparseRows(starts, rng.integers(0, 30, starts[-1]), rng.random(starts[-1]), 30)
    levels = (5, 40, 90, 3)
    encoded = Encoded(rng.normal(size=(rows, 3)), rng.integers(0, levels, (rows, 4)), levels, bags)
    columns = [
        nn.PiecewiseLinear([np.linspace(-1, 1, 40), [-0.5, 2]], columns=[2, 0]),
        nn.OneHot(5),
        nn.Embedding(40, 7),
        nn.Bag(10, 3),
        nn.OneHot(90, mask_zero=True),
        nn.Embedding(3, 1),
        nn.Bag(20, 17),
    ]
    layers = [nn.Columns(3, columns), nn.Dense(260, "relu"), nn.Dense(2)]
    check_gradients(layers, encoded, threads, rng)


@pytest.mark.parametrize("activation", ["relu", "tanh", "linear"])
def test_dropout_uses_one_mask_forward_and_backward(activation):
    """With one row of ones and an identity kernel, the loss and the step both show the mask."""
    width = 150
    net = nn.Sequential([nn.Input(width), nn.Dense(width, activation), nn.Dropout(0.3)], seed=1)
    net.set_weights([np.eye(width), np.zeros(width)])
    net.compile(nn.optimizers.SGD(1.0), "mse")
    loss = net.train_on_batch(np.ones((1, width)), np.zeros((1, width)))
    step = -net.get_weights()[1]
    output, slope = (np.tanh(1), 1 - np.tanh(1) ** 2) if activation == "tanh" else (1, 1)
    kept = step != 0
    assert 0.55 < kept.mean() < 0.85
    assert loss == pytest.approx(kept.mean() * (output / 0.7) ** 2, rel=1e-5)
    np.testing.assert_allclose(step[kept], 2 * output * slope / 0.7**2 / width, rtol=1e-5)


@pytest.mark.parametrize("layout", ["fortran", "strided", "reversed", "uint8", "int64", "float16"])
def test_any_array_gives_the_outputs_of_its_values(layout):
    values = np.random.default_rng(0).integers(0, 200, (70, 37)).astype(np.float32)
    given = {
        "fortran": np.asfortranarray(values, dtype=float),
        "strided": np.repeat(values, 2, axis=1)[:, ::2],
        "reversed": values[::-1].copy()[::-1],
    }.get(layout)
    net = nn.Sequential([nn.Input(37), nn.Dense(20, "relu"), nn.Dense(3)], seed=0)
    given = values.astype(layout) if given is None else given
    np.testing.assert_array_equal(net.predict(given), net.predict(values))
