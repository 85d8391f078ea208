import pytest

from schuss.nn import tabular


@pytest.fixture(scope="module", autouse=True)
def short_runs():
    """These tests are about what surrounds the default network, and train it many times."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tabular, "FEWEST_STEPS", 200)
        patch.setattr(tabular, "MOST_CHECKS", 16)
        yield
