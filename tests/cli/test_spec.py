import asyncio
import os
import re
from functools import partial

import pytest
from mcp import Client, StdioServerParameters

from tests import residents
from tests.residents import PROGRAM, UNHURRIED, payload

hook = partial(residents.hook, program=UNHURRIED)


@pytest.fixture
def shop(repository, monkeypatch):
    folder = repository("shop")
    (folder / "docs").mkdir()
    monkeypatch.chdir(folder / "docs")
    return folder


def write(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")


def test_init_writes_a_valid_spec_and_never_overwrites(run, shop):
    assert run("init", "--check").status == 1
    assert run("init", "--json").json["written"]
    path = shop / "backstory.toml"
    uncommented = re.sub(r"(?m)^# (\w+ = |\[)", r"\1", path.read_text(encoding="utf-8"))
    (shop / "docs/conventions").mkdir()
    write(shop / "docs", dict.fromkeys(["glossary.md", "conventions/a.md", "review-checklist.md"], "Text"))
    path.write_text(uncommented, encoding="utf-8")

    again = run("init", "--json").json

    assert (again["written"], again["faults"], list(again["spec"]["roles"])) == (False, [], ["reviewer"])
    assert path.read_text(encoding="utf-8") == uncommented


def test_a_role_is_given_the_steering_and_its_files_in_order(run, shop):
    spec = (
        'steering = "Keep tax rulings"\ncontext = ["docs/z.md"]\n[roles.reviewer]\ncontext = ["docs/r*.md"]'
    )
    write(shop, {"backstory.toml": spec, "docs/z.md": "Zebra", "docs/r1.md": "Rhino", "docs/r2.md": "Robin"})

    told = hook(payload("SessionStart", folder=shop), env=os.environ | {"BACKSTORY_AGENT": "reviewer"})

    for text in (told, run("brief", "--agent", "reviewer").out):
        assert re.findall("tax rulings|Zebra|Rhino|Robin", text) == ["tax rulings", "Zebra", "Rhino", "Robin"]
    assert re.findall("Zebra|Rhino", run("brief").out) == ["Zebra"]


def test_budgets_bound_the_brief(run, shop):
    long = "\n\n".join(f"Paragraph {number} is about invoices." for number in range(2000))
    spec = 'context = ["a.md", "b.md"]\ncontext_tokens = 200\nbrief_tokens = 150'
    write(shop, {"backstory.toml": spec, "a.md": long, "b.md": "Second file"})

    brief = run("brief", "--json").json

    assert "Paragraph 10 " in brief["text"]
    assert "Second file" not in brief["text"]
    assert brief["tokens"] <= 380


def test_it_reads_nothing_outside_hidden_or_secret(run, shop, tmp_path):
    key = "ghp_" + "Zx8Kq2Lm9Tn4Vb7Rc1Yd6Wf3Hs5Jg0Pa2EuQ"
    write(tmp_path, {"outside.md": "Walrus"})
    (shop / "link.md").symlink_to(tmp_path / "outside.md")
    (shop / "up").symlink_to(tmp_path)
    (shop / "config.md").symlink_to(shop / ".git/config")
    names = [
        "link.md",
        "up/outside.md",
        "up/*.md",
        ".git/config",
        "config.md",
        "local.txt",
        "gone.md",
        "*.txt",
    ]
    spec = "context = [\n" + "".join(f'"{name}",\n' for name in [*names, "ok.md"]) + "]"
    write(
        shop,
        {"backstory.toml": spec, ".gitignore": "local.txt", "local.txt": "Walrus", "ok.md": f"Use {key}"},
    )

    brief, checked = run("brief").out, run("init", "--check")

    assert "Use " in brief
    assert not re.search(f"Walrus|git.example|{key}", brief)
    assert (checked.status, re.findall(r"line (\d+)", checked.err)) == (1, [str(n) for n in range(2, 10)])


def test_a_read_only_project_refuses_notes_but_not_history_or_forgetting(run, shop, claude_session):
    id = run("remember", "Prices are in cents", "--json").json["id"]
    write(shop, {"backstory.toml": 'policy = "read-only"'})
    claude_session("Why are carts slow?", "An index is missing.", folder=str(shop))

    for words in (["remember", "VAT is included"], ["archive", id], ["projects", "rename", "shop", "store"]):
        refused = run(*words)
        assert (refused.status, "read-only" in refused.err) == (1, True)

    assert run("ingest", "--words-only", "--json").json["turns"] == 2
    assert [note["id"] for note in run("notes", "--json").json] == [id]
    assert run("forget", id, "--yes").status == 0


def test_a_broken_spec_keeps_its_policy_and_the_hook_and_says_so(run, shop):
    run("remember", "Prices are in cents", "--kind", "decision")
    write(shop, {"backstory.toml": 'policy = "read-only"\nstering = "Keep it short"'})

    told = hook(payload("SessionStart", folder=shop))

    assert "Prices are in cents" in told
    assert "line 2" in told
    assert "read-only" in run("remember", "VAT is included").err
    assert "Did you mean `steering`" in " ".join(run("doctor").out.split())


def test_under_review_an_agents_note_waits_and_a_persons_does_not(run, shop):
    write(shop, {"backstory.toml": 'policy = "review"'})
    server = StdioServerParameters(
        command=PROGRAM[0], args=[*PROGRAM[1:], "mcp"], env=dict(os.environ), cwd=shop
    )

    async def remember():
        async with Client(server) as client:
            await client.call_tool("remember", {"text": "VAT is included"})

    asyncio.run(remember())
    run("remember", "Prices are in cents")

    statuses = {note["text"]: note["status"] for note in run("notes", "--json").json}
    assert statuses == {"VAT is included": "pending", "Prices are in cents": "current"}
