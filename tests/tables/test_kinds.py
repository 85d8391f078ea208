"""What each column is taken to mean."""

from datetime import date, datetime

import polars as pl
import pytest

from schuss import SchussError
from schuss.tables import read_typed


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "+2", "-3", "0"], [1, 2, -3, 0]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
        (["1e3", ".5", "2.", "-inf"], [1000.0, 0.5, 2.0, float("-inf")]),
        (["inf", "1e5"], [float("inf"), 1e5]),
        (["1.125", "2.375"], [1.125, 2.375]),
        (["1,234", "12,500"], [1234, 12500]),
        (["1,234.5", "2,000"], [1234.5, 2000.0]),
        (["1.234,5", "2.000"], [1234.5, 2000.0]),
        (["1.234.567", "2.000"], [1234567, 2000]),
        (["1\u202f234,5", "7"], [1234.5, 7.0]),
        (["1'234.50", "1\u2019000"], [1234.5, 1000.0]),
        (["12,34,567"], [1234567]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["2.5", "3,5"], [2.5, 3.5]),
        (["$1,200", "-$5", "$-6", "($7)", "$(8)", "9"], [1200, -5, -6, -7, -8, 9]),
        (["12,50 €", "-3,00 €"], [12.5, -3.0]),
        (["USD 5", "USD 6"], [5, 6]),
        (["12.5%", "7 %"], [12.5, 7.0]),
        (["12 kg", "7kg"], [12, 7]),
        (["\u22123", "4-", "\uff11\uff12"], [-3, -4, 12]),
        (
            ["1", "", " ", "NA", "n/a", "None", "null", "?", "-", "NaN", "#DIV/0!"],
            [1] + [None] * 10,
        ),
    ],
)
def test_numbers(one_column, cells, values):
    read = one_column(cells).frame["x"].to_list()
    assert read == values
    assert type(read[0]) is type(values[0])


@pytest.mark.parametrize(
    "cells",
    [
        ["01234", "06000", "75001"],
        ["12345678901234567890123", "12345678901234567890124"],
        ["yes", "no"],
        ["0", "1", "2", "3+"],
        ["3G", "4G", "5G"],
        ["A1", "B2"],
        ["$5", "€6"],
        ["5 kg", "600 g"],
        ["1.5 million", "2 million"],
        ["1.2.10", "1.3.11"],
        ["10.0.0.1", "192.168.100.200"],
        ["10-19", "20-29"],
        ["10:30", "11:45"],
        ["Aa", "AA", "aa"],
        ["EU", "NA", "APAC"],
        [*map(str, range(536_000, 536_100)), "C536379"],
    ],
    ids=lambda cells: cells[-1],
)
def test_text_that_only_resembles_something_else(one_column, cells):
    table = one_column(cells)
    assert table.schema["x"].kind == "text"
    assert table.frame["x"].to_list() == cells


def test_types_are_decided_on_all_rows(typed):
    frame = typed("qty,code\n" + "2,7\n" * 30_000 + "2.6,007\n").frame
    assert frame.row(-1) == (2.6, "007")
    assert frame.row(0) == (2.0, "7")


def test_none_is_a_level_of_text_but_a_gap_among_numbers(typed):
    frame = typed("pool,area\nNone,None\n,5\nBig,\nNA,7\n").frame
    assert frame["pool"].to_list() == ["None", None, "Big", None]
    assert frame["area"].to_list() == [None, 5, None, 7]


def test_one_level_in_several_letter_cases(one_column):
    table = one_column(["Yes", "No", "Yes", "yes", "NO", "No"])
    assert table.frame["x"].to_list() == ["Yes", "No", "Yes", "Yes", "No", "No"]
    assert "one level" in table.notes[0]


def test_verbatim_text_keeps_every_spelling(one_column):
    table = one_column(["NA", "Red", "red", ""], types={"x": "verbatim"})
    assert table.frame["x"].to_list() == ["NA", "Red", "red", None]
    assert table.schema.read_row({"id": "r", "x": "NA"})["x"] == "NA"


def test_booleans_and_empty_columns(typed):
    table = typed("a,b,c\nTRUE,,1\nfalse,NA,2\n,,3\n")
    assert [column.kind for column in table.schema.values()] == ["boolean", "empty", "number"]
    assert table.frame["a"].to_list() == [True, False, None]


@pytest.mark.parametrize("cells", [["1,234", "5,678"], ["1.234", "5.678"]])
def test_an_ambiguous_mark_names_its_option(one_column, cells):
    with pytest.raises(SchussError, match=r"'x', line 2 .*decimal='\.'.*--decimal"):
        one_column(cells, ";")
    assert one_column(cells, ";", decimal=cells[0][1]).frame["x"].to_list() == [1.234, 5.678]


