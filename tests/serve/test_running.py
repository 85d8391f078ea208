"""A server's life: starting, being watched, reloading and stopping."""

import asyncio
import hashlib
import random
import shutil
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import polars as pl
import pytest
from prometheus_client.parser import text_string_to_metric_families

import schuss
from schuss.serve import Settings
from schuss.serve.app import App
from schuss.serve.watcher import ModelWatcher


def version_of(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()[:12]


def metrics_of(server):
    families = text_string_to_metric_families(server.client.get("/metrics").text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_a_replaced_file_is_served_with_no_failed_request(start, mass_file, table, rows, tmp_path):
    path, other = tmp_path / "live.schuss", tmp_path / "other.schuss"
    schuss.train(table, "sex", model="linear", threads=1).save(other)
    shutil.copy(mass_file, path)
    server, stop = start(path), threading.Event()

    def keep_asking():
        seen = set()
        while not stop.wait(0.005):
            answer = server.predict(rows=rows[:2])
            seen.add((answer["model_version"], type(answer["predictions"][0])))
        return seen

    with ThreadPoolExecutor(2) as pool:
        clients = [pool.submit(keep_asking) for _ in range(2)]
        try:
            server.wait_for_health(model_version=version_of(mass_file))
            schuss.load(other).save(path)
            server.wait_for_health(model_version=version_of(path), stale=False)
            version, api = version_of(path), server.client.get("/openapi.json").json()
            assert "body_mass_g" in api["components"]["schemas"]["Row"]["properties"]

            flipped = bytearray(mass_file.read_bytes())
            flipped[-3] ^= 1
            for damage in (path.unlink, lambda: path.write_bytes(flipped)):
                damage()
                server.wait_for_health(model_version=version, stale=True)
                schuss.load(other).save(path)
                server.wait_for_health(model_version=version, stale=False)

            shutil.copyfile(mass_file, path)  # in place, as cp does
            server.wait_for_health(model_version=version_of(mass_file), stale=False)
        finally:
            stop.set()
    seen = set.union(*(client.result() for client in clients))
    assert seen == {(version_of(mass_file), float), (version, str)}
    assert "is damaged" in server.log
    metrics = metrics_of(server)
    assert (
        metrics["schuss_reloads_total", "loaded"] == metrics["schuss_reloads_total", "refused"] == 2
    )


def test_a_file_that_is_replaced_during_the_start_is_not_mistaken(
    mass_file, species_file, tmp_path, monkeypatch
):
    path = shutil.copy(mass_file, tmp_path / "live.schuss")

    def load_and_replace(path):
        model = schuss.load(path)
        if model.target != "species":
            shutil.copy(species_file, path)
        return model

    monkeypatch.setattr("schuss.serve.watcher.load", load_and_replace)
    current = ModelWatcher(path, 100).current
    assert (current.model.target, current.version) == ("species", version_of(species_file))


def test_metrics_come_in_a_format_that_the_scraper_asked_for(mass):
    for accept in ("text/plain; version=0.0.4", "application/openmetrics-text; version=1.0.0"):
        response = mass.client.get("/metrics", headers={"accept": accept})
        assert response.headers["content-type"].startswith(accept)
        assert "schuss_model_info{" in response.text


def test_metrics_and_drift_follow_the_requests(start, mass_file, rows):
    server = start(mass_file, "--drift-window", "300")
    assert server.client.get("/drift").json()["rows"] == 0
    for row in rows[::10]:
        server.predict(rows=[row])
    server.predict(rows=rows)
    server.predict(422, rows=[*rows, {}])
    drift = server.client.get("/drift").json()
    assert (drift["rows"], drift["found"], drift["drifted"]) == (35 + 344, False, [])

    server.predict(rows=[row | {"island": "Secret"} for row in rows])
    response, metrics = server.client.get("/drift"), metrics_of(server)
    assert response.json()["drifted"] == ["island"]
    assert "Secret" not in response.text  # one client's values are not shown to another
    assert metrics["schuss_requests_total", "200"] == metrics["schuss_request_seconds_count",] == 37
    assert metrics["schuss_requests_total", "422"] == 1
    assert metrics["schuss_rows_total",] == 35 + 2 * 344
    assert metrics["schuss_drift",] == metrics["schuss_column_drift", "island"] == 1
    assert metrics["schuss_column_drift", "sex"] == 0


@pytest.mark.parametrize("only", [["island"], ["year"], ["sex", "bill_depth_mm", "day"]])
def test_rows_are_counted_as_their_table_is(table, only, tmp_path):
    table = table.with_columns(day=pl.date("year", 11, 1 + pl.col("flipper_length_mm") % 30))
    schuss.train(table, "body_mass_g", only=only, model="linear").save(tmp_path / "m.schuss")
    loaded = ModelWatcher(tmp_path / "m.schuss", 10_000).current
    new = table.filter(species="Gentoo").select(only)
    for row in new.to_dicts() * 3:
        loaded.model.predict_rows([row], observe=loaded.window.add)
    assert loaded.window.drift() == loaded.model.drift(pl.concat([new] * 3))
    assert loaded.window.drift() is loaded.window.drift()


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a POSIX signal")
def test_no_input_reaches_the_log_and_ctrl_c_stops_the_server(start, mass_file, rows):
    server = start(mass_file)
    server.predict(rows=[rows[0] | {"island": "Secret"}], reasons=2)
    server.predict(422, rows=[rows[0] | {"year": "Secret"}])
    server.client.post("/predict?reasons=Secret", content=b"Secret")
    server.client.get("/Secret")
    server.process.send_signal(signal.SIGINT)
    assert server.process.wait(60) == 130
    assert server.log.splitlines()[1:] == ["Interrupted."]


def test_a_fault_of_ours_is_logged_without_the_request(mass_file, monkeypatch, caplog):
    app = App(ModelWatcher(mass_file, 100), Settings())
    monkeypatch.setattr(schuss.Model, "predict_rows", lambda _, rows, **__: float(rows[0]["sex"]))

    async def ask():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
            return await client.post("http://localhost/predict", json={"sex": "Secret"})

    assert asyncio.run(ask()).status_code == 500
    assert "ValueError" in caplog.text and "test_running.py" in caplog.text
    assert "Secret" not in caplog.text


def test_the_model_is_warm_before_anything_listens(mass_file, monkeypatch):
    events, predict_rows = [], schuss.Model.predict_rows

    def noted(model, rows, **choices):
        answer = predict_rows(model, rows, **choices)
        events.extend(choices or ["plain"])
        return answer

    def listen(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(schuss.Model, "predict_rows", noted)
    monkeypatch.setattr("socket.create_server", listen)
    with pytest.raises(KeyboardInterrupt):
        schuss.serve.serve(mass_file)
    assert set(events) == {"plain", "reasons", "interval"}


def test_a_server_that_cannot_start_says_why(cli, mass, mass_file, penguins):
    taken = mass.client.base_url.port
    assert f"port {taken}" in cli("serve", mass_file, "--port", taken, status=2).err
    assert "not a Schuss model" in cli("serve", penguins, "--port", 0, status=2).err
    assert "65535" in cli("serve", mass_file, "--port", 70_000, status=2).err


def test_requests_that_come_together_each_get_their_own_answer(mass_file, rows):
    watcher, rng = ModelWatcher(mass_file, 1_000), random.Random(0)
    app, model = App(watcher, Settings()), watcher.current.model
    questions = [
        {"rows": rng.sample(rows, rng.randint(1, 3)), "interval": rng.choice([None] * 9 + [0.5])}
        for _ in range(120)
    ]
    for bad in questions[::25]:
        bad["rows"].append({})

    async def ask():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
            posts = (client.post("http://localhost/predict", json=each) for each in questions)
            return await asyncio.gather(*posts)

    counted = 0
    for question, response in zip(questions, asyncio.run(ask()), strict=True):
        answer, sent = response.json(), question["rows"]
        if not sent[-1]:
            assert (response.status_code, answer["index"]) == (422, len(sent) - 1)
            continue
        assert answer["predictions"] == pytest.approx(model.predict_rows(sent)["prediction"])
        assert ("intervals" in answer) == bool(question["interval"])
        counted += len(sent)
    assert watcher.current.window.drift().rows == counted
