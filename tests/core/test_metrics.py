import numpy as np
import pytest
from sklearn import metrics as reference

from schuss import SchussError, metrics


@pytest.fixture(params=[(seed, weighted) for seed in range(4) for weighted in (False, True)])
def case(request):
    seed, weighted = request.param
    rng = np.random.default_rng(seed)
    return rng, rng.integers(0, 5, 300).astype(float) if weighted else None


@pytest.mark.parametrize("shape", [(300,), (300, 3)])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (metrics.mse, reference.mean_squared_error),
        (metrics.mae, reference.mean_absolute_error),
        (metrics.r2, reference.r2_score),
    ],
)
def test_regression_scores_match_scikit_learn(case, shape, ours, theirs):
    rng, weight = case
    truth = 1e6 + rng.normal(size=shape)
    predicted = truth + rng.normal(size=shape)
    expected = theirs(truth, predicted, sample_weight=weight)
    assert ours(truth, predicted, weight) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("ours", "theirs", "decimals"),
    [
        (metrics.accuracy, reference.accuracy_score, 0),
        (metrics.precision, reference.precision_score, 0),
        (metrics.recall, reference.recall_score, 0),
        (metrics.f1, reference.f1_score, 0),
        (metrics.log_loss, reference.log_loss, 8),
        *[(metrics.auc, reference.roc_auc_score, d) for d in (1, 8)],
        *[(metrics.average_precision, reference.average_precision_score, d) for d in (1, 8)],
    ],
)
def test_two_class_scores_match_scikit_learn(case, ours, theirs, decimals):
    rng, weight = case
    chance = rng.random(300)
    truth, predicted = (rng.random(300) < chance).astype(int), chance.round(decimals)
    expected = theirs(truth, predicted, sample_weight=weight)
    assert ours(truth, predicted, weight) == pytest.approx(expected)


def test_many_class_log_loss_matches_scikit_learn(case):
    rng, weight = case
    truth, predicted = rng.integers(0, 4, 300), rng.dirichlet(np.ones(4), 300)
    expected = reference.log_loss(truth, predicted, sample_weight=weight)
    assert metrics.log_loss(truth, predicted, weight) == pytest.approx(expected)


def test_confusion_counts_match_scikit_learn(case):
    rng, weight = case
    truth, predicted = rng.random((2, 300)) < 0.3
    (tn, fp), (fn, tp) = reference.confusion_matrix(truth, predicted, sample_weight=weight)
    assert metrics.confusion_counts(truth, predicted, weight) == (tp, fp, tn, fn)


def test_lift_is_the_top_tenths_rate_over_the_overall_rate():
    rng = np.random.default_rng(0)
    scores = rng.random(500)
    truth = rng.random(500) < scores
    expected = truth[np.argsort(-scores)[:50]].mean() / truth.mean()
    assert metrics.top_decile_lift(truth, scores) == pytest.approx(expected)
    assert metrics.top_decile_lift(np.sort(truth), np.zeros(500)) == pytest.approx(1)


def test_a_weight_acts_as_copies_of_its_row():
    rng = np.random.default_rng(1)
    truth, scores, copies = rng.random(90) < 0.4, rng.random(90), rng.integers(0, 4, 90)
    expected = metrics.top_decile_lift(truth.repeat(copies), scores.repeat(copies))
    assert metrics.top_decile_lift(truth, scores, copies) == pytest.approx(expected)


def test_a_column_does_not_broadcast_against_a_vector():
    assert metrics.rmse([1, 2, 3], [[1], [2], [6]]) == pytest.approx(3**0.5)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_scores_do_not_depend_on_the_unit(unit):
    truth, predicted = np.array([[1.0, 2, 3], [1, 2, 4]])
    assert metrics.r2(truth * unit, predicted * unit) == pytest.approx(0.5)
    assert metrics.rmse(truth * unit, predicted * unit) / unit == pytest.approx(3**-0.5)


def test_small_integers_do_not_wrap_round():
    assert metrics.mae(np.uint8([0]), np.uint8([200])) == 200


def test_degenerate_cases_are_defined():
    assert np.isnan(metrics.auc([1, 1], [0.2, 0.4]))
    assert metrics.precision([1, 0], [0, 0]) == 0
    assert metrics.r2([0.1] * 3, [0.2] * 3) == 0
    assert np.isfinite(metrics.log_loss([1], [0.0]))


@pytest.mark.parametrize(
    ("score", "arguments", "message"),
    [
        (metrics.mse, ([1, 2], [1]), "shape"),
        (metrics.mse, ([], []), "no rows"),
        (metrics.mse, ([1, 2], [1, 2], [1, -1]), "Weights"),
        (metrics.precision, ([1, 0], [0.7, 0.1]), "0.7"),
        (metrics.auc, ([1, 0], [np.nan, 0.1]), "NaN"),
        (metrics.log_loss, ([0, 2], [[0.5, 0.5]] * 2), "from 0 to 1"),
    ],
)
def test_bad_input_is_named(score, arguments, message):
    with pytest.raises(SchussError, match=message):
        score(*arguments)
