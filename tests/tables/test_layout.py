"""A file as people save it gives the clean table, or an error that names the line."""

import numpy as np
import polars as pl
import pytest

from schuss import SchussError
from schuss.tables import read_table, read_typed, write_table

HEADER = "name,price,qty\n"
BODY = 'Zoë,1.5,3\n"Lee, Jr",20.25,12\nBo,-3.5,7\n'
CLEAN = HEADER + BODY
ROWS = [("Zoë", 1.5, 3), ("Lee, Jr", 20.25, 12), ("Bo", -3.5, 7)]
SEMICOLONS = "name;price;qty\nZoë;1,5;3\nLee, Jr;20,25;12\nBo;-3,5;7\n"

SAME = {
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "separate accents": CLEAN.replace("ë", "e\u0308"),
    "semicolons": SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "bars": SEMICOLONS.replace(";", "|"),
    "spaces": 'name , price , qty\n Zoë , 1.5 , 3\n "Lee, Jr", 20.25, 12\nBo\u00a0,-3.5,7 \n',
    "quote after a space": 'qty,name,price\n3, "Zoë",1.5\n12, "Lee, Jr",20.25\n7, "Bo",-3.5\n',
    "empty last column": CLEAN.replace("\n", ",\n"),
    "rows end in a separator": HEADER + BODY.replace("\n", ",\n"),
    "empty first column": "".join("," + line for line in CLEAN.splitlines(True)),
    "blank lines around": "\n\n" + CLEAN + "\n  \n,,\n",
}
SKIPPED = {
    "title": ("Sales report\n\n" + CLEAN, "line 1"),
    "title with commas": ("Sales, by shop, 2024\n\n" + CLEAN, "line 1"),
    "padded title": ("Sales,,\n,,\n" + CLEAN, "line 1"),
    "title over semicolons": ("Sales, 2024\n" + SEMICOLONS, "line 1"),
    "export details": ("Exported:,2024-01-02\nBy:,Ann\n" + CLEAN, "line 2"),
    "comments": ("# one\n# two\n# three\n# four\n# five\n" + CLEAN, "line 5"),
    "separator hint": ("sep=;\n" + SEMICOLONS, "line 1"),
    "group names": ("Who,Sales,\n" + CLEAN, "line 1"),
    "units": (HEADER + ",EUR,pieces\n" + BODY, "line 2"),
    "blank row": (CLEAN.replace("Bo", "\nBo"), "line 4"),
    "row of separators": (CLEAN.replace("Bo", ",,\nBo"), "line 4"),
    "repeated header": (CLEAN.replace("Bo", HEADER + "Bo"), "line 4"),
    "totals": (CLEAN + "Total,18.25,22\n", "line 5"),
    "credit": (CLEAN + "\nWorld Bank, Outlook Database, April 2016, page 2\n", "line 6"),
    "credit as wide as the table": (
        CLEAN + "\nWorld Bank, Outlook Database, April 2016\n",
        "line 6",
    ),
    "source line": (CLEAN + "Source: IMF\n", "line 5"),
    "code fence": ("```csv\n" + CLEAN + "```\n", "line 6"),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_other_ways_of_saving_give_the_clean_table(save, content):
    assert read_table(save(content)).select("name", "price", "qty").rows() == ROWS
    assert read_table(save(content)).width == 3


@pytest.mark.parametrize(("content", "line"), SKIPPED.values(), ids=SKIPPED)
def test_what_is_not_data_is_skipped_and_reported(save, content, line):
    table = read_typed(save(content))
    assert table.frame.columns == ["name", "price", "qty"]
    assert table.frame.rows() == ROWS
    assert any(note.startswith("Skipped") and line in note for note in table.notes)


def test_a_clean_file_has_no_notes(typed):
    assert typed(CLEAN).notes == ()


def test_read_table_logs_its_notes(save, caplog):
    read_table(save("Sales report\n\n" + CLEAN))
    assert "Sales report" in caplog.text


@pytest.mark.parametrize("text", ["n,p\nA,£5\nB,£6\n1,£7", "a\n€\n", "a,b\n½,°\n", "a,b\n$$,é?!\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_short_files_full_of_symbols_are_decoded(save, text, encoding):
    rows = [tuple(line.split(",")) for line in text.splitlines()[1:]]
    as_text = dict.fromkeys(text.split("\n")[0].split(","), "verbatim")
    assert read_table(save(text.encode(encoding)), types=as_text).rows() == rows


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("a,b,c\n1,2,3\n4,5,6\n7,8,9,10\n", 4),
        ("a,b,c\n1,2,3\n4,5,6\n7,8", 4),
        ("a,b,c\n1,2,3\n4,5,6\n7", 4),
        ("a,b,c\n1,2,3\n4,5\n7,8,9\n", 3),
        ("a,b,c\n1,2,3\n\n\n4,5\n7,8,9\n", 5),
        ("a,b,c\n1,2\n4,5,6\n7,8,9\n", 2),
        ("a,b,c\n1,2,3,4\n5,6,7,8\n9,1,2,3\n", 2),
        ("a,b,c\nw,x,y,z\nw,x,y,z\nw,x,y,z\n", 2),
        ("a,b\nw,x,y,z\nw,x,y,z\nw,x,y,z\n", 2),
        ("name,n\nAnn Lee,1\nBo Ray,2\nCy Tw", 4),
        ('a,b,c\n1,"x,y",3\n4,"z,w"\n7,8,9\n', 3),
        ('a,b\n1,"two\nlines"\n2\n3,x\n', 4),
        ('a,b\n1,x\n2,"cut o', 3),
        ('a,b,c\n1,"open,3\n4,"x",6\n7,y,9\n', 2),
        ("a,b,c\n" + "1,2,3\n" * 30_000 + "1,2\n1,2,3\n", 30_002),
    ],
    ids=lambda value: repr(value)[-24:],
)
def test_a_ragged_or_cut_off_row_is_named(typed, text, line):
    with pytest.raises(SchussError, match=rf"(?i)line {line} "):
        typed(text)


def test_two_columns_with_one_name(typed):
    with pytest.raises(SchussError, match=r"1 and 3 .* both called 'a'"):
        typed("a,b,a \n1,2,3\n")


def test_names_that_differ_in_case_are_two_columns(typed):
    assert typed("UNIT,Unit\nPC,Percent\n").frame.columns == ["UNIT", "Unit"]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("firm,sales\nBP,10\nShell,20\nTotal,45\n", 3),
        ("country,a,b\nChad,1,2\nNew Zealand,,\n", 2),
        ("country,a,b\nPeru,1,2\n\nChad,1,2\nNew Zealand,,\n", 3),
        ("sex,age\nm,-\nf,30\nm,40\n", 3),
        ("x\n#DIV/0!\n1.5\n", 2),
        ('x\n1.5\n""\n', 2),
        ("sex,n\nTotal,3\nMen,1\nTotal,4\n", 3),
        ("id,400.5,401.0,401.5\na,0.1,0.2,0.3\n", 1),
        ("land,2020-01,2020-02\nChad,1,2\n", 1),
        ("a,b,c\nx,,\ny,1,2\nz,3,4\n", 3),
        ("a,b,c\n\nx,y,z\nu,v,w\n", 2),
        ("a,b\n\nx,y\n\nu,v\n\n", 2),
        ("a,b\r\r\nx,y\r\r\nu,v\r\r\n", 2),
        ("tag,n\n# one,1\n# two,2\n", 2),
        ("Name:,Town:\nAnn,Rome\nBo,Oslo\n", 2),
        ('a,b\n1,"x\n\nSource: me"\n', 1),
        ('size,n\n5" pipe,1\n6" pipe,2\n', 2),
        (",a\n0,x\n1,y\n", 2),
        ("0,1,2\n5.5,6,7\n", 1),
        ("country,2019,2020\nChad,1.5,2.5\n", 1),
        ("note\nfirst; of two\nsecond\nthird\n", 3),
    ],
)
def test_real_rows_are_never_taken_for_decoration(typed, text, rows):
    assert typed(text).frame.height == rows


