import json
import sys

import pytest
from click.testing import CliRunner

from backstory.cli.group import backstory
from backstory.local.commits import take_repositories
from backstory.model.code import CodeMap, Surveyed
from backstory.model.errors import InputError, NotFoundError
from backstory.model.results import Forgotten
from backstory.recall.briefs.tokens import estimate_tokens
from backstory.repositories import git, survey
from backstory.repositories.checkout import checkout_at
from backstory.routing.freshening import refresh
from backstory.settings import Settings
from tests.repositories.working import CART, on


def paths(found):
    return [part.path for part in found.parts]


def holds(home, word):
    return any(
        word.encode() in file.read_bytes() for file in (home / "backstory").rglob("*") if file.is_file()
    )


@pytest.mark.backends("sqlite", "postgres", "http")
def test_a_task_gets_its_files_with_symbols_and_what_changes_with_them(shop):
    for day in (2, 3):
        shop.commit({"src/cart.py": f"{CART}# {day}\n", "docs/prices.md": f"Rules of day {day}.\n"}, on(day))

    [part] = shop.map("coupons can make it negative").parts

    assert (part.path, part.purpose, part.changed) == ("src/cart.py", "The basket, and what it costs.", on(3))
    assert (part.symbols[0], part.changes_with) == ("apply_coupon:10", ("docs/prices.md",))
    assert shop.map("kubernetes").parts == ()


def test_without_a_task_the_main_parts_are_given(shop):
    shop.commit({"src/README.md": "# Source\n\nThe till.\n", "Makefile": "# Builds it.\nall:\n"})
    top = [(part.path, part.purpose, part.files) for part in shop.map().parts]

    assert top == [("src/", "The till.", 3), ("Makefile", "Builds it.", 1)]
    assert paths(shop.map(path="./src/")) == ["src/cart.py", "src/README.md", "src/mail.py"]
    assert paths(shop.map(path=str(shop.top / "src/mail.py"))) == ["src/mail.py"]
    with pytest.raises(NotFoundError, match="nothing at 'sr'"):
        shop.map(path="sr")


def test_a_slice_keeps_to_its_budget(shop):
    shop.write({f"src/cart_{n}.py": CART for n in range(30)})
    for tokens in (200, 333, 700):
        found = shop.map("basket", tokens=tokens)
        assert tokens * 0.7 < estimate_tokens(found.text) == found.tokens <= tokens
        assert len(found.parts) + found.left_out == 31
    with pytest.raises(InputError, match="at least 200"):
        shop.map(tokens=5)


def test_a_refresh_reads_only_the_files_that_changed(shop, monkeypatch):
    shop.map()
    read, runs, purpose_of, running = [], [], survey.purpose_of, git.running
    monkeypatch.setattr(
        survey, "purpose_of", lambda path, content: read.append(path) or purpose_of(path, content)
    )
    monkeypatch.setattr(git, "running", lambda *arguments: runs.append(arguments) or running(*arguments))
    shop.freshen()
    assert (read, runs) == ([], [])

    shop.write({"src/mail.py": '"""Posts letters."""\n'})
    shop.freshen()
    shop.commit({})

    assert paths(shop.map("letters")) == read == ["src/mail.py"]


def test_a_survey_that_runs_out_of_time_goes_on_where_it_stopped(shop):
    shop.commit({f"src/part_{n}.py": f"N = {n}\n" for n in range(survey.BATCH)})
    shop.remember("A shop")
    rounds = []
    for _ in range(3):
        done = refresh(shop.transport, shop.settings, checkout_at(shop.top), deadline=0)
        rounds.append((done, shop.transport.call("code_map", CodeMap, project="shop").complete))
    assert rounds == [(survey.BATCH, False), (2, True), (0, True)]


def test_ingest_maps_a_repository_and_forgetting_erases_the_map(shop, home):
    take_repositories(shop.transport, shop.settings, [shop.top])
    assert holds(home, "apply_coupon")

    shop.transport.call("forget", Forgotten, project="shop")
    shop.freshen()

    assert not any(holds(home, word) for word in ("apply_coupon", "basket", "cart.py"))


def test_secrets_links_and_ignored_folders_stay_out(shop, home, tmp_path):
    token = "ghp_" + "aB3dE5fG7hJ9kL1mN2pQ4rS6tU8vW0xY1zA2"
    (tmp_path / "outside.py").write_text('"""Wombat."""\n', encoding="utf-8")
    (shop.top / "link.py").symlink_to(tmp_path / "outside.py")
    shop.commit(
        {"a.py": f'"""Logs in with {token}."""\n', "client/x.py": "# Numbat\n", ".gitignore": "b.py\n"}
    )
    shop.write({"b.py": "# Quokka\n"})
    shop.settings = Settings(ignore=(str(shop.top / "client"),))

    assert paths(shop.map("logs in")) == ["a.py"]
    assert not any(
        holds(home, word) for word in (token, token[4:20].lower(), "Wombat", "Numbat", "Quokka", "client/x")
    )

    shop.settings = Settings(ignore=(str(shop.top),))
    shop.freshen()
    assert shop.transport.call("surveys", list[Surveyed]) == []
    with pytest.raises(InputError, match="ignore it"):
        shop.map()


def test_nothing_is_surveyed_during_a_pause(shop):
    shop.remember("A shop")
    shop.transport.call("pause", type(None), paused=True)
    shop.freshen()
    assert shop.transport.call("surveys", list[Surveyed]) == []


@pytest.mark.skipif(sys.platform == "win32", reason="needs a shell script")
def test_no_program_that_the_repository_configures_is_run(shop, tmp_path):
    shop.git("checkout", "-q", "-b", "side")
    shop.say("On the side", branch="side")
    shop.commit({"src/mail.py": "x = 1\n"})
    shop.git("checkout", "-q", "main")
    program = tmp_path / "program"
    program.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n", encoding="utf-8")
    program.chmod(0o755)
    for name in ("core.fsmonitor", "core.pager", "diff.external", "diff.x.textconv", "filter.x.clean"):
        shop.git("config", name, program)
    shop.write({".gitattributes": "* diff=x filter=x\n", "src/cart.py": CART.replace("50", "60")})

    assert shop.marks("On the side") == ["from branch side, which was not merged"]
    assert not (tmp_path / "ran").exists()


def test_the_commands_see_a_deletion_at_once(shop, monkeypatch):
    def run(*words):
        ran = CliRunner().invoke(backstory, words, catch_exceptions=False)
        return ran.stdout

    monkeypatch.chdir(shop.top)
    id = json.loads(run("remember", "Prices live in src/cart.py", "--json"))["id"]
    assert "cart_total:6" in run("map", "basket")
    shop.write({"src/cart.py": None})
    monkeypatch.chdir(shop.top.parent)

    for words in (["notes", "--stale"], ["show", id], ["search", "prices"]):
        assert "src/cart.py is gone" in run(*words)
    assert "stale -2.00" in run("search", "prices", "--explain")
