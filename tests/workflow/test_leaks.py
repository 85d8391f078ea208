import numpy as np
import polars as pl
import pytest

import schuss


def noisy(rows=600):
    rng = np.random.default_rng(0)
    x = rng.normal(size=rows)
    names = [f"s{number}" for number in rng.integers(0, rows // 2, rows)]
    return pl.DataFrame({"x": x, "shop": names, "y": x + rng.normal(0, 0.5, rows)})


def warnings_for(table, target="y", **choices):
    return schuss.train(table, target, model="linear", **choices).training.warnings


@pytest.mark.parametrize(
    ("leak", "target"),
    [
        (pl.col("y").exp() ** 4, pl.col("y")),
        (pl.col("y"), pl.col("y").abs() > 1),
        (pl.when(pl.col("y") > 1).then(pl.lit("moved away")), pl.col("y") > 1),
        (pl.col("y").round().cast(pl.String) + "!", pl.col("y").round().abs()),
    ],
)
def test_a_column_that_gives_the_target_away_is_named(leak, target, caplog):
    table = noisy().with_columns(later=leak, y=target)
    (warning,) = (w for w in warnings_for(table) if "determines" in w)
    assert "--drop 'later'" in warning
    assert warning in caplog.text
    assert not any("determines" in w for w in warnings_for(table, drop="later"))


def test_good_columns_and_a_sorted_file_are_not_flagged():
    assert warnings_for(noisy()) == ()
    flat = noisy().sort("y").with_columns(y=pl.col("y") > 0, flag=pl.int_range(600) % 50 == 0)
    assert warnings_for(flat) == ()


def test_the_rainfall_of_the_next_day_is_the_only_leak(data_dir):
    (warning,) = warnings_for(data_dir / "weatherAUS.csv.gz", "RainTomorrow")
    assert warning.startswith("'RISK_MM' alone")


def test_repeated_rows_are_counted_whatever_their_ids(cli):
    table = noisy().with_columns(row_id=pl.format("r{}", pl.int_range(600)))
    table[:500].write_csv("a.csv")
    table[470:].with_columns(pl.col("row_id") + "b").write_csv("b.csv")
    printed = cli("train", "a.csv", "--target", "y", "--test-data", "b.csv", "--model", "linear")
    assert "30 of the 130 test rows repeat" in printed.err
    assert "30 of the 130 test rows repeat" in printed.out


@pytest.mark.parametrize(
    ("column", "target"), [("flipper_length_mm", "body_mass_g"), ("island", "species")]
)
def test_rows_that_repeat_by_chance_are_not_taken_for_copies(penguins, column, target):
    assert warnings_for(penguins, target, only=column) == ()


def test_copies_are_found_although_nearly_all_have_one_label():
    table = noisy().with_columns(y=pl.col("y") > 2)
    (warning,) = warnings_for(table[:500], test_data=table[440:])
    assert warning.startswith("60 of the 160 test rows repeat")


@pytest.mark.parametrize("order", ["x flag z y", "x z flag y", "flag y z x"])
def test_copies_are_found_in_any_order_of_the_columns(order):
    x, z, noise, flag = np.random.default_rng(0).normal(size=(4, 600))
    table = pl.DataFrame({"x": x, "z": z, "flag": flag > 0, "y": x > noise})[order.split()]
    (warning,) = warnings_for(table[:500], test_data=table[440:])
    assert warning.startswith("60 of the 160 test rows repeat")
