"""Every kind of source, the limits, and the real files."""

import bz2
import gzip
import io
import json
import lzma
import sys
import zipfile
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from schuss import SchussError
from schuss.tables import limits, read_table, read_typed, source_files

TEXT = b"n,x,t,b\n1,0.5,red,true\n2,,,false\n"
COLUMNS = {"n": [1, 2], "x": [0.5, None], "t": ["red", None], "b": [True, False]}
FRAME = pl.DataFrame(COLUMNS)


def written(write, **options):
    write(stream := io.BytesIO(), **options)
    return stream.getvalue()


def zipped(stream, **members):
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return written(book.save)


FILES = {
    "gzip": gzip.compress(TEXT),
    "bzip2": bz2.compress(TEXT),
    "xz": lzma.compress(TEXT),
    "zip": written(zipped, table=TEXT),
    "zstandard": written(FRAME.write_csv, compression="zstd"),
    "parquet": written(FRAME.write_parquet),
    "arrow": written(FRAME.write_ipc),
    "arrow stream": written(FRAME.write_ipc_stream),
    "json lines": written(FRAME.write_ndjson),
    "json with NaN": written(FRAME.write_ndjson).replace(b'"x":null', b'"x":NaN'),
    "json array": json.dumps(FRAME.to_dicts(), indent=1).encode(),
    "xlsx": workbook(data=[FRAME.columns, *FRAME.rows()]),
}
IN_MEMORY = {
    "polars": FRAME,
    "lazy": FRAME.lazy(),
    "narrow": FRAME.cast({"n": pl.UInt8, "x": pl.Float32, "t": pl.Categorical}),
    "pandas": pd.DataFrame(COLUMNS),
    "pandas objects": pd.DataFrame(COLUMNS).astype(object),
    "pandas nullable": pd.DataFrame(COLUMNS).convert_dtypes(),
    "pandas arrow": pd.DataFrame(COLUMNS).convert_dtypes(dtype_backend="pyarrow"),
    "pandas categories": pd.DataFrame(COLUMNS).astype("category"),
    "arrow": pa.table(COLUMNS),
    "columns": COLUMNS,
    "arrays": {name: np.array(values) for name, values in COLUMNS.items()},
    "records": [{"n": 1, "x": 0.5, "t": "red", "b": True}, {"b": False, "n": 2}],
    "record array": pd.DataFrame(COLUMNS).to_records(index=False),
}


def assert_is_the_table(frame):
    assert frame.schema == FRAME.schema
    assert frame.rows() == FRAME.rows()


@pytest.mark.parametrize("content", FILES.values(), ids=FILES)
def test_formats_are_known_by_their_contents(save, content):
    assert_is_the_table(read_table(save(content, "table.dat")))


@pytest.mark.parametrize("name", FILES)
def test_a_file_that_was_cut_off(save, name):
    with pytest.raises(SchussError, match=r"table\.csv"):
        read_table(save(FILES[name][: len(FILES[name]) * 2 // 3]))


@pytest.mark.parametrize("source", IN_MEMORY.values(), ids=IN_MEMORY)
def test_tables_in_memory(source):
    assert_is_the_table(read_table(source))
    assert_is_the_table(read_typed(TEXT).schema.read(source))


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(TEXT))))
    assert_is_the_table(read_table("-"))


def test_an_array_gets_numbered_names():
    frame = read_table(np.array([[1.5, np.nan], [2.5, 3]], dtype=">f4"))
    assert frame.to_dict(as_series=False) == {"x0": [1.5, 2.5], "x1": [None, 3]}


def test_a_category_of_numbers_is_marked():
    table = read_typed(pd.DataFrame({"store": pd.Categorical([3, 1, None])}))
    assert table.schema["store"].codes
    assert table.frame["store"].to_list() == [3, 1, None]


def test_rarer_types():
    row = {
        "when": pd.Timestamp("2024-01-29 15:30", tz="Europe/Paris"),
        "wait": timedelta(minutes=2),
        "cost": Decimal("1.25"),
        "tags": ["a", "b"],
        "home": {"city": "Rome"},
    }
    expected = {
        "when": datetime(2024, 1, 29, 14, 30),
        "wait": 120,
        "cost": 1.25,
        "tags": "a, b",
        "home.city": "Rome",
    }
    polars = pl.DataFrame([row | {"when": datetime(2024, 1, 29, 14, 30, tzinfo=UTC)}])
    for source in ([row], polars):
        table = read_typed(source)
        assert table.frame.to_dicts() == [expected]
        assert table.schema.read_row(row) == expected
    flat = pd.DataFrame([row]).drop(columns="home")
    assert read_table(flat).row(0) == tuple(expected.values())[:-1]


