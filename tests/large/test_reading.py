"""A file that is read in pieces gives what it gives when it is read at once."""

import bz2
import csv
import gzip
import io
import random

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from schuss import SchussError, memory
from schuss.memory import Budget, machine_memory
from schuss.tables import fits, open_table, read_typed
from schuss.tables.arrow_batches import compressed_batches
from schuss.tables.cutting import blocks_of

TINY = "100kB"
ROWS = 1_500


@pytest.fixture(autouse=True)
def tiny_pieces(monkeypatch):
    monkeypatch.setattr(memory, "_SMALLEST_PIECE", 60_000)


def assert_reads_alike(source, **options):
    whole = read_typed(source, **options)
    with open_table(source, memory=TINY, **options) as table:
        frames = list(table.frames())
        assert len(frames) > 2
        assert dict(table.schema) == dict(whole.schema)
        assert_frame_equal(pl.concat(frames), whole.frame)
        later = whole.schema.read_chunks(source, memory=TINY, **options)
        assert_frame_equal(pl.concat(later, how="vertical_relaxed"), whole.frame)
        return table.notes


def table_with(tmp_path, cell, separator=",", top="", bottom=""):
    lines = [separator.join([f"r{row % 7}", cell(row), str(row)]) for row in range(ROWS)]
    path = tmp_path / "table.csv"
    header = separator.join(["name", "value", "n"])
    path.write_text(top + "\n".join([header, *lines]) + "\n" + bottom, "utf-8")
    return path


