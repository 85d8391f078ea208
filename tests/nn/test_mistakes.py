"""What users get wrong, and what Keras gets silently wrong."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, roc_auc_score

from schuss import SchussError, nn

RNG = np.random.default_rng(0)
X = RNG.normal(size=(100, 4))
Y = X[:, :3].argmax(axis=1)
FLAG = (X[:, 0] > 0).astype(int)


def network(outputs=3, last="softmax", loss="sparse_categorical_crossentropy", **options):
    model = nn.Sequential([nn.Input((4,)), nn.Dense(8, "relu"), nn.Dense(outputs, last)], seed=0)
    model.compile(**{"optimizer": "adam", "loss": loss} | options)
    return model


def changed(array, place, value):
    array = array.astype(type(value))
    array[place] = value
    return array


BAD_DATA = [
    (X[:, :3], Y, r"\(4,\).*\(3,\)"),
    (X, Y[:99], r"100.*99|\(100, 4\), \(99,\)"),
    (X, np.eye(3)[Y], "categorical_crossentropy"),
    (X, changed(Y, 17, 3), "Row 17 .* 3.* 0 to 2"),
    (X, changed(Y, 17, -1), "Row 17 .* -1"),
    (X, changed(Y, 17, 0.5), r"Row 17 .* 0\.5"),
    (X, changed(Y, 17, np.nan), "nan.* row 17"),
    (X, np.array(["a", "b", "c"])[Y], "numbers"),
    (changed(X, (41, 2), np.nan), Y, "(?i)(?=.*nan)(?=.*row 41)(?=.*column 2)"),
    (changed(X, (41, 2), np.inf), Y, "(?=.*inf)(?=.*row 41)"),
    (changed(X, (41, 2), 1e300), Y, "row 41"),
    (X[:0], Y[:0], "rows"),
]


@pytest.mark.parametrize(("x", "y", "message"), BAD_DATA)
@pytest.mark.parametrize("method", ["fit", "evaluate", "train_on_batch", "dataset"])
def test_bad_data_is_named_and_does_no_damage(method, x, y, message):
    model = network()
    with pytest.raises(SchussError, match=message):
        if method == "dataset":
            model.fit(nn.Dataset.from_tensor_slices((x, y)).shuffle(9).batch(8), verbose=0)
        else:
            getattr(model, method)(x, y)
    assert np.isfinite(model.predict(X)).all()


def test_bad_validation_data_is_found_before_training():
    model = network()
    with pytest.raises(SchussError, match=r"validation data.*Row 17"):
        model.fit(X, Y, validation_data=(X, changed(Y, 17, 3)))
    assert model.optimizer.iterations == 0


def test_normalization_refuses_a_column_that_float32_would_blur():
    with pytest.raises(SchussError, match="Column 1"):
        nn.Normalization().adapt(np.column_stack([X[:, 0], 1.7e9 + np.arange(100)]))


def test_keras_code_that_the_engine_cannot_run_is_explained():
    with pytest.raises(SchussError, match="functional API"):
        nn.Dense(3)(nn.Input((4,)))
    with pytest.raises(SchussError, match="cannot run"):
        network(loss=lambda y_true, y_pred: y_true - y_pred)


@pytest.mark.parametrize("x", [changed(X, (41, 2), np.nan), np.ma.masked_equal(X, X[41, 2])])
def test_predict_refuses_gaps(x):
    with pytest.raises(SchussError, match="row 41"):
        network().predict(x)


@pytest.mark.parametrize("code", [10, -1, 2**32 + 1, 1.5, np.nan])
def test_codes_outside_an_embedding_never_reach_compiled_code(code):
    model = nn.Sequential([nn.Input((2,)), nn.Embedding(10, 3), nn.Flatten(), nn.Dense(1)])
    model.compile("sgd", "mse")
    codes = changed(np.ones((5, 2)), (3, 1), code)
    for call in (lambda: model.predict(codes), lambda: model.fit(codes, np.ones(5), verbose=0)):
        with pytest.raises(SchussError, match=r"(?i)row 3"):
            call()


def test_a_fit_that_diverges_names_the_rate_and_puts_the_weights_back():
    model = network(1, None, "mse", optimizer=nn.optimizers.SGD(50.0))
    before = model.predict(X)
    with pytest.raises(SchussError, match=r"diverged.*learning rate \(50\)"):
        model.fit(X, 100 * X[:, 0], epochs=50)
    assert np.array_equal(model.predict(X), before)


@pytest.mark.parametrize("use", ["predict", "evaluate", "save", "train_on_batch"])
def test_weights_that_one_step_spoiled_are_never_used_and_can_be_replaced(use, tmp_path):
    model, twin = (
        network(1, "tanh", "mse", optimizer=nn.optimizers.SGD(rate, 0.9)) for rate in (1e38, 0.1)
    )
    assert np.isfinite(model.train_on_batch(X, np.full(100, 1e4)))
    arguments = {"predict": [X], "save": [tmp_path / "net"]}.get(use, [X, FLAG])
    with pytest.raises(SchussError, match="diverged"):
        getattr(model, use)(*arguments)
    model.set_weights(twin.get_weights())
    model.compile(nn.optimizers.SGD(0.1, 0.9), "mse")
    for _ in range(2):
        assert model.train_on_batch(X, FLAG) == twin.train_on_batch(X, FLAG)
    assert np.array_equal(model.predict(X), twin.predict(X))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.Dense(3, activaton="relu"), "Dense .*'activaton'.*'activation'"),
        (lambda: nn.BatchNormalization(gama_regularizer="l2"), "'gamma_regularizer'"),
        (lambda: nn.Flatten(inputshape=(2, 2)), "'input_shape'"),
        (lambda: nn.optimizers.AdamW(lr=0.1), "'lr'.*learning_rate.*clipnorm"),
        (lambda: nn.callbacks.EarlyStopping(patiense=2), "'patience'"),
        (lambda: nn.Sequential(sead=1), "'seed'"),
        (lambda: network().fit(X, Y, epoch=2), "fit .*'epochs'"),
        (lambda: network(metric=["accuracy"]), "'metrics'"),
    ],
)
def test_a_misspelt_keyword_is_answered_with_the_right_one(call, message):
    with pytest.raises(SchussError, match=message):
        call()


def test_validation_columns_are_matched_by_name_in_the_first_fit():
    frame, model = pd.DataFrame(X, columns=list("abcd")), network()
    history = model.fit(frame, Y, validation_data=(frame[list("dcba")], Y), verbose=0).history
    assert history["val_loss"] == [model.evaluate(X, Y)]


def test_a_metric_of_ones_own_can_negate_yes_or_no_targets():
    model = network(1, "sigmoid", "binary_crossentropy", metrics=[lambda y_true, y_pred: -y_true])
    assert model.evaluate(X, FLAG > 0)[1] == -FLAG.mean()


def test_normalization_can_be_adapted_after_it_joins_a_network_but_not_left_out():
    layer = nn.Normalization(input_shape=(4,))
    model = nn.Sequential([layer])
    with pytest.raises(SchussError, match="adapt"):
        model.predict(X)
    layer.adapt(X)
    np.testing.assert_allclose(model.predict(X), (X - X.mean(0)) / X.std(0), atol=1e-5)


def test_compiling_again_takes_up_a_layers_new_settings():
    model = nn.Sequential([nn.Scale(), nn.Dropout(0.5)])
    for rate in (0.5, 0.0):
        model.layers[1].rate = rate
        model.compile(nn.optimizers.SGD(0.0), "mse")
        assert (model.train_on_batch(X, X) > 0) == (rate > 0)


def test_a_frame_in_a_dataset_keeps_its_column_names():
    frame, model = pd.DataFrame(X, columns=list("abcd")), network()
    model.fit(nn.Dataset.from_tensor_slices((frame, Y)).shuffle(9).batch(8), verbose=0)
    assert np.array_equal(model.predict(frame[list("dcba")]), model.predict(X))


def test_an_endless_dataset_needs_steps_per_epoch():
    with pytest.raises(SchussError, match="steps_per_epoch"):
        network().fit(nn.Dataset.from_tensor_slices((X, Y)).batch(8).repeat())


@pytest.mark.parametrize("key", [3, "1", "Yes"])
def test_an_unknown_class_weight_is_refused(key):
    with pytest.raises(SchussError, match=f"{key!r}.*0 to 2"):
        network().fit(X, Y, class_weight={0: 1, key: 2})


def test_validation_split_of_sorted_rows_holds_each_class_in_proportion():
    def positives(y_true, y_pred):
        return y_true

    model = network(1, "sigmoid", "binary_crossentropy", metrics=[positives])
    history = model.fit(X, np.arange(100) >= 80, validation_split=0.2, verbose=0).history
    assert (history["positives"], history["val_positives"]) == ([0.2], [0.2])


def test_accuracy_of_raw_scores_is_decided_at_even_odds():
    model = network(1, None, nn.losses.BinaryCrossentropy(from_logits=True), metrics=["accuracy"])
    assert model.evaluate(X, FLAG)[1] == accuracy_score(FLAG, model.predict(X) > 0)


@pytest.mark.parametrize("batch_size", [7, 100])
def test_metrics_are_weighted_and_do_not_depend_on_the_batch(batch_size):
    model, weight = network(1, "sigmoid", "binary_crossentropy", metrics=["AUC"]), Y * 4.5 + 1
    _, auc = model.evaluate(X, FLAG, batch_size, sample_weight=weight)
    assert auc == pytest.approx(roc_auc_score(FLAG, model.predict(X), sample_weight=weight))


@pytest.mark.parametrize(
    ("outputs", "last", "loss", "message"),
    [
        (1, "softmax", "binary_crossentropy", "sigmoid"),
        (3, None, "sparse_categorical_crossentropy", "from_logits"),
        (1, "sigmoid", "categorical_crossentropy", "binary_crossentropy"),
        (3, None, "mse", "3 outputs"),
        (1, None, "poisson", "exponential"),
    ],
)
def test_a_loss_that_does_not_fit_the_last_layer_is_refused(outputs, last, loss, message):
    with pytest.raises(SchussError, match=message):
        network(outputs, last, loss).fit(X, FLAG)


def test_accuracy_is_refused_for_a_regression_on_shares():
    model = network(1, None, "mse", metrics=["accuracy"])
    assert model.evaluate(X, FLAG)[1] == accuracy_score(FLAG, model.predict(X) > 0.5)
    with pytest.raises(SchussError, match="regression"):
        model.evaluate(X, Y / 2)
