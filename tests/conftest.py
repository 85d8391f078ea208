import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data sets named by SCHUSS_DATA."""
    folder = os.environ.get("SCHUSS_DATA")
    if not folder:
        pytest.skip("set SCHUSS_DATA to the folder of real data sets")
    return Path(folder)
