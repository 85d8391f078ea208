"""What holds for every feature: no leak, one definition, and a sound saved form."""

import copy
import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

from schuss import SchussError, storage
from schuss import features as f

SEEDS = range(6)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("automatic", [True, False])
def test_statistics_depend_on_training_rows_only(fit, shop, every_kind, seed, automatic):
    data, other = shop(seed), shop(seed + 100)
    other["price"] = [1e9] * 120
    other["colour"] = ["mauve"] * 120
    training = np.random.default_rng(seed).random(120) < 0.7
    changed = {
        name: [
            a if kept else b for a, b, kept in zip(data[name], other[name], training, strict=True)
        ]
        for name in data
    }
    alone = {name: [data[name][row] for row in np.flatnonzero(training)[::-1]] for name in data}
    specs = [] if automatic else every_kind
    expected = fit(alone, specs).encoder.to_state()
    for table in (data, changed):
        assert_equal(fit(table, specs, rows=np.flatnonzero(training)).encoder.to_state(), expected)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("learner", ["net", "linear"])
def test_single_rows_and_chunks_match_the_whole(fit, shop, every_kind, assert_same, seed, learner):
    fitted = fit(shop(seed), every_kind if seed else [], learner=learner)
    assert_same(fitted(shop(seed)), fitted.encoded)
    later = shop(seed + 100, rows=40)
    later["price"][:3] = [np.inf, 1e300, -4.0]
    whole = fitted(later)
    assert np.isfinite(whole.dense).all() and (whole.codes < whole.levels).all()
    for chunk in (np.arange(0), np.arange(1), np.arange(7, 30)):
        frame = fitted.schema.read(later)[chunk]
        assert_same(fitted.encoder.transform(frame), whole.take(chunk))
    for row in range(40):
        cells = fitted.schema.read_row({name: values[row] for name, values in later.items()})
        assert_same(fitted.encoder.transform_row(cells), whole.take(np.array([row])))


def test_threads_change_nothing(fit, assert_same):
    rng = np.random.default_rng(0)
    data = {f"x{i}": rng.normal(size=45_000) for i in range(8)} | {"c": rng.choice([*"ab"], 45_000)}
    one, several = fit(data, threads=1), fit(data, threads=3)
    assert_same(one.encoded, several.encoded)
    assert_same(one.encoded, one.encoder.transform(one.schema.read(data), threads=3))


def test_a_saved_encoder_gives_the_same_elsewhere_without_polars(fit, shop, every_kind, tmp_path):
    data = shop(0)
    fitted = fit(data, every_kind, learner="net")
    storage.save(tmp_path / "e", "encoder", fitted.encoder.to_state())
    rows = [{name: values[row] for name, values in data.items()} for row in range(20)]
    script = f"""
import datetime, sys, numpy
from schuss import features, storage
encoder = storage.load("e", {{"encoder": features.Encoder.from_state}})
rows = [encoder.transform_row(row) for row in {rows!r}]
numpy.save("out", numpy.vstack([numpy.c_[row.dense, row.codes] for row in rows]))
assert not {{"polars", "sklearn"}} & set(sys.modules)
"""
    environment = os.environ | {"PYTHONHASHSEED": "4242"}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    expected = np.c_[fitted.encoded.dense, fitted.encoded.codes][:20]
    assert_array_equal(np.load(tmp_path / "out.npy"), expected)


def test_hashes_never_change(fit):
    """Saved models rely on these very codes."""
    fitted = fit({"a": ["x", "y", "é"], "b": [*"pqp"]}, f.hashed("a"), f.crossed("a", "b"))
    assert fitted.encoded.codes[:, :2].T.tolist() == [[59, 552, 964], [356, 780, 511]]


def places(tree, path=()):
    yield path
    if isinstance(tree, dict | list):
        for key in tree if isinstance(tree, dict) else range(len(tree)):
            yield from places(tree[key], (*path, key))


def test_a_damaged_state_is_refused_or_still_gives_sound_rows(fit, shop, every_kind, tmp_path):
    data = shop(0) | {"day": list(range(120))}
    fitted = fit(data, every_kind, f.lag("weight", time="day"), learner="net")
    storage.save(tmp_path / "e", "state", fitted.encoder.to_state())
    state = storage.load(tmp_path / "e", {"state": lambda state: state})
    row = fitted.schema.read_row({name: values[0] for name, values in data.items()})
    rng, paths, refused = np.random.default_rng(0), list(places(state))[1:], 0
    wrong = [None, -1, 0, 3, 10**12, 0.5, np.nan, "x", [], np.zeros(2), np.full(1, np.inf)]
    for _ in range(500):
        damaged = parent = copy.deepcopy(state)
        *path, last = paths[rng.integers(len(paths))]
        for key in path:
            parent = parent[key]
        parent[last] = wrong[rng.integers(len(wrong))]
        try:
            encoder = f.Encoder.from_state(damaged)
        except (ArithmeticError, LookupError, TypeError, ValueError, AttributeError):
            refused += 1
            continue
        try:
            encoded = encoder.transform_row(row)
        except SchussError:
            continue
        assert np.isfinite(encoded.dense).all()
        assert ((encoded.codes >= 0) & (encoded.codes < encoded.levels)).all()
    assert refused > 250


def test_an_unknown_category_takes_the_reserved_code(fit):
    fitted = fit({"c": ["red", "blue"]})
    assert fitted({"c": ["green", None]}).codes.tolist() == [[0], [0]]


