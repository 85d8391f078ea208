import csv
import io
from datetime import date, datetime

import openpyxl
import polars as pl
import pytest

from schuss import SchussError
from schuss.tables import read_table, write_table

FRAME = pl.DataFrame(
    {
        "n": [1, None],
        "x": [0.125, -1e-7],
        "t": ['Zoë, "Z"', "01234"],
        "b": [True, False],
        "d": [date(2024, 1, 29), None],
        "m": [datetime(2024, 1, 29, 14, 30, 5), datetime(1850, 1, 2, 3, 4)],
    }
)
FORMULAS = ["=1+1", "@SUM(A1)", "+A1", "-2+3", "\t=1", " =1", "-x()", "\uff1d1"]
HARMLESS = ["+4420", "-1", "-1.5e-3", "-1,234.5", "-5%", "+44 20 7946", "-", "a=b", "<=50K"]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "csv.gz", "XLSX", "parquet", "arrow", "jsonl"])
def test_what_is_written_reads_back(tmp_path, suffix):
    path = tmp_path / f"out.{suffix}"
    write_table(FRAME, path)
    assert read_table(path).rows() == FRAME.rows()
    assert list(tmp_path.iterdir()) == [path]


def test_streams_get_utf8_csv():
    text, binary = io.StringIO(), io.BytesIO()
    narrow = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    for stream in (text, binary, narrow):
        write_table(FRAME, stream)
    assert text.getvalue().encode() == binary.getvalue() == narrow.buffer.getvalue()
    assert read_table(binary.getvalue()).equals(FRAME)


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_csv_escapes_only_what_a_spreadsheet_would_run(dtype):
    write_table(pl.Series("=name", FORMULAS + HARMLESS, dtype).to_frame(), text := io.StringIO())
    cells = [row[0] for row in csv.reader(io.StringIO(text.getvalue()))]
    assert cells == ["'=name", *("'" + formula for formula in FORMULAS), *HARMLESS]


def test_a_workbook_gets_text_cells(tmp_path):
    texts = [*FORMULAS, "{=1}", "mailto:a", "007"]
    write_table(pl.DataFrame({"=name": texts, "id": 10**17 + 1}), tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == [
        (text, "s") for text in ["=name", *texts]
    ]
    assert sheet["B2"].value == "100000000000000001"


@pytest.mark.parametrize(
    ("frame", "name", "message"),
    [
        (pl.DataFrame({"a": ["ok", "x" * 40_000]}), "out.xlsx", "row 2 of column 'a'"),
        (pl.DataFrame({"a": pl.zeros(1_048_576, eager=True)}), "out.xlsx", "1,048,576 rows"),
        (pl.DataFrame({"a": [[1, 2]]}), "out.csv", "nested"),
        (FRAME, "out.docx", r"\.parquet"),
    ],
)
def test_a_refusal_leaves_the_old_file(tmp_path, frame, name, message):
    path = tmp_path / name
    path.write_text("old")
    with pytest.raises(SchussError, match=message):
        write_table(frame, path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_markup_in_a_workbook_stays_text(tmp_path):
    frame = pl.DataFrame({"t": ["<r><t>a</t></r>", "<r>&</r>", "_x0041_"]})
    write_table(frame, tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx").equals(frame)


def test_a_stream_that_takes_a_little_at_a_time_gets_every_row():
    taken = bytearray()

    class Narrow(io.RawIOBase):
        def write(self, data):
            taken.extend(data[:5])
            return len(data[:5])

    write_table(FRAME, Narrow())
    assert read_table(bytes(taken)).rows() == FRAME.rows()
