"""What only a real process shows: imports, signals, pipes and terminals."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import schuss

SCHUSS = [sys.executable, "-m", "schuss"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and terminals")


def imported_by(*words):
    command = [sys.executable, "-X", "importtime", *words]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.rpartition("|")[2].strip() for line in log.splitlines()}


@pytest.fixture(scope="module")
def long_table(tmp_path_factory):
    path = tmp_path_factory.mktemp("long") / "long.parquet"
    x = np.random.default_rng(0).normal(size=(300_000, 8))
    pl.DataFrame(x).with_columns(y=np.sin(x).sum(axis=1)).write_parquet(path)
    return path


@pytest.mark.parametrize("words", [("-c", "import schuss"), ("-m", "schuss", "--help")])
def test_starting_loads_nothing_heavy(words):
    modules = imported_by(*words)
    assert "schuss" in modules
    assert not modules & {"numba", "sklearn", "polars", "numpy"}


def test_the_default_model_needs_no_scikit_learn_or_pandas(penguins, tmp_path):
    model = tmp_path / "m.schuss"
    modules = imported_by("-m", "schuss", "train", penguins, "--target", "sex", "--out", model)
    modules |= imported_by("-m", "schuss", "predict", model, penguins)
    assert "numba" in modules
    assert not modules & {"sklearn", "pandas"}


@posix_only
def test_a_forked_worker_answers_rows_and_refuses_tables(penguins, tmp_path):
    script = """if True:
        import os, sys, schuss
        table = schuss.read_table(sys.argv[1])
        model = schuss.train(table, "sex", model="linear")
        model.save(sys.argv[2])
        row = table.row(0, named=True)
        if os.fork() == 0:
            print(schuss.load(sys.argv[2]).predict_one(row) == model.predict_one(row), flush=True)
            model.predict(table)
        os.wait()
    """
    command = [sys.executable, "-c", script, penguins, tmp_path / "m"]
    finished = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert finished.stdout == "True\n"
    assert "spawn" in finished.stderr.splitlines()[-1]


@posix_only
def test_a_terminal_shows_time_left_and_ctrl_c_keeps_the_old_model(long_table, tmp_path):
    import pty

    model = tmp_path / "m.schuss"
    model.write_text("earlier")
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [*SCHUSS, "train", long_table, "--target", "y", "--out", model],
        stderr=terminal,
        env=os.environ | {"TERM": "xterm", "COLUMNS": "100"},
        # A job that was started in the background would otherwise ignore the signal.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        os.close(terminal)
        shown = b""
        while b" left" not in shown:
            shown += os.read(screen, 4096) or pytest.fail(shown.decode())
        process.send_signal(signal.SIGINT)
        while b"Interrupted." not in shown:
            shown += os.read(screen, 4096) or pytest.fail(shown.decode())
    os.close(screen)
    assert process.returncode == 130
    assert b"Traceback" not in shown
    assert shown.rindex(b"\x1b[?25h") > shown.rindex(b"\x1b[?25l")  # the cursor is back
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@posix_only
def test_a_closed_pipe_ends_quietly(long_table, tmp_path):
    model = tmp_path / "m.schuss"
    schuss.train(pl.read_parquet(long_table).head(100), "y", model="linear").save(model)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*SCHUSS, "predict", model, long_table], **pipes) as process:
        assert process.stdout.readline() == b"prediction\n"
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_under_standard_output_is_named(penguins, tmp_path):
    schuss.train(penguins, "sex", model="linear").save(tmp_path / "m")
    with Path("/dev/full").open("w") as full:
        command = [*SCHUSS, "predict", tmp_path / "m", penguins]
        finished = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert finished.returncode == 1
    assert finished.stderr.startswith("Error: Cannot write to standard output: No space left")


@posix_only
def test_output_that_is_cut_short_is_an_error_even_if_unbuffered(penguins, tmp_path):
    import resource

    schuss.train(penguins, "sex", model="linear").save(tmp_path / "m")
    with (tmp_path / "out.csv").open("w") as out:
        finished = subprocess.run(
            [*SCHUSS, "predict", tmp_path / "m", penguins],
            stdout=out,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
        )
    assert (finished.returncode, b"output is incomplete" in finished.stderr) == (1, True)


@posix_only
def test_files_are_written_although_nobody_reads_the_output(penguins, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    flags = ["--target", "sex", "--model", "linear", "--report", "page.html"]
    command = [*SCHUSS, "train", penguins, *flags]
    subprocess.run(command, stdout=writer, stderr=writer, cwd=tmp_path, check=True)
    os.close(writer)
    assert {path.name for path in tmp_path.iterdir()} == {"model.schuss", "page.html"}


@posix_only
@pytest.mark.parametrize(
    ("line", "status"),
    [("describe absent.csv 2>&-", 2), ("--version >&-", 0), ("--help | true", 0)],
)
def test_a_closed_stream_puts_nothing_on_the_other(line, status):
    finished = subprocess.run(["sh", "-c", f'"$@" {line}', "sh", *SCHUSS], capture_output=True)
    assert (finished.returncode, finished.stdout, finished.stderr) == (status, b"", b"")
