"""Every example runs as a user would run it, reaches its known answer and draws its pictures."""

import ast
import re
import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model

from schuss import features

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a script in an empty folder. Gives what it printed, and its variables."""
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")

    def run(name, *arguments, pictures=1):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        variables = runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        drawn = [plt.imread(path) for path in tmp_path.glob("*.png")]
        assert len(drawn) == pictures and all(np.ptp(each[..., :3]) > 0.5 for each in drawn)
        return capsys.readouterr().out, variables

    yield run
    plt.close("all")


@pytest.fixture(params=["penguins", "cars"])
def table(request, penguins):
    """A script's arguments, and the slope and intercept of that table's least-squares line."""
    if request.param == "cars":
        path = request.getfixturevalue("data_dir") / "auto-mpg.csv"
        return (path, "weight", "mpg"), [-0.00767661, 46.31736]
    rows = pd.read_csv(penguins)[["flipper_length_mm", "body_mass_g"]].dropna()
    return (), np.polyfit(*rows.to_numpy().T, 1)


def coefficients(model):
    """With the highest power first, as NumPy has them."""
    return [term["coefficient"] for term in model.summary().to_dicts()][::-1]


def printed_lines(printed):
    """The slope and intercept in each line such as "name  y = 1 +2 * x"."""
    found = re.findall(r"^(.+?) +\S+ = (\S+) (\S+) \*", printed, re.MULTILINE)
    return {name: np.array([slope, intercept], float) for name, intercept, slope in found}


def test_least_squares(run, table):
    arguments, line = table
    printed, variables = run("least_squares", *arguments)
    assert_allclose(coefficients(variables["model"]), line, rtol=1e-6)
    assert str(variables["model"].summary()) in printed


def test_life_satisfaction(run, data_dir):
    files = data_dir / "oecd_bli_2015.csv", data_dir / "gdp_per_capita.csv"
    printed, _ = run("life_satisfaction", *files)
    assert "From 29 countries, satisfaction at a GDP of 22,587 is 5.96242338" in printed


def test_gradient_descent(run, table):
    arguments, line = table
    printed, _ = run("gradient_descent", *arguments, pictures=3)
    lines = printed_lines(printed)
    assert len(lines) == 5
    for name, found in lines.items():
        assert_allclose(found, line, rtol=3e-4 if name.startswith("rate") else 1e-2)
    assert re.search(r"diverged.* rate 2\.1", printed)


def test_robust_losses(run, table):
    arguments, line = table
    printed, _ = run("robust_losses", *arguments, pictures=2)
    change = {name: abs(found / line - 1).max() for name, found in printed_lines(printed).items()}
    assert change["squared"] > 0.25 and max(change["absolute"], change["huber"]) < 0.08


def test_polynomials(run):
    _, variables = run("polynomials")
    for degree in (1, 2, 3):
        expected = np.polyfit(*variables["table"].values(), degree)
        assert_allclose(coefficients(variables["fits"][f"degree {degree}"]), expected, rtol=1e-9)


def test_ridge_and_lasso(run):
    _, variables = run("ridge_and_lasso")
    for model in variables["models"][1:]:
        name = type(model).__name__
        reference = getattr(linear_model, name)(model.alpha, tol=1e-12, max_iter=10**6)
        expected = reference.fit(variables["x"], variables["y"]).coef_
        assert_allclose(model.coef_, expected, rtol=1e-6, atol=1e-9)
        assert np.array_equal(model.coef_ == 0, expected == 0)
        assert (model.coef_ == 0).any() == (name == "Lasso")


def test_linear_unit(run, table):
    printed, variables = run("linear_unit", *table[0], pictures=2)
    unit, line = map(float, re.findall(r"MSE of .*: +(\S+)", printed))
    x, y, x_test, y_test = (np.ravel(variables[name]) for name in ("x", "y", "x_test", "y_test"))
    errors = np.polyval(np.polyfit(x, y, 1), x_test) - y_test
    assert line == pytest.approx(np.mean(errors**2), rel=1e-5)
    assert unit == pytest.approx(line, rel=0.05)


def test_small_digits(run):
    printed, _ = run("digits", pictures=3)
    assert float(printed.split()[-1]) > 0.95


def test_mnist(run, data_dir):
    printed, _ = run("digits", data_dir / "mnist.npz", pictures=3)
    assert round(float(printed.split()[-1]), 2) >= 0.98


def test_rain_by_hand_is_short():
    assert len((EXAMPLES / "rain.py").read_text().splitlines()) <= 40


def test_rain_by_hand_beats_the_tensorflow_original(run, data_dir, tmp_path):
    printed, variables = run("rain", data_dir / "weatherAUS.csv.gz", pictures=2)
    for split in ("random", "time"):
        scores = ast.literal_eval(re.search(f"Split {split}: (.*)", printed)[1])
        assert scores["auc"] > 0.8457 and scores["accuracy"] > 0.8314
        assert list(tmp_path.glob(f"logs/{split}/**/events*"))

    def singles(specs):
        return [one for spec in features.as_specs(specs) for one in spec.singles()]

    assert singles(variables["features"]) == singles(EXAMPLES / "rain.toml")


def test_rain_with_no_settings(run, data_dir):
    _, variables = run("rain_automatic", data_dir / "weatherAUS.csv.gz")
    assert variables["model"].scores["auc"] >= 0.9


def test_every_script_is_listed_and_tested():
    listed, tests = (EXAMPLES / "README.md").read_text(), Path(__file__).read_text()
    for script in EXAMPLES.glob("*.py"):
        assert f"({script.name})" in listed and f'run("{script.stem}"' in tests
