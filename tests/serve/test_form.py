"""The form, in a real browser."""

import pytest

import schuss

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=60_000)


def predict(page, row):
    for name, value in row.items():
        page.get_by_label(name).fill(str(value))
    page.get_by_role("button", name="Predict").click()


def test_a_row_is_predicted_with_nothing_from_elsewhere(visit, species, species_file, rows):
    model, seen = schuss.load(species_file), visit(species.url)
    row = {name: rows[200][name] for name in model.features.inputs}
    predict(seen.page, row)
    expect(seen.page.locator("#prediction")).to_have_text(model.predict_one(row))
    expect(seen.page.locator("#probabilities")).to_contain_text(
        f"{model.predict_proba([row]).max():.1%}"
    )
    expect(seen.page.locator("#reasons tr")).to_have_count(3)
    assert seen.errors == []
    assert all(url.startswith(species.url) for url in seen.requests)

    predict(seen.page, {"bill_depth_mm": "deep"})
    expect(seen.page.get_by_role("alert")).to_contain_text("'deep' is not a number")
    expect(seen.page.get_by_label("bill_depth_mm")).to_have_attribute("aria-invalid", "true")
    expect(seen.page.locator("#answer")).to_be_hidden()


def test_a_token_is_asked_for_and_names_stay_text(visit, start, table, tmp_path):
    name, token = "<img src=x onerror=alert(1)>", "correct-horse-battery-staple"
    odd = table.rename({"sex": name, "body_mass_g": "</title><b>mass"})
    schuss.train(odd, "</title><b>mass", model="ridge").save(path := tmp_path / "odd.schuss")
    seen = visit(start(path, token=token).url, phone=True)
    seen.page.get_by_label("token").fill(token)
    seen.page.get_by_role("button", name="Unlock").click()
    predict(seen.page, {name: "male"})
    expect(seen.page.locator("#interval")).to_contain_text("90% interval")
    expect(seen.page.locator("h1")).to_have_text("Predict </title><b>mass")
    assert seen.page.locator("img, b").count() == 0
    assert not seen.scrolls_sideways


def test_a_page_of_another_origin_can_neither_use_nor_read_the_server(visit, mass, rows, tmp_path):
    (other := tmp_path / "other.html").write_text("<p>Another page</p>")
    page, before = visit(other).page, mass.client.get("/drift").json()["rows"]
    attempts = """([url, row]) => Promise.allSettled([
        fetch(url + "/predict", {method: "POST", mode: "no-cors", body: JSON.stringify(row)}),
        fetch(url + "/openapi.json").then((response) => response.text()),
    ]).then((outcomes) => outcomes[1].status)"""
    assert page.evaluate(attempts, [mass.url, rows[0]]) == "rejected"
    assert mass.client.get("/drift").json()["rows"] == before
    assert 'schuss_requests_total{status="403"}' in mass.client.get("/metrics").text
