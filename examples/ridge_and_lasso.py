"""Ridge shrinks coefficients, and lasso sets some to zero. Compare both with least squares.

The table ships with scikit-learn: Breast Cancer Wisconsin (Wolberg, Street and Mangasarian, 1995).
"""

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

from schuss import plots
from schuss.estimators import Lasso, LinearRegression, Ridge

cancer = load_breast_cancer()
x, x_test, y, y_test = train_test_split(cancer.data, cancer.target, test_size=0.3, random_state=3)

models = [LinearRegression(), Ridge(0.01), Ridge(0.05), Lasso(0.001), Lasso(0.0001)]
for model in models:
    model.fit(x, y)
    r2, used = model.score(x_test, y_test), (model.coef_ != 0).sum()
    print(f"{model!r:20} test R2 {r2:.3f}, from {used} of {x.shape[1]} columns")

plots.coefficients(models, names=cancer.feature_names).figure.savefig("ridge_and_lasso.png")
