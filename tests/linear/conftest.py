import numpy as np
import pytest
import scipy.sparse


def make_matrix(shape, rng):
    """One matrix for each solver and memory layout."""
    if shape == "tall":
        return rng.standard_normal((300, 7)) * rng.uniform(0.5, 3, 7) + rng.uniform(-2, 2, 7)
    if shape == "fortran float32":
        return np.asfortranarray(rng.standard_normal((300, 7)), np.float32)
    if shape == "correlated":
        return rng.standard_normal((300, 1)) + 0.05 * rng.standard_normal((300, 12))
    if shape == "wide":
        return rng.standard_normal((40, 300)) + 1
    if shape == "sparse":
        sparse = scipy.sparse.random_array((300, 12), density=0.2, rng=rng) * 3
        return scipy.sparse.hstack([sparse, rng.standard_normal((300, 1)) + 2]).tocsr()
    assert shape == "sparse, many columns"
    sparse = scipy.sparse.random_array((400, 900), density=0.02, rng=rng) * 3
    return scipy.sparse.hstack([sparse, rng.standard_normal((400, 2)) + 2]).tocsc()


SHAPES = ["tall", "fortran float32", "correlated", "wide", "sparse", "sparse, many columns"]


class Sample:
    """A matrix, its dense float64 twin for the reference library, and targets of every kind."""

    def __init__(self, shape, weighted):
        rng = np.random.default_rng(SHAPES.index(shape))
        self.shape, self.x = shape, make_matrix(shape, rng)
        sparse = scipy.sparse.issparse(self.x)
        self.dense = self.x.toarray() if sparse else self.x.astype(np.float64)
        rows, columns = self.dense.shape
        signal = self.dense @ (rng.standard_normal(columns) * (rng.random(columns) < 0.6))
        signal = (signal - signal.mean()) / signal.std()
        self.y = 3 + signal + 0.5 * rng.standard_normal(rows)
        self.counts = rng.poisson(np.exp(signal / 2))
        self.two_classes = np.where(signal + rng.logistic(size=rows) > 0.5, "yes", "no")
        self.three_classes = np.array([3, 7, 100])[np.digitize(self.y, [2.5, 3.5])]
        self.weights = rng.integers(0, 4, rows) * 0.7 if weighted else None


@pytest.fixture(params=SHAPES)
def shape(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["plain", "weighted"])
def sample(request, shape):
    return Sample(shape, request.param)
