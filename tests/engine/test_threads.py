import ctypes
import mmap
import os
import sys
import threading

import numpy as np
import pytest

from schuss import SchussError, nn
from schuss.engine import pool, program, team
from schuss.threads import container_quota, run_in_threads, thread_count


def trained(threads, batch_size, optimizer):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1500, 150)) * (rng.random((1500, 150)) < 0.6)
    layers = [
        nn.Dense(300, "relu", kernel_regularizer="l2"),
        nn.Dropout(0.2),
        nn.Dense(130, "relu"),
        nn.LayerNormalization(),
        nn.Dense(3, "softmax"),
    ]
    net = nn.Sequential(layers, seed=5, threads=threads)
    net.compile(optimizer(), "sparse_categorical_crossentropy", metrics=["accuracy"])
    history = net.fit(x, x[:, :3].argmax(axis=1), batch_size, epochs=2, verbose=0).history
    return history, [*net.get_weights(), net.predict(x)]


@pytest.mark.parametrize("batch_size", [13, 256, 1400])
@pytest.mark.parametrize(
    "optimizer", [nn.optimizers.Adam, lambda: nn.optimizers.SGD(global_clipnorm=0.1)]
)
def test_the_same_seed_gives_the_same_bits_at_any_thread_count(batch_size, optimizer):
    history, arrays = trained(1, batch_size, optimizer)
    for threads in (2, 3, 8):
        other_history, others = trained(threads, batch_size, optimizer)
        assert other_history == history
        for array, other in zip(arrays, others, strict=True):
            np.testing.assert_array_equal(other, array)


def test_denormals_are_flushed_in_the_engine_and_nowhere_else():
    tiny = np.full((1, 1), 1e-30, np.float32)
    net = nn.Sequential([nn.Input(1), nn.Dense(1, use_bias=False)])
    net.set_weights([np.full((1, 1), 1e-10)])
    assert net.predict(tiny) == 0
    assert tiny * np.float32(1e-10) > 0


@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.uint8])
def test_rows_that_end_at_an_unreadable_page_are_not_overrun(dtype):
    memory = np.frombuffer(mmap.mmap(-1, 2 * mmap.PAGESIZE), np.uint8)
    last_page = ctypes.c_void_p(memory.ctypes.data + mmap.PAGESIZE)
    assert ctypes.CDLL(None).mprotect(last_page, mmap.PAGESIZE, 0) == 0
    x = memory[: mmap.PAGESIZE].view(dtype)[-9 * 17 :].reshape(9, 17)
    x[:] = 1
    net = nn.Sequential([nn.Input(17), nn.Dense(1, kernel_initializer="ones")])
    assert net.predict(x).tolist() == [[17]] * 9


def test_an_interrupt_releases_the_other_threads(monkeypatch):
    def interrupt(*arguments):
        seen.update(threading.enumerate())
        raise KeyboardInterrupt

    pool.close_idle_pools()
    before, seen = set(threading.enumerate()), set()
    program.prepare()
    monkeypatch.setattr(team, "lead", interrupt)
    net = nn.Sequential([nn.Dense(300, "relu"), nn.Dense(1)], threads=3)
    net.compile("adam", "mse")
    with pytest.raises(KeyboardInterrupt):
        net.fit(np.ones((2000, 300)), np.ones(2000), verbose=0)
    assert len(seen - before) == 2
    for thread in seen - before:
        thread.join(30)
    assert set(threading.enumerate()) <= before


@pytest.mark.parametrize("rows", [17, 100, 256, 700])
def test_calls_that_share_waiting_threads_give_the_bits_of_one_thread(rows, monkeypatch):
    monkeypatch.setattr(program, "SECONDS_BETWEEN_CALLS", 1e6)
    net = nn.Sequential([nn.Input(200), nn.Dense(256, "relu"), nn.Dense(70), nn.Dense(3)], seed=0)
    batches = np.random.default_rng(0).normal(size=(30, rows, 200))
    expected = [net.predict(x, threads=1) for x in batches]
    found = run_in_threads(lambda x: net.predict(x, threads=3), batches, 2)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_that_still_wait_are_ended_before_a_fork(monkeypatch):
    monkeypatch.setattr(team, "PATIENCE", 10**12)
    pool.close_idle_pools()
    before = set(threading.enumerate())
    net = nn.Sequential([nn.Input(300), nn.Dense(300)], threads=2)
    x = np.ones((2000, 300))
    expected = net.predict(x)
    assert set(threading.enumerate()) - before
    if (child := os.fork()) == 0:
        os._exit(int(not np.array_equal(net.predict(x), expected)))
    assert os.waitpid(child, 0)[1] == 0
    assert set(threading.enumerate()) <= before


def test_one_failure_releases_the_other_items():
    abandoned, released = threading.Event(), []

    def work(item):
        if item == 1:
            raise ZeroDivisionError
        released.append(abandoned.wait(30))

    with pytest.raises(ZeroDivisionError):
        run_in_threads(work, [0, 1], 2, abandoned)
    assert released == [True]


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "100000 100000\n"}, 1),
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "max 100000\n"}, 256),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 256),
        ({}, 256),
    ],
)
def test_a_container_quota_limits_the_threads(tmp_path, files, cores):
    (tmp_path / "cpu").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    assert container_quota(tmp_path) == cores


def test_the_number_of_threads_can_be_overridden(monkeypatch):
    monkeypatch.setenv("SCHUSS_THREADS", "7")
    assert (thread_count(), thread_count(3)) == (7, 3)
    with pytest.raises(SchussError, match="threads must be"):
        thread_count(0)


@pytest.mark.parametrize("threads", [1, 2])
def test_a_bad_row_reaches_no_weight_or_statistic(threads):
    x = np.random.default_rng(0).normal(size=(3200, 20))
    x[3000, 4] = np.nan
    net = nn.Sequential([nn.Dense(1024), nn.BatchNormalization(), nn.Dense(1)], threads=threads)
    net.compile("sgd", "mae")
    with pytest.raises(SchussError, match="nan in row 3000, column 4"):
        net.fit(x, np.zeros(3200), verbose=0)
    assert all(np.isfinite(each).all() for each in net.get_weights())


def test_codes_that_change_during_a_fit_are_never_used_unchecked():
    def trained_table(change):
        codes = np.ones((10, 1), np.int32)
        net = nn.Sequential([nn.Embedding(4, 3), nn.Flatten(), nn.Dense(1)], seed=0)
        net.compile("sgd", "mse")
        callback = nn.callbacks.LambdaCallback(on_epoch_end=lambda *_: codes.fill(change))
        net.fit(codes, np.ones(10), epochs=2, callbacks=[callback], verbose=0)
        return net.get_weights()[0]

    np.testing.assert_array_equal(trained_table(5), trained_table(1))
