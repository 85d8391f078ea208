"""Small training runs that Keras and Schuss build from the same lines.

Run this file where Keras is installed to record what Keras does, in keras_reference.npz:

    KERAS_BACKEND=jax python tests/nn/keras_reference.py

test_keras_reference.py then holds Schuss to that record without needing Keras.
"""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

RECORD = Path(__file__).with_suffix(".npz")
ROWS, INPUTS, OUTPUTS, TOKENS = 29, 5, 3, 11  # the last batch of 8 is short


@dataclass
class Case:
    """Anything that needs the library is a function of it."""

    optimizer: object = lambda k: k.optimizers.SGD(0.1)
    loss: object = "mse"
    hidden: object = lambda k: [k.layers.Dense(7, activation="tanh")]
    last: str | None = None
    target: str = "numbers"
    tokens: bool = False
    callbacks: object = lambda k: []
    fit: dict = field(default_factory=dict)


def optimizer(name, *arguments, **options):
    return Case(lambda k: getattr(k.optimizers, name)(*arguments, **options))


def scheduled(name, *arguments, **options):
    return Case(
        lambda k: k.optimizers.SGD(getattr(k.optimizers.schedules, name)(*arguments, **options))
    )


def loss(name, target, last=None, **options):
    return Case(loss=lambda k: getattr(k.losses, name)(**options), target=target, last=last)


def hidden(layers, **options):
    return Case(hidden=layers, **options)


def quantile_loss(k):
    if hasattr(k.losses, "Quantile"):
        return k.losses.Quantile(0.8)
    return lambda y, guess: k.ops.mean(k.ops.maximum(0.8 * (y - guess), 0.2 * (guess - y)), -1)


def residual(k, width):
    inner = [k.layers.LayerNormalization(), k.layers.Dense(9, "gelu"), k.layers.Dense(width)]
    if hasattr(k.layers, "Residual"):
        return k.layers.Residual(inner)
    x = k.Input((width,))
    return k.Model(x, x + k.Sequential(inner)(x))


def adam(k):
    return k.optimizers.Adam(0.02)


