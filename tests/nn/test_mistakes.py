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


def test_predict_refuses_nan():
    with pytest.raises(SchussError, match="row 41"):
        network().predict(changed(X, (41, 2), np.nan))


@pytest.mark.parametrize("code", [10, -1, 2**32 + 1, 1.5, np.nan])
def test_codes_outside_an_embedding_never_reach_compiled_code(code):
    model = nn.Sequential([nn.Input((2,)), nn.Embedding(10, 3), nn.Flatten(), nn.Dense(1)])
    model.compile("sgd", "mse")
    codes = changed(np.ones((5, 2)), (3, 1), code)
    for call in (lambda: model.predict(codes), lambda: model.fit(codes, np.ones(5), verbose=0)):
        with pytest.raises(SchussError, match=r"(?i)row 3"):
            call()


@pytest.mark.parametrize("method", ["fit", "train_on_batch"])
def test_divergence_names_the_rate_and_leaves_finite_weights(method):
    model = network(1, None, "mse", optimizer=nn.optimizers.SGD(50.0))
    with pytest.raises(SchussError, match=r"diverged.*learning rate \(50\)"):
        for _ in range(50):
            getattr(model, method)(X, 100 * X[:, 0])
    assert all(np.isfinite(weights).all() for weights in model.get_weights())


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