@pytest.mark.parametrize(
    "cell",
    [
        pytest.param(lambda r: "2.6" if r == ROWS - 5 else str(r), id="a late fraction"),
        pytest.param(lambda r: "01234" if r == 700 else str(75_000 + r % 9), id="one padded code"),
        pytest.param(lambda r: "" if r < 1_000 else f"{r}.5", id="empty at first"),
        pytest.param(lambda r: "unknown" if r < 700 else f"{r}.5", id="a gap word at first"),
        pytest.param(lambda r: ["NA", "EU", "APAC"][r // 500], id="NA among regions"),
        pytest.param(lambda r: "red" if r < 400 else "Red" if r % 2 else "Blue", id="spellings"),
        pytest.param(lambda r: str(r % 3) if r < 300 else f"kind {r % 5}", id="words later"),
        pytest.param(lambda r: "true" if r % 3 else "" if r < 900 else "false", id="truth"),
        pytest.param(lambda r: f"2024-01-{r % 28 + 1:02}" + " 10:30:00" * (r > 900), id="clocks"),
        pytest.param(lambda r: f'"line one\nline ""{r % 4}"", two"', id="quoted line ends"),
        pytest.param(lambda r: '5" nail' if r % 97 == 0 else '"a\nb"', id="stray marks"),
        pytest.param(lambda r: '"C:\\a, b\\"', id="paths that end in a backslash"),
    ],
)
def test_types_are_decided_on_all_rows(tmp_path, cell):
    assert_reads_alike(table_with(tmp_path, cell))


def test_a_late_date_settles_the_order_of_all(tmp_path):
    path = table_with(tmp_path, lambda row: f"{29 if row == 1_400 else 2:02}.03.2024")
    assert_reads_alike(path)


def test_a_late_comma_settles_the_decimal_mark(tmp_path):
    path = table_with(tmp_path, lambda row: "1,5" if row == 1_400 else "1,234", separator=";")
    assert_reads_alike(path)


@pytest.mark.parametrize("doubtful", ["1.234", '"1,234"'])
def test_a_columns_own_decimal_mark_counts_in_every_piece(tmp_path, doubtful):
    lines = [f"{row}.25,{doubtful}" for row in range(ROWS)]
    (path := tmp_path / "marks.csv").write_text("\n".join(["a,b", *lines, '1.25,"2,5"']))
    assert_reads_alike(path)


def test_days_in_digits_are_dates_although_each_file_has_one(tmp_path):
    (folder := tmp_path / "days").mkdir()
    for day in (20240131, 20240201, 20240301, 20240401):
        pl.DataFrame({"ds": [day] * ROWS}).write_parquet(folder / f"{day}.parquet")
    assert read_typed(folder).schema["ds"].kind == "date"
    assert_reads_alike(folder)


def test_titles_totals_and_credits_are_skipped(tmp_path):
    bottom = f"Total,{ROWS * 2},{sum(range(ROWS))}\n\nSource: our own shops\n"
    notes = assert_reads_alike(table_with(tmp_path, lambda _: "2", top="Sales\n\n", bottom=bottom))
    assert [note.split(" at ")[0] for note in notes] == [
        "Skipped a title",
        "Skipped a credit",
        "Skipped a row of totals",
    ]


@pytest.mark.parametrize("size", [7, 60])
def test_subtotals_are_skipped_wherever_pieces_end(tmp_path, size):
    def group(at):
        return f"shop {at},1.5,{at}\n" * size + f"Subtotal,{1.5 * size},{at * size}\n"

    path = tmp_path / "groups.csv"
    path.write_text("shop,a,b\n" + "".join(map(group, range(ROWS // size))))
    assert read_typed(path).height == ROWS // size * size
    assert_reads_alike(path)


@pytest.mark.parametrize("compression", ["lz4", "zstd", None])
def test_an_arrow_file_of_large_batches(sales, tmp_path, compression):
    import pyarrow as pa

    table, path = sales[:1_200].rechunk().to_arrow(), tmp_path / "sales.arrow"
    options = pa.ipc.IpcWriteOptions(compression=compression)
    with pa.ipc.new_file(path, table.schema, options=options) as writer:
        writer.write_table(table, 1_000)
    with path.open("rb") as file:
        batches = compressed_batches(file)
    if compression:
        assert batches.heights == [1_000, 200]
        assert batches.largest == pytest.approx(table[:1_000].nbytes, rel=0.3)
    else:
        assert batches is None
    assert_reads_alike(path)


def test_a_column_with_no_name_may_be_blank_for_long(tmp_path):
    path = table_with(tmp_path, lambda row: "" if row < 1_200 else "4")
    path.write_text(path.read_text().partition("\n")[2])
    assert_reads_alike(path, header=0)


@pytest.mark.parametrize(
    "saved",
    [
        gzip.compress,
        bz2.compress,
        lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b"\r"),
        lambda data: data.decode().encode("cp1252"),
        lambda data: data.removesuffix(b"\n"),
    ],
)
def test_however_it_was_saved(tmp_path, saved):
    path = table_with(tmp_path, lambda row: '"café\nau lait"' if row % 2 else "thé vert")
    path.write_bytes(saved(path.read_bytes()))
    assert_reads_alike(path)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ("1,2", "Line 1203 of .* has 4 cells"),
        ("oops", "Column 'value', line 1203 of .*'oops' is not a number"),
        ('"open', "quotation mark in line 1203 of .* is never closed"),
    ],
)
@pytest.mark.parametrize("packed", [bytes, gzip.compress])
def test_faults_name_their_line(tmp_path, bad, message, packed):
    path = table_with(tmp_path, lambda row: bad if row == 1_200 else f"{row}.5")
    path.write_bytes(packed(path.read_bytes().replace(b"\nr3,", b'\n"r\r\n3",', 1)))
    with pytest.raises(SchussError, match=message), open_table(path, memory=TINY):
        pass


def test_a_cut_off_archive_is_named(tmp_path):
    path = table_with(tmp_path, str)
    path.write_bytes(gzip.compress(path.read_bytes())[:-500])
    with pytest.raises(SchussError, match=r"table\.csv is damaged"), open_table(path, memory=TINY):
        pass


@pytest.fixture
def folder(sales, tmp_path):
    (folder := tmp_path / "parts").mkdir()
    for index, start in enumerate((0, 400, 800)):
        sales[start : start + 400].write_parquet(folder / f"part-{index}.parquet")
    return folder


def test_a_folder_of_parquet_files(folder, sales):
    sales[:50].cast({"w": pl.Float32}).select(sales.columns[::-1]).write_parquet(folder / "z.pq")
    assert_reads_alike(folder)


@pytest.mark.parametrize("pattern", ["", "*", "**/*.parquet", "**"])
def test_folders_as_spark_and_dask_write_them(sales, tmp_path, pattern):
    rows = sales[:300].select("a", "shop", __null_dask_index__=pl.int_range(300))
    keys = ["2023/city=New%20York", "2024/city=Oslo", "2024/city=__HIVE_DEFAULT_PARTITION__"]
    for key in keys:
        (inner := tmp_path / "lr=1" / "sales" / f"year={key}").mkdir(parents=True)
        rows.write_parquet(inner / "part-0.parquet")
        rows.clear().write_parquet(inner / "part-1.parquet")
        (inner / ".part-0.parquet.crc").write_bytes(b"crc")
    (top := inner.parents[1]).joinpath("_SUCCESS").touch()
    assert_reads_alike(top / pattern)
    table = read_typed(top / pattern).frame
    assert table.columns == ["a", "shop", "year", "city"]
    assert table[::300, 2:].rows() == [(2023, "New York"), (2024, "Oslo"), (2024, None)]
    assert read_typed(inner / "part-0.parquet").frame.columns == ["a", "shop"]
    (top / "_delta_log").mkdir()
    with pytest.raises(SchussError, match="is a Delta table"):
        read_typed(top)


@pytest.mark.parametrize("budget", [None, TINY])
def test_a_faulty_partition_is_named(folder, sales, budget):
    def refused(message):
        with pytest.raises(SchussError, match=message), open_table(folder, memory=budget):
            pass

    last = folder / "part-2.parquet"
    sales[:400].with_columns(a=pl.col("shop")).write_parquet(last)
    refused(r"'a' holds text in .*part-2\.parquet, but numbers in .*part-0\.parquet")
    sales[:400].drop("b").write_parquet(last)
    refused(r"'b' is missing from .*part-2\.parquet")
    last.write_bytes(last.read_bytes()[:-40])
    refused(r"part-2\.parquet is damaged")


def test_blocks_end_where_the_csv_module_ends_records():
    rng = random.Random(0)
    cells = ["a", "", '"x,y"', '"two\nlines"', '"say ""hi""\n"', '5" nail', ' "a\nb"', '""']

    def records(text):
        return list(csv.reader(io.StringIO(text.decode()), skipinitialspace=True))

    for _ in range(200):
        rows = (",".join(rng.choices(cells[: rng.choice([5, 8])], k=3)) for _ in range(30))
        text = "\n".join(rows).encode()
        blocks = [b for b, _ in blocks_of(io.BytesIO(text).read, b"", rng.randint(5, 90), ",")]
        assert b"".join(blocks) == text and len(blocks) > 1
        assert [row for block in blocks for row in records(block)] == records(text)


def test_sizes_as_people_type_them():
    typed = ["1.5GB", "1.5 gb", "1500M", "1500000000", 1.5e9, np.int64(1_500_000_000)]
    assert {Budget.of(size).total for size in typed} == {1_500_000_000}
    assert Budget.of("2GiB").total == 2**31
    for size in ("lots", "-1GB", "8", 0, float("nan"), True, "1,5GB"):
        with pytest.raises(SchussError, match="memory must be a size"):
            Budget.of(size)


def test_the_default_follows_a_container(tmp_path, monkeypatch, sales_csv):
    (tmp_path / "memory.max").write_text("3000000\n")
    assert machine_memory(tmp_path) == 3_000_000
    assert fits(sales_csv)
    monkeypatch.setattr(memory, "machine_memory", lambda: 3_000_000)
    assert not fits(sales_csv)