SHOPS = "region;shop;year;sales\nNorth;A;2024;1.200,5\nNorth;B;2024;10\n{}\nSouth;C;2024;7\n{}\n"


@pytest.mark.parametrize(
    ("north", "south"),
    [
        ("Subtotal;;;1.210,5", "Subtotal;;;7"),
        ("North Total;;2024;1.210,5", "South Total;;2024;7\nGrand Total;;;1.217,5"),
        ("North;Total North;;1.210,5", "South;Total South;;7\nTotal Europe;;;1.217,5"),
        ("Total;;;1.210,5", "Total;;;7\nTotal;;;1.217,5"),
        ("Zwischensumme;;;1.210,5", "Zwischensumme;;;7\nSumme;;;1.217,5"),
    ],
)
def test_subtotals_are_skipped(typed, north, south):
    table = typed(SHOPS.format(north, south))
    assert table.frame["sales"].to_list() == [1200.5, 10, 7]
    assert "subtotal rows, the first at line 4" in table.notes[0]


def test_subtotals_in_a_workbook(tmp_path):
    rows = [("A", 1.5), ("B", 2.0), ("Subtotal", 3.5), ("C", 4.0), ("Subtotal", 4.0)]
    write_table(pl.DataFrame(rows, ["shop", "sales"], orient="row"), tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx")["shop"].to_list() == ["A", "B", "C"]


@pytest.mark.parametrize(
    ("text", "is_doubted"),
    [
        ("film,stars\nUp,4\nJaws,5\nTotal Recall,3\nBig,2\n", False),
        ("film,stars\nUp,1\nJaws,2\nTotal Recall,3\nBig,2\n", True),
        ("what,year,g\nSalt,2020,1\nTotal fat,2020,5\nIron,2020,2\nTotal sugar,2020,9\n", False),
        ("sex,n\nMen,1\nWomen,2\nTotal,3\nMen,4\nWomen,5\nTotal,9\n", True),
    ],
)
def test_rows_that_may_be_data_are_kept(typed, text, is_doubted):
    table = typed(text)
    assert table.frame.height == text.count("\n") - 1
    assert [note.startswith("Kept line 4") for note in table.notes] == [True] * is_doubted


@pytest.mark.parametrize(
    ("rows", "share", "lowest", "highest"), [(1000, 0.3, 0, 3), (30, 0.2, 1, 5), (40, 0.03, -3, 3)]
)
def test_small_numbers_that_add_up_by_chance_lose_no_row(typed, rows, share, lowest, highest):
    rng = np.random.default_rng(0)
    for _ in range(10):
        claims = pl.DataFrame(rng.integers(lowest, highest + 1, (rows, 12)))
        damage = pl.Series("damage", np.where(rng.random(rows) < share, "Total Loss", "Minor"))
        assert typed(claims.insert_column(0, damage).write_csv()).height == rows


@pytest.mark.parametrize("cell", ['say "hi" now', '5"', '"a", "b"', '"two\nlines"'])
@pytest.mark.parametrize("before", [0, 500])
def test_quotation_marks_that_are_escaped_by_backslashes_are_refused(typed, cell, before):
    written = cell.replace('"', '\\"')
    with pytest.raises(SchussError, match=f"line {before + 2} .* follows a backslash"):
        typed("a,b\n" + "0,x\n" * before + f'1,"{written}"\n2,"{written}"\n')


def test_a_path_that_ends_in_a_backslash_swallows_no_row(typed):
    frame = typed('n,p\n1,"C:\\a\\"\n2,5"\n3,x\n').frame
    assert frame.rows() == [(1, "C:\\a\\"), (2, '5"'), (3, "x")]


def test_a_backslash_before_a_quotation_mark_may_be_text(typed):
    frame = typed('a,b\n"C:\\dir\\","{""k"": ""x\\""y""}"\n"D:\\",5" nail\n').frame
    assert frame.rows() == [("C:\\dir\\", '{"k": "x\\"y"}'), ("D:\\", '5" nail')]


def test_a_bad_first_row_is_not_taken_for_units(typed):
    schema = typed("age,height\n30,1.5\n40,1.75\n").schema
    with pytest.raises(SchussError, match=r"line 2 .*'thirty'"):
        schema.read(b"age,height\nthirty,tall\n40,1.75\n")


def test_a_blank_line_in_a_single_column_is_a_gap(typed):
    table = typed("x\n1\n\n3\n\n")
    assert table.frame["x"].to_list() == [1, None, 3]
    assert "line 3" in table.notes[0]


def test_lines_are_counted_through_titles_blanks_and_long_cells(typed):
    schema = typed("a,b\nx,1\n").schema
    for blank, line in (("", 6), ("\n", 7)):
        with pytest.raises(SchussError, match=f"line {line} "):
            schema.read(f'Title\n\na,b\n"two\nlines",1\n{blank}z,oops\n'.encode())


@pytest.mark.parametrize(
    "text",
    ["5.1,3.5,1.4,setosa\n4.9,3.0,1.4,setosa\n", "7,3\n4,5\n", "39,Self,77516\n50,State,83311\n"],
)
def test_a_file_without_a_header(typed, text):
    with pytest.raises(SchussError, match="header=0"):
        typed(text)
    frame = typed(text, header=0).frame
    assert (frame.height, frame.columns[0]) == (2, "column_1")


def test_header_and_separator_can_be_named(typed):
    frame = typed("x:y\np:q\na:b\n1:2\n", header=3, separator=":").frame
    assert frame.to_dicts() == [{"a": 1, "b": 2}]


@pytest.mark.parametrize("text", ["", "\n \n", "a,b\n", "a,b"])
def test_an_empty_table(typed, text):
    with pytest.raises(SchussError, match="empty"):
        typed(text)
