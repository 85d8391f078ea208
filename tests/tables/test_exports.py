"""Files as particular programs and agencies write them."""

import io
from datetime import date, datetime

import polars as pl
import pytest

from schuss import SchussError, read_table
from schuss.tables import Schema, read_typed

AMOUNTS = [f"{n}.5" for n in range(40)]


def test_a_world_bank_download_starts_below_its_dated_titles(typed):
    table = typed(
        '"Data Source","Indicators",\n\n"Last Updated Date","2024-01-01",\n\n'
        '"Country","Code","1960","1961",\n"Aruba","ABW","1.5","2.5",\n"Angola","AGO","","3.5",\n'
    )
    assert table.frame.columns == ["Country", "Code", "1960", "1961"]
    assert table.frame["1961"].to_list() == [2.5, 3.5]


@pytest.mark.parametrize("separator", ",;\t")
def test_hundreds_of_comments_get_one_note(typed, separator):
    table = typed("# gauge 12, daily\n" * 300 + "a,b\n1,2\n3,4\n".replace(",", separator))
    assert table.frame.to_dict(as_series=False) == {"a": [1, 3], "b": [2, 4]}
    assert table.notes == ("Skipped 300 title rows, the first at line 1 of the stream.",)


@pytest.mark.parametrize(
    "text", ['"x","y"\n"1",1.5,4\n"2",2.5,5\n', "x\ty\nFiat\t1.5\t4\nSaab\t2.5\t5\n"]
)
def test_r_leaves_its_row_names_out_of_the_header(typed, text):
    frame = typed(text).frame
    assert frame.columns == ["column_1", "x", "y"]
    assert frame["x"].to_list() == [1.5, 2.5]


def test_a_bare_decimal_comma_is_not_taken_for_row_names(typed):
    with pytest.raises(SchussError, match=r"Line 2 .* has 3 cells"):
        typed("id,price\n1,1,5\n2,2,5\n")


def test_a_spare_separator_may_end_the_header_alone(typed):
    assert typed("x,y,\n1,2\n3,4\n").frame.to_dict(as_series=False) == {"x": [1, 3], "y": [2, 4]}


def test_names_in_single_quotes_can_be_given_without(typed):
    assert typed("'age'\t'vote'\n30\t1\n").schema.resolve("vote") == "'vote'"


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ([" $1,200.00 ", " $-   ", " $(3.00)"], [1200, 0, -3]),
        (["1 day", "2 days"], [1, 2]),
        (["1.5", "No data", "not applicable", "#NV"], [1.5, None, None, None]),
        (["2020Q1", "2020-Q4", "Q2 2021"], [date(2020, 1, 1), date(2020, 10, 1), date(2021, 4, 1)]),
        (["1959m1", "1959M12"], [date(1959, 1, 1), date(1959, 12, 1)]),
        (["20240129", "", "20240302"], [date(2024, 1, 29), None, date(2024, 3, 2)]),
        (["20240101", "20240102"], [20240101, 20240102]),
        (["20240129", "20240332"], [20240129, 20240332]),
        (["01JAN2020:10:00:00"], [datetime(2020, 1, 1, 10)]),
        (["10/Oct/2000:13:55:36 -0700"], [datetime(2000, 10, 10, 20, 55, 36)]),
        (
            ["15/03/62", "20/11/45", "01/02/04"],
            [date(1962, 3, 15), date(1945, 11, 20), date(2004, 2, 1)],
        ),
        (["15/03/24", "20/11/54"], [date(2024, 3, 15), date(2054, 11, 20)]),
        (["15/03/2062", "20/11/45"], [date(2062, 3, 15), date(2045, 11, 20)]),
    ],
)
def test_spellings_in_files_later_files_and_rows(one_column, cells, values):
    table = one_column(cells)
    assert table.frame["x"].to_list() == values
    schema = Schema.from_state(table.schema.select(["x"]).to_state())
    for cell, value in zip(cells, values, strict=True):
        assert schema.read_row({"x": cell}) == {"x": value}
        assert schema.read({"x": [cell]})["x"].to_list() == [value]


def test_compact_dates_that_were_asked_for_as_numbers_stay_numbers():
    frame = read_table(io.StringIO("day,x\n20240129,1\n20240302,2\n"), types={"day": "number"})
    assert read_typed(frame).frame["day"].dtype == pl.Int64


@pytest.mark.parametrize("codes", [["V57", "E888"], ["A/5 21171", "PC 17599"], ["12a", "7B"]])
def test_several_lettered_codes_among_numbers_make_the_column_text(one_column, codes):
    assert one_column(AMOUNTS + codes).frame["x"].to_list() == AMOUNTS + codes


def test_many_remarks_among_measurements_do_not_turn_them_into_text(one_column):
    with pytest.raises(SchussError, match="'refused' is not a number"):
        one_column(AMOUNTS + ["refused", "lost"] * 10)


def test_a_block_of_short_titles_in_a_padded_file_is_skipped(typed):
    table = typed(
        "Source,WDI,,,\nUpdated,2024-01-01,,,\n,,,,\nLand,Code,Item,1960,1961\nA,B,c,1.5,2\n"
    )
    assert table.frame.columns == ["Land", "Code", "Item", "1960", "1961"]


@pytest.mark.parametrize(
    "text",
    [
        '{"data": [{"a": 1, "b": "x"}, {"a": 2, "b": "y"}]}',
        '{"a": [1, 2], "b": ["x", "y"]}',
        '{"a": {"0": 1, "1": 2}, "b": {"1": "y", "0": "x"}}',
    ],
)
def test_one_json_object_can_be_a_whole_table(typed, text):
    assert typed(text).frame.to_dict(as_series=False) == {"a": [1, 2], "b": ["x", "y"]}


def test_one_json_object_can_still_be_a_row(typed):
    assert typed('{"a": 1, "tags": ["x", "y"]}').frame.rows() == [(1, "x, y")]


def test_fractions_among_percentages_are_refused(one_column):
    with pytest.raises(SchussError, match=r"line 3 .* looks like a fraction"):
        one_column(["30%", "0.25", "50%"])
    assert one_column(["30%", "0", "0.5%", "25"]).frame["x"].to_list() == [30, 0, 0.5, 25]
