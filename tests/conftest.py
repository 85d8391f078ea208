import os
from functools import partial
from pathlib import Path

import pytest

import schuss.cli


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
        ended_with = schuss.cli.run([str(word) for word in words])
        printed = capsys.readouterr()
        assert ended_with == status, printed.err
        return printed

    return run


@pytest.fixture(scope="module")
def short_runs():
    """For tests of what surrounds the default network, which train it many times."""
    from schuss.nn import tabular

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tabular, "fit_ensemble", partial(tabular.fit_ensemble, effort="fast"))
        yield
