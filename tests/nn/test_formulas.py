"""Activations and losses on arrays."""

import numpy as np
import pytest
from scipy import special, stats
from sklearn import metrics

from schuss import nn

Z = np.linspace(-6, 6, 24).reshape(8, 3)
STEP = 1e-6
ACTIVATIONS = {
    "linear": Z,
    "relu": Z.clip(0),
    "leaky_relu": np.maximum(Z, 0.2 * Z),
    "sigmoid": special.expit(Z),
    "tanh": np.tanh(Z),
    "softmax": special.softmax(Z, axis=1),
    "elu": np.where(Z > 0, Z, np.expm1(Z)),
    "selu": 1.05070098 * np.where(Z > 0, Z, 1.67326324 * np.expm1(Z)),
    "gelu": Z * stats.norm.cdf(Z),
    "silu": Z * special.expit(Z),
    "softplus": np.logaddexp(0, Z),
    "exponential": np.exp(Z),
}
NUMBERS = np.random.default_rng(0).normal(size=Z.shape)
CLASSES, FLAGS = NUMBERS.argmax(axis=1), NUMBERS > 0
NUDGE = np.array([STEP, 0, 0])


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations_and_their_derivatives(name):
    activation = nn.activations.get(name)
    np.testing.assert_allclose(activation(Z), ACTIVATIONS[name], atol=1e-6)
    slope = (activation(Z + NUDGE) - activation(Z - NUDGE))[:, 0] / (2 * STEP)
    np.testing.assert_allclose(activation.derivative(Z)[:, 0], slope, atol=1e-5)
    np.testing.assert_allclose(nn.Activation(name)(Z), ACTIVATIONS[name], rtol=1e-5, atol=2e-6)


@pytest.mark.parametrize(
    ("loss", "truth", "expected", "terms_averaged"),
    [
        (nn.losses.MeanSquaredError(), NUMBERS, metrics.mean_squared_error(NUMBERS, Z), 3),
        (nn.losses.MeanAbsoluteError(), NUMBERS, metrics.mean_absolute_error(NUMBERS, Z), 3),
        (nn.losses.Huber(1.5), NUMBERS, special.huber(1.5, Z - NUMBERS).mean(), 3),
        (nn.losses.Quantile(0.9), NUMBERS, metrics.mean_pinball_loss(NUMBERS, Z, alpha=0.9), 3),
        (
            nn.losses.BinaryCrossentropy(from_logits=True),
            FLAGS,
            metrics.log_loss(FLAGS.ravel(), special.expit(Z).ravel()),
            3,
        ),
        (
            nn.losses.SparseCategoricalCrossentropy(from_logits=True),
            CLASSES,
            metrics.log_loss(CLASSES, special.softmax(Z, axis=1)),
            1,
        ),
    ],
)
def test_losses_and_their_derivatives(loss, truth, expected, terms_averaged):
    assert loss(truth, Z) == pytest.approx(expected)
    slope = (loss.by_row(truth, Z + NUDGE) - loss.by_row(truth, Z - NUDGE)) / (2 * STEP)
    np.testing.assert_allclose(loss.derivative(truth, Z)[:, 0], terms_averaged * slope, atol=1e-6)


@pytest.mark.parametrize(
    ("kernel", "last", "loss"),
    [
        ([[-500]], "sigmoid", "binary_crossentropy"),
        ([[500, 0]], "softmax", "sparse_categorical_crossentropy"),
    ],
)
def test_cross_entropy_is_exact_and_still_learns_where_probabilities_underflow(kernel, last, loss):
    model = nn.Sequential([nn.Dense(len(kernel[0]), last, use_bias=False, input_shape=(1,))])
    model.set_weights([kernel])
    model.compile(nn.optimizers.SGD(1.0), loss)
    assert model.train_on_batch([[1.0]], [1]) == pytest.approx(500)
    assert model.evaluate([[1.0]], [1]) == pytest.approx(500 - len(kernel[0]))
