"""From a template to HTML. Everything that is put into one is escaped."""

from functools import cache
from typing import Any

import jinja2

import schuss
from schuss import storage
from schuss.plots.palette import colour
from schuss.report import words
from schuss.text import counted


def render(template: str, **content: Any) -> str:
    return _environment().get_template(template).render(content)


def write_page(template: str, path: storage.FilePath, **content: Any) -> None:
    page = render(template, version=schuss.__version__, **content)
    with storage.atomic_write(path) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("schuss.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    shown = (words.number, words.exact, words.signed, words.percent, words.cell, counted)
    environment.filters |= {function.__name__: function for function in shown}
    environment.filters |= {"colour": colour, "css": lambda share: f"{100 * share:.1f}%"}
    return environment
