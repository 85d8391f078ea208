"""The README and the docs run as written, each page from top to bottom in a folder of its own."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("short_runs")

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"(?:^|&& \.venv/bin/)schuss (.*)", re.MULTILINE)


def name_of(page):
    return page.name


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=name_of
)
def test_code_blocks_run(page, cli):
    shutil.copytree(ROOT / "examples", "examples")
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        language, code = block.groups()
        if language == "python":
            padding = "\n" * text.count("\n", 0, block.start(2))  # tracebacks show the page's lines
            exec(compile(padding + code, page, "exec"), names)
            continue
        for command in COMMAND.findall(code.replace("\\\n", " ")):
            words = shlex.split(command, comments=True)
            if any(word.endswith("penguins.csv") for word in words):  # other tables do not ship
                cli(*words)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
