"""The data, objectives and contenders of the linear case."""

import json
import time
import tracemalloc
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

LARGE = "1,000,000 x 100"
HEADLINE = ["least squares", "ridge", "lasso", "RidgeCV", "LassoCV", "ElasticNetCV", "logistic"]
HEADLINE += ["SGD epoch"]
MODELS = {
    LARGE: HEADLINE,
    "400 x 8": [*HEADLINE, "L1 logistic", "Poisson", "Huber", "quantile"],
    "500 x 20,000": ["least squares", "ridge", "lasso", "logistic", "L1 logistic"],
    "sparse": ["ridge", "lasso", "logistic", "L1 logistic", "SGD epoch"],
    "many categories": ["least squares", "ridge", "lasso", "logistic"],
    "correlated": ["least squares", "ridge", "lasso", "LassoCV", "logistic", "softmax"],
    "3,000 x 1,500": ["ridge", "lasso", "logistic"],
}
SHAPES_NOTE = (
    "Sparse is 100,000 x 20,000 with 30 entries a row and Zipf-like columns. Many categories is "
    "200,000 rows of 10 numbers and one-hot columns of 10,000, 1,000, 100 and 10 levels. "
    "Correlated is 20,000 x 200 with 0.99 between neighbours. A peer counts if its objective is "
    "within 1e-4 of ours; a default tolerance too loose for that is tightened until it is not. "
    "Peers may overwrite X. They get one BLAS thread or, if a dense fit takes under 5 s and is "
    "quicker so, all. Our SGD fits on 400 x 8 reuse the program that the first one built."
)
CLOSE_ENOUGH = 1e-4
SLOW_SECONDS = 5


def make_matrix(shape: str, rng: np.random.Generator) -> Any:
    def skewed(levels: int, count: int) -> np.ndarray:
        shares = 1 / np.arange(10, levels + 10)
        return rng.choice(levels, count, p=shares / shares.sum())

    if shape == "sparse":
        rows, columns = np.arange(100_000, dtype=np.int32).repeat(30), skewed(20_000, 3_000_000)
        return scipy.sparse.csr_matrix((rng.random(len(rows)), (rows, columns)))
    if shape == "many categories":
        parts = [scipy.sparse.eye(n).tocsr()[skewed(n, 200_000)] for n in (10_000, 1000, 100, 10)]
        return scipy.sparse.hstack([rng.standard_normal((200_000, 10)), *parts]).tocsr()
    if shape == "correlated":
        x = rng.standard_normal((200, 20_000))
        for column in range(1, 200):
            x[column] = 0.99 * x[column - 1] + np.sqrt(1 - 0.99**2) * x[column]
        return x.T.copy()
    return rng.standard_normal([int(size) for size in shape.replace(",", "").split(" x ")])


class Data:
    """A matrix, a target for each kind of model, and penalties a fixed way down their paths."""

    def __init__(self, shape: str) -> None:
        rng = np.random.default_rng(0)
        self.x = x = make_matrix(shape, rng)
        self.rows, columns = x.shape
        self.sparse = scipy.sparse.issparse(x)
        used = rng.random(columns) < min(0.5, self.rows / columns / 20)
        signal = x @ (rng.standard_normal(columns) * used)
        signal = (signal - signal.mean()) / signal.std()
        self.y = signal + 0.5 * rng.standard_normal(self.rows)
        self.binary = (2 * signal + rng.logistic(size=self.rows) > 0).astype(int)
        self.classes = np.digitize(self.y, [-1, -0.3, 0.3, 1])
        self.counts = rng.poisson(np.exp(signal / 2))
        depth = 0.05 if columns > self.rows else 0.002
        self.alpha = depth * np.abs(x.T @ (self.y - self.y.mean())).max() / self.rows
        self.c = 1 / (2 * depth * np.abs(x.T @ (self.binary - self.binary.mean())).max())

    def task(self, model: str) -> tuple[str, dict[str, Any], np.ndarray]:
        """scikit-learn's class and parameters, which are also ours, and the target."""
        return {
            "least squares": ("LinearRegression", {}, self.y),
            "ridge": ("Ridge", {}, self.y),
            "lasso": ("Lasso", {"alpha": self.alpha}, self.y),
            "RidgeCV": ("RidgeCV", {"alphas": [1.0, 100.0, 10_000.0], "cv": 5}, self.y),
            "LassoCV": ("LassoCV", {"cv": 5}, self.y),
            "ElasticNetCV": ("ElasticNetCV", {"cv": 5}, self.y),
            "logistic": ("LogisticRegression", {}, self.binary),
            "L1 logistic": ("LogisticRegression", {"C": self.c, "l1_ratio": 1}, self.binary),
            "SGD epoch": ("SGDRegressor", {"max_iter": 1, "tol": None, "random_state": 0}, self.y),
            "softmax": ("LogisticRegression", {}, self.classes),
            "Poisson": ("PoissonRegressor", {"alpha": 1e-3}, self.counts),
            "Huber": ("HuberRegressor", {}, self.y),
            "quantile": ("QuantileRegressor", {"alpha": 0}, self.y),
        }[model]

    def objective(self, model: str, fitted: Any) -> float:
        """Written out here, so that no contender marks its own work."""
        if model.endswith("CV"):
            return float(fitted.alpha_)
        y, coef = self.task(model)[2], np.atleast_2d(fitted.coef_)
        scores = np.squeeze(self.x @ coef.T + fitted.intercept_)
        l1, l2 = np.abs(coef).sum(), (coef**2).sum()
        if model == "softmax":
            return np.sum(np.logaddexp.reduce(scores, 1) - scores[np.arange(len(y)), y]) + l2 / 2
        if model.endswith("logistic"):
            penalty = l2 / 2 if model == "logistic" else l1 / self.c
            return np.sum(np.logaddexp(0, scores) - y * scores) + penalty
        if model == "Poisson":
            return np.mean(np.exp(scores) - y * scores) + 1e-3 * l2 / 2
        errors = np.abs(scores - y)
        if model == "Huber":
            size = errors / fitted.scale_
            return fitted.scale_ * np.sum(1 + size**2 - np.maximum(size - 1.35, 0) ** 2) + 1e-4 * l2
        if model == "quantile":
            return errors.sum()
        # Wide least squares fits exactly, so its objective is measured against the target's size.
        if model == "SGD epoch":
            return errors @ errors + 1e-4 * len(y) * l2
        extra = {"least squares": 1e-6 * y @ y, "ridge": l2, "lasso": 2 * len(y) * self.alpha * l1}
        return errors @ errors + extra[model]


