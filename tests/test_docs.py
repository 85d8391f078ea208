"""The manual runs as written, each page from top to bottom in a folder of its own."""

import json
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from pathlib import Path

import pytest

import schuss
import schuss.cli

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/*.md")])
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
# The only commands that are not run: those that install, or that start the tests or benchmarks.
SET_UP = re.compile(r"python3 -m venv |(\S+/)?(pip install|pytest|python -m benchmarks)\b|\.ci/run")
SHELL_SYNTAX = re.compile(r"[&|<>$;*`]")
PORT = re.compile(r"(?:(?<=127\.0\.0\.1:)|(?<=--port ))\d+")


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def text_of(page):
    return page.read_text("utf-8")


class Shell:
    """One bash for a page, so that variables and background jobs last from block to block."""

    def __init__(self):
        if not (os.name == "posix" and shutil.which("bash") and shutil.which("curl")):
            pytest.skip("this page needs bash and curl")
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        self.log = Path(".shell.log")
        self.bash = subprocess.Popen(
            ["bash", "-o", "pipefail"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PATH": path, "no_proxy": "127.0.0.1"},
            text=True,
            start_new_session=True,
        )

    def run(self, command, status=0):
        self.bash.stdin.write(f"{{ {command}\n}} </dev/null >>{self.log} 2>&1; echo $?\n")
        self.bash.stdin.flush()
        assert self.bash.stdout.readline() == f"{status}\n", f"{command}\n{self.log.read_text()}"

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        try:
            if failure is None:  # This times out if the page has left a server running.
                self.bash.communicate("wait\n", timeout=60)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(self.bash.pid, signal.SIGKILL)
            self.bash.wait()


def with_free_ports(text):
    with ExitStack() as stack:
        listeners = {
            port: stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            for port in set(PORT.findall(text))
        }
        return PORT.sub(lambda port: str(listeners[port[0]].getsockname()[1]), text)


def commands_in(script):
    """Each command, with the exit status that a comment gives it."""
    command = ""
    for line in script.replace("\\\n", "").splitlines(keepends=True):
        command += line
        try:
            words = shlex.split(command, comments=True)
        except ValueError:  # A quotation goes on in the next line.
            continue
        status = re.search(r"# exit status (\d+)$", command)
        steps = command.strip().split(" && ") if SET_UP.match(command) else [command.strip()]
        for step in steps if words else []:
            if not SET_UP.match(step):
                yield step.removeprefix(".venv/bin/"), int(status[1]) if status else 0
        command = ""
    assert not command, "a quotation is never closed"


@pytest.mark.usefixtures("short_runs")
@pytest.mark.parametrize("page", [p for p in PAGES if BLOCK.search(text_of(p))], ids=name_of)
def test_code_blocks_run(page, cli, monkeypatch):
    shutil.copytree(ROOT / "examples", "examples")
    text, names, shell = with_free_ports(text_of(page)), {"__name__": "__main__"}, None
    with ExitStack() as stack:
        stack.callback(close_figures)
        for block in BLOCK.finditer(text):
            language, code = block.groups()
            if language == "python":
                if "import onnxruntime" in code and not find_spec("onnxruntime"):
                    continue  # The test extra leaves it out on a Python that it has no wheel for.
                padding = "\n" * text.count("\n", 0, block.start(2))  # for tracebacks' line numbers
                exec(compile(padding + code, page, "exec"), names)
            elif language == "sh":
                for command, status in commands_in(code):
                    words = shlex.split(command, comments=True)
                    if words[:2] == ["schuss", "serve"]:
                        assert "--port" in words, "a server needs a port that can be swapped"
                    if words[0] == "schuss" and not SHELL_SYNTAX.search(command):
                        cli(*words[1:], status=status)  # in this process, which is much quicker
                        continue
                    shell = shell or stack.enter_context(Shell())
                    shell.run(command, status)
                    if setting := re.fullmatch(r"export (\w+)=(\w+)", command):
                        monkeypatch.setenv(*setting.groups())
            elif language == "toml":
                assert schuss.features.from_toml(code)
            elif language == "json":
                # It shows a reply, so the page's own commands have printed its keys.
                assert all(f'"{key}":' in shell.log.read_text() for key in json.loads(code))
            else:
                assert language == "text"
                assert not re.search(r"^(\$ )?(schuss|curl|python3?|pip) ", code, re.MULTILINE)


def close_figures():
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


def anchors_of(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", text_of(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    def leads_somewhere(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors_of(target))

    prose = re.sub(r"`.*?`", "", BLOCK.sub("", text_of(page)))
    links = re.findall(r"\]\((?!https?:)([^)]+)", prose)
    assert [link for link in links if not leads_somewhere(link)] == []


def test_commands_and_options_in_prose_exist(capsys):
    def help_for(*words):
        with pytest.raises(SystemExit):
            schuss.cli.run([*words, "--help"])
        return capsys.readouterr().out

    def options_in(text):
        return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))

    commands = re.findall(r"^    ([a-z-]+)", help_for(), re.MULTILINE)
    options = {command: options_in(help_for(command)) for command in commands}
    of_any = options_in(help_for()).union(*options.values())
    unknown = []
    for page in PAGES:
        for span in re.findall(r"`([^`]+)`", BLOCK.sub("", text_of(page))):
            if named := re.match(r"schuss ([a-z][a-z-]*)", span):
                exists = named[1] in options and options_in(span) <= options[named[1]]
            else:
                is_ours = span.startswith(("--", *commands))
                exists = not is_ours or options_in(span) <= of_any
            unknown += [] if exists else [(name_of(page), span)]
    assert unknown == []
    listed = text_of(ROOT / "docs" / "command-line.md")
    assert [command for command in commands if f"`{command}`" not in listed] == []
