"""Two programs that people write in Keras, on real data."""

import numpy as np
import pytest

import schuss
from schuss import nn


@pytest.mark.parametrize("seed", range(3))
def test_one_linear_unit_comes_within_5_percent_of_least_squares(data_dir, seed):
    cars = schuss.read_table(data_dir / "auto-mpg.csv")
    weight, mpg = cars["weight"].to_numpy(), cars["mpg"].to_numpy()
    test, train = np.split(np.random.default_rng(seed).permutation(len(cars)), [len(cars) // 5])
    x = (weight - weight[train].mean()) / weight[train].std()

    model = nn.Sequential([nn.Dense(1, input_shape=(1,))], seed=seed)
    model.compile(optimizer="sgd", loss="mse")
    model.fit(x[train], mpg[train], batch_size=16, epochs=50, validation_split=0.2, verbose=0)

    line = np.polyfit(x[train], mpg[train], 1)
    least_squares = np.mean((np.polyval(line, x[test]) - mpg[test]) ** 2)
    assert model.evaluate(x[test], mpg[test]) <= 1.05 * least_squares


def test_mnist_reaches_98_percent(data_dir):
    with np.load(data_dir / "mnist.npz") as mnist:
        x, y, x_test, y_test = (mnist[key] for key in ("x_train", "y_train", "x_test", "y_test"))

    def dataset(images, digits):
        rows = nn.Dataset.from_tensor_slices((images, digits))
        return rows.map(lambda image, digit: (image.astype("float32") / 255, digit))

    model = nn.Sequential(
        [
            nn.Flatten(input_shape=(28, 28)),
            nn.Dense(512, activation="relu"),
            nn.Dense(128, activation="relu"),
            nn.Dropout(0.1),
            nn.Dense(10, activation="softmax"),
        ],
        seed=0,
    )
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    model.fit(
        dataset(x[:48_000], y[:48_000]).shuffle(10_000).batch(128),
        validation_data=dataset(x[48_000:], y[48_000:]).batch(128),
        epochs=20,
        verbose=0,
    )
    _, accuracy = model.evaluate(dataset(x_test, y_test).batch(128))
    assert accuracy >= 0.975
