"""Later files, frames and rows are read with the types saved in a model."""

import io
import json
import multiprocessing
import subprocess
import sys
import unicodedata
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import schuss
from schuss import SchussError
from schuss.tables import Schema, read_table, read_typed


def saved(table):
    return Schema.from_state(json.loads(json.dumps(table.schema.to_state())))


def later(schema, **row):
    """One row by both routes, which must agree."""
    in_bulk = schema.read([row]).row(0, named=True)
    assert schema.read_row(row) == in_bulk
    return in_bulk


def test_codes_stay_text_in_a_later_file(typed):
    schema = saved(typed("zip\n01234\n06000\n75001\n"))
    assert schema.read(io.StringIO("zip\n75001\n"))["zip"].to_list() == ["75001"]
    assert later(schema, zip=1234) == later(schema, zip=1234.0) == {"zip": "01234"}


def test_the_date_order_is_saved(typed):
    table = typed("day\n29.01.2024\n02.03.2024\n")
    assert table.frame["day"][1] == date(2024, 3, 2)
    schema = saved(table)
    assert schema.read(io.StringIO("day\n02.03.2024\n"))["day"][0] == date(2024, 3, 2)
    for spelling in ("02.03.2024", "2024-03-02", date(2024, 3, 2), np.datetime64("2024-03-02")):
        assert str(later(schema, day=spelling)["day"]).startswith("2024-03-02")
    with pytest.raises(SchussError, match="date order, dmy"):
        schema.read(io.StringIO("day\n01/29/2024\n"))


@pytest.mark.parametrize("day", ["2024-01-29", "01.01.2024"])
def test_an_order_that_was_never_seen_is_not_guessed(typed, day):
    schema = saved(typed(f"day\n{day}\n"))
    with pytest.raises(SchussError, match="date_order"):
        schema.read(io.StringIO("day\n02.03.2024\n"))
    with pytest.raises(SchussError, match="ambiguous"):
        schema.read_row({"day": "02.03.2024"})


def test_the_decimal_mark_is_saved(typed):
    schema = saved(typed("a;b\n1.234,5;0,5\n"))
    assert schema.read(io.StringIO("a;b\n1.234;1,234\n")).row(0) == (1234, 1.234)
    assert schema.read(io.StringIO("a,b\n1.234,0.5\n")).row(0) == (1.234, 0.5)
    assert later(schema, a=1.234, b="1,234") == {"a": 1.234, "b": 1.234}


def test_columns_are_matched_by_name(typed):
    schema = saved(typed("Age,home_city\n30,Rome\n"))
    frame = schema.read(io.StringIO("extra,HOME CITY, age\n?!,Rome,41\n"))
    assert frame.to_dicts() == [{"Age": 41, "home_city": "Rome"}]
    assert schema.read_row({"extra": 1, "HOME CITY": "Rome", "age": 41}) == frame.to_dicts()[0]


def test_one_error_names_all_absent_columns(typed):
    schema = saved(typed("age,city,n\n30,Rome,1\n"))
    with pytest.raises(SchussError, match="'age', 'city' are missing"):
        schema.read(io.StringIO("n\n1\n"))
    with pytest.raises(SchussError, match="'age', 'city' are missing"):
        schema.read_row({"n": 1})
    frame = schema.read(io.StringIO("n,age\n1,2\n"), optional=["city", "age"])
    assert frame.columns == ["age", "n"]
    assert schema.read_row({"N": 1}, optional=["city", "age"]) == {"n": 1}


def test_one_column_never_stands_in_for_two(typed):
    with pytest.raises(SchussError, match="'UNIT' is missing"):
        typed("UNIT,Unit\na,b\n").schema.read_row({"Unit": "b"})


def test_select_and_resolve(typed):
    schema = typed("Age,city\n30,Rome\n").schema
    assert list(schema.select(["city", "age"])) == ["city", "Age"]
    with pytest.raises(SchussError, match="Did you mean 'city'"):
        schema.resolve("cty")


@pytest.mark.parametrize("store", [1, 1.0, "1", "1.0", " 1 ", np.int8(1), np.float32(1)])
@pytest.mark.parametrize(("levels", "expected"), [("1 2 3", 1), ("1 2 x", "1"), ("01 02", "01")])
def test_a_code_is_the_same_in_any_type(one_column, store, levels, expected):
    value = later(saved(one_column(levels.split())).select(["x"]), x=store)["x"]
    assert (value, type(value)) == (expected, type(expected))


def test_codes_that_differ_in_padding_stay_apart(typed):
    schema = saved(typed("store\n01\n1\n02\n002\n"))
    assert [later(schema, store=code)["store"] for code in ("01", "1", 1.0)] == ["01", "1", "1"]
    with pytest.raises(SchussError, match="could be any of"):
        schema.read_row({"store": 2})


def test_levels_are_matched_whatever_their_case(typed):
    schema = saved(typed("colour\nRed\nSky blue\n"))
    frame = schema.read({"colour": ["RED", "sky  Blue ", "green", "n/a", "red."]})
    assert frame["colour"].to_list() == ["Red", "Sky blue", "green", None, "Red"]


@pytest.mark.parametrize("word", ["é", "\u0340", "が", "한", "a\u00a0b", "a\u202fb", "a\u3000b"])
def test_free_text_is_tidied_alike_in_rows_and_columns(word):
    schema = read_typed({"review": ["word " * 50]}).schema
    tidy = unicodedata.normalize("NFKC", word)
    assert later(schema, review=unicodedata.normalize("NFD", word)) == {"review": tidy}


def test_free_text_is_not_kept_in_the_schema():
    schema = read_typed({"review": ["word " * 50, "other " * 50]}).schema
    assert "word" not in json.dumps(schema.to_state())


