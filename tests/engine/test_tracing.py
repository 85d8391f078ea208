"""Formulas give the same values in compiled code as on NumPy arrays."""

import numba
import numpy as np
import pytest

from schuss.engine import vectors
from schuss.engine.losses import LOSSES
from schuss.engine.pointers import doubles, floats
from schuss.engine.tracing import compiled

FUNCTIONS = [np.exp, np.expm1, np.log, np.log1p, np.tanh, np.sqrt, np.sign]
apply = vectors.sweep(*((lambda f: lambda x: f(x))(each) for each in FUNCTIONS))


@pytest.mark.parametrize(("dtype", "pointer"), [(np.float32, floats), (np.float64, doubles)])
def test_elementary_functions_are_right_to_a_few_roundings(dtype, pointer):
    @numba.njit
    def run(choice, count, y, x):
        apply(choice, count, pointer(y.ctypes.data), pointer(x.ctypes.data))

    rng = np.random.default_rng(0)
    x = np.ones(4096, dtype)
    x[:4000] = rng.uniform(-1, 1, 4000) * 10 ** rng.uniform(-9, 1.9, 4000)
    x[:8] = 0, 1, -1, np.inf, -np.inf, np.nan, 1e30, -1e30
    for choice, function in enumerate(FUNCTIONS):
        y = np.ones_like(x)
        run(choice, len(x) - 3, y, x)
        with np.errstate(all="ignore"):
            expected = function(x.astype(np.longdouble)).astype(dtype)
        np.testing.assert_allclose(y[:-3], expected[:-3], rtol=4 * np.finfo(dtype).eps)
        assert not y[-3:].any()  # padding stays zero


@pytest.mark.parametrize("part", ["value", "slope"])
def test_losses_agree_with_themselves_on_arrays(part):
    formula = compiled(*(getattr(loss, part) for loss in LOSSES))
    run = numba.njit(lambda choice, score, target: formula(choice, score, target, 0.4))
    for choice, loss in enumerate(LOSSES):
        for score, target in [(0.3, 1.0), (2.5, 0.0), (0.9, 1.0), (30.0, 0.0)]:
            expected = getattr(loss, part)(np.float64(score), target, 0.4)
            assert run(choice, score, target) == pytest.approx(expected, rel=1e-13), loss.name
