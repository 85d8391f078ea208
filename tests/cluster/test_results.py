"""What a real scheduler and two workers give, beside what one process gives."""

import logging
import os
import sys
from collections import Counter

import numpy as np
import polars as pl
import pytest
from distributed import get_task_stream

import schuss
from schuss import SchussError, nn
from schuss.distributed import executor_for
from schuss.nn.tabular import averaging, mixing
from schuss.workflow.large import decision, sample

QUICK = {"effort": "fast", "settings": {"members": 2}, "threads": 1}
SMALL = {"settings": {"members": 1, "width": 32, "bins": 8, "epochs": 20}, "threads": 1}
ROWS = 60_000


@pytest.fixture(scope="module")
def shared_cluster(new_cluster):
    return new_cluster()


@pytest.fixture
def cluster(shared_cluster):
    if missing := 2 - len(shared_cluster.workers):
        shared_cluster.add_workers(missing)
    return shared_cluster


@pytest.fixture
def partitioned(cluster, monkeypatch):
    """Arguments, and limits, with which a small table is treated as a very large one."""
    monkeypatch.setattr(decision, "_THROUGH_THE_CLIENT", "1MB")
    monkeypatch.setattr(sample, "MOST_ROWS", 10_000)
    monkeypatch.setattr(mixing, "FEW_ROWS", 12_000)
    monkeypatch.setattr(averaging, "STEPS_FOR_ONE_COPY", 1_000)
    return {"client": cluster.client}


def generated(rows, seed):
    rng = np.random.default_rng(seed)
    x, shop = rng.normal(size=(rows, 4)), rng.integers(12, size=rows)
    amount = x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2]) + shop % 3 + rng.normal(0, 0.7, rows)
    columns = {"shop": [f"shop {n}" for n in shop], "amount": amount, "is_high": amount > 1}
    return pl.DataFrame(x, list("abcd")).with_columns(
        **{k: pl.Series(v) for k, v in columns.items()}
    )


