"""Dreams, the graph and the map, as a program and an MCP client reach them."""

import subprocess

import anyio
import pytest
from mcp import Client

from backstory import Memory
from backstory.mcp.tools import build_server
from backstory.repositories.places import locate
from backstory.routing.workplace import Workplace
from tests.turns import apart

NOTE = "charge_card in billing.py retries three times"


def git(folder, *words):
    who = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", "-C", folder, *who, *words], check=True, capture_output=True)


@pytest.fixture
def shop(home):
    (folder := home / "shop").mkdir()
    (folder / "billing.py").write_text('"""Take payments."""\n\ndef charge_card(): ...\n', encoding="utf-8")
    git(folder, "init", "-b", "main")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "Take payments")
    return folder


def test_a_dream_is_read_applied_and_undone(memory):
    memory.record(
        apart("No, always use pnpm here, never npm", "Use pnpm, not npm", "Use pnpm instead of npm")
    )

    dream = memory.dream()
    assert [one.id for one in memory.dreams(waiting=True)] == [dream.id]
    assert memory.show_dream().changes == dream.changes
    assert memory.notes(pending=True) == []

    memory.apply_dream()
    assert [note.kind for note in memory.notes(pending=True)] == ["rule"]
    assert memory.dream(apply=True).changes == ()

    memory.undo_dream(dream.id)
    assert memory.notes(pending=True) == []


def test_a_program_sees_at_once_that_the_code_has_gone(shop):
    with Memory.open(at=shop) as memory:
        assert [part.path for part in memory.code_map("take payments").parts] == ["billing.py"]
        note = memory.remember(NOTE, project="shop")
        assert [one.id for one in memory.touches("charge_card").notes] == [note.id]
        assert memory.notes(stale=True) == []

        (shop / "billing.py").unlink()

        assert "billing.py" in memory.search("retries", kind="fact")[0].stale[0]
        assert [one.id for one in memory.notes(stale=True)] == [note.id]
        assert "stale: billing.py" in memory.brief("shop")
        assert "stale: billing.py" in memory.suggest(
            "How often does charge_card in billing.py retry?", project="shop"
        )


def test_so_does_an_agent(shop, transport, home):
    workplace = Workplace(home / "backstory", str(shop))

    async def talk():
        async with Client(build_server(transport, workplace)) as client:

            async def call(tool, **arguments):
                return (await client.call_tool(tool, arguments)).content[0].text

            assert "charge_card" in await call("show", id="take payments", view="map")
            await call("remember", text=NOTE)
            assert NOTE in await call("show", id="billing.py", view="touches")
            assert "stale" not in await call("search", query="retries")
            (shop / "billing.py").unlink()
            assert "stale: billing.py" in await call("search", query="retries")

    anyio.run(talk)


def test_a_note_made_on_a_branch_is_labelled_on_another(shop, transport):
    git(shop, "checkout", "-b", "trial")
    (shop / "trial.py").write_text("def attempt(): ...\n", encoding="utf-8")
    git(shop, "add", ".")
    git(shop, "commit", "-m", "Try it")
    transport.call("remember", object, text="Refunds go out nightly", project=locate(str(shop)))
    git(shop, "checkout", "main")

    with Memory.open(at=shop) as memory:
        assert "trial" in memory.notes()[0].stale[0]


def test_a_dreams_note_does_not_count_as_the_persons_words(memory):
    own = memory.remember("I want invoices numbered by year", project="shop")
    dreamed = memory.remember("I want invoices numbered by month", project="shop", author="dream")

    signals = {hit.id: hit.signals for hit in memory.search("how do I want invoices numbered?", explain=True)}

    assert (
        signals[own.id]["opening"] > 0 == signals[dreamed.id]["opening"] == signals[dreamed.id]["own_words"]
    )
    assert signals[own.id]["dreamed"] == 0 == signals[dreamed.id]["dreamed"] + signals[dreamed.id]["note"]
