import numpy as np
import polars as pl
import pytest

from schuss.features import merging
from schuss.workflow.large import sample


@pytest.fixture(autouse=True)
def scratch(monkeypatch, tmp_path):
    """Small tables behave like large ones, and no test may leave a temporary file."""
    folder = tmp_path / "scratch"
    folder.mkdir()
    monkeypatch.setenv("SCHUSS_TEMP_DIR", str(folder))
    monkeypatch.setattr(sample, "FEWEST_CELLS", 0)
    monkeypatch.setattr(merging, "MOST_VALUES", 500)
    yield folder
    assert list(folder.iterdir()) == []


@pytest.fixture(scope="session")
def sales():
    rng, count = np.random.default_rng(0), 12_000
    a, b = rng.normal(size=(2, count))
    shop, day = rng.integers(12, size=count), rng.integers(19_000, 19_050, count)
    signal = a + np.sin(2 * b) + shop % 3
    return pl.DataFrame(
        {
            "a": a.round(6),
            "b": np.where(rng.random(count) < 0.1, np.nan, b.round(6)),
            "shop": [f"s{each}" for each in shop],
            "day": day.astype("datetime64[D]"),
            "client": [f"c{each}" for each in rng.integers(300, size=count)],
            "w": rng.integers(0, 4, count),
            "y": (signal + rng.normal(size=count)).round(6),
            "won": np.where(signal + rng.logistic(size=count) > 2, "yes", "no"),
            "tier": np.digitize(signal + rng.normal(size=count), [0, 2.5]),
        },
        nan_to_null=True,
    )


@pytest.fixture(scope="session")
def sales_csv(sales, tmp_path_factory):
    sales.write_csv(path := tmp_path_factory.mktemp("large") / "sales.csv")
    return path
