"""An updated linear model against one fit on the old and the new rows together."""

import numpy as np
import polars as pl
import pytest

import schuss
from schuss import SchussError, storage
from schuss import estimators as e
from schuss import features as f


def table(seed, rows, cities="ABC", shift=0.0):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(5 + shift, 1 + shift, rows), rng.normal(size=rows)
    city = rng.choice(list(cities), rows)
    score = 0.5 * (a - 5) - b + np.array([0.3 * (ord(each) % 4) for each in city])
    noise = rng.gumbel(size=(rows, 3))
    return pl.DataFrame(
        {
            "a": a,
            "b": b,
            "city": city,
            "w": rng.uniform(0.5, 3, rows),
            "y": score + rng.normal(size=rows) - 3,
            "count": rng.poisson(np.exp(0.4 * score)) + 0.0,
            "bought": score + rng.logistic(size=rows) > 0.5,
            "size": np.array(list("SML"))[(np.c_[score, b, -score] + noise).argmax(axis=1)],
        }
    )


def train(frame, target="y", model="linear", **choices):
    choices = {"only": ["a", "b", "city"], "calibrate": False} | choices
    return schuss.train(frame, target, model=model, test_size=0, threads=1, **choices)


def coefficients(model, *keys):
    rows = sorted(model.summary().to_dicts(), key=lambda row: row["term"])
    return {row["term"]: [row[key] for key in keys] for row in rows}


OLD, NEW, LATER = table(0, 400), table(1, 300, "BDDDE", shift=1), table(2, 200, "ABCDEF", shift=2)


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize(
    "model",
    [
        "linear",
        e.LinearRegression(fit_intercept=False),
        e.Ridge(alpha=30),
        e.Ridge(alpha=3, fit_intercept=False),
        e.Ridge(alpha=3, positive=True, tol=1e-12),
        e.Lasso(alpha=0.05, tol=1e-12),
        e.ElasticNet(alpha=0.05, tol=1e-12),
    ],
    ids=repr,
)
def test_squared_loss_is_exact(model, weight):
    updated = train(OLD, model=model, weight=weight).update(NEW)
    whole = train(pl.concat([OLD, NEW]), model=model, weight=weight)
    np.testing.assert_allclose(updated.predict(LATER), whole.predict(LATER), atol=1e-6)
    assert updated.training.rows == 700


def test_least_squares_matches_numpy_and_keeps_its_standard_errors():
    updated, both = train(OLD).update(NEW), pl.concat([OLD, NEW])
    x = np.c_[both["a"], both["b"], both["city"].to_dummies()]
    fitted = x @ np.linalg.lstsq(x, both["y"])[0]
    np.testing.assert_allclose(updated.predict(both), fitted, atol=1e-10)
    ours, theirs = (
        coefficients(each, "coefficient", "standard_error", "lower", "p_value")
        for each in (updated, train(both))
    )
    assert list(ours) == list(theirs)
    np.testing.assert_allclose([*ours.values()], [*theirs.values()], rtol=1e-7)


@pytest.mark.parametrize("seed", range(3))
def test_any_cut_into_updates_gives_the_same_model(seed, tmp_path):
    """With new levels, gaps and scales, and with a column that repeats another."""
    rng = np.random.default_rng(seed)
    row, later = pl.int_range(260), table(seed + 50, 199, "ACXYZ", shift=3)
    frame = pl.concat([table(seed, 61), later.with_columns(pl.col("w") * 1e4)]).with_columns(
        pl.col("a").round(0),
        b=pl.when(row % 7 > 0).then("b"),
        w=pl.when((row % 5 > 0) | (row < 61)).then("w"),
        twice=2 * pl.col("a").round(0) + 1.7e9,
    )
    cuts = [60, 61, *np.sort(rng.choice(np.arange(110, 260), 3, replace=False)), 260]
    only = ["a", "b", "w", "twice", "city"]
    model = train(frame[:60], only=only)
    for start, end in zip(cuts, cuts[1:], strict=False):  # noqa: RUF007
        model.update(frame[int(start) : int(end)]).save(tmp_path / "model.schuss")
        model = schuss.load(tmp_path / "model.schuss")
    expected = train(frame, only=only).predict(frame)
    np.testing.assert_allclose(model.predict(frame), expected, atol=1e-8)


def test_first_gaps_in_a_few_rows_keep_the_intervals_and_the_contributions(tmp_path):
    noisy = table(6, 2_000).with_columns(y=pl.col("y") * pl.when(city="A").then(9).otherwise(1))
    old = train(noisy)
    old.update(noisy[:6].with_columns(a=None), test_size=0).save(tmp_path / "model.schuss")
    new = schuss.load(tmp_path / "model.schuss")
    assert "a_missing" in coefficients(new)
    before, after = (
        np.diff(m.intervals.around(old.predict(OLD), m.features.transform(OLD), 0.9))
        for m in (old, new)
    )
    np.testing.assert_allclose(after, before)
    np.testing.assert_allclose(new.contributions(OLD).total, new.predict(OLD))


LONE = {"level": {"city": "Z"}, "gap": {"w": None}, "number": {"rare": 7.0}}