WEIGHTS = np.linspace(0, 3, ROWS, dtype=np.float32)
ACTIVATIONS = "linear relu leaky_relu sigmoid tanh softmax selu elu gelu silu softplus"
CASES = {
    "sgd": optimizer("SGD"),
    "sgd momentum": optimizer("SGD", 0.05, momentum=0.9),
    "sgd nesterov": optimizer("SGD", 0.05, momentum=0.9, nesterov=True),
    "sgd weight decay": optimizer("SGD", 0.05, weight_decay=0.3),
    "adagrad": optimizer("Adagrad", 0.1),
    "adadelta": optimizer("Adadelta", 1.0),
    "rmsprop": optimizer("RMSprop"),
    "rmsprop momentum": optimizer("RMSprop", 0.01, momentum=0.8),
    "adam": optimizer("Adam"),
    "adam settings": optimizer("Adam", 0.03, 0.8, 0.95, 1e-2),
    "adamw": optimizer("AdamW", 0.03),
    "adamw decay": optimizer("AdamW", 0.03, 0.5),
    "moving average": optimizer("SGD", 0.1, use_ema=True, ema_momentum=0.7),
    "clip value": optimizer("SGD", 0.1, clipvalue=0.05),
    "clip norm": optimizer("SGD", 0.1, clipnorm=0.2),
    "clip global norm": optimizer("Adam", 0.02, global_clipnorm=0.5),
    "exponential decay": scheduled("ExponentialDecay", 0.2, 3, 0.5),
    "staircase": scheduled("ExponentialDecay", 0.2, 3, 0.5, staircase=True),
    "inverse time": scheduled("InverseTimeDecay", 0.2, 3, 0.5),
    "piecewise": scheduled("PiecewiseConstantDecay", [2, 7], [0.2, 0.1, 0.01]),
    "polynomial": scheduled("PolynomialDecay", 0.2, 9, 0.01, 2.0),
    "polynomial cycle": scheduled("PolynomialDecay", 0.2, 4, 0.01, cycle=True),
    "cosine": scheduled("CosineDecay", 0.2, 9, 0.1),
    "cosine warm-up": scheduled("CosineDecay", 0.01, 6, warmup_target=0.2, warmup_steps=3),
    "absolute": loss("MeanAbsoluteError", "numbers"),
    "huber": loss("Huber", "numbers", delta=0.7),
    "hinge": loss("Hinge", "flags"),
    "squared hinge": loss("SquaredHinge", "flags"),
    "quantile": Case(loss=quantile_loss),
    "poisson": loss("Poisson", "counts", "exponential"),
    "poisson softplus": loss("Poisson", "counts", "softplus"),
    "binary": loss("BinaryCrossentropy", "flag", "sigmoid"),
    "binary logits": loss("BinaryCrossentropy", "flag", from_logits=True),
    "multi-label": loss("BinaryCrossentropy", "flags", "sigmoid"),
    "binary smoothing": loss("BinaryCrossentropy", "flags", "sigmoid", label_smoothing=0.2),
    "categorical": loss("CategoricalCrossentropy", "one-hot", "softmax"),
    "categorical logits": loss("CategoricalCrossentropy", "one-hot", from_logits=True),
    "smoothing": loss("CategoricalCrossentropy", "one-hot", "softmax", label_smoothing=0.2),
    "sparse": loss("SparseCategoricalCrossentropy", "classes", "softmax"),
    "sparse logits": loss("SparseCategoricalCrossentropy", "classes", from_logits=True),
    "squared error of sigmoid": Case(target="flags", last="sigmoid"),
    "squared error of softmax": Case(target="one-hot", last="softmax"),
    "sample weights": Case(fit={"sample_weight": WEIGHTS}),
    "class weights": Case(
        loss="sparse_categorical_crossentropy",
        target="classes",
        last="softmax",
        fit={"class_weight": {0: 0.5, 1: 3.0, 2: 1.0}},
    ),
    "binary class weights": Case(
        loss="binary_crossentropy",
        target="flag",
        last="sigmoid",
        fit={"class_weight": {0: 1, 1: 4}},
    ),
    "one row a batch": Case(lambda k: k.optimizers.SGD(0.02), fit={"batch_size": 1}),
    "all rows a batch": Case(adam, fit={"batch_size": ROWS}),
    **{
        f"activation {name}": hidden(lambda k, name=name: [k.layers.Dense(7, activation=name)])
        for name in ACTIVATIONS.split()
    },
    "no hidden layer": hidden(lambda k: []),
    "no bias": hidden(lambda k: [k.layers.Dense(7, "relu", use_bias=False)], optimizer=adam),
    "leaky layer": hidden(lambda k: [k.layers.Dense(7), k.layers.LeakyReLU(0.1)]),
    "dead units": hidden(lambda k: [k.layers.Dense(n, "relu") for n in (19, 2, 9)], optimizer=adam),
    "batch normalization": hidden(
        lambda k: [
            k.layers.Dense(7),
            k.layers.BatchNormalization(momentum=0.8),
            k.layers.Activation("relu"),
        ]
    ),
    "batch normalization first": hidden(lambda k: [k.layers.BatchNormalization()], optimizer=adam),
    "layer normalization": hidden(
        lambda k: [k.layers.Dense(7, "tanh"), k.layers.LayerNormalization()], optimizer=adam
    ),
    "embedding": hidden(lambda k: [k.layers.Embedding(TOKENS, 2), k.layers.Flatten()], tokens=True),
    "embedding adam": hidden(
        lambda k: [k.layers.Embedding(4 * TOKENS, 2), k.layers.Flatten()],
        tokens=True,
        optimizer=adam,
    ),
    "penalties": hidden(
        lambda k: [
            k.layers.Dense(7, "tanh", kernel_regularizer=k.regularizers.L1L2(0.01, 0.03)),
            k.layers.Dense(4, "relu", kernel_regularizer="l2", bias_regularizer="l1"),
        ]
    ),
    "penalty and clipping": hidden(
        lambda k: [k.layers.Dense(7, "tanh", kernel_regularizer=k.regularizers.L2(0.3))],
        optimizer=lambda k: k.optimizers.SGD(0.1, global_clipnorm=0.5),
    ),
    "residual": hidden(lambda k: [residual(k, INPUTS), k.layers.Dense(6, "relu"), residual(k, 6)]),
    "rescaling": hidden(lambda k: [k.layers.Rescaling(0.5, 0.2), k.layers.Dense(7, "relu")]),
    "frozen normalization": hidden(
        lambda k: [k.layers.Dense(7, "tanh"), k.layers.BatchNormalization(trainable=False)]
    ),
    "frozen layer": hidden(lambda k: [k.layers.Dense(7, "tanh", trainable=False)], optimizer=adam),
    "rate by epoch": Case(
        callbacks=lambda k: [k.callbacks.LearningRateScheduler(lambda epoch, rate: rate / 2)]
    ),
    "rate on plateau": Case(
        callbacks=lambda k: [
            k.callbacks.ReduceLROnPlateau("loss", 0.5, 2, min_delta=9, cooldown=2)
        ],
        fit={"epochs": 9},
    ),
    "early stopping": Case(
        callbacks=lambda k: [k.callbacks.EarlyStopping("loss", 0.1, 2, restore_best_weights=True)],
        fit={"epochs": 30},
    ),
}


def make_data(case):
    rng = np.random.RandomState(0)  # its stream is the same in every NumPy
    x = rng.randn(ROWS, INPUTS).astype(np.float32)
    numbers = (x @ rng.randn(INPUTS, OUTPUTS) / 2 + rng.randn(ROWS, OUTPUTS) / 4).astype(np.float32)
    targets = {
        "numbers": numbers,
        "counts": np.round(np.abs(numbers)),
        "flag": (numbers[:, :1] > 0).astype(np.float32),
        "flags": (numbers > 0).astype(np.float32),
        "classes": numbers.argmax(axis=1),
        "one-hot": np.eye(OUTPUTS, dtype=np.float32)[numbers.argmax(axis=1)],
    }
    return rng.randint(TOKENS, size=x.shape) if case.tokens else x, targets[case.target]


def trajectory(k, case):
    """Each epoch's loss, then the loss of `evaluate`, some predictions and every final weight."""
    x, y = make_data(case)
    last = k.layers.Dense(1 if case.target == "flag" else OUTPUTS, activation=case.last)
    model = k.Sequential([k.Input((INPUTS,)), *case.hidden(k), last])
    rng = np.random.RandomState(1)
    model.set_weights(
        [rng.uniform(-0.6 if w.ndim > 1 else 0.1, 0.6, w.shape) for w in model.get_weights()]
    )
    model.compile(case.optimizer(k), case.loss(k) if callable(case.loss) else case.loss)
    options = {"batch_size": 8, "epochs": 3, "shuffle": False, "verbose": 0} | case.fit
    losses = model.fit(x, y, callbacks=case.callbacks(k), **options).history["loss"]
    parts = [losses, model.evaluate(x, y, verbose=0), model.predict(x[:2], verbose=0)]
    return np.concatenate([np.ravel(part) for part in parts + model.get_weights()], dtype="f4")


if __name__ == "__main__":
    import keras

    np.savez_compressed(RECORD, **{name: trajectory(keras, case) for name, case in CASES.items()})
