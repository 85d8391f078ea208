import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import metrics as reference

from schuss import SchussError
from schuss.nn import losses, metrics, registry

RNG = np.random.default_rng(0)
WEIGHT = RNG.uniform(0.1, 3, 200)
SCORES = RNG.normal(size=(200, 4))
CLASSES = (SCORES + RNG.normal(size=(200, 4))).argmax(axis=1)
FLAGS = (SCORES + RNG.normal(size=(200, 4)) > 0).astype(np.float32)


def cell(row, column):
    return lambda *pair, **weight: reference.confusion_matrix(*pair, **weight)[row, column]


@pytest.mark.parametrize("weight", [None, WEIGHT])
@pytest.mark.parametrize("logits", [False, True])
@pytest.mark.parametrize(
    ("name", "score", "decided"),
    [
        ("accuracy", reference.accuracy_score, True),
        ("Precision", reference.precision_score, True),
        ("recall", reference.recall_score, True),
        ("f1_score", reference.f1_score, True),
        ("TrueNegatives", cell(0, 0), True),
        ("false_positives", cell(0, 1), True),
        ("false_negatives", cell(1, 0), True),
        ("true_positives", cell(1, 1), True),
        ("AUC", reference.roc_auc_score, False),
        ("average_precision", reference.average_precision_score, False),
        ("binary_crossentropy", reference.log_loss, False),
    ],
)
def test_one_output_agrees_with_scikit_learn(name, score, decided, logits, weight):
    chances = expit(SCORES[:, 0])
    expected = score(FLAGS[:, 0], chances > 0.5 if decided else chances, sample_weight=weight)
    outputs = SCORES[:, :1] if logits else chances[:, None]
    assert metrics.get(name)(FLAGS[:, :1], outputs, weight, logits=logits) == pytest.approx(
        expected
    )


@pytest.mark.parametrize("truth", [CLASSES, np.eye(4)[CLASSES]])
@pytest.mark.parametrize("logits", [False, True])
def test_several_classes_agree_with_scikit_learn(truth, logits):
    chances = softmax(SCORES, axis=1)
    best, hot = chances.argmax(axis=1), np.eye(4)[CLASSES]
    weight = {"sample_weight": WEIGHT}
    for metric, expected in [
        ("acc", reference.accuracy_score(CLASSES, best, **weight)),
        ("log_loss", reference.log_loss(CLASSES, chances, **weight)),
        ("f1", reference.f1_score(CLASSES, best, average="macro", **weight)),
        (
            metrics.F1Score("weighted"),
            reference.f1_score(CLASSES, best, average="weighted", **weight),
        ),
        (metrics.F1Score("micro"), reference.f1_score(CLASSES, best, average="micro", **weight)),
        (metrics.AUC(multi_label=True), reference.roc_auc_score(hot, chances, **weight)),
        (metrics.AUC(), reference.roc_auc_score(hot, chances, average="micro", **weight)),
        (
            metrics.Recall(class_id=2),
            reference.recall_score(hot[:, 2], chances[:, 2] > 0.5, **weight),
        ),
        (
            metrics.TopKCategoricalAccuracy(2),
            reference.top_k_accuracy_score(CLASSES, chances, k=2, **weight),
        ),
    ]:
        got = metrics.get(metric)(truth, SCORES if logits else chances, WEIGHT, logits=logits)
        assert got == pytest.approx(expected), metric


@pytest.mark.parametrize(
    ("name", "score", "scale"),
    [
        ("mse", reference.mean_squared_error, 1),
        ("RootMeanSquaredError", lambda *a, **k: reference.mean_squared_error(*a, **k) ** 0.5, 1),
        ("mean_absolute_error", reference.mean_absolute_error, 1),
        ("mape", reference.mean_absolute_percentage_error, 100),
        ("r2_score", reference.r2_score, 1),
    ],
)
def test_regression_agrees_with_scikit_learn(name, score, scale):
    expected = scale * score(SCORES + FLAGS, SCORES, sample_weight=WEIGHT)
    assert metrics.get(name)(SCORES + FLAGS, SCORES, WEIGHT) == pytest.approx(expected)


def test_accuracy_of_several_labels_a_row_counts_each_label():
    assert metrics.get("accuracy")(FLAGS, expit(SCORES)) == np.mean((SCORES > 0) == FLAGS)


def test_a_given_threshold_applies_to_the_outputs_as_they_are():
    expected = reference.precision_score(FLAGS[:, 0], SCORES[:, 0] > 0.7)
    assert metrics.Precision(0.7)(FLAGS[:, 0], SCORES[:, 0], logits=True) == expected


def test_names_are_those_of_keras_and_survive_saving():
    given = ["AUC", "mae", metrics.AUC(), metrics.R2Score, metrics.TopKCategoricalAccuracy(3)]
    saved = registry.to_state([metrics.get(each) for each in given])
    names = [metric.name for metric in registry.from_state(saved)]
    assert names == ["AUC", "mae", "auc", "r2_score", "top_k_categorical_accuracy"]


def test_a_function_is_averaged_with_the_weights():
    def gap(y_true, y_pred):
        return np.abs(y_true - y_pred)

    metric = metrics.get(gap)
    expected = reference.mean_absolute_error(FLAGS, SCORES, sample_weight=WEIGHT)
    assert (metric.name, metric(FLAGS, SCORES, WEIGHT)) == ("gap", pytest.approx(expected))


def test_a_loss_is_weighted_like_any_metric():
    expected = reference.mean_pinball_loss(FLAGS, SCORES, sample_weight=WEIGHT, alpha=0.8)
    assert metrics.get(losses.Quantile(0.8))(FLAGS, SCORES, WEIGHT) == pytest.approx(expected)
    assert metrics.get("huber")([0, 0], [0.5, 3]) == (0.125 + 2.5) / 2
    assert metrics.get("hinge")([0, 1], [0.5, 3]) == (1.5 + 0) / 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics.get("acuracy"), "Did you mean 'accuracy'"),
        (lambda: metrics.CategoricalAccuracy()(FLAGS[:, 0], SCORES[:, 0]), "each class"),
        (lambda: metrics.Accuracy()(SCORES[:, 0], SCORES[:, 0]), "0 or 1"),
        (lambda: metrics.Accuracy()(CLASSES + 1, SCORES), "from 0 to 3"),
        (lambda: metrics.Recall([0.2, 0.4]), "one threshold"),
        (lambda: metrics.MeanSquaredError()(FLAGS[:, :3], SCORES), r"\(200, 3\)"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(SchussError, match=message):
        call()
