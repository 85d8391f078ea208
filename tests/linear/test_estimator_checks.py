"""scikit-learn's own checks of the estimator contract."""

import pytest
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