@pytest.mark.parametrize("model", ["linear", e.Ridge(2.0)], ids=repr)
@pytest.mark.parametrize("kind", LONE)
def test_the_file_does_not_hold_a_row_that_is_alone(kind, model):
    """Its `a` lies 2.5 deviations out, and the mean `a` of its term would show that."""
    odd = {name: pl.lit(value) for name, value in LONE[kind].items()}
    old, new = (each.with_columns(rare=0.0) for each in (OLD, NEW))
    lone = old[:1].with_columns(a=7.5, **odd)
    choices = {"only": ["a", "b", "w", "rare", "city"], "model": model}
    first = pl.concat([old, lone], how="vertical_relaxed")
    models = [train(first, **choices)]
    models += [train(old, **choices).update(first[-9:])] * (kind != "number")
    for each in models:
        (moments,) = each.learner.statistics.moments()
        layout = each.features.layout
        terms = [*layout.numbers, *layout.categories[0].levels]
        term = terms.index({"level": "Z", "gap": "w_missing", "number": "rare"}[kind])
        height = np.sqrt(moments.scatter[term, term])
        assert abs(moments.scatter[term, terms.index("a")] / height) < 0.2
    whole = train(pl.concat([first, new]), **choices)
    np.testing.assert_allclose(models[0].update(new).predict(new), whole.predict(new), atol=0.01)


def test_named_ridge_keeps_the_penalty_that_it_chose():
    old = train(OLD, model="ridge")
    whole = train(pl.concat([OLD, NEW]), model=e.Ridge(alpha=old.learner.settings.l2))
    np.testing.assert_allclose(
        old.predict(OLD), train(OLD, model=e.Ridge(old.learner.settings.l2)).predict(OLD)
    )
    np.testing.assert_allclose(old.update(NEW).predict(LATER), whole.predict(LATER), atol=1e-8)


def test_new_tokens_get_terms():
    old, new = (
        each.with_columns(words=pl.col("city") + "x and " + pl.col("size")) for each in (OLD, NEW)
    )
    choices = {"only": ["a", "words"], "features": [f.bag("words")], "model": e.Ridge(2.0)}
    whole = train(pl.concat([old, new]), **choices)
    updated = train(old, **choices).update(new)
    np.testing.assert_allclose(updated.predict(new), whole.predict(new), atol=1e-6)


@pytest.mark.parametrize(
    ("target", "choices"),
    [
        ("bought", {}),
        ("bought", {"model": e.LogisticRegression(C=0.05, l1_ratio=0.5), "weight": "w"}),
        ("size", {}),
        ("size", {"model": e.LogisticRegression()}),
        ("count", {"loss": "poisson"}),
    ],
)
def test_other_likelihoods_come_close(target, choices):
    def answers(model):
        return model.predict_proba(both) if model.classes else model.predict(both)

    both, old = pl.concat([OLD, NEW]), train(OLD, target, **choices)
    expected = answers(train(both, target, **choices))
    before, after = (np.abs(answers(m) - expected).mean() for m in (old, old.update(NEW)))
    assert after < min(0.006, before / 4)


@pytest.mark.parametrize("target", ["bought", "size"])
@pytest.mark.parametrize("a", [pl.col("a") * 1e6, pl.col("a") + 1e9], ids=["scaled", "moved"])
def test_logistic_regression_learns_from_rows_on_another_scale(target, a):
    new = NEW.with_columns(a)
    both = pl.concat([OLD, new])
    models = train(OLD, target).update(new), train(both, target)
    ours, best = (each.evaluate(both)["log_loss"] for each in models)
    assert ours < best + 0.02


@pytest.mark.parametrize("model", ["linear", e.LogisticRegression(C=np.inf)], ids=repr)
def test_a_new_level_with_one_class_is_not_taken_for_certain(model):
    new = table(3, 12, "Z").with_columns(bought=True)
    chance = train(OLD, "bought", model).update(new).predict_proba(new)[:, 1]
    assert 0.6 < chance.mean() < 0.97


def test_the_file_does_not_grow_with_the_rows():
    sizes = []
    for rows in (2_000, 20_000):
        statistics = train(OLD).update(table(4, rows)).learner.statistics
        sizes.append(sum(np.asarray(each).nbytes for each in vars(statistics).values()))
    assert sizes[0] == sizes[1] < 1_000


@pytest.mark.parametrize(
    "choices", [{"loss": "huber"}, {"quantile": 0.9}, {"model": e.SGDRegressor()}, {"model": "knn"}]
)
def test_other_models_are_refused(choices):
    with pytest.raises(SchussError, match=r"cannot be updated.*Train it again"):
        train(OLD, **choices).update(NEW)


def test_a_fit_without_a_maximum_is_refused():
    old = OLD.with_columns(bought=pl.col("bought") | (pl.col("city") == "A"))
    model = train(old, "bought", e.LogisticRegression(C=np.inf))
    assert "separate the classes" in str(model.summary())
    with pytest.raises(SchussError, match=r"cannot be updated.*separate"):
        model.update(NEW)


def test_too_many_terms_are_refused():
    new = table(5, 1_100).with_columns(city=pl.format("c{}", pl.int_range(1_100)))
    with pytest.raises(SchussError, match=r"With [\d,]+ terms .* at most 1,000"):
        train(OLD).update(new, test_size=0)


@pytest.mark.parametrize(
    ("part", "key", "value"),
    [
        ("statistics", "upper_scatters", np.zeros((1, 3))),
        ("statistics", "working_weights", np.zeros(1)),
        ("statistics", "sums", np.zeros(1)),
        ("statistics", "total_weight", 0),
        ("settings", "l2", -1),
        ("settings", "standardised", [5]),
    ],
)
def test_statistics_that_do_not_fit_are_refused_on_loading(part, key, value, tmp_path):
    state = train(OLD).to_state()
    state["learner"][part][key] = value
    storage.save(tmp_path / "model.schuss", "model", state)
    with pytest.raises(SchussError, match="inconsistent model file: the linear model's"):
        schuss.load(tmp_path / "model.schuss")
