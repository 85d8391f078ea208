"""Effort, time budgets, cross-validation, comparing and tuning."""

import json
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from optuna.samplers import TPESampler
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score

import schuss
from schuss import SchussError, estimators
from schuss.held_out import HeldOut
from schuss.nn import tabular
from schuss.workflow import comparing, job, training, tuning

QUICK = {"effort": "fast", "settings": {"members": 1}}


def waves(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    return pl.DataFrame({"x": x, "y": np.sin(3 * x) + rng.normal(0, 0.1, rows)})


@pytest.fixture
def runs(monkeypatch):
    """The arguments of each run of the ensemble. On a mock clock, each takes 10 s."""
    seen, fit = [], tabular.fit_ensemble

    def recording(*given, **named):
        seen.append(named)
        return fit(*given, **named | {"seconds": None})

    monkeypatch.setattr(tabular, "fit_ensemble", recording)
    for module in (comparing, job, training, tuning):
        monkeypatch.setattr(module, "monotonic", lambda: 10.0 * len(seen))
    return seen


def test_effort_and_settings_reach_the_network(cli, penguins, runs):
    flags = "--target sex --effort fast --setting members=3 --setting dropout=0.25"
    assert "ensemble of 3 networks" in cli("train", penguins, *flags.split()).out
    assert (runs[0]["effort"], runs[0]["settings"]["dropout"]) == ("fast", 0.25)


def test_a_budget_covers_reading_and_is_shared_by_all_runs(runs, monkeypatch):
    def slow_reading(*given, **named):
        runs.append({})
        return prepare(*given, **named)

    prepare = training.prepare
    monkeypatch.setattr(training, "prepare", slow_reading)
    schuss.train(waves(), "y", time_budget=100, refit=True, **QUICK)
    assert [run["seconds"] for run in runs[1:]] == pytest.approx([39, 78], rel=0.03)


def test_folds_leave_time_for_what_the_last_one_overran(runs):
    schuss.cross_validate(waves(), "y", folds=3, time_budget=27, **QUICK)
    # The first is given 9 s and takes 10, so the second is given 17 / 2 - 1.
    assert [run["seconds"] for run in runs[:2]] == pytest.approx([9, 7.5], rel=0.06)


def test_folds_agree_with_scikit_learn():
    table = waves().with_columns(site=pl.int_range(400) % 4)
    result = schuss.cross_validate(table, "y", folds=4, model="linear", group="site")
    expected = cross_val_score(
        LinearRegression(), table[["x"]], table["y"], groups=table["site"], cv=LeaveOneGroupOut()
    )
    assert sorted(fold.scores["r2"] for fold in result.folds) == pytest.approx(sorted(expected))
    assert result.scores["r2"] == pytest.approx(expected.mean())
    assert result.spread["r2"] == pytest.approx(expected.std(ddof=1))


def test_folds_cover_all_rows_but_the_test_rows(cli, penguins):
    words = ("cross-validate", penguins, "--target", "species", "--model", "linear", "--folds", 3)
    for flags, rows in [((), 344), (("--test-size", 0.25), 258)]:
        result = json.loads(cli(*words, *flags, "--json").out)
        assert sum(fold["rows"] for fold in result["folds"]) == rows
    assert "Scores over 3 folds" in cli(*words).out


def test_compared_models_score_as_they_do_alone(cli):
    waves().write_csv("t.csv")
    words = ("compare", "t.csv", "--target", "y", "--effort", "fast")
    table = json.loads(cli(*words, "--json").out)
    assert cli(*words).out.splitlines()[1].split() == [*table] == ["baseline", "linear", "net"]
    alone = schuss.train("t.csv", "y", effort="fast")
    assert table["net"]["rmse"] == alone.scores["rmse"] < table["linear"]["rmse"] / 2
    assert table["baseline"]["rmse"] == alone.training.test.baseline["rmse"]
    own = schuss.compare("t.csv", "y", models={"mine": estimators.LinearRegression()})
    assert own["mine"]["rmse"] == pytest.approx(table["linear"]["rmse"])


def script_errors(monkeypatch, errors_for):
    """Make the held-out errors of each run `errors_for(settings, rows)`, from its first check."""
    fit = tabular.fit_ensemble

    def scripted(encoded, target, *, settings, on_validation=None, **named):
        ensemble, (rows, _) = fit(encoded, target, settings=settings, **named)
        errors = errors_for(settings, len(rows))
        for check in range(16 if on_validation else 0):
            on_validation(check, np.mean(errors**2))
        return ensemble, HeldOut(rows, target[rows] + errors)

    monkeypatch.setattr(tabular, "fit_ensemble", scripted)


def test_tuning_starts_from_the_default_prunes_and_gives_its_best_trial(monkeypatch):
    script_errors(
        monkeypatch, lambda settings, rows: np.full(rows, settings.get("learning_rate", 1))
    )
    model = schuss.tune(waves(), "y", trials=12, **QUICK)
    trials, settings = (model.training.tuning[key] for key in ("trials", "settings"))
    assert (len(trials), trials[0]["settings"]) == (12, QUICK["settings"])
    assert any(trial["loss"] is None for trial in trials)
    assert settings["learning_rate"] == min(
        trial["settings"]["learning_rate"] for trial in trials[1:]
    )
    assert schuss.train(waves(), "y", effort="fast", settings=settings).scores == model.scores


def test_optuna_samples_the_settings_jointly(monkeypatch):
    def recording(sampler, study, trial, space):
        spaces.append(set(space))
        return sample(sampler, study, trial, space)

    spaces, sample = [], TPESampler.sample_relative
    monkeypatch.setattr(TPESampler, "sample_relative", recording)
    trials = schuss.tune(waves(), "y", trials=3, **QUICK).training.tuning["trials"]
    assert trials[-1]["settings"].keys() - QUICK["settings"].keys() in spaces


def test_a_trial_that_is_better_by_luck_does_not_displace_the_default(monkeypatch):
    def errors_for(settings, rows):
        return np.resize([0, 1.4] if "learning_rate" in settings else [1], rows)

    script_errors(monkeypatch, errors_for)
    tuned = schuss.tune(waves(), "y", trials=2, **QUICK).training.tuning
    assert tuned["trials"][1]["loss"] < tuned["trials"][0]["loss"]
    assert tuned["settings"] == QUICK["settings"]


@pytest.mark.parametrize("effort", ["fast", "default"])
def test_trials_are_judged_on_the_rows_of_the_default(effort):
    trials = schuss.tune(waves(), "y", trials=2, effort=effort).training.tuning["trials"]
    assert all(trial["loss"] > 0 for trial in trials)


def test_a_budget_that_reading_uses_up_gives_a_warning(caplog):
    schuss.train(waves(), "y", time_budget=1e-6)
    assert "whole time budget" in caplog.text


def test_tuning_does_not_see_the_test_rows():
    first, second = (
        schuss.tune(waves(), "y", trials=3, test_data=waves(seed=seed), **QUICK) for seed in (1, 2)
    )
    assert first.training.tuning == second.training.tuning


def test_tuning_stops_within_its_budget(runs):
    model = schuss.tune(waves(), "y", time_budget=33, **QUICK)
    assert len(model.training.tuning["trials"]) == 3
    assert [run["seconds"] for run in runs] == pytest.approx([32, 22, 12.5], rel=0.03)


def test_a_study_that_was_stopped_ends_as_if_it_had_not_been(cli, runs, monkeypatch):
    def dying(*given, **named):
        if len(runs) == 7:
            raise KeyboardInterrupt
        return fit(*given, **named)

    waves().write_csv("t.csv")
    words = "tune t.csv --target y --trials 9 --effort fast --setting members=1 --out m --json"
    fit = tabular.fit_ensemble
    with monkeypatch.context() as patch:
        patch.setattr(tabular, "fit_ensemble", dying)
        cli(*words.split(), status=130)
    assert "other data or choices" in cli(*words.split(), "--seed", 1, status=2).err
    resumed = cli(*words.split())
    assert "after the 7 trials" in resumed.err
    assert (len(runs), Path("m.study").exists()) == (9, False)
    assert cli(*words.split()).out == resumed.out


def test_a_study_never_replaces_another_file(tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(SchussError, match="not a Schuss"):
        schuss.tune(waves(), "y", study=tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "mine"


def test_tuning_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(SchussError, match=r"pip install .*\[tune\]"):
        schuss.tune(waves(), "y")


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        ("cross_validate", {"folds": 1}, "of 2 or more"),
        ("cross_validate", {"folds": 500}, "Cannot make 500 folds"),
        ("cross_validate", {"refit": True}, "no argument 'refit'"),
        ("compare", {"test_size": 0}, "needs test rows"),
        ("compare", {"models": ["linear", "nett"]}, "Did you mean 'net'"),
        ("tune", {"trials": 0}, "of 1 or more"),
        ("tune", {"validation_size": 0}, "needs validation rows"),
        ("tune", {"efort": "fast"}, "Did you mean 'effort'"),
    ],
)
def test_bad_arguments_are_named(function, arguments, message):
    with pytest.raises(SchussError, match=message):
        getattr(schuss, function)(waves(), "y", **arguments)
