"""The manual's commands exist, and its first steps print what it shows."""

import json
import re
import shlex

import click
import pytest

from backstory.cli import stores
from backstory.cli.group import backstory
from tests.test_docs import PAGES, text_of

FENCED = re.compile(r"^```\w*\n(.*?)^```", re.DOTALL | re.MULTILINE)
STARTS = re.compile(r"(?:^|\$ |\| |\* |bin/|exec server |_KEY=\S+ )\s*backstory ([a-z-].*)")
# Ids, dates and how long a dream took.
CHANGING = re.compile(r"\b[ndst]-[a-z0-9]{13}\b|\d{4}-\d\d-\d\d|(?<=session · )[^·\n]+")


def commands_in(text):
    """The words after `backstory`, in fenced, indented and inline code."""
    prose = FENCED.sub("", text)
    code = [
        *"\n".join(FENCED.findall(text)).replace("\\\n", " ").splitlines(),
        *re.findall(r"^ {4}(.+)", prose.replace("\\\n", " "), re.MULTILINE),
        *(span.replace("\n", " ") for span in re.findall(r"`([^`]+)`", prose)),
    ]
    return [shlex.split(found[1], comments=True) for line in code if (found := STARTS.search(line))]


def unknown_in(words):
    """The first command or option that the program does not have."""
    command, words = backstory, iter(words)
    for word in words:
        if word in ("--", "|", ">", "&&"):
            break
        context = click.Context(command)
        if re.match(r"\[?--?[a-z]", word):
            options = {
                name: one for one in command.get_params(context) for name in one.opts + one.secondary_opts
            }
            if not (option := options.get(word.strip("[]").partition("=")[0])):
                return word
            if not option.is_flag and "=" not in word:
                next(words, None)
        elif isinstance(command, click.Group) and not (command := command.get_command(context, word)):
            return word
    return None


@pytest.mark.parametrize(
    ("text", "unknown"),
    [
        ("Run `backstory\nserch`.", "serch"),
        ("    backstory dream redo", "redo"),
        ("```console\n$ backstory notes --kind fact \\\n  --newest\n```", "--newest"),
        ("    backstory run --name a -- ls --all  # --why", None),
    ],
)
def test_a_wrong_command_in_a_page_is_noticed(text, unknown):
    assert [unknown_in(words) for words in commands_in(text)] == [unknown]


def test_each_command_and_option_in_the_manual_exists():
    assert [
        (page.name, word)
        for page in PAGES
        if page.name not in ("commands.md", "python-reference.md")  # generated
        for words in commands_in(page.read_text(encoding="utf-8"))
        if (word := unknown_in(words))
    ] == []


def ran_in_bash(id, command, output, failed):
    call = {"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}}
    result = {"type": "tool_result", "tool_use_id": id, "content": output, "is_error": failed}
    return [("assistant", call), ("user", result)]


def write_transcript(path, folder):
    blocks = [
        ("user", {"type": "text", "text": "Take Redis out of the checkout service"}),
        *ran_in_bash("1", "pytest", "Exit code 127\nbash: pytest: command not found", True),
        *ran_in_bash("2", "uv run pytest", "3 passed", False),
        (
            "assistant",
            {"type": "text", "text": "Carts are in PostgreSQL now. Redis lost them at each restart."},
        ),
    ]
    records = [
        {
            "type": role,
            "uuid": f"turn-{n}",
            "sessionId": path.stem,
            "cwd": str(folder),
            "timestamp": f"2026-03-02T10:{n:02}:00Z",
            "message": {"role": role, "content": [block]},
        }
        for n, (role, block) in enumerate(blocks)
    ]
    path.parent.mkdir(parents=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")


def plain(text):
    return " ".join(CHANGING.sub("…", text).split())


def test_the_first_steps_print_what_the_page_shows(run, home, placed_home, repository, monkeypatch):
    shop = repository("shop")
    monkeypatch.chdir(shop)
    write_transcript(home / ".claude/projects/shop/7c1f0a52-aaaa-4bbb-8ccc-000000000001.jsonl", shop)
    # A resident would give the same answers, after seconds of starting.
    monkeypatch.setattr("backstory.cli.setup.start_resident", lambda: None)
    monkeypatch.setattr(stores, "reach", lambda caller=None, start=False: stores.open_here(caller))

    steps = "".join(FENCED.findall(text_of("docs/first-steps.md"))).split("$ backstory ")[1:]
    assert steps
    for step in steps:
        typed, *shown = step.splitlines()
        ran = run(*shlex.split(typed), *["--yes"] * typed.startswith("setup"))
        assert ran.status == 0, ran.err
        assert [line for line in shown if plain(line) not in plain(ran.out)] == [], ran.out
