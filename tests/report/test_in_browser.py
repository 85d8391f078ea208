"""Pages as a reader meets them."""

import string

import numpy as np
import polars as pl
import pytest

import schuss
from schuss import report

NAMES = [
    "<script>alert(1)</script>",
    '"><img src=http://127.0.0.1:1/x onerror=alert(1)>',
    "$x$ {{ 7 * 7 }} &amp;",
    "_价格",
    "السعر",
    "long" * 45,
]


def letters():
    rng = np.random.default_rng(0)
    classes = rng.integers(26, size=600)
    x = rng.normal(size=(26, 5))[classes] + rng.normal(0, 0.4, (600, 5))
    return pl.DataFrame(x).with_columns(y=np.array(list(string.ascii_uppercase))[classes])


def awkward():
    rng = np.random.default_rng(0)
    x, level = rng.normal(size=(400, 4)), rng.integers(len(NAMES), size=400)
    labels = np.digitize(x.sum(axis=1) + level + rng.normal(size=400), [1.5, 3.5])
    cells = [*x.T, np.array(NAMES)[level], np.array([NAMES[0], NAMES[1], NAMES[5]])[labels]]
    return pl.DataFrame(dict(zip([*NAMES[1:], NAMES[0]], cells, strict=True)))


def open_at_both_widths(visit, path):
    """Gives the page's words."""
    for phone in (True, False):
        seen = visit(path, phone=phone)
        assert seen.requests == [path.resolve().as_uri()] and not seen.errors
        assert not seen.scrolls_sideways
    assert seen.page.locator("script, img").count() == 0
    links = seen.page.locator("nav a").evaluate_all("links => links.map(link => link.hash)")
    assert links and all(seen.page.locator(link).count() == 1 for link in links)
    return seen.page.inner_text("body")


@pytest.mark.parametrize(
    ("target", "model", "expected"),
    [
        ("body_mass_g", "linear", ["off by", "True against predicted", "Coefficients"]),
        ("sex", "net", ["of the time", "false alarms", "The loss while it learned"]),
        ("y", "net", ["of the time", "The hardest classes", "The commonest mistakes"]),
    ],
    ids=["regression", "two classes", "26 classes"],
)
def test_a_report(visit, cli, penguins, tmp_path, target, model, expected):
    data = penguins
    if target == "y":
        letters().write_csv(data := tmp_path / "letters.csv")
    how = ["--effort", "fast"] if model == "net" else ["--model", model]
    cli("train", data, "--target", target, *how, "--threads", 1, "--report", "page.html")
    text = open_at_both_widths(visit, tmp_path / "page.html")
    sections = ["better than guessing", "What drives it", "Where it is weakest", "How it trained"]
    places = [text.lower().index(words.lower()) for words in [*sections, "schuss train"]]
    assert places == sorted(places) and all(words in text for words in expected)


def test_names_and_values_stay_text_on_every_page(visit, tmp_path):
    table, path = awkward(), tmp_path / "page.html"
    model = schuss.train(table, NAMES[0], model="linear")
    for write, *arguments in [
        (report.write_report, model, table),
        (report.write_description, schuss.describe(table, target=NAMES[0])),
        (report.write_segments, schuss.segment(table)),
    ]:
        write(*arguments, path)
        text = open_at_both_widths(visit, path)
        assert [name for name in NAMES if name not in text] == []


def test_displays_in_a_notebook_keep_their_style_to_themselves(visit, tmp_path):
    formatters = pytest.importorskip("IPython.core.formatters")
    table, path = awkward(), tmp_path / "notebook.html"
    model = schuss.train(table, NAMES[0], model="linear")
    shown = [model, schuss.describe(table, target=NAMES[0]), schuss.segment(table, k=2)]
    cells = [formatters.DisplayFormatter().format(each)[0]["text/html"] for each in shown]
    path.write_text(f"<!doctype html><meta charset=utf-8><h2>Mine</h2>{''.join(cells)}", "utf-8")
    seen = visit(path)
    assert not seen.errors and seen.page.locator("script, img").count() == 0
    assert seen.page.locator("h2").first.evaluate("h => getComputedStyle(h).fontSize") == "24px"
    first, second, third = seen.page.locator(".schuss").all_inner_texts()
    assert (
        f"{model.scores['accuracy']:.1%}" in first and NAMES[0] in second and "2 segments" in third
    )


def test_2000_columns_give_short_small_pages(visit, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(250, 1999))
    table = pl.DataFrame(x).with_columns(y=5 * x[:, 1234] + rng.normal(size=250))
    model = schuss.train(table, "y", model=schuss.estimators.Lasso(0.3))
    report.write_report(model, table, tmp_path / "report.html")
    report.write_description(schuss.describe(table, target="y"), tmp_path / "table.html")
    for path in tmp_path.glob("*.html"):
        seen = visit(path)
        assert path.stat().st_size < 5e6 and "column_1998" in path.read_text("utf-8")
        assert seen.page.evaluate("document.body.scrollHeight") < 12_000
        assert "column_1234" in seen.page.inner_text("main")[:1500]
