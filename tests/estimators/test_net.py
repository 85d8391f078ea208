import numpy as np
import pytest
from sklearn.datasets import load_diabetes, load_wine, make_moons
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from schuss import SchussError
from schuss.estimators.net import NetClassifier, NetRegressor

# scikit-learn waives the same two for its own stochastic learners.
WAIVED = {
    f"check_sample_weight_equivalence_on_{kind}_data": "repeated rows make other batches"
    for kind in ("dense", "sparse")
}


@parametrize_with_checks([NetClassifier(), NetRegressor()], expected_failed_checks=lambda _: WAIVED)
def test_the_estimator_contract(estimator, check):
    check(estimator)


def test_a_grid_search_gives_the_same_scores_in_worker_processes():
    x, y = make_moons(300, noise=0.1, random_state=0)
    net = NetClassifier(learning_rate_init=0.02, max_iter=60, random_state=0)
    grid = {"netclassifier__hidden_layer_sizes": [(), (16, 16)]}
    here, there = (
        GridSearchCV(make_pipeline(StandardScaler(), net), grid, cv=3, n_jobs=jobs).fit(x, y)
        for jobs in (1, 2)
    )
    assert list(there.best_params_.values()) == [(16, 16)]
    assert there.best_score_ > 0.97
    assert (
        there.cv_results_["mean_test_score"].tolist()
        == here.cv_results_["mean_test_score"].tolist()
    )


def test_unscaled_columns_and_targets_need_no_preparation():
    assert cross_val_score(NetClassifier(random_state=0), *load_wine(return_X_y=True)).mean() > 0.95
    x, y = load_diabetes(return_X_y=True, scaled=False)
    assert cross_val_score(NetRegressor(random_state=0), x, y).mean() > 0.45


def test_large_offsets_keep_their_detail_and_constant_columns_have_no_say():
    seconds = np.arange(100.0)
    x = np.column_stack([1.7e9 + seconds, np.full(100, 14.62)])
    net = NetRegressor((), learning_rate_init=0.05, n_iter_no_change=200, random_state=0).fit(
        x, seconds + 1e9
    )
    np.testing.assert_allclose(net.predict(x) - 1e9, seconds, atol=0.1)
    assert np.array_equal(net.predict(np.add(x, [0, 0.01])), net.predict(x))


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e160, 1), (1e-170, 1e-170)])
def test_extreme_units_are_learned_like_any_other(x_unit, y_unit):
    x = np.random.default_rng(0).normal(size=(200, 2))
    net = NetRegressor(random_state=0).fit(x * x_unit, x[:, 0] * y_unit)
    assert np.std(net.predict(x * x_unit) / y_unit - x[:, 0]) < 0.1


def test_sparse_rows_and_text_labels():
    pairs = np.random.default_rng(0).integers(3, size=(200, 2))
    labels = np.where(pairs[:, 0] == pairs[:, 1], "same", "other")
    model = make_pipeline(OneHotEncoder(), NetClassifier(random_state=0)).fit(pairs, labels)
    assert model.predict([[1, 1], [0, 2]]).tolist() == ["same", "other"]


def test_early_stopping_ends_the_run_on_noise():
    rng = np.random.default_rng(0)
    net = NetRegressor(early_stopping=True, learning_rate_init=0.01, random_state=0)
    net.fit(rng.normal(size=(300, 20)), rng.normal(size=300))
    assert len(net.validation_losses_) == net.n_iter_ < 60


def test_a_warm_start_goes_on_exactly():
    x, y = load_wine(return_X_y=True)
    whole = NetClassifier(max_iter=6, batch_size=32, random_state=0).fit(x, y)
    halves = NetClassifier(max_iter=3, batch_size=32, random_state=0, warm_start=True)
    assert np.array_equal(halves.fit(x, y).fit(x, y).predict_proba(x), whole.predict_proba(x))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"solver": "lbfgs"}, "solver must be one of"),
        ({"hidden_layer_sizes": (8, 0)}, "hidden_layer_sizes"),
        ({"class_weight": {"Yes": 2}}, "'Yes'"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(SchussError, match=message):
        NetClassifier(**options).fit([[0], [1]], ["no", "yes"])
