import subprocess

import pytest

from backstory.dream import promotion
from backstory.repositories.places import locate
from tests.dream.tidying import Shelf, release

SWAP = "Use `pnpm test` instead of `npm test`."


@pytest.fixture
def shop(repository, monkeypatch):
    monkeypatch.chdir(folder := repository("shop"))
    return folder


@pytest.fixture
def shelf(transport, shop):
    shelf = Shelf(transport, promotion.STEP)
    shelf.remember(SWAP, kind="lesson", project=locate(str(shop)))
    return shelf


@pytest.fixture
def skill(shelf, shop):
    for n in range(3):
        shelf.session(release(f"1.{n}.0"), project=locate(str(shop)))
    [change] = shelf.dream()
    return change.note


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def test_git_applies_the_patch_to_files_as_people_save_them(run, shelf, shop, tmp_path):
    files = {
        "AGENTS.md": b"\xef\xbb\xbf# Shop\r\nRun `npm test`.\r\nBye\x0c\r\n",
        ".claude/skills/check/SKILL.md": b"---\nname: check\n---\n```\nnpm test\n```",
        "docs/r\u00e9view list.md": b"Run `npm test`",
    }
    for name, content in files.items():
        put(shop / name, content)
    put(shop / "backstory.toml", b'[roles.reviewer]\ncontext = ["docs/*.md"]\n')
    (shop / "CLAUDE.md").symlink_to("AGENTS.md")
    (shop / "GEMINI.md").symlink_to(put(tmp_path / "outside.md", b"Run `npm test`."))
    put(shop / ".agents/skills/old/SKILL.md", "Run `npm test`.".encode("utf-16"))

    listed = run("skills", "--json")
    assert {change["path"] for change in listed.json["changes"]} == set(files)
    assert "old/SKILL.md was not checked. It is not UTF-8" in listed.err
    assert "+Run `pnpm test`." in run("skills").out
    assert {name: (shop / name).read_bytes() for name in files} == files
    subprocess.run(["git", "apply"], input=run("skills", "diff").out.encode(), check=True)

    for name, content in files.items():
        assert (shop / name).read_bytes() == content.replace(b"npm", b"pnpm")
    assert run("skills", "--json").json["changes"] == []


def test_a_change_is_written_only_to_the_file_as_it_was_shown(run, shelf, shop):
    file = put(shop / "CLAUDE.md", b"Run `npm test`.\r\n")
    [shown] = run("skills", "--json").json["changes"]
    put(file, b"Run `npm test`.\r\nMine\r\n")

    refused = run("skills", "write", shown["id"])
    assert (refused.status, "may have changed since" in refused.err) == (1, True)
    assert file.read_bytes() == b"Run `npm test`.\r\nMine\r\n"

    [shown] = run("skills", "--json").json["changes"]
    assert run("skills", "write", shown["id"]).status == 0
    assert file.read_bytes() == b"Run `pnpm test`.\r\nMine\r\n"


def test_private_lessons_and_other_projects_change_no_file(run, shelf, shop):
    put(shop / "CLAUDE.md", b"Run `make a` and `make b`.\n")
    shelf.remember("Use `just a` instead of `make a`.", kind="lesson", layer="user")
    shelf.remember("Use `just b` instead of `make b`.", kind="lesson", project="blog")
    assert run("skills", "--json").json == {"skills": [], "changes": []}


def test_a_skill_is_written_on_command_and_never_over_another(run, skill, shop, home):
    [listed] = run("skills", "--json").json["skills"]
    assert [path.name for path in shop.iterdir()] == [".git"]

    assert run("skills", "write", "npm-publish").status == 0
    assert run("skills", "write", skill, "--client", "Codex", "--personal").status == 0

    file = shop / ".claude/skills/npm-publish/SKILL.md"
    assert file.read_text() == (home / ".agents/skills/npm-publish/SKILL.md").read_text() == listed["text"]
    assert run("skills", "--json").json["skills"] == []
    file.write_text("Mine")
    assert "is there already" in run("skills", "write", skill).err
    assert file.read_text() == "Mine"


def test_a_skill_never_leaves_its_repository(run, skill, shop, tmp_path, repository, monkeypatch):
    (outside := tmp_path / "outside").mkdir()
    (shop / ".claude").symlink_to(outside)
    assert "leads out" in run("skills", "write", skill).err
    assert list(outside.iterdir()) == []

    monkeypatch.chdir(repository("blog"))
    assert "No skill" in run("skills", "write", skill).err
