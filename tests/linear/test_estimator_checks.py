"""scikit-learn's own checks of the estimator contract."""

import numpy as np
import pytest
from sklearn import linear_model
from sklearn.utils.estimator_checks import parametrize_with_checks

from schuss import estimators as e

EXACT = [
    e.LinearRegression(),
    e.Ridge(),
    e.RidgeCV(),
    e.RidgeCV(cv=3),
    e.Lasso(),
    e.LassoCV(alphas=10),
    e.ElasticNet(),
    e.ElasticNetCV(alphas=10),
    e.LogisticRegression(),
    e.LogisticRegression(l1_ratio=0.5),
    e.PoissonRegressor(),
    e.HuberRegressor(),
    e.QuantileRegressor(),
]


@parametrize_with_checks(EXACT)
def test_exact_estimators(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", [name for name in e.__all__ if hasattr(linear_model, name)])
def test_scikit_learns_parameters_and_defaults_are_taken(name):
    mine, theirs = getattr(e, name), getattr(linear_model, name)().get_params()
    different = {key for key, value in theirs.items() if mine().get_params()[key] != value}
    different -= {"solver", *(key for key in theirs if theirs[key] == "deprecated")}
    assert different <= ({"tol"} if name == "Ridge" else {"eta0"})
    x = np.linspace(0, 1, 40).reshape(20, 2)
    assert mine(**theirs).fit(x, np.arange(20) // 10).predict(x).shape == (20,)


@pytest.mark.parametrize("name", ["LinearRegression", "Ridge", "RidgeCV", "Lasso"])
@pytest.mark.parametrize("shape", [(20,), (20, 1), (20, 2)], ids=str)
def test_results_have_scikit_learns_shapes(name, shape):
    x, y = np.linspace(0, 1, 60).reshape(20, 3) ** 2, np.resize([1.0, 2, 4], shape)
    mine, theirs = (
        [np.shape(each) for each in (model.coef_, model.intercept_, model.predict(x))]
        for model in (getattr(library, name)().fit(x, y) for library in (e, linear_model))
    )
    assert mine == theirs


def waived(estimator):
    """scikit-learn waives the same for its own SGD: a weight of 2 is one long step, not two."""
    reason = "sample_weight is not equivalent to repeating rows"
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks([e.SGDRegressor(), e.SGDClassifier()], expected_failed_checks=waived)
def test_gradient_descent_estimators(estimator, check):
    check(estimator)