def test_other_cells_and_columns_settle_the_mark(typed, one_column):
    assert typed("a;b\n1.200;2,5\n3.456;4\n").frame["a"].to_list() == [1200, 3456]
    assert typed("a;b\n1.200;2.5\n3.456;4\n").frame["a"].to_list() == [1.2, 3.456]
    assert one_column(["1.200", "950"], ";").frame["x"].to_list() == [1200, 950]


def test_both_marks_in_one_column_are_not_guessed(one_column):
    with pytest.raises(SchussError, match="'1,234' is ambiguous"):
        one_column(["1.5", "2,5", "1,234"])


@pytest.mark.parametrize("stray", ["about 7", "1.2.3", "12O"])
def test_a_mistyped_number_does_not_turn_its_column_into_text(one_column, stray):
    cells = ["1.5", "2.5", stray, "4.5"]
    with pytest.raises(SchussError, match=r"'x', line 4 .*missing=.*types="):
        one_column(cells)
    assert one_column(cells, missing=[stray]).frame["x"].to_list() == [1.5, 2.5, None, 4.5]
    assert one_column(cells, types={"X": "text"}).frame["x"].to_list() == cells
    assert one_column(cells, needed=lambda name: name != "x").frame["x"].to_list() == cells


def test_a_number_as_the_users_gap(one_column):
    table = one_column(["5", "-999", "-999.0"], missing="-999")
    assert table.frame["x"].to_list() == [5, None, None]
    assert table.schema.read_row({"id": "r", "x": -999.0})["x"] is None


def test_codes_can_be_read_as_numbers(one_column):
    assert one_column(["01", "12"], types={"x": "number"}).frame["x"].to_list() == [1, 12]


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-01-29", "2024/1/29", "2024.01.29", "29.01.2024", "29/1/2024", "1/29/2024"),
        *("29-01-2024", "29/01/24", "1/29/24", "29 Jan 2024", "29-JAN-24", "29JAN2024"),
        *("January 29, 2024", "Mon, Jan 29th 2024", "29. January 2024", "2024年1月29日"),
    ],
)
def test_days(one_column, cell):
    assert one_column([cell, "n/a"]).frame["x"].to_list() == [date(2024, 1, 29), None]


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-01-29 14:30", "2024-01-29T14:30:00", "2024-01-29T14:30:00.000Z"),
        *("2024-01-29T16:30:00+02:00", "2024-01-29 09:00:00-0530", "2024-01-29 14:30:00 UTC"),
        *("1/29/2024 2:30 PM", "29.01.2024, 14:30:00", "Jan 29, 2024 at 2:30pm"),
    ],
)
def test_moments(one_column, cell):
    assert one_column([cell]).frame["x"].to_list() == [datetime(2024, 1, 29, 14, 30)]


def test_dates_that_fit_both_orders_name_the_option(one_column):
    cells = ["01.01.2024", "02.03.2024"]
    with pytest.raises(SchussError, match=r"line 3 .*date_order='dmy'.*2024-03-02.*'mdy'"):
        one_column(cells)
    assert one_column(cells, date_order="mdy").frame["x"][1] == date(2024, 2, 3)


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-29", "2024-02-30", "2024-03-01"],
        ["29/01/2024", "01/30/2024"],
        ["29/01/2024", "30/01/2024", "01/30/2024", "01/31/2024"],
    ],
)
def test_an_impossible_date_or_a_second_order_is_an_error(one_column, cells):
    with pytest.raises(SchussError, match=r"'x', line \d"):
        one_column(cells)


def test_a_frame_of_strings_is_typed_like_a_file():
    table = read_typed(pl.DataFrame({"a": [" 1,5", "n/a"], "b": ["29.01.2024", "02.03.2024"]}))
    assert table.frame.rows() == [(1.5, date(2024, 1, 29)), (None, date(2024, 3, 2))]
    assert {name: cells.to_list() for name, cells in table.as_given.items()} == {"a": ["1,5", None]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seperator": ";"}, "Did you mean 'separator'"),
        ({"separator": "::"}, "one ASCII character"),
        ({"decimal": "comma"}, "'.' or ','"),
        ({"date_order": "day"}, "'dmy'"),
        ({"header": True}, "line number"),
        ({"types": {"a": "float"}}, "number, text"),
        ({"types": {"aa": "text"}}, "'aa' is missing"),
    ],
)
def test_a_wrong_option(typed, options, message):
    with pytest.raises(SchussError, match=message):
        typed("a,b\n1,2\n", **options)
