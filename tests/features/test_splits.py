import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from schuss import SchussError
from schuss import features as f
from schuss.workflow.splits import Splitter, choose_splitter, suggest_group


def table(seed, rows=300):
    rng = np.random.default_rng(seed)
    days = np.datetime64("2024-01-01") + rng.integers(60, size=rows)
    return pl.DataFrame(
        {"Day": days, "user_id": rng.integers(40, size=rows), "x": rng.random(rows)}
    )


def every_split(splitter, rows):
    train, test = splitter.split(rows, 0.2)
    yield rows, train, test
    for kept, held in [*splitter.holdouts(train, 4), *splitter.folds(train, 5)]:
        yield train, kept, held


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("options", [{}, {"time": "day"}, {"group": "user_id"}])
def test_test_validation_and_folds_follow_one_rule(seed, options):
    frame = table(seed)
    usable = np.flatnonzero(frame["x"].to_numpy() > 0.1)
    splitter = choose_splitter(frame, seed=seed, **options)
    for rows, kept, held in every_split(splitter, usable):
        assert len(kept) and 0.04 < len(held) / len(rows) < 0.3
        assert not set(kept) & set(held) and {*kept, *held} <= set(rows)
        if "time" in options:
            assert frame["Day"][kept].max() < frame["Day"][held].min()
        else:
            assert len(kept) + len(held) == len(rows)
        if "group" in options:
            assert not set(frame["user_id"][kept]) & set(frame["user_id"][held])


def test_a_file_sorted_by_class_is_shuffled_and_stratified():
    labels = np.repeat([0, 1, 2], [700, 250, 50])
    for rows, _, held in every_split(Splitter.at_random(1000, labels), np.arange(1000)):
        expected = np.bincount(labels[rows]) * len(held) / len(rows)
        assert np.abs(np.bincount(labels[held]) - expected).max() <= 1
        assert 250 < held[labels[held] == 0].mean() < 450


@pytest.mark.parametrize("options", [{}, {"group": "user_id"}])
def test_folds_cover_each_row_once_and_members_validate_on_different_rows(options):
    splitter, rows = choose_splitter(table(0), **options), np.arange(300)
    assert_array_equal(np.sort(np.concatenate([b for _, b in splitter.folds(rows, 7)])), rows)
    held = np.concatenate([held for _, held in splitter.holdouts(rows, 4)])
    assert len(set(held)) == len(held)


def test_the_seed_and_nothing_else_decides():
    def held(seed, rows):
        return Splitter.at_random(100, seed=seed).split(rows, 0.2)[1].tolist()

    rows = np.arange(100)
    assert held(1, rows) == held(1, rows[::-1]) != held(2, rows)
    assert len(held(1, rows)) == 20


@pytest.mark.parametrize("options", [{}, {"time": "Day"}, {"group": "user_id"}])
def test_a_rows_key_does_not_depend_on_the_rest_of_the_table(options):
    frame = table(0)
    whole, start = choose_splitter(frame, **options), choose_splitter(frame[:50], **options)
    assert_array_equal(whole.keys[:50], start.keys)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("share", [0.2, 0.5, 0.9])
def test_every_class_keeps_a_training_row(seed, share):
    labels = np.repeat([0, 1, 2], [50, 50, 1])
    splitter = Splitter.at_random(101, labels, seed)
    train, _ = splitter.split(np.arange(101), share)
    for kept, _ in [*splitter.holdouts(train, 12), *splitter.folds(train, 3)]:
        assert set(labels[kept]) == {0, 1, 2}


@pytest.mark.parametrize("rows", range(2, 12))
@pytest.mark.parametrize("options", [{}, {"time": "x"}, {"group": "x"}])
def test_tiny_tables_leave_rows_on_both_sides(rows, options):
    splitter = choose_splitter(table(0, rows), **options)
    splits = [splitter.split(np.arange(rows), 0.2), *splitter.holdouts(np.arange(rows), 4)]
    assert len(splits) == 5 and all(len(kept) and len(held) for kept, held in splits)


def test_one_large_group_does_not_empty_a_side():
    frame = pl.DataFrame({"g": ["big"] * 95 + [*"abcde"]})
    for seed in range(20):
        splitter = choose_splitter(frame, group="g", seed=seed)
        rows = np.arange(100)
        for kept, held in [splitter.split(rows, 0.2), *splitter.holdouts(rows, 4)]:
            assert len(kept) >= 95 and len(held)
        assert all(len(kept) and len(held) for kept, held in splitter.folds(rows, 6))


def test_a_share_of_zero_keeps_nothing_back():
    train, test = Splitter.at_random(5).split(np.arange(5), 0)
    assert (train.tolist(), test.tolist()) == ([0, 1, 2, 3, 4], [])


def test_features_that_look_back_make_time_the_default():
    specs = [f.numeric(f.lag("x", time="day"))]
    assert choose_splitter(table(0), specs=specs).description == "by time (Day)"
    assert choose_splitter(table(0), specs=specs, split="random").description == "at random"
    assert choose_splitter(table(0), split="time").description == "by time (Day)"


def test_a_repeating_id_is_suggested_as_the_group():
    frame = table(0).with_columns(order_id=np.arange(300), type_id=np.arange(300) % 3)
    assert suggest_group(frame, ["order_id", "type_id", "x", "user_id"]) == "user_id"
    assert suggest_group(frame, ["order_id", "type_id", "x"]) is None


@pytest.mark.parametrize(
    ("options", "share", "message"),
    [
        ({}, 1, "from 0 to below 1"),
        ({"split": "grup"}, 0.2, "Did you mean 'group'"),
        ({"split": "group"}, 0.2, "name the column with group="),
        ({"time": "Day", "group": "user_id"}, 0.2, "Choose one split"),
        ({"time": "Dai"}, 0.2, "Did you mean 'Day'"),
        ({"time": "same"}, 0.2, "dates or numbers"),
        ({"time": "late"}, 0.2, "1 have none, the first being row 3"),
        ({"group": "same"}, 0.2, "one value in all the rows"),
    ],
)
def test_a_split_that_cannot_be_made_says_why(options, share, message):
    frame = table(0, 4).with_columns(same=pl.lit("a"), late=pl.Series([1, 2, None, 4]))
    with pytest.raises(SchussError, match=message):
        choose_splitter(frame, **options).split(np.arange(4), share)
