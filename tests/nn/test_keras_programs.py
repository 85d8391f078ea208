"""Programs as people write them for Keras, with only the import changed."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets, metrics
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_class_weight

from schuss import SchussError
from schuss import nn as keras
from schuss.nn import backend, layers, regularizers
from schuss.nn.callbacks import EarlyStopping, ModelCheckpoint, ReduceLROnPlateau
from schuss.nn.data import Dataset
from schuss.nn.models import Sequential, load_model
from schuss.nn.utils import to_categorical


@pytest.fixture(autouse=True)
def fresh_session(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    backend.clear_session()
    keras.utils.set_random_seed(0)


def test_an_imbalanced_classifier():
    x, y = datasets.load_breast_cancer(return_X_y=True)
    x_train, x_test, y_train, y_test = train_test_split(
        StandardScaler().fit_transform(x), y, random_state=0
    )
    weights = compute_class_weight("balanced", classes=np.unique(y), y=y_train)

    model = Sequential()
    model.add(layers.Dense(32, input_dim=30, kernel_regularizer=regularizers.l2(1e-3)))
    model.add(layers.BatchNormalization())
    model.add(layers.Activation("swish"))
    model.add(layers.Dropout(0.3))
    model.add(layers.Dense(1, activation="sigmoid", bias_initializer=None))
    model.compile(
        optimizer=keras.optimizers.Adam(learning_rate=1e-2),
        loss=keras.losses.binary_crossentropy,
        metrics=[
            keras.metrics.binary_accuracy,
            keras.metrics.Precision(0.5, None, None, "precision"),
            keras.metrics.AUC(name="prc", curve="PR"),
        ],
    )
    history = model.fit(
        x_train,
        y_train,
        epochs=30,
        validation_split=0.2,
        class_weight=dict(enumerate(weights)),
        callbacks=[
            EarlyStopping(monitor="val_binary_accuracy", patience=5, restore_best_weights=True),
            ReduceLROnPlateau(factor=0.5, patience=2, min_lr=1e-5),
            ModelCheckpoint("best.keras", monitor="val_prc", mode="max", save_best_only=True),
        ],
        verbose=2,
    )
    assert len(pd.DataFrame(history.history)) == len(history.epoch) < 30

    best = load_model("best.keras")
    scores = dict(zip(best.metrics_names, best.evaluate(x_test, y_test, verbose=0), strict=True))
    predicted = (best.predict(x_test) > 0.5).astype("int32")
    assert scores["binary_accuracy"] == metrics.accuracy_score(y_test, predicted) > 0.93
    assert scores["precision"] == metrics.precision_score(y_test, predicted)


def test_a_regression_on_a_data_frame():
    x, y = datasets.load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    normalizer = layers.Normalization(axis=-1)
    normalizer.adapt(np.array(x))
    model = keras.Sequential([normalizer, layers.Dense(32, activation="relu"), layers.Dense(1)])
    rate = keras.optimizers.schedules.ExponentialDecay(0.05, decay_steps=200, decay_rate=0.5)
    model.compile(
        loss="mean_absolute_error",
        optimizer=keras.optimizers.RMSprop(rate),
        metrics=["mse", keras.losses.Huber(), keras.losses.MeanAbsoluteError()],
    )
    stopping = EarlyStopping("val_huber_loss", patience=20)
    model.fit(x, y, validation_split=0.2, verbose=0, epochs=60, callbacks=[stopping])
    keras.models.save_model(model, "model.keras")

    reloaded = keras.saving.load_model("model.keras")
    scores, predicted = reloaded.evaluate(x, y, return_dict=True), reloaded.predict(x).flatten()
    assert list(scores) == ["loss", "mse", "huber_loss", "mean_absolute_error"]
    assert scores["loss"] == pytest.approx(metrics.mean_absolute_error(y, predicted), rel=1e-5)
    assert metrics.r2_score(y, predicted) > 0.45


def test_images_from_a_dataset_and_then_a_new_head_by_hand():
    digits = datasets.load_digits()
    x, y = digits.images.astype("float32") / 16, to_categorical(digits.target, 10)
    rows = Dataset.from_tensor_slices((x, y)).cache().shuffle(len(x)).batch(64)
    model = keras.Sequential(
        [
            keras.Input(shape=(8, 8)),
            layers.Flatten(),
            layers.Dense(64, activation="relu", kernel_initializer="he_normal", name="hidden"),
            layers.Dense(10),
        ]
    )
    loss = keras.losses.CategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.SGD(0.1, momentum=0.9), loss, metrics=["acc"])
    model.fit(rows.prefetch(keras.data.AUTOTUNE), epochs=5)
    chances = keras.Sequential([model, layers.Softmax(axis=-1)]).predict_on_batch(x)
    is_right = keras.metrics.categorical_accuracy(y, chances)
    assert np.array_equal(is_right, chances.argmax(axis=1) == digits.target)
    assert model.test_on_batch(x, y)[1] == pytest.approx(is_right.mean())
    assert is_right.mean() > 0.93

    hidden, is_zero = model.get_layer("hidden"), digits.target == 0
    hidden.trainable, before = False, hidden.get_weights()
    model.pop()
    model.add(layers.Dense(1, activation="sigmoid"))
    model.compile(keras.optimizers.Adam(0.05), "binary_crossentropy", metrics=["accuracy"])
    for _ in range(40):
        model.reset_metrics()
        _, accuracy = model.train_on_batch(x, is_zero)
    assert accuracy > 0.98
    np.testing.assert_equal(model.non_trainable_weights, before)
    assert (len(hidden.trainable_weights), len(model.trainable_weights)) == (0, 2)
    assert model.get_layer(index=1) is hidden


def test_an_autoencoder_scores_each_row():
    x = np.random.default_rng(0).normal(size=(50, 6))
    encoder = keras.Sequential([layers.Dense(2, input_shape=[6])])
    decoder = keras.Sequential([layers.Dense(6, input_shape=[2])])
    autoencoder = keras.Sequential([encoder, decoder])
    autoencoder.compile("adam", keras.losses.mae)
    autoencoder.fit(x, x, verbose=0)
    rebuilt = autoencoder.predict(x)
    np.testing.assert_allclose(keras.losses.mae(rebuilt, x), np.abs(rebuilt - x).mean(axis=1))
    assert keras.metrics.mse(x[0], rebuilt[0]) == pytest.approx(np.mean((x - rebuilt)[0] ** 2))
    # Each half calls its layer "dense".
    assert autoencoder.get_layer("dense_1") is decoder.get_layer("dense")
    assert len(autoencoder.named_weights()) == 4


def test_to_categorical():
    assert to_categorical([[2], [0]]).tolist() == [[0, 0, 1], [1, 0, 0]]
    assert to_categorical(1, num_classes=3).tolist() == [0, 1, 0]
    with pytest.raises(SchussError, match="from 0 to 1"):
        to_categorical([0, 2], 2)


@pytest.mark.parametrize(
    ("asked", "message"),
    [({"name": "dens"}, "Did you mean 'dense'"), ({"index": 1}, "has 1"), ({}, "name or an index")],
)
def test_a_layer_that_is_not_there_is_named(asked, message):
    with pytest.raises(SchussError, match=message):
        keras.Sequential([layers.Dense(1)]).get_layer(**asked)
