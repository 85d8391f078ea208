"""What /predict answers, and what it refuses."""

import codecs
import json
import random
import socket
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

import jsonschema
import numpy as np
import polars as pl
import pytest

import schuss


@pytest.mark.parametrize("copies", [1, 12])
def test_answers_are_the_models_own(species, species_file, table, copies):
    model, table = schuss.load(species_file), pl.concat([table] * copies)
    answer = species.predict(rows=table.to_dicts())
    assert answer["predictions"] == model.predict(table).tolist()
    assert answer["classes"] == model.classes
    np.testing.assert_allclose(answer["probabilities"], model.predict_proba(table), atol=1e-5)


def test_intervals_and_reasons_come_on_request(mass, mass_file, table):
    expected = schuss.load(mass_file).predict_columns(table, interval=0.8, reasons=2)
    answer = mass.predict(rows=table.to_dicts(), interval=0.8, reasons=2)
    np.testing.assert_allclose(answer["intervals"], np.c_[expected["lower"], expected["upper"]])
    second = [reasons[1] for reasons in answer["reasons"]]
    assert [reason["column"] for reason in second] == expected["reason_2"].tolist()
    np.testing.assert_allclose([r["effect"] for r in second], expected["reason_2_effect"])
    assert list(mass.predict(rows=table.to_dicts())) == ["model_version", "predictions"]


def test_one_row_may_be_sent_in_any_natural_way(mass, rows):
    row, post = rows[0], mass.client.post
    expected = mass.predict(rows=[row], interval=0.9)
    body = json.dumps({"rows": [row], "interval": 0.9}).encode()
    for response in [
        post("/predict", json={"rows": row, "interval": "0.9", "reasons": 0.0}),
        post("/predict?interval=0.9", json=row),
        post("/predict?interval=0.9", json=[row]),
        post("/predict?interval=0.9", json={key.upper(): str(v) for key, v in row.items()}),
        post("/predict", content=codecs.BOM_UTF8 + body),
        post("/predict", content=iter([body[:9], body[9:]])),
    ]:
        assert response.json() == expected


def test_no_rows_get_every_list_of_an_answer(mass, species, rows):
    for server, options in [(mass, {"interval": 0.9}), (species, {"reasons": 1})]:
        empty = server.predict(rows=[], **options)
        assert list(empty) == list(server.predict(rows=rows[:1], **options))
        assert empty["predictions"] == []


def test_gaps_and_new_categories_are_answered(mass, rows):
    odd = [rows[0] | {"island": "Atlantis"}, dict.fromkeys(rows[0]), rows[0] | {"year": np.nan}]
    response = mass.client.post("/predict", content=json.dumps({"rows": odd}))
    assert np.isfinite(response.json()["predictions"]).all()


@pytest.mark.parametrize("place", [0, 3_999])
def test_a_bad_row_is_named_with_its_column(species, rows, place):
    good = [rows[0]] * place
    without = {key: value for key, value in rows[0].items() if key != "island"}
    for bad, column in [
        (rows[0] | {"bill_depth_mm": "deep"}, "bill_depth_mm"),
        (without, "island"),
    ]:
        refusal = species.predict(422, rows=[*good, bad])
        assert (refusal["index"], refusal["column"]) == (place, column)
        assert f"rows[{place}]" in refusal["detail"] and column in refusal["detail"]
    assert species.predict(422, rows=[*good, 7])["index"] == place


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"intervals": 0.9}, "Did you mean 'interval'"),
        ({"interval": 90}, "between 0 and 1"),
        ({"interval": 0.9}, "Intervals are for numbers"),
        ({"reasons": True}, "whole number"),
        ({"history": 3}, "list of earlier rows"),
    ],
)
def test_a_bad_option_is_explained(species, rows, options, said):
    assert said in species.predict(422, rows=rows[:1], **options)["detail"]


def test_other_mistakes_get_their_status(species):
    assert species.client.post("/predict", content=b"a,b\n1,2").status_code == 400
    assert species.client.get("/predict").status_code == 405
    assert species.client.get("/nothing").status_code == 404
    assert "100,000 rows" in species.predict(413, rows=[{}] * 100_001)["detail"]


def test_the_limit_on_a_body_holds_with_and_without_a_length(mass, rows):
    fits = json.dumps(rows[:1]).encode().ljust(200_000)
    for body, status in [(fits, 200), (fits + b" ", 413), (fits * 10, 413)]:
        chunks = (body[start : start + 5_000] for start in range(0, len(body), 5_000))
        for content in (body, chunks):
            response = mass.client.post("/predict", content=content)
            assert response.status_code == status
    assert "200,000 bytes" in response.json()["detail"]


