"""Training and predicting where deployments put them: in forks, containers and long runs."""

import os
import subprocess
import sys

import numpy as np
import pytest

import schuss
from schuss import SchussError, nn, threads
from schuss.nn.saving import training_state


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forked_workers_answer_with_networks_that_the_parent_has_used(penguins, tmp_path):
    script = """if True:
        import os, signal, sys, numpy, schuss
        from schuss import nn
        table, x = schuss.read_table(sys.argv[1]), numpy.ones((5_000, 100))
        model = schuss.train(table, "sex", effort="fast", settings={"members": 2}, threads=2)
        network = nn.Sequential([nn.Input(100), nn.Dense(300)], seed=0, threads=2)
        model.save("model"), network.save("network")
        rows = table.to_dicts()

        def answers(model, network):
            many = model.predict_rows(rows)["proba_male"].tolist()
            return model.predict_one(rows[0]), many, network.predict(x).sum()

        expected = answers(model, network)
        for _ in range(2):
            if os.fork() == 0:
                signal.alarm(60)
                loaded = schuss.load("model"), schuss.load("network")
                print(answers(model, network) == answers(*loaded) == expected, flush=True)
                os._exit(0)
            os.wait()
    """
    command = [sys.executable, "-c", script, penguins]
    assert subprocess.check_output(command, cwd=tmp_path).split() == [b"True", b"True"]


def test_a_quota_of_one_core_on_a_large_host_gives_one_thread(monkeypatch):
    monkeypatch.delenv("SCHUSS_THREADS", raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(threads, "container_quota", lambda: 1)
    assert (threads.thread_count(), threads.thread_count(8)) == (1, 8)


def test_adam_keeps_no_denormal_for_weights_that_stopped_learning():
    """Their momentum decays through the denormals, and would then stay at the smallest."""
    network = nn.Sequential([nn.Input(2), nn.Dense(4, use_bias=False)], seed=0, threads=1)
    network.compile("adam", "mse")
    x, y = np.ones((8, 2)), np.ones((8, 4))
    network.fit(x, y, verbose=0)
    network.fit(x * [1, 0], y, batch_size=1, epochs=300, verbose=0)
    slots = np.abs(training_state(network)["slots"])
    assert (slots == 0).any()
    assert slots[slots > 0].min() >= np.finfo(np.float32).tiny


def test_the_model_is_saved_before_its_report_is_made(cli, penguins, monkeypatch):
    def fail(*_, **__):
        raise SchussError("The disk is full.")

    monkeypatch.setattr("schuss.report.write_report", fail)
    words = "--target", "sex", "--model", "linear", "--out", "m.schuss", "--report", "page.html"
    assert "disk is full" in cli("train", penguins, *words, status=2).err
    assert schuss.load("m.schuss").target == "sex"
