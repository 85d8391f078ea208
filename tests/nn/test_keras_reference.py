import runpy
from pathlib import Path

import numpy as np
import pytest

from schuss import nn

REFERENCE = runpy.run_path(str(Path(__file__).with_name("keras_reference.py")))


@pytest.mark.parametrize("name", REFERENCE["CASES"])
def test_training_follows_keras_step_for_step(name):
    with np.load(REFERENCE["RECORD"]) as record:
        expected = record[name]
    got = REFERENCE["trajectory"](nn, REFERENCE["CASES"][name])
    np.testing.assert_allclose(got, expected, rtol=5e-5, atol=5e-6)