def test_a_real_number_beside_text_is_not_taken_for_thousands():
    frame = read_table({"a": [1.234, "n/a", "2,5"], "b": ["0,5", "1,5", "2,5"]})
    assert frame["a"].to_list() == [1.234, None, 2.5]
    assert read_table(b'{"a": 1.234, "b": "1,5"}\n{"a": "", "b": "2,5"}')["a"][0] == 1.234


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "Cannot read a table from NoneType"),
        ({"a": 1}, "put its dict in a list"),
        ({"a": [1], "b": [1, 2]}, "equally long"),
        (np.zeros(3), "reshape"),
        ([[1, 2], [3]], "equal length"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "both called 'a'"),
        (pa.table([[1], [2]], names=["a", "a"]), "both called 'a'"),
        ([], "empty"),
        ({"^a.*$": [1]}, "Rename"),
        ({"a": ["\ud800"]}, "not valid Unicode"),
        (b'{"a": {"b": 1}, "a.b": 2}', "both called"),
        ("a,b\n1,2\n", "StringIO"),
        (bytes(range(256)) * 4, "not a table"),
        (b'{"a": 1}\n{"a": oops}\n', "line 2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_table(source, message):
    with pytest.raises(SchussError, match=message):
        read_table(source)


def test_a_missing_file_suggests_its_neighbour(save, tmp_path):
    save(TEXT, "weather.csv")
    with pytest.raises(SchussError, match=r"Did you mean 'weather\.csv'"):
        read_table(tmp_path / "wether.csv")
    with pytest.raises(SchussError, match="No files"):
        read_table(tmp_path / "*.tsv")


def test_brackets_in_a_name_are_not_a_glob(save):
    assert_is_the_table(read_table(save(TEXT, "sales [1].csv")))


def test_a_glob_is_typed_on_all_its_files(save, tmp_path):
    parts = [save("zip,n\n75001,1\n", "part-2.csv"), save("N;ZIP\n2,5;01234\n", "part-10.csv")]
    assert source_files(tmp_path / "part-*.csv") == source_files(tmp_path) == parts
    assert read_table(tmp_path / "part-*.csv").rows() == [("75001", 1), ("01234", 2.5)]


def test_a_fault_in_a_glob_names_its_file(save, tmp_path):
    schema = read_typed(save("a,b\n1,2\n", "1.csv")).schema
    save("a,b\n3,4\n5,x\n", "2.csv")
    with pytest.raises(SchussError, match=r"line 3 of .*2\.csv"):
        schema.read(tmp_path / "*.csv")
    save("a,c\n1,2\n", "3.csv")
    with pytest.raises(SchussError, match=r"'b' is missing from .*3\.csv"):
        read_table(tmp_path / "*.csv")


def test_a_workbook_as_people_make_it():
    rows = [
        ["Sales report"],
        [],
        [None, "day", "zip", "price", 2024],
        [None, date(2024, 1, 29), "01234", 0.1 + 0.02345678901, 1],
        [],
        [None, datetime(2024, 3, 2), 75001, "n/a", 2],
        [None, "Total", None, None, 3],
        [],
        [None, "Source: our shops"],
    ]
    table = read_typed(workbook(cover=[["Welcome"]], data=rows, spare=[]))
    assert table.frame.columns == ["day", "zip", "price", "2024"]
    assert table.frame.rows() == [
        (date(2024, 1, 29), "01234", pytest.approx(0.12345678901, rel=1e-15), 1),
        (date(2024, 3, 2), "75001", None, 2),
    ]
    assert len(table.notes) == 5


def test_a_merged_cell_is_in_each_of_its_rows():
    book = openpyxl.Workbook()
    for row in (["region", "sales"], ["North", 1], [None, 2], [None, 3]):
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    assert read_table(written(book.save))["region"].to_list() == ["North", "North", None]


def test_choosing_a_sheet():
    book = workbook(North=[["a", "b"], [1, 2]], South=[["a", "b"], [3, 4]])
    with pytest.raises(SchussError, match=r"'North', 'South'.*--sheet"):
        read_table(book)
    for sheet in ("south", 2, "2"):
        assert read_table(book, sheet=sheet).row(0) == (3, 4)
    with pytest.raises(SchussError, match="Did you mean 'South'"):
        read_table(book, sheet="Sout")


def test_a_percent_cell_of_a_workbook_is_not_read_a_hundred_times_too_small():
    schema = read_typed(b"rate,n\n12.5%,1\n40%,2\n").schema
    with pytest.raises(SchussError, match=r"'rate'.*0\.125"):
        schema.read(workbook(data=[["rate", "n"], [0.125, 1], [0.4, 2]]))


def test_too_many_columns():
    header = ",".join(f"c{index}" for index in range(limits.COLUMNS + 1))
    with pytest.raises(SchussError, match="50,001 columns"):
        read_table(f"{header}\n{'1,' * limits.COLUMNS}1\n".encode())


@pytest.mark.parametrize("rows_before", [0, 200])
def test_too_long_a_cell(rows_before):
    start = "a,b\n" + "1,x\n" * rows_before + "2,"
    longest = "é" * limits.CELL_CHARACTERS
    assert read_table((start + longest).encode())["b"][-1] == longest
    with pytest.raises(SchussError, match=f"line {rows_before + 2} .*131,072"):
        read_table((start + longest + "x").encode())


def test_too_large_a_workbook(monkeypatch):
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 1_000)
    with pytest.raises(SchussError, match="once decompressed"):
        read_table(FILES["xlsx"])


def test_a_stray_value_in_a_far_corner():
    book = openpyxl.Workbook()
    book.active.append(["a", "b"])
    book.active.append([1, 2])
    book.active["XFD1048576"].number_format = "0.0"
    assert read_table(written(book.save)).rows() == [(1, 2)]
    book.active["XFD1048576"] = 1
    with pytest.raises(SchussError, match="column XFD"):
        read_table(written(book.save))


@pytest.mark.parametrize(
    ("name", "gaps"),
    [("auto-mpg.csv", "?"), ("suite/telco_churn.csv.gz", " "), ("suite/ames_housing.csv.gz", "")],
)
def test_real_files_agree_with_pandas(data_dir, name, gaps):
    expected = pd.read_csv(data_dir / name, na_values=["", gaps], keep_default_na=False)
    for text in expected.select_dtypes("str"):
        expected[text] = expected[text].str.strip()
    pd.testing.assert_frame_equal(read_table(data_dir / name).to_pandas(), expected)
