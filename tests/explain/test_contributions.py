import itertools
import math
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import schuss
from schuss import features as f
from schuss.model.adjustments import Adjustments
from schuss.model.explanations.origins import Origins


def expected_totals(model, table, found):
    if not model.classes:
        return model.predict(table)
    proba, rows = model.predict_proba(table), np.arange(len(table))
    ours, theirs = (
        proba[rows, [model.classes.index(label) for label in side]]
        for side in (found.labels, found.against)
    )
    return np.log(ours / theirs)


def brute_force(predict, row, reference):
    """Shapley's formula, over every subset of the columns."""
    width = len(row)
    subsets = list(itertools.product([False, True], repeat=width))
    mixed = np.where(np.array(subsets)[:, None], row, reference).reshape(-1, width)
    worth = dict(zip(subsets, predict(mixed).reshape(len(subsets), -1).mean(axis=1), strict=True))
    values = np.zeros(width)
    for subset, column in itertools.product(subsets, range(width)):
        if not subset[column]:
            joined = (*subset[:column], True, *subset[column + 1 :])
            weight = 1 / (width * math.comb(width - 1, sum(subset)))
            values[column] += weight * (worth[joined] - worth[subset])
    return values


@pytest.fixture(scope="module")
def numbers(known):
    return known[0].select("line", "bowl", "left", "right", "y").head(1500)


def against_brute_force(model, table):
    """With the raw numbers of the reference rows, which are its first four steps."""
    x = table.drop("y").head(10)
    assert [step.op for step in model.features.steps[:4]] == ["read_number"] * 4
    reference = model.reference.values[:, :4]

    def predict(rows):
        return model.predict(pl.DataFrame(rows, x.columns, orient="row"), threads=1)

    exact = np.array([brute_force(predict, row, reference) for row in x.to_numpy()])
    return model.contributions(x, threads=1).effects, exact


@pytest.mark.parametrize("choices", [{"effort": "fast"}, {"model": "knn"}], ids=str)
def test_values_are_close_to_shapley_s(numbers, choices):
    ours, exact = against_brute_force(schuss.train(numbers, "y", threads=1, **choices), numbers)
    assert np.abs(ours - exact).max() < 0.06 * exact.std()


def test_a_product_in_a_linear_model_is_divided_as_shapley_would(numbers):
    features = [f.numeric(name) for name in numbers.columns[:4]] + [f.product("left", "right")]
    model = schuss.train(numbers, "y", model="linear", features=features, threads=1)
    ours, exact = against_brute_force(model, numbers)
    # Own terms are measured from the training rows' means, and not from the reference rows'.
    np.testing.assert_allclose(ours - ours[0], exact - exact[0], atol=1e-9)
    np.testing.assert_allclose(ours, exact, atol=0.02)


def test_known_effects_are_recovered(known, known_model):
    table, effects = known
    found = known_model.contributions(table.head(300), threads=1)
    for name, effect in effects.items():
        error = found[name] - (effect - effect.mean())[:300]
        assert np.sqrt(np.mean(error**2)) < 0.15, name
    assert found.base[0] == pytest.approx(table["y"].mean(), abs=0.2)


def test_a_linear_model_s_values_are_its_coefficients_times_centred_columns(known):
    table = known[0].select("line", "bowl", "shop", "y")
    found = schuss.train(table, "y", model="linear", test_size=0).contributions(table)
    x = np.c_[table["line"], table["bowl"], table.select("shop").to_dummies(drop_first=True)]
    x -= x.mean(axis=0)
    terms = x * np.linalg.lstsq(x, table["y"].to_numpy())[0]
    np.testing.assert_allclose(found.effects, np.c_[terms[:, :2], terms[:, 2:].sum(1)], atol=1e-7)
    np.testing.assert_allclose(found.base, table["y"].mean())


def test_log_odds_of_a_known_logistic_model_are_recovered():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 6000))
    label = np.where(rng.logistic(size=6000) < 1.5 * a - 0.5 * b - 1, "churned", "stayed")
    table = pl.DataFrame({"a": a, "b": b, "label": label})
    for choices, tolerance in [({"model": "linear"}, 0.1), ({"effort": "fast"}, 0.3)]:
        found = schuss.train(table, "label", threads=1, **choices).contributions(table.head(200))
        assert (found.units, found.labels[0], found.against[0]) == ("log-odds", "churned", "stayed")
        assert np.abs(found.effects - np.c_[1.5 * a, -0.5 * b][:200]).mean() < tolerance


def test_values_add_up_to_the_prediction(model, orders):
    table = orders.head(25)
    found = model.contributions(table, threads=1)
    np.testing.assert_allclose(found.total, expected_totals(model, table, found), atol=1e-9)
    if model.task == "multiclass":
        assert found.labels.tolist() == model.predict(table).tolist()
        found = model.contributions(table, label="high", threads=1)
        assert set(found.labels) == {"high"} and "high" not in set(found.against)
        np.testing.assert_allclose(found.total, expected_totals(model, table, found), atol=1e-9)