def test_a_large_body_is_refused_before_it_is_sent(mass):
    with socket.create_connection(("127.0.0.1", mass.client.base_url.port)) as connection:
        connection.sendall(
            b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000000000\r\n\r\n"
        )
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_small_requests_are_answered_during_a_large_one(species, rows):
    body, port = json.dumps(rows * 60).encode(), species.client.base_url.port
    with socket.create_connection(("127.0.0.1", port)) as large, ThreadPoolExecutor(1) as pool:
        head = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
        large.sendall(head % len(body) + body)
        status, meanwhile = pool.submit(large.recv, 12), 0
        while not status.done():
            assert species.client.get("/health").status_code == 200
            species.predict(rows=rows[:1])
            meanwhile += 1
    assert status.result() == b"HTTP/1.1 200"
    assert meanwhile > 5


def test_questions_and_answers_follow_the_openapi_schema(species, mass, rows):
    for server, options in [(species, {"reasons": 2}), (mass, {"interval": 0.9})]:
        api = server.client.get("/openapi.json").json()

        def check(name, value, api=api):
            jsonschema.validate(value, api | {"$ref": f"#/components/schemas/{name}"})

        (example,) = api["components"]["schemas"]["PredictRequest"]["examples"]
        for question in (example, {"rows": rows[:9], **options}):
            check("PredictRequest", question)
            check("PredictResponse", server.predict(**question))
        bad = {"rows": [rows[0] | {"bill_depth_mm": "deep"}]}
        check("Error", server.predict(422, **bad))
        with pytest.raises(jsonschema.ValidationError):
            check("PredictRequest", bad)


def test_rolling_features_take_a_history(start, tmp_path):
    days = [date(2024, 1, 1) + timedelta(day) for day in range(120)]
    table = pl.DataFrame({"day": days, "sold": np.random.default_rng(0).normal(50, 9, 120)})
    features = [schuss.features.lag("sold", time="day")]
    model = schuss.train(table.head(100), "sold", model="ridge", features=features)
    model.save(path := tmp_path / "lag.schuss")
    server, rows = start(path), table.with_columns(pl.col("day").cast(str)).to_dicts()
    schemas = server.client.get("/openapi.json").json()["components"]["schemas"]
    server.predict(**schemas["PredictRequest"]["examples"][0])  # the row that warms it up
    assert server.predict(422, rows=rows[-1:])["index"] == 0
    answer = server.predict(rows=rows[-1:], history=rows[100:-1])
    assert answer["predictions"] == pytest.approx(model.predict(table[-1], history=table[100:-1]))


ODD = [None, True, -1, 0.5, 1e308, -(10**400), float("nan"), float("inf"), "", "1,234", "\x00"]
ODD += ["\ud800", "2024-02-30", "٣", "9" * 5_000, [], {}, [[1]], {"a": {"b": 1}}, [{"rows": []}]]


def mutated(rng, rows):
    question = {"rows": [dict(row) for row in rng.sample(rows, 2)]}
    for _ in range(rng.randint(1, 3)):
        row = rng.choice([question, *rows_of(question) * 3])
        keys = [*row, "interval", "reasons", "history", "island.a", " ISLAND"]
        row[rng.choice(keys)] = json.loads(json.dumps(rng.choice(ODD)))
    body = bytearray(json.dumps(question).encode())
    if rng.random() < 0.3:
        at = rng.randrange(len(body))
        body[at : at + rng.randint(0, 9)] = rng.choice([rng.randbytes(2), b"[" * 5_000, b'"', b""])
    return bytes(body)


def rows_of(question):
    rows = question["rows"]
    return [row for row in rows if isinstance(row, dict)] if isinstance(rows, list) else []


def test_fuzzed_bodies_end_in_answers_or_clear_errors(species, mass, rows):
    rng, statuses = random.Random(0), set()
    for server in (species, mass):
        for _ in range(400):
            response = server.client.post("/predict", content=(body := mutated(rng, rows)))
            statuses.add(response.status_code)
            assert response.status_code in (200, 400, 422), (body[:999], server.log)
            if response.status_code == 200:
                assert None not in response.json()["predictions"], body[:999]
            else:
                assert 10 < len(response.json()["detail"]) < 2_000
        assert server.client.get("/drift").status_code == 200
        assert len(server.log.splitlines()) == 1
    assert statuses == {200, 400, 422}
