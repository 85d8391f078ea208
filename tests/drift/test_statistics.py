"""The tests behind a verdict, against SciPy and by simulation."""

import numpy as np
import pytest
from scipy import stats

from schuss.features.lookups import Labels
from schuss.model.drift.bins import Categories, Numbers, largest_change
from schuss.model.drift.significance import is_fall, is_rise

NUMBERS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "heavy tails": lambda rng, n: rng.standard_cauchy(n),
    "mostly zeros": lambda rng, n: rng.exponential(size=n) * (rng.random(n) < 0.1),
    "counts": lambda rng, n: rng.poisson(2, n).astype(float),
    "with gaps": lambda rng, n: np.where(rng.random(n) < 0.3, np.nan, rng.random(n)),
}
LEVELS = {
    "few": lambda rng, n: rng.integers(4, size=n),
    "as many as rows": lambda rng, n: rng.integers(100, size=n),
    "dozens": lambda rng, n: rng.integers(40, size=n),
    "a long tail": lambda rng, n: np.minimum(rng.zipf(1.3, n), 3_000),
}


def labels(codes):
    distinct, index = np.unique(codes, return_inverse=True)
    return Labels([*map(str, distinct.tolist())], index)


def change(kind, old, new, chance):
    bins = kind.fit(old)
    counts = (np.bincount(bins.places(cells), minlength=bins.size) for cells in (old, new))
    return largest_change(bins, *counts, chance)


def test_significance_is_that_of_fishers_exact_test():
    rng, tight = np.random.default_rng(0), 0
    for _ in range(300):
        of, out_of = (10 ** rng.uniform(0.5, [4.3, 6])).astype(int)
        share = rng.random() ** 3
        before, now = rng.binomial(of, share), rng.binomial(out_of, min(share + 0.15, 1))
        exact = stats.hypergeom.sf(now - 1, of + out_of, before + now, out_of)
        if 1e-200 < exact < 1e-3:
            tight += 1
            assert is_rise(before, of, now, out_of, 1.15 * exact)
            assert not is_rise(before, of, now, out_of, 0.99 * exact)
            assert not is_fall(before, of, now, out_of, 0.5)
    assert tight > 50


@pytest.mark.parametrize("shape", [*NUMBERS, *LEVELS])
@pytest.mark.parametrize(("trained", "fresh"), [(100, 5), (30, 5_000), (100, 5_000), (1_000, 300)])
def test_chance_raises_no_more_alarms_than_it_is_allowed(shape, trained, fresh):
    rng, trials, allowed = np.random.default_rng(1), 120, 0.05

    def alarm():
        if shape in NUMBERS:
            return change(Numbers, *(NUMBERS[shape](rng, n) for n in (trained, fresh)), allowed)
        drawn = (labels(LEVELS[shape](rng, n)) for n in (trained, fresh))
        return change(Categories, *drawn, allowed)

    assert sum(alarm() is not None for _ in range(trials)) <= allowed * trials


def test_a_change_too_small_to_matter_is_no_drift_however_sure():
    rng = np.random.default_rng(2)
    old, new = rng.normal(size=20_000), rng.normal(0.1, size=1_000_000)
    assert stats.ks_2samp(old, new).pvalue < 1e-10
    assert change(Numbers, old, new, 0.005) is None
    assert change(Numbers, old, new + 0.3, 0.005)


def test_rounding_to_float32_moves_no_value_to_another_bin():
    values = np.random.default_rng(3).choice([0.1, 0.7, 1.3, 14.62], 5_000)
    bins = Numbers.fit(values)
    assert (bins.places(values) == bins.places(values.astype(np.float32))).all()


def test_many_small_levels_add_up_to_a_change():
    rng = np.random.default_rng(4)
    old, new = labels(rng.integers(200, size=20_000)), labels(rng.integers(100, size=20_000))
    found = change(Categories, old, new, 0.001)
    assert abs(found.now - found.before) > 0.4