@pytest.fixture(scope="module")
def sorted_folder(tmp_path_factory):
    """Sorted by both targets, so that all but one of the files hold a single label."""
    folder = tmp_path_factory.mktemp("sorted")
    for n, part in enumerate(generated(ROWS, 0).sort("amount").iter_slices(ROWS // 6)):
        part.write_parquet(folder / f"part-{n}.parquet")
    return folder


def tasks_of(stream, name):
    return [task for task in stream.data if task["key"].startswith(name)]


def test_members_on_workers_give_the_same_bits(cluster, penguins):
    with get_task_stream(cluster.client) as stream:
        remote = schuss.train(penguins, "sex", client=cluster.client, **QUICK)
    local = schuss.train(penguins, "sex", **QUICK)
    np.testing.assert_array_equal(remote.predict_proba(penguins), local.predict_proba(penguins))
    assert remote.learner.ensemble.curves == local.learner.ensemble.curves
    assert len(tasks_of(stream, "train_on_worker")) == 2


def test_folds_are_read_and_scored_by_workers(cluster, cli, penguins):
    pl.read_csv(penguins).write_csv("relative.csv")
    words = "cross-validate relative.csv --target sex --model linear --folds 3 --json"
    with get_task_stream(cluster.client) as stream:
        remote = cli(*words.split(), "--cluster", cluster.address).out
    assert remote == cli(*words.split()).out
    assert (len(tasks_of(stream, "start_job")), len(tasks_of(stream, "score_fold"))) == (1, 3)


def test_tasks_that_share_an_input_are_spread_over_the_workers(cluster):
    with executor_for(cluster.client) as executor:
        shared = executor.share(bytes(20_000_000))
        pids = Counter(executor.map(lambda item, _: os.getpid(), range(6), shared))
    assert len(pids) == 2


def test_a_workers_warning_reaches_the_user_once(cluster, caplog):
    table = generated(300, 0).with_columns(leak=pl.col("amount") * 2)
    with caplog.at_level(logging.WARNING, "schuss"):
        schuss.cross_validate(table, "amount", model="linear", client=cluster.client)
    assert sum("'leak'" in message for message in caplog.messages) == 1


def test_compared_models_score_the_same(cluster, penguins):
    remote, local = (
        schuss.compare(penguins, "sex", client=client, **QUICK) for client in (cluster.client, None)
    )
    assert remote["net"]["log_loss"] == local["net"]["log_loss"]


def test_trials_on_workers_are_those_of_one_process(cluster, penguins, tmp_path):
    choices = QUICK | {"settings": {"members": 1, "width": 32}}
    study = {"study": tmp_path / "study", "client": cluster.client}
    schuss.tune(penguins, "sex", trials=2, **study, **choices)
    remote = schuss.tune(penguins, "sex", trials=3, **study, **choices)
    local = schuss.tune(penguins, "sex", trials=3, **choices)
    assert remote.training.tuning == local.training.tuning  # Early trials need no earlier results.
    np.testing.assert_array_equal(remote.predict_proba(penguins), local.predict_proba(penguins))


def test_least_squares_match_those_in_memory(partitioned, sorted_folder, cluster):
    choices = {"model": "linear", "drop": "is_high", "test_size": 0}
    with get_task_stream(cluster.client) as stream:
        remote = schuss.train(sorted_folder, "amount", **choices, **partitioned)
    local = schuss.train(sorted_folder, "amount", **choices)
    np.testing.assert_allclose(remote.learner.coef, local.learner.coef, rtol=1e-9, atol=1e-12)
    assert {task["worker"] for task in stream.data} == set(cluster.workers)


@pytest.mark.parametrize(
    ("target", "other", "error"), [("is_high", "amount", "log_loss"), ("amount", "is_high", "rmse")]
)
def test_an_averaged_network_on_a_sorted_table_is_as_good(
    partitioned, sorted_folder, cluster, target, other, error
):
    with get_task_stream(cluster.client) as stream:
        remote = schuss.train(sorted_folder, target, drop=other, **SMALL, **partitioned)
    local, fresh = schuss.train(sorted_folder, target, drop=other, **SMALL), generated(20_000, 1)
    assert remote.evaluate(fresh)[error] < 1.02 * local.evaluate(fresh)[error]
    assert len(tasks_of(stream, "learn")) == 2 * len(tasks_of(stream, "average")) > 20
    turns = Counter(task["worker"] for task in tasks_of(stream, "learn"))
    assert min(turns[worker] for worker in cluster.workers) > 0.4 * turns.total()


def test_a_network_of_ones_own_is_averaged_too(partitioned, sorted_folder, cluster, monkeypatch):
    monkeypatch.setattr(averaging, "STEPS_FOR_ONE_COPY", 300)
    network = nn.Sequential([nn.Dense(32, "relu"), nn.Dense(1)])
    network.compile(nn.optimizers.Adam(0.003), "mse")
    choices = {"model": network, "drop": "is_high", "epochs": 8, "threads": 1}
    with get_task_stream(cluster.client) as stream:
        remote = schuss.train(sorted_folder, "amount", **choices, **partitioned)
    local, fresh = schuss.train(sorted_folder, "amount", **choices), generated(20_000, 1)
    assert remote.evaluate(fresh)["rmse"] < 1.02 * local.evaluate(fresh)["rmse"]
    assert len(remote.learner.history["val_loss"]) == 8
    assert tasks_of(stream, "average")


def test_a_worker_killed_in_mid_run_changes_nothing(
    partitioned, sorted_folder, cluster, monkeypatch
):
    def kill_one(share):
        if share > 0.5 and len(cluster.workers) == 2:
            sole = [
                holders[0] for holders in cluster.client.who_has().values() if len(holders) == 1
            ]
            cluster.kill(max(sole, key=sole.count))

    choices = {"drop": "amount", "settings": SMALL["settings"] | {"members": 2, "epochs": 6}}
    monkeypatch.setattr(averaging, "STEPS_FOR_ONE_COPY", 250)
    whole = schuss.train(sorted_folder, "is_high", **choices, **partitioned)
    with get_task_stream(cluster.client) as stream:
        hurt = schuss.train(sorted_folder, "is_high", progress=kill_one, **choices, **partitioned)
    keys = [task["key"] for task in stream.data]
    assert len(keys) > len(set(keys))  # What was lost was made again.
    assert tasks_of(stream, "average")
    fresh = generated(1_000, 1)
    np.testing.assert_array_equal(hurt.predict_proba(fresh), whole.predict_proba(fresh))
    assert hurt.scores == whole.scores


def test_workers_score_a_table_in_its_order(cluster, sorted_folder, cli):
    schuss.train(generated(500, 2), "amount", model="linear", drop="is_high").save("model")
    cli("predict", "model", sorted_folder, "--out", "here.csv")
    words = "--out", "there.csv", "--cluster", cluster.address
    with get_task_stream(cluster.client) as stream:
        cli("predict", "model", sorted_folder, *words)
    np.testing.assert_allclose(pl.read_csv("there.csv"), pl.read_csv("here.csv"), atol=1e-12)
    assert len(stream.data) >= 6


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
@pytest.mark.parametrize("work", [schuss.train, schuss.cross_validate])
def test_a_file_that_a_worker_cannot_read_is_named(partitioned, sorted_folder, monkeypatch, work):
    monkeypatch.chdir(sorted_folder)  # The workers have other folders, so only we see these files.
    with pytest.raises(SchussError, match=r"worker at tcp://127.0.0.1.*part-0.parquet"):
        work("/proc/self/cwd/*.parquet", "amount", model="linear", **partitioned)
