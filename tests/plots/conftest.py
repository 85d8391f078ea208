import matplotlib.pyplot as plt
import pytest


@pytest.fixture(autouse=True)
def without_a_screen():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture
def curves():
    """The points of each line that has a name."""
    return lambda ax: {
        line.get_label(): line.get_xydata() for line in ax.lines if line.get_label()[:1] not in "_"
    }
