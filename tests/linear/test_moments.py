import numpy as np
import pytest
from numpy.testing import assert_allclose

from schuss.encoded import Encoded, SparseRows
from schuss.linear.design import Design
from schuss.linear.gram_kernel import gram
from schuss.linear.moments import DesignMoments

LAYOUTS = {
    "rows": lambda x: x,
    "columns": np.asfortranarray,
    "strided": lambda x: np.repeat(np.repeat(x, 2, axis=0), 3, axis=1)[::2, ::3],
    "reversed": lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_kernel_matches_numpy_on_shapes_that_are_not_whole_tiles(layout, dtype):
    rng = np.random.default_rng(0)
    for rows, columns, outputs in rng.integers([1, 0, 0], [300, 70, 3], (30, 3)):
        x = LAYOUTS[layout](rng.standard_normal((rows, columns)).astype(dtype))
        origin, y, scale = (
            rng.random(columns + outputs),
            rng.random((outputs, rows)),
            rng.random(rows),
        )
        z = np.column_stack([np.hstack([x, y.T]) - origin, np.ones(rows)]) * scale[:, None]
        assert_allclose(gram(x, origin, y, scale), z.T @ z, atol=1e-11)


@pytest.mark.parametrize("seed", range(5))
def test_merged_chunks_give_the_weighted_covariance(seed):
    rng = np.random.default_rng(seed)
    x, y, weights = rng.standard_normal((200, 4)) + 1e6, rng.random((2, 200)), rng.random(200)
    first, second, third = (
        DesignMoments.of(Design.of(x[rows]), y[:, rows], weights[rows])
        for rows in np.split(np.arange(200), np.sort(rng.choice(199, 2, replace=False) + 1))
    )
    merged, both = first + second + third, np.vstack([x.T, y])
    assert_allclose(merged.mean, np.average(both, axis=1, weights=weights), rtol=1e-14)
    assert_allclose(
        merged.scatter / merged.weight, np.cov(both, aweights=weights, ddof=0), atol=1e-9
    )


def test_rows_of_no_weight_far_from_the_others_cost_no_digits():
    x = np.r_[np.full(90, 1e12), np.arange(10.0)][:, None]
    moments = DesignMoments.of(Design.of(x), None, np.r_[np.zeros(90), np.ones(10)])
    assert moments.scatter[0, 0] == pytest.approx(82.5, rel=1e-12)


def test_codes_and_bags_act_as_their_expansion():
    rng = np.random.default_rng(0)
    dense, codes = rng.random((3, 2)), np.array([[0, 2], [1, 0], [1, 1]], np.int32)
    bags = SparseRows(
        np.array([0, 2, 2, 3]), np.array([0, 1, 1], np.int32), np.array([2.0, 1, 3]), 2
    )
    expanded = np.hstack(
        [dense, np.eye(2)[codes[:, 0]], np.eye(3)[codes[:, 1]], [[2, 1], [0, 0], [0, 3]]]
    )
    moments = DesignMoments.of(Design.of(Encoded(dense, codes, (2, 3), bags)))
    assert_allclose(moments.scatter, 3 * np.cov(expanded.T, ddof=0), atol=1e-13)
