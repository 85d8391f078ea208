import os
import sys
from pathlib import Path

import pytest

from schuss.cli import main


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data sets named by SCHUSS_DATA."""
    folder = os.environ.get("SCHUSS_DATA")
    if not folder:
        pytest.skip("set SCHUSS_DATA to the folder of real data sets")
    return Path(folder)


@pytest.fixture(scope="session")
def penguins():
    """The path of the small real table that ships with the project."""
    return Path(__file__).parents[1] / "examples" / "data" / "penguins.csv"


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs the `schuss` command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        monkeypatch.setattr(sys, "argv", ["schuss", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed

    return run