@pytest.mark.parametrize("kind", ["net", "linear"])
def test_calibration_scales_the_values_and_shifts_the_base(trained, orders, kind):
    table, plain = orders.head(20), replace(trained(kind, "is_large"), adjustments=Adjustments())
    calibrated = replace(plain, adjustments=Adjustments(power=0.5, shift=0.7))
    before, after = plain.contributions(table), calibrated.contributions(table)
    np.testing.assert_allclose(after.effects, 0.5 * before.effects, atol=1e-9)
    np.testing.assert_allclose(after.base, 0.5 * before.base + 0.7)
    np.testing.assert_allclose(after.total, expected_totals(calibrated, table, after), atol=1e-9)
    other = calibrated.contributions(table, label="usual")
    np.testing.assert_allclose(other.effects, -after.effects, atol=1e-9)


def test_the_floor_at_zero_keeps_the_sum_and_the_signs(trained, orders):
    model = trained("linear", "amount")
    free = replace(model, adjustments=Adjustments()).contributions(orders)
    found, is_clipped = model.contributions(orders), free.total < 0
    assert is_clipped.sum() > 5
    np.testing.assert_allclose(found.total[is_clipped], 0, atol=1e-12)
    np.testing.assert_allclose(found.effects[~is_clipped], free.effects[~is_clipped], atol=1e-12)
    np.testing.assert_array_equal(np.sign(found.effects), np.sign(free.effects))


def test_a_poisson_model_s_values_are_counts_in_proportion_to_its_terms():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 3000))
    table = pl.DataFrame({"a": a, "b": b, "n": rng.poisson(np.exp(2 + 0.6 * a + 0.3 * b))})
    model = schuss.train(table, "n", model="linear", loss="poisson", threads=1)
    row = pl.DataFrame({"a": [2.0], "b": [2.0]})
    found = model.contributions(row)
    assert found.total == pytest.approx(model.predict(row))
    assert found["a"] / found["b"] == pytest.approx(2, rel=0.1)


def test_a_row_gets_the_same_reasons_alone_in_a_batch_and_from_the_file(model, orders, tmp_path):
    table = orders.head(70)
    batch = model.predict_columns(table, reasons=3, threads=2)
    model.save(tmp_path / "model.schuss")
    loaded = schuss.load(tmp_path / "model.schuss")
    for row in (5, 69):  # the first has a gap
        alone = loaded.predict_rows([table.row(row, named=True)], reasons=3)
        assert alone.keys() == batch.keys()
        for name in (name for name in batch if name.startswith("reason")):
            expected = batch[name][row]
            assert alone[name][0] == (pytest.approx(expected) if "effect" in name else expected)


def test_reasons_are_the_largest_contributions_with_their_cells(known, known_model):
    row = {"line": 0.0, "bowl": 2.0, "shop": "north", "left": 0.0, "right": 0.0, "noise": None}
    found = {name: each[0] for name, each in known_model.predict_rows([row], reasons=9).items()}
    assert (found["reason_1"], found["reason_1_value"]) == ("bowl", "2")
    assert (found["reason_2"], found["reason_2_value"]) == ("shop", "north")
    assert found["reason_1_effect"] == pytest.approx(4, abs=0.7)
    assert found["reason_2_effect"] == pytest.approx(-2, abs=0.3)
    assert "(missing)" in found.values() and "reason_6" in found and "reason_7" not in found


def test_a_table_with_no_rows_has_no_reasons(model, orders):
    assert model.contributions(orders.head(0)).effects.shape == (0, 7)
    assert len(model.predict_columns(orders.head(0), reasons=2)["reason_2"]) == 0


def test_a_service_s_reasons_need_no_polars(trained, orders, tmp_path):
    trained("linear", "is_large").save(tmp_path / "model.schuss")
    row = orders.cast({"day": str}).row(0, named=True)
    code = (
        f"import schuss, sys; schuss.load(sys.argv[1]).predict_rows([{row}], reasons=1);"
        "sys.exit('polars' in sys.modules or 'numba' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "model.schuss"], check=True)


@pytest.mark.parametrize("rows", [12, 2000])
def test_the_reference_keeps_the_correlations_and_is_not_training_rows(rows):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 12))
    x[:, 1] += 3 * x[:, 0]
    table = pl.DataFrame(x).with_columns(y=x[:, 0])
    model = schuss.train(table, "y", model="ridge", test_size=0, threads=1)
    reference = model.reference.values
    assert np.corrcoef(reference[:, 0], reference[:, 1])[0, 1] > 0.8
    assert (reference[:, None] == x).sum(axis=2).max() < 9


def test_the_reference_holds_no_text(trained):
    model = trained("linear", "amount")
    assert len(model.reference.rows(Origins(model.features)).encoded.sparse.columns) == 0


@pytest.mark.parametrize("damage", [lambda v: v[:, 1:], lambda v: v[:0], lambda v: v + 1000])
def test_a_reference_that_does_not_fit_is_refused(known_model, damage):
    state = known_model.to_state()
    state["reference"]["values"] = damage(state["reference"]["values"])
    with pytest.raises(ValueError, match="reference rows"):
        schuss.Model.from_state(state)


def test_the_base_is_near_the_mean_prediction_where_two_columns_are_closely_tied():
    rng = np.random.default_rng(0)
    planned, *others = rng.uniform(0, 24, (12, 3_000))
    actual = np.where(rng.random(3_000) < 0.9, planned, rng.permutation(planned))
    table = pl.DataFrame(np.c_[planned, actual, np.transpose(others)])
    table = table.with_columns(y=np.abs(planned - actual))
    model = schuss.train(table, "y", settings={"members": 2, "epochs": 60})
    predicted = model.predict(table)
    base = model.contributions(table, index=0).base[0]
    assert abs(base - predicted.mean()) < 0.2 * predicted.std()
