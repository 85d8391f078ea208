import numpy as np
import pytest
import scipy.sparse

from schuss import SchussError, nn
from schuss.estimators import SGDRegressor


def linear_network(outputs, **options):
    net = nn.Sequential([nn.Input(21), nn.Dense(outputs)], seed=0)
    net.compile(nn.optimizers.SGD(0.01, **options), "huber")
    return net


@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("use_ema", [False, True])
def test_fused_single_row_steps_follow_the_general_ones(outputs, use_ema):
    rng = np.random.default_rng(0)
    x, y, weight = rng.normal(size=(300, 21)), rng.normal(size=(300, outputs)), rng.random(300)
    # A limit that no gradient reaches changes no step, but rules the fused task out.
    fused, general = (linear_network(outputs, use_ema=use_ema, clipvalue=c) for c in (None, 1e30))
    losses = [
        net.fit(x, y, 1, epochs=2, sample_weight=weight, verbose=0).history["loss"]
        for net in (fused, general)
    ]
    np.testing.assert_allclose(*losses, rtol=1e-5)
    for ours, theirs in zip(fused.get_weights(), general.get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_fused_steps_name_a_bad_row():
    x = np.ones((50, 21))
    x[31, 20] = np.inf
    with pytest.raises(SchussError, match="inf in row 31, column 20"):
        linear_network(1).fit(x, np.ones(50), 1, verbose=0)


def test_fused_sparse_steps_follow_the_dense_ones():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 50)) * (rng.random((400, 50)) < 0.2)
    y = x[:, 0] - 2 * x[:, 7] + 1
    dense, sparse = (
        SGDRegressor(alpha=1e-3, max_iter=5, tol=None, random_state=0).fit(rows, y)
        for rows in (x, scipy.sparse.csr_array(x))
    )
    # Sparse weights shrink only once they owe 1%.
    np.testing.assert_allclose(sparse.coef_, dense.coef_, atol=0.01)
    assert sparse.intercept_ == pytest.approx(dense.intercept_, abs=0.01)
