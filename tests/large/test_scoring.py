"""Predicting and scoring in pieces, datasets from files, and what is left on disk afterwards."""

import errno
import gc
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import schuss
from schuss import SchussError, nn
from schuss import features as f
from schuss import scratch as scratch_module
from schuss.encoded import Encoded, SparseRows
from schuss.row_cache import RowCache, Shard
from schuss.workspace import Store

TINY = "8MB"


@pytest.fixture(scope="module")
def models(sales):
    choices = {"model": "linear", "only": ["a", "b", "shop"], "weight": "w", "threads": 1}
    return {
        target: schuss.train(sales[:2_000], target, **choices) for target in ("y", "won", "tier")
    }


@pytest.mark.parametrize("target", ["y", "won", "tier"])
def test_scores_and_predictions_match(models, sales_csv, target):
    model = models[target]
    whole, streamed = (
        model.compare_to_baseline(sales_csv, memory=memory) for memory in (None, TINY)
    )
    assert streamed.rows == whole.rows and list(streamed.scores) == list(whole.scores)
    assert streamed.scores == pytest.approx(whole.scores, rel=1e-4)
    assert streamed.baseline == pytest.approx(whole.baseline, rel=1e-9, abs=1e-12)
    assert model.predict(sales_csv, memory=TINY).tolist() == pytest.approx(model.predict(sales_csv))


def test_a_warning_is_given_once_and_says_where(models, sales, tmp_path, caplog):
    late = pl.int_range(pl.len()) > 6_000
    table = sales.with_columns(shop=pl.when(late).then(pl.lit("new")).otherwise("shop"))
    table.with_columns(y=pl.when(late).then("y")).write_csv(path := tmp_path / "late.csv")
    assert models["y"].evaluate(path, memory=TINY) == pytest.approx(models["y"].evaluate(path))
    counted = [message for message in caplog.messages if "Rows are counted" in message]
    assert [message.split()[0] for message in counted] == ["Left", "'shop'"]
    table.with_columns(y=None).write_csv(path)
    with pytest.raises(SchussError, match="No row has a value for the target"):
        models["y"].evaluate(path, memory=TINY)


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "parquet", "arrow", "jsonl"])
def test_the_command_writes_every_format(models, sales_csv, cli, suffix):
    models["won"].save("m.schuss")
    for name, words in {"whole": [], "streamed": ["--memory", TINY]}.items():
        cli(
            "predict",
            "m.schuss",
            sales_csv,
            "--keep",
            "client",
            "--out",
            f"{name}.{suffix}",
            *words,
        )
    whole, streamed = (schuss.read_table(f"{name}.{suffix}") for name in ("whole", "streamed"))
    assert streamed.select("client", "prediction").equals(whole.select("client", "prediction"))
    np.testing.assert_allclose(streamed["proba_yes"], whole["proba_yes"], rtol=1e-12)


def test_the_commands_from_end_to_end(sales_csv, cli):
    words = ["--target", "y", "--model", "linear", "--only", "a", "--memory", TINY]
    assert "read in pieces" in cli("train", sales_csv, *words).err
    assert len(cli("predict", "model.schuss", sales_csv, *words[-2:]).out.splitlines()) == 12_001
    scores = json.loads(cli("evaluate", "model.schuss", sales_csv, "--json", *words[-2:]).out)
    assert scores == pytest.approx(schuss.load("model.schuss").evaluate(sales_csv))


def test_a_late_fault_leaves_the_earlier_output(models, sales_csv, cli):
    models["y"].save("m.schuss")
    Path("bad.csv").write_text(sales_csv.read_text() + "oops,1,s1,2022-01-01,c1,1,1,no,1\n")
    Path("out.csv").write_text("earlier")
    said = cli("predict", "m.schuss", "bad.csv", "--out", "out.csv", "--memory", TINY, status=2)
    assert "line 12002 of bad.csv" in said.err
    assert Path("out.csv").read_text() == "earlier"
    assert {path.name for path in Path().iterdir()} == {"m.schuss", "bad.csv", "out.csv", "scratch"}


def test_a_model_that_looks_back_is_refused(sales, sales_csv):
    lag = f.lag("a", time="day", name="before")
    model = schuss.train(sales[:500], "y", model="linear", only="a", features=lag, threads=1)
    with pytest.raises(SchussError, match="'before' looks back"):
        model.predict(sales_csv, memory=TINY)


