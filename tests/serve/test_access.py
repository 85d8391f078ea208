"""Who may use a server. Nothing here binds or contacts any address but loopback."""

from pathlib import Path

import psutil
import pytest

from schuss.serve import Settings

TOKEN = "correct-horse-battery-staple"


@pytest.fixture
def asked_to_bind(monkeypatch):
    """Notes the addresses that a server asks for, and stops it there."""
    addresses = []

    def note(address, **_):
        addresses.append(address)
        raise KeyboardInterrupt

    monkeypatch.setattr("socket.create_server", note)
    monkeypatch.delenv("SCHUSS_TOKEN", raising=False)
    return addresses


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "0", "192.0.2.1", "localhost.example"])
def test_other_addresses_need_a_token(cli, mass_file, asked_to_bind, host):
    assert "SCHUSS_TOKEN" in cli("serve", mass_file, "--host", host, status=2).err
    assert asked_to_bind == []


def test_a_token_opens_other_addresses(cli, mass_file, asked_to_bind):
    for text, status in [("", 2), ("\n", 2), ("short", 2), (f"\ufeff{TOKEN}\r\n", 130)]:
        Path("token").write_bytes(text.encode())
        cli("serve", mass_file, "--host", "192.0.2.1", "--token-file", "token", status=status)
    cli("serve", mass_file, "--token-file", "absent", status=2)
    cli("serve", mass_file, "--token", TOKEN, status=2)
    cli("serve", mass_file, status=130)
    assert asked_to_bind == [("192.0.2.1", 8000), ("127.0.0.1", 8000)]
    assert TOKEN not in repr(Settings(token=TOKEN))


def test_the_token_guards_all_that_tells_of_the_model(start, mass_file, rows):
    server = start(mass_file, token=TOKEN)

    def statuses(authorization):
        headers = {"authorization": authorization, "host": "models.example"}
        paths = ["/drift", "/metrics", "/openapi.json"]
        responses = [server.client.get(path, headers=headers) for path in paths]
        responses.append(server.client.post("/predict", json=rows[0], headers=headers))
        return {response.status_code for response in responses}

    for wrong in ["", "Bearer", TOKEN, f"Basic {TOKEN}", f"Bearer {TOKEN[:-1]}", b"Bearer \xff"]:
        assert statuses(wrong) == {401}
    assert statuses(f"Bearer {TOKEN}") == {200}
    assert server.client.get("/health").status_code == 200
    assert "body_mass" not in server.client.get("/").text
    assert TOKEN not in " ".join(psutil.Process(server.process.pid).cmdline()) + server.log


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "localhost:8000", "origin": "http://localhost:8000"}, 200),
        ({"host": "[::1]:8000", "sec-fetch-site": "same-origin"}, 200),
        ({"host": "rebound.example:8000", "origin": "http://rebound.example:8000"}, 403),
        ({"host": "127.0.0.1.example"}, 403),
        ({"host": "[oops"}, 403),
        ({"origin": "https://other.example"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
    ],
)
def test_without_a_token_other_web_pages_are_refused(mass, rows, headers, status):
    assert mass.client.post("/predict", json=rows[0], headers=headers).status_code == status
    assert mass.client.get("/openapi.json", headers=headers).status_code == status
