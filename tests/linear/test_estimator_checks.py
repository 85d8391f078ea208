"""scikit-learn's own checks of the estimator contract."""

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