def test_a_full_disk_is_named(sales_csv, scratch, monkeypatch):
    real = Path.open

    def full(path, mode="r", *more, **options):
        if scratch in path.parents and "w" in mode and len(list(path.parent.iterdir())) > 2:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return real(path, mode, *more, **options)

    monkeypatch.setattr(Path, "open", full)
    with pytest.raises(
        SchussError, match=r"temporary files in .*scratch: No space.*SCHUSS_TEMP_DIR"
    ):
        schuss.train(sales_csv, "y", memory=TINY)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_temporary_files_go_when_the_command_is_stopped(sales_csv, scratch, tmp_path, name):
    words = ["train", sales_csv, "--target", "y", "--memory", TINY, "--setting", "epochs=100000"]
    command = [sys.executable, "-m", "schuss", *words, "--threads", "1"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: any(scratch.glob("*/*")))
            process.send_signal(getattr(signal, name))
            assert process.wait(30) in (130, -signal.SIGKILL)
        finally:
            process.kill()
    wait_until(lambda: list(tmp_path.rglob("*")) == [scratch])


def test_a_temporary_folder_in_memory_is_passed_over(tmp_path, monkeypatch):
    import psutil

    def mounted(kind):
        disks = [("/", "ext4"), (str(tmp_path), kind)]
        rows = [type("Disk", (), {"mountpoint": m, "fstype": t}) for m, t in disks]
        monkeypatch.setattr(psutil, "disk_partitions", lambda all: rows)
        return scratch_module._parent()

    monkeypatch.delenv("SCHUSS_TEMP_DIR")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert mounted("xfs") == tmp_path != mounted("tmpfs")


def test_each_block_is_a_fair_sample_and_each_row_comes_once(tmp_path):
    rng, shards, start = np.random.default_rng(0), [], 0
    for count in rng.integers(0, 3_000, 40):
        ids = np.arange(start, start := start + count)
        lengths = ids % 3
        tokens = np.repeat(ids % 11, lengths).astype(np.int32)
        bags = SparseRows(np.append(0, lengths.cumsum()), tokens, np.ones(len(tokens), "f4"), 11)
        encoded = Encoded(ids[:, None].astype("f4"), (ids[:, None] % 5).astype("i4"), (5,), bags)
        shards.append(Shard.write((encoded, ids, ids / 2), rng.permutation(count), Store(tmp_path)))
    cache = RowCache(shards, block_bytes=300_000)
    first, second = (list(cache.blocks(rng)) for _ in range(2))
    assert len(first) > 5 and first[0][1].tolist() != second[0][1].tolist()
    assert np.sort(np.concatenate([ids for _, ids, _ in first])).tolist() == list(range(start))
    for encoded, ids, weight in first:
        assert np.mean(ids < start / 2) == pytest.approx(0.5, abs=0.03)
        assert (encoded.dense[:, 0] == ids).all() and (weight == ids / 2).all()
        assert (encoded.codes[:, 0] == ids % 5).all()
        assert encoded.sparse.columns.tolist() == np.repeat(ids % 11, ids % 3).tolist()


@pytest.mark.parametrize("memory", [None, "1MB"])
def test_a_dataset_from_a_sorted_file(sales, tmp_path, memory):
    table = sales.select("a", "w", "y").sort("y")
    table.write_csv(path := tmp_path / "sorted.csv")
    data = nn.Dataset.from_table(path, "y", memory=memory)
    x, y = map(np.concatenate, zip(*data.batch(500), strict=True))
    assert len(data) == 12_000 and y.tolist() == table["y"].to_list()
    np.testing.assert_allclose(x, table.select("a", "w"), rtol=1e-6)
    batches = [y for _, y in data.shuffle(10).batch(500)]
    assert np.sort(np.concatenate(batches)).tolist() == y.tolist()
    assert max(abs(batch.mean() - y.mean()) for batch in batches) < 0.35
    network = nn.Sequential([nn.Dense(1)], threads=1)
    network.compile(nn.optimizers.SGD(0.01), "mse")
    network.fit(data.shuffle(10).batch(32), epochs=2, verbose=0)
    assert network.get_weights()[0][0, 0] == pytest.approx(1, abs=0.15)
    del data
    gc.collect()


def test_a_dataset_names_what_it_cannot_take(sales_csv):
    with pytest.raises(SchussError, match="the column 'shop' is of the kind 'text'"):
        nn.Dataset.from_table(sales_csv, "y")
    with pytest.raises(SchussError, match=r"Column 'b' has a gap in row \d+"):
        list(nn.Dataset.from_table(sales_csv, "y", columns=["a", "b"]))
