"""How arguments, folds and time are shared out among models, members and trials."""

import numpy as np
import pytest

import schuss
from schuss.nn.tabular.trainer import MemberTrainer


def test_compared_models_get_the_arguments_that_suit_them(penguins):
    for_net = {"effort": "fast", "settings": {"members": 1}, "loss": "absolute"}
    alone = {"net": for_net, "knn": {"settings": {"k": 60}}, "ridge": {}}
    for_all = for_net | {"settings": {"members": 1, "k": 60}}
    table = schuss.compare(penguins, "body_mass_g", models=[*alone], **for_all)
    assert [*table] == ["baseline", *alone]
    for name, choices in alone.items():
        model = schuss.train(penguins, "body_mass_g", model=name, **choices)
        assert table[name]["rmse"] == model.scores["rmse"]


def test_an_argument_that_suits_no_model_is_refused(penguins):
    with pytest.raises(schuss.SchussError, match="None of the models linear takes effort"):
        schuss.compare(penguins, "sex", models=["linear"], effort="best")


def test_a_fold_of_one_class_does_not_blank_the_mean(penguins):
    result = schuss.cross_validate(penguins, "species", folds=3, model="linear", group="island")
    *known, unknown = np.sort([fold.scores["auc"] for fold in result.folds])
    assert np.isnan(unknown)
    assert result.scores["auc"] == pytest.approx(np.mean(known))
    assert result.spread["auc"] == pytest.approx(np.std(known, ddof=1))


@pytest.fixture
def slow_members(monkeypatch):
    monkeypatch.setattr(MemberTrainer, "seconds_per_member", lambda _: 1000.0)


def test_a_tight_budget_buys_as_many_members_as_fit(penguins, slow_members):
    model = schuss.train(penguins, "sex", time_budget=1500, threads=1)
    assert len(model.learner.ensemble.curves) == 3  # each at just over 0.4 of its length


def test_a_study_begun_with_little_time_counts_its_later_trials(penguins, slow_members, tmp_path):
    choices = {"study": tmp_path / "study", "effort": "fast", "threads": 1}
    schuss.tune(penguins, "sex", trials=1, time_budget=500, **choices)
    trials = schuss.tune(penguins, "sex", trials=2, **choices).training.tuning["trials"]
    assert trials[1]["loss"] is not None