def timed(make: Callable[[], Any], x: Any, y: np.ndarray) -> tuple[float, Any]:
    """The quickest of the fits that begin within 0.3 s, and the fitted model."""
    times: list[float] = []
    overwrites = getattr(make, "keywords", {}).get("copy_X") is False
    while sum(times) < 0.3 and len(times) < 200:
        given = x.copy() if overwrites else x
        start = time.perf_counter()
        fitted = make().fit(given, y)
        times.append(time.perf_counter() - start)
    return min(times), fitted


def time_schuss(shape: str) -> dict[str, Any]:
    from schuss import estimators

    data, results = Data(shape), {}
    for model in MODELS[shape]:
        name, parameters, y = data.task(model)
        make = partial(getattr(estimators, name), **parameters)
        make().fit(data.x, y)
        seconds, fitted = timed(make, data.x, y)
        results[model] = {"seconds": seconds, "objective": data.objective(model, fitted)}
        if shape == LARGE:
            tracemalloc.start()
            make().fit(data.x, y)
            results[model]["memory"] = tracemalloc.get_traced_memory()[1] / data.x.nbytes
            tracemalloc.stop()
    return results


def peers(data: Data, model: str) -> dict[str, Callable[..., Any]]:
    """The ways to fit a model that were fastest on at least one shape."""
    import glum
    import skglm
    from sklearn import linear_model

    name, parameters, _ = data.task(model)
    sklearn = partial(getattr(linear_model, name), **parameters)
    in_place = {} if data.sparse else {"copy_X": False}
    tall = not data.sparse and data.rows > 10 * data.x.shape[1]
    found = {"scikit-learn": sklearn}
    if model == "least squares" and not data.sparse:
        found = {"scikit-learn Cholesky": partial(linear_model.Ridge, 1e-9, **in_place)}
    if model == "ridge":
        found["scikit-learn"] = partial(sklearn, **in_place)
    if model == "lasso":
        found["scikit-learn"] = partial(sklearn, precompute=tall, max_iter=100_000, **in_place)
        found["skglm"] = partial(skglm.Lasso, data.alpha)
        if tall:
            found["glum"] = partial(glum.GeneralizedLinearRegressor, alpha=data.alpha, l1_ratio=1)
    if model in ("LassoCV", "ElasticNetCV"):
        found["scikit-learn"] = partial(sklearn, n_jobs=-1 if data.rows > 1000 else None)
    if model in ("logistic", "softmax", "Poisson"):
        solver = "newton-cholesky" if tall else "newton-cg"
        found = {f"scikit-learn {solver}": partial(sklearn, solver=solver)}
        found["scikit-learn"] = partial(sklearn, max_iter=10_000)
    if model == "logistic" and tall:
        binomial = partial(glum.GeneralizedLinearRegressor, family="binomial")
        found["glum"] = partial(binomial, alpha=1 / data.rows, l1_ratio=0)
    if model == "L1 logistic":
        found["scikit-learn"] = partial(sklearn, solver="liblinear", intercept_scaling=10)
        found["skglm"] = partial(skglm.SparseLogisticRegression, 1 / data.c / data.rows)
    return found


def time_all_peers(goals_file: str) -> dict[str, Any]:
    """In one process, because skglm compiles again in each."""
    goals = json.loads(Path(goals_file).read_text())
    return {shape: time_peers(shape, objectives) for shape, objectives in goals.items()}


def time_peers(shape: str, goals: dict[str, float]) -> dict[str, Any]:
    from threadpoolctl import threadpool_limits

    warnings.simplefilter("ignore")
    data, results = Data(shape), {}
    for model, goal in goals.items():
        y, entries = data.task(model)[2], []
        for name, make in peers(data, model).items():
            if name == "skglm":
                make(max_iter=2).fit(data.x[:1000], y[:1000])  # compiles
            setting = "gradient_tol" if name == "glum" else "tol"
            for tolerance in ({}, *({setting: 10.0**-digits} for digits in range(5, 9))):
                tuned = partial(make, **tolerance)
                with threadpool_limits(1):
                    seconds, fitted = timed(tuned, data.x, y)
                objective = data.objective(model, fitted)
                close = model.endswith(("CV", "epoch")) or objective <= goal * (1 + CLOSE_ENOUGH)
                if close or any(entry[0] and entry[1] < seconds for entry in entries):
                    break
            # Sparse products use no BLAS, and the slow cross-validations are worth one run only.
            if not data.sparse and seconds < SLOW_SECONDS:
                seconds = min(seconds, timed(tuned, data.x, y)[0])
            entries.append((close, seconds, name, objective))
        _, seconds, name, objective = min(entries, key=lambda entry: (not entry[0], entry[1]))
        results[model] = {"seconds": seconds, "name": name, "objective": objective}
    return results
