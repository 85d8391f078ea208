import numpy as np
import pytest

from schuss import SchussError
from schuss.nn import initializers


def draw(initializer, shape=(300, 500), seed=0):
    return initializers.get(initializer)(shape, np.random.default_rng(seed))


@pytest.mark.parametrize(
    ("name", "variance", "limit_in_deviations"),
    [
        ("glorot_uniform", 2 / 800, 3**0.5),
        ("glorot_normal", 2 / 800, 2.274),
        ("he_uniform", 2 / 300, 3**0.5),
        ("HeNormal", 2 / 300, 2.274),
        ("lecun_uniform", 1 / 300, 3**0.5),
        ("lecun_normal", 1 / 300, 2.274),
        ("uniform", 0.1**2 / 12, 3**0.5),
    ],
)
def test_variance_and_range_are_the_published_ones(name, variance, limit_in_deviations):
    weights = draw(name)
    assert weights.dtype == np.float32
    assert np.mean(weights**2) == pytest.approx(variance, rel=0.02)
    assert np.abs(weights).max() == pytest.approx(limit_in_deviations * variance**0.5, rel=0.002)


@pytest.mark.parametrize("shape", [(7, 4), (4, 7)])
def test_orthogonal_weights_keep_lengths(shape):
    singular_values = np.linalg.svdvals(draw(initializers.Orthogonal(gain=2), shape))
    np.testing.assert_allclose(singular_values, 2, rtol=1e-5)


def test_a_seed_of_its_own_overrides_the_models():
    seeded = initializers.HeNormal(seed=5)
    assert np.array_equal(draw(seeded, seed=0), draw(seeded, seed=1))
    assert not np.array_equal(draw("he_normal", seed=0), draw("he_normal", seed=1))


def test_constants_broadcast_or_are_refused():
    assert draw(initializers.Constant([-1.5]), (2,)).tolist() == [-1.5, -1.5]
    with pytest.raises(SchussError, match=r"shape \(3,\)"):
        draw(initializers.Constant([1, 2, 3]), (2,))
