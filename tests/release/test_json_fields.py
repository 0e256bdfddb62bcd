"""The fields that each command prints with --json. A line never leaves json_fields.txt.

`ADD_JSON_FIELDS=1 pytest tests/release/test_json_fields.py` adds the new ones.
"""

import os
import re
import shlex
import sys
from contextlib import closing
from pathlib import Path

import pytest

from backstory import Memory
from backstory.dream import promotion
from backstory.local.demo import fill
from backstory.model.scopes import Caller
from backstory.repositories.places import locate
from backstory.transport.in_process import InProcess
from tests.cli.conftest import bare_machine, claude_session, no_resident, repository, run  # noqa: F401
from tests.dream.tidying import Shelf, release
from tests.release.make_sample import add_notes
from tests.release.surface import promised
from tests.routing import outside_server
from tests.serving import serving_app, serving_folder
from tests.web.history import inject

pytestmark = [
    pytest.mark.skipif(sys.platform == "win32", reason="its client is a script"),
    pytest.mark.usefixtures("no_resident"),
]

PROMISED = Path(__file__).with_name("json_fields.txt")
# Their keys are data: ids, paths, prompts, and the names of tables, signals and measures.
MAPPINGS = {"reasons", "signals", "files", "variables", "suggestions", "rows", "measures", "scores", "counts"}


def fields(value, path=""):
    if isinstance(value, list):
        for item in value:
            yield from fields(item, f"{path}[]")
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield f"{path}.{name}"
            if name not in MAPPINGS:
                yield from fields(inner, f"{path}.{name}")


class Printed:
    def __init__(self, run):  # noqa: F811
        self._run, self.lines = run, set()

    def __call__(self, command, arguments="", **options):
        ran = self._run(*command.split(), "--json", *shlex.split(arguments), **options)
        if command == "doctor":
            ran.status = 0  # it may find fault with this machine
        self.lines |= {command, *(f"{command} {field}" for field in fields(ran.json))}
        return ran.json


def history(ask):
    ask("setup", "--yes")
    for command in ("ingest", "sessions", "status", "doctor", "stores", "projects", "demo", "brief", "map"):
        ask(command)
    [turn, *_] = ask("search", "total rounded --kind turn --explain")
    ask("show", turn["id"])
    ask("show", turn["session"])
    ask("suggest", "why is the invoice total rounded twice")
    ask("why", "cart.py")
    ask("launch", "claude-code --dry-run")
    ask("resume", f"{turn['session']} --dry-run")
    ask("last")
    Path("questions.jsonl").write_text(f'{{"text": "total", "evidence": ["{turn["id"]}"]}}', encoding="utf-8")
    ask("eval", "questions.jsonl")
    for command in ("pause", "unpause", "init"):
        ask(command)


def notes(ask):
    note = ask("remember", "'Totals are rounded in cart.py' --kind decision")["id"]
    ask("edit", f"{note} 'Totals are rounded once, in cart.py'")
    ask("outcome", f"{note} worked")
    for command in ("show", "history", "diff", "mute", "archive", "restore"):
        ask(command, note)
    for command in ("notes", "review", "tasks", "tasks list"):
        ask(command)
    ask("touches", "cart.py")
    task = ask("tasks add", "Round the tax")["id"]
    for command in ("tasks claim", "tasks release", "tasks finish"):
        ask(command, task)
    ask("tasks update", f"{task} --next Test")
    ask("wrap-up", "--done Rounded --learned 'Tax is rounded by the line'")
    return note


def dreams(ask):
    ask("dream")
    for command in ("list", "show", "cancel", "watch"):
        ask(f"dream {command}")
    ask("dream discard", "1")
    ask("dream apply")
    ask("skills diff")
    ask("skills write", ask("skills")["changes"][0]["id"])
    ask("dream undo")


def themes(ask):
    theme = ask("remember", "'# Rounding' --kind theme")["id"]
    one, other = (note["id"] for note in ask("notes", "--kind decision")[:2])
    ask("themes rename", f"{theme} Money")
    ask("themes add", f"{theme} {one} {other}")
    ask("themes")
    ask("themes split", f"{theme} {one} --name Cents")
    ask("themes merge", "Money Cents")
    ask("themes remove", f"{theme} {other}")


def others(ask, note, tmp_path):
    with serving_app(outside_server.build([]).streamable_http_app(stateless_http=True)) as url:
        ask("sources add", f"wiki {url}/mcp --seconds 60")
    ask("sources")
    ask("sources remove", "wiki")
    with serving_folder(tmp_path / "server", models="none") as served:
        ask("connect", f"{served.url} --key -", stdin=served.key("first").encode())
        ask("share", f"{note} --yes")
        ask("disconnect")
    ask("keys create", "nightly")
    for command in ("keys", "keys list"):
        ask(command)
    ask("keys revoke", "nightly")
    ask("audit")


def upkeep(ask, note):
    ask("vault sync", "vault")
    ask("import", "AGENTS.md")
    for command in ("export", "import"):
        ask(command, "all.jsonl")
    ask("copy", "copied")
    ask("projects move", f"{ask('sessions', '--project shop')[0]['id']} till")
    ask("projects rename", "till counter")
    ask("projects merge", "counter shop")
    ask("backup", "all.db")
    ask("forget", f"{note} --yes")
    ask("restore", "all.db --yes")
    ask("stop")


@pytest.fixture
def lived_in(home, repository, claude_session, monkeypatch):  # noqa: F811
    monkeypatch.chdir(folder := repository("till"))
    Path("cart.py").write_text('"""Totals."""\n\ndef total(): ...\n', encoding="utf-8")
    Path("AGENTS.md").write_text("Run `npm test` before a commit.\n", encoding="utf-8")
    (client := home / "bin/claude").write_text("#!/bin/sh\necho 2.1.0\n", encoding="utf-8")
    client.chmod(0o755)
    claude_session("Why is the invoice total in cart.py wrong?", "It was rounded twice.", folder=str(folder))
    with Memory.open() as memory:
        add_notes(memory)
    with closing(InProcess.open(home / "backstory", Caller())) as store:
        fill(store)
        inject(store, "earlier", "Totals are rounded once")
        shelf = Shelf(store, promotion.STEP)
        shelf.remember("Use `pnpm test` instead of `npm test`.", kind="lesson", project=locate(str(folder)))
        for number in range(3):
            shelf.session(release(f"1.{number}.0"), project=locate(str(folder)))


def test_each_command_prints_the_fields_that_were_released(run, lived_in, tmp_path):  # noqa: F811
    ask = Printed(run)
    history(ask)
    note = notes(ask)
    dreams(ask)
    themes(ask)
    others(ask, note, tmp_path)
    upkeep(ask, note)

    kept = set(PROMISED.read_text(encoding="utf-8").splitlines())
    if os.environ.get("ADD_JSON_FIELDS"):
        kept |= ask.lines
        PROMISED.write_text("\n".join(sorted(kept)) + "\n", encoding="utf-8", newline="\n")
    assert sorted(kept - ask.lines) == []
    with_json = {
        found[1] for line in promised() if (found := re.fullmatch(r"command backstory (.+) --json", line))
    }
    assert sorted(with_json - kept) == [], "Run these commands here, and add their fields."