def test_columns_are_matched_by_name_and_extra_ones_ignored(fit, assert_same):
    data = {"a": [1.0, 2.0], "b": [5.0, 3.0], "y": [0, 1], "same": [1, 1]}
    fitted = fit(data, withheld=["y"])
    assert_same(fitted({"extra": ["u", "v"], "b": data["b"], "a": data["a"]}), fitted.encoded)


def test_absent_columns_are_named_together(fit):
    encoder = fit({"age": [1, 2], "city": [*"ab"], "x": [2, 1]}).encoder
    with pytest.raises(SchussError, match="'age', 'city'"):
        encoder.transform_row({"x": 1})


@pytest.mark.parametrize("spec", [f.one_hot("store"), f.hashed("store")])
def test_a_category_is_the_same_as_integer_float_or_text(fit, spec):
    fitted = fit({"store": [1, 2, 3]}, spec)
    for store in (1, 1.0, "1", "1.0", np.float32(1), np.int8(1)):
        assert fitted.encoder.transform_row({"store": store}).codes == fitted.encoded.codes[0]
        assert fitted({"store": [store]}).codes == fitted.encoded.codes[0]


def test_leading_zeros_are_kept_apart_if_trained_apart_and_else_matched(fit):
    def code(fitted, store):
        return fitted.column("store", fitted.encoder.transform_row({"store": store}))[0]

    both = fit({"store": ["01", "01", "1", "02"]})
    assert [code(both, s) for s in ("01", "1", 1, "1.0", 2)] == ["01", "1", "1", "1", "02"]
    rare = fit({"store": ["01", "1", "1"]}, f.one_hot("store", min_count=2))
    assert code(rare, "01") == "(other)"


def test_letter_case_does_not_make_a_level_unknown(fit):
    fitted = fit({"c": ["Red", "blue"]}, f.one_hot("c"), f.hashed("c"))
    assert_array_equal(fitted.encoder.transform_row({"c": "RED"}).codes, fitted.encoded.codes[:1])


def test_a_first_gap_is_filled_and_changes_no_other_row(fit):
    fitted = fit({"age": [20, 30, 70]})
    assert_allclose(fitted.column("age", fitted({"age": [20, None, 70]})), [20, 30, 70])


def test_a_column_that_was_empty_in_the_training_rows_is_unused(fit, assert_same):
    fitted = fit({"x": [1, 2, 3], "note": [None, None, "late"]}, rows=np.arange(2))
    assert fitted.told["note"] == "left out: it has no values in the training rows"
    assert_same(fitted({"x": [1, 2, 3], "note": ["late"] * 3}), fitted.encoded)


@pytest.mark.parametrize("learner", ["net", "linear"])
@pytest.mark.parametrize("specs", [[], [f.numeric("c")], [f.polynomial("c")]])
def test_a_constant_column_cannot_move_the_output(fit, assert_same, learner, specs):
    fitted = fit({"c": [14.62] * 1000, "x": np.arange(1000.0)}, specs, learner=learner)
    assert_same(fitted({"c": [14.63], "x": [1.0]}), fitted({"c": [14.62], "x": [1.0]}))


@pytest.mark.parametrize("learner", ["net", "linear"])
@pytest.mark.parametrize("wild", [np.inf, -np.inf, 1e300])
def test_infinite_and_absurd_numbers_count_as_gaps(fit, assert_same, learner, wild):
    with_wild, with_gap = (fit({"x": [1.0, 2.0, v, 4.0]}, learner=learner) for v in (wild, None))
    assert_same(with_wild.encoded, with_gap.encoded)
    assert_same(with_gap({"x": [wild]}), with_gap({"x": [None]}))


@pytest.mark.parametrize("scale", ["robust", "standard", "minmax", "none"])
def test_huge_numbers_stay_finite_in_float32(fit, scale):
    fitted = fit({"x": [1e-90, 2e-90, 4e-90]}, f.numeric("x", scale=scale), learner="net")
    dense = fitted({"x": [1e99, -1e99]}).dense[:, 0]
    assert np.isfinite(dense).all() and dense[0] > 2.9 and dense[1] < -2.9


def test_unix_seconds_are_centred_before_they_become_float32(fit):
    x = 1_700_000_000 + np.arange(100)
    assert (np.diff(fit({"x": x}, learner="net").encoded.dense[:, 0]) > 0.01).all()
    linear = fit({"x": x})
    slope = np.polyfit(linear.encoded.dense[:, 0], x - x[0], 1)[0] / linear.encoder.layout.scales
    assert_allclose(slope, 1, rtol=1e-12)


@pytest.mark.parametrize("origin", [2**60, -(2**60), 10**15])
def test_huge_whole_numbers_close_together_stay_distinct(fit, assert_same, origin):
    cells = [origin, origin + 1, None, origin + 5]
    fitted = fit({"x": cells})
    name = f"x{-origin:+}"
    assert fitted.encoder.layout.numbers == (name, "x_missing")
    np.testing.assert_allclose(fitted.column(name), [0, 1, 1, 5], atol=1e-12)
    assert fitted.encoder.preview({"x": list(map(str, cells[:2]))})[name].to_list() == [0, 1]
    encoder = f.Encoder.from_state(fitted.encoder.to_state())
    assert_same(encoder.transform_rows([{"x": cell} for cell in cells]), fitted.encoded)
    assert_same(encoder.transform_row({"x": origin + 5}), fitted.encoded.take([3]))
    assert "same value" in fit({"x": [origin] * 2, "z": [1, 2]}).told["x"]