@pytest.mark.parametrize("gap", [None, "", "NA", float("nan"), pd.NA, pd.NaT])
def test_a_gap_where_there_was_none(typed, gap):
    schema = saved(typed("n,t,b,d\n1,x,true,2024-01-02\n"))
    assert later(schema, **dict.fromkeys("ntbd", gap)) == dict.fromkeys("ntbd")


def test_nothing_is_rounded_and_an_empty_column_may_fill(typed):
    schema = saved(typed("qty,note\n1,\n2,\n"))
    assert later(schema, qty="2.6", note="late") == {"qty": 2.6, "note": "late"}


@pytest.mark.parametrize(
    ("trained", "arrives", "message"),
    [
        ("1.5", "abc", "not a number"),
        ("true", "maybe", "not true or false"),
        ("2024-01-02", "soon", "not a date"),
        ("2024-01-02", 45293, "spreadsheet's day number"),
        ("$5", "€5", "is in '€'"),
        ("0.25", "25%", "fractions"),
    ],
)
def test_a_value_of_another_kind_is_named(one_column, trained, arrives, message):
    schema = saved(one_column([trained])).select(["x"])
    with pytest.raises(SchussError, match=f"'x', row 2 .*{message}"):
        schema.read({"x": [None, arrives]})
    with pytest.raises(SchussError, match=f"'x'.*{message}"):
        schema.read_row({"x": arrives})


GERMAN = "day;price;qty;zip\n29.01.2024;1.234,5;1.200;01234\n02.03.2024;7,25;3.000;75001\n"


@pytest.mark.parametrize("route", [lambda f: f, pl.DataFrame.clone, pl.DataFrame.to_pandas])
def test_a_schema_made_from_a_frame_reads_the_frames_file(save, route):
    path = save(GERMAN)
    schema = saved(read_typed(route(read_table(path))))
    assert schema.read(path).equals(read_typed(path).frame)


def test_the_frame_from_read_table_remembers_how_its_file_was_spelt(save):
    path = save(GERMAN)
    assert read_typed(read_table(path)).schema == read_typed(path).schema


def test_training_from_the_frame_agrees_with_training_from_the_path(save):
    rows = (f"{row % 28 + 1}.02.2024;1.{row:03};0{row % 3};{row},5\n" for row in range(60))
    path = save("day;qty;zip;y\n" + "".join(rows))
    new = save("day;qty;zip\n02.03.2024;1.020;1\n", "new.csv")
    models = [schuss.train(data, target="y", model="ridge") for data in (path, read_table(path))]
    for file in (path, new):
        np.testing.assert_array_equal(models[0].predict(file), models[1].predict(file))


def test_a_column_named_as_text_stays_text_through_a_frame(save):
    frame = read_table(save("store\n1\n2\n"), types={"store": "text"})
    assert read_typed(frame.head(1)).frame["store"].to_list() == ["1"]


@pytest.mark.parametrize(
    "columns",
    [
        [{"name": "a", "kind": "text"}] * 2,
        [{"name": 1, "kind": "text"}],
        [{"name": "a", "kind": "money"}],
        [{"name": "a", "kind": "text", "levels": [1]}],
        [{"name": "a", "kind": "number", "decimal": ";"}],
    ],
)
def test_an_inconsistent_state_is_refused(columns):
    with pytest.raises(ValueError, match="schema"):
        Schema.from_state({"columns": columns})


def test_a_kept_column_stays_as_written_although_it_is_typed(typed):
    text = "at,n\n2013-01-01T13:00:00Z,007\n"
    schema = typed(text).schema.select(["at"])
    frame, kept = schema.read_keeping(text.encode(), ["at", "N"], (), {})
    assert frame["at"].dt.hour().to_list() == [13]
    assert {name: cells[0] for name, cells in kept.items()} == {
        "at": "2013-01-01T13:00:00Z",
        "N": "007",
    }


def test_settings_of_a_later_version_are_ignored():
    schema = Schema.from_state({"columns": [{"name": "a", "kind": "date", "new": 1}]})
    assert schema["a"].kind == "date"


def test_a_row_is_read_without_importing_polars(typed):
    program = (
        "import sys; from schuss.tables import Schema\n"
        f"row = Schema.from_state({typed(GERMAN).schema.to_state()}).read_row("
        "{'day': '02.03.2024', 'price': '1.234', 'qty': 1, 'zip': 1234})\n"
        "print(*row.values(), 'polars' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "2024-03-02 1234.0 1 01234 False\n"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_reads_rows_and_refuses_tables(typed):
    schema = typed("a\n1\n").schema
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def work():
        try:
            schema.read({"a": [1]})
        except SchussError as error:
            sender.send((schema.read_row({"a": "2"}), str(error)))

    child = context.Process(target=work, daemon=True)
    child.start()
    assert receiver.poll(30)
    row, message = receiver.recv()
    child.join()
    assert row == {"a": 2}
    assert "spawn" in message


def test_large_whole_numbers_keep_every_digit():
    ids = [2**60 + 1, 2**60 + 2]
    table = read_typed(pl.DataFrame({"id": pl.Series(ids).cast(pl.Decimal(38, 0))}))
    assert table.frame["id"].to_list() == ids
    for cell in (Decimal(ids[0]), f"{ids[0]:,}"):
        assert table.schema.read_row({"id": cell}) == {"id": ids[0]}
        assert table.schema.read([{"id": cell}])["id"].to_list() == ids[:1]
    longer = pl.DataFrame({"id": pl.Series([Decimal(10**30 + 1)], dtype=pl.Decimal(38, 0))})
    assert read_typed(longer).frame["id"].to_list() == [str(10**30 + 1)]
