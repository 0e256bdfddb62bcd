"""Two data folders that differ only in what is private to Alice, to Carol's reviewer and to another store."""

import shutil
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime, timedelta
from random import Random
from types import SimpleNamespace
from unittest.mock import patch

from sqlalchemy import select

from backstory.model import ids
from backstory.model.export import ProjectRecord, SessionRecord, TurnRecord
from backstory.model.scopes import Caller
from backstory.operations.export_file import write_export
from backstory.recall.models import Models
from backstory.server.team.app import build_app
from backstory.server.team.team import Team, open_store
from backstory.server.team.telemetry import Telemetry
from backstory.settings import Settings
from backstory.store.keys import revoke_key
from backstory.store.schema import metadata
from tests.serving import Served, serving_app

# No request holds the mark. All other private words are a guess that the caller makes.
MARK = "quokkaline"
PRIVATE = "Deploys of the shop go to the Zanzibar cluster, by deploy/ship.py"
START = datetime(2026, 3, 2, tzinfo=UTC)
SHOP = {"name": "shop", "folder": "/code/shop", "remote": "example.com/team/shop", "branch": "main"}
ERROR = "ModuleNotFoundError: No module named 'cart'"

KEEPERS = {
    "alice": {"owner": "alice", "admin": True},
    "carol": {"owner": "carol"},
    "reviewer": {"owner": "carol", "role": "reviewer"},
    "elsewhere": {"owner": "bob", "stores": ("elsewhere",)},
}
CALLERS = {
    "another owner, with no role": {"owner": "bob"},
    "read-only": {"owner": "bob", "read_only": True},
    "another owner's other role": {"owner": "bob", "role": "writer"},
    "the same owner's other role": {"owner": "carol", "role": "writer"},
    "any role": {"owner": "bob", "any_role": True},
    "admin": {"owner": "bob", "admin": True},
    "another store's": {"owner": "alice", "admin": True, "stores": ("partner",)},
}
LAPSED = {
    "expired": {"owner": "alice", "admin": True, "expires": START - timedelta(days=3650)},
    "revoked": {"owner": "alice", "admin": True, "name": "revoked"},
}


class World(Served):
    """A server whose clock and new ids follow from its requests alone."""

    def __init__(self, folder, day, held):
        self.now, self.routes, settings = START + timedelta(days=day), [], Settings()
        team = Team(
            settings,
            lambda name: open_store(folder, settings, name),
            Models(settings, "none"),
            lambda: self.now,
        )
        held.enter_context(closing(team))
        held.enter_context(patch.object(ids, "secrets", SimpleNamespace(token_bytes=Random(day).randbytes)))
        app = build_app(team, Telemetry())
        self.open_routes = app._open_routes

        async def ticking(scope, receive, send):
            self.now += timedelta(minutes=1)
            await app(scope, receive, send)
            self.routes = scope["app"].routes if "app" in scope else self.routes

        super().__init__(team, held.enter_context(serving_app(ticking)), held)

    def caller(self, key):
        http = self.http(key)

        def call(operation, /, **arguments):
            reply = http.post(f"/v1/{operation}", json=arguments)
            assert reply.status_code == 200, reply.text
            return reply.json()

        return call

    def rows(self):
        found = set()
        for name in ("private", "elsewhere"):
            with self.team.context(name, Caller()).store.read() as connection:
                for table in metadata.tables.values():
                    found |= {(name, table.name, repr(row)) for row in connection.execute(select(table))}
        return found


@contextmanager
def world(folder, day):
    with ExitStack() as held:
        yield World(folder, day, held)


def piece(session, prompt, **source):
    """The arguments of `capture` for a session in which an error is mended."""
    said = [
        {"form": "prompt", "speaker": "user", "text": prompt},
        {"form": "command", "text": "pytest tests/test_cart.py", "output": ERROR, "exit_code": 1},
        {"form": "edit", "text": "", "files": ["/code/shop/deploy/ship.py"]},
        {"form": "command", "text": "pip install -e .", "exit_code": 0},
        {"form": "command", "text": "pytest tests/test_cart.py", "output": "1 passed", "exit_code": 0},
        {"form": "reply", "text": "The cart's tests pass now, and deploy/ship.py deploys the shop."},
    ]
    turns = [{"source_id": str(number), "speaker": "assistant", **one} for number, one in enumerate(said)]
    source = {"client": "codex", "source_id": session, "folder": "/code/shop", **source}
    return {"session": source, "turns": turns, "project": SHOP}


def survey(folder, purpose):
    """The arguments of `capture_code`."""
    versions = [{"time": START.isoformat(), "hash": "a1"}]
    file = {"path": "deploy/ship.py", "signature": "1", "versions": versions, "purpose": purpose}
    ending = {"branch": "main", "branches": {}, "head": "c1", "stamp": "1", "commits": {}}
    return {"folder": folder, "project": SHOP, "files": [file], "ending": ending}


def export_of(folder, *records):
    write_export(folder / "made.jsonl", records, START)
    return (folder / "made.jsonl").read_bytes()


def build(folder):
    """Make `bare` and `full` in the folder. Return the keys, the ids, and the rows that only `full` has."""
    with world(folder / "bare", 0) as bare:
        keys = {name: bare.key(**rights) for name, rights in (KEEPERS | CALLERS | LAPSED).items()}
        with bare.team.home.write() as connection:
            revoke_key(connection, "revoked", START)
        bare.caller(keys["another store's"])("status")  # a store draws its identity when it is made
        public, common = _plant_public(bare, keys), bare.rows()
    shutil.copytree(folder / "bare", folder / "full")
    with world(folder / "full", 1) as full:
        hidden = _plant_private(full, keys, public, folder)
        rows = full.rows() - common
    return SimpleNamespace(folder=folder, keys=keys, public=public, hidden=hidden, rows=rows)


def _plant_public(server, keys):
    alice, found = server.caller(keys["alice"]), SimpleNamespace(turns=[])
    alice("capture", **piece("alices", "Mend the cart's tests and deploy the shop"))
    for number, kind in enumerate(("admin", "another owner's other role", "the same owner's other role")):
        server.caller(keys[kind])("record", turns=[{"session": f"own-{number}", "text": f"Lunch {number}"}])
        found.turns += [turn["id"] for turn in alice("show", id=f"own-{number}")["turns"]]
    for name, kind, text in (
        ("note", "decision", "Deploys of the shop go to the Frankfurt cluster, by deploy/ship.py"),
        ("other", "fact", "The zanzibor printer and the marzipan cluster are down"),
        ("task", "task", "Deploy the shop"),
        ("theme", "theme", "# Deploying"),
        ("second_theme", "theme", "# Lunches"),
    ):
        setattr(found, name, alice("remember", text=text, kind=kind, project="shop")["id"])
    alice("add_to_theme", theme=found.theme, members=["alices", found.note, found.other])
    alice("remember", text="Invoices are kept for ten years", project="billing")
    found.memory = _plant_memory(server.http(keys["alice"]), "The shop opens at nine")
    if alice("dream")["changes"]:
        alice("apply_dream")
    return found


def _plant_private(server, keys, public, folder):
    alice, found = server.caller(keys["alice"]), []
    server.http(keys["alice"]).post("/v1/import", content=_private_session(folder)).raise_for_status()
    for keeper, layer, top in (("alice", "user", "user"), ("reviewer", "agent", "agents/reviewer")):
        found.append(_plant_notes(server.caller(keys[keeper]), layer, top, public))
    reviewing = server.http(keys["alice"])
    rule = {"text": f"Always ask {MARK} before a deploy. " * 8, "kind": "rule", "layer": "agent"}
    reviewing.post("/v1/remember?agent=reviewer", json=rule).raise_for_status()
    alice("remember", text=f"I am called {MARK}", kind="profile")
    alice("capture_code", **survey("/alice/shop", f"Deploys the shop for {MARK}"))
    alice("mute", id=found[0].note)
    for ending in (".", ""):  # the first dream is applied, and the second waits
        if not ending:
            alice("apply_dream")
        for text in (f"The {MARK} pager rings at {len(ending)}.", f"the {MARK} pager rings at {len(ending)}"):
            alice("remember", text=text, layer="user", author="agent")
        dream = alice("dream", steering=MARK)
        assert dream["changes"]
    elsewhere = server.caller(keys["elsewhere"])
    elsewhere("capture", **piece("zanzibar", f"{PRIVATE} {MARK}"))
    elsewhere("remember", text=f"{PRIVATE} {MARK}", project="zanzibar")
    memories = []
    for http in (server.http(keys["alice"]), server.http(keys["carol"])):
        memories.append(_plant_memory(http, f"{PRIVATE} {MARK}", user_id="zoe"))
        file = {"command": "create", "path": "/memories/plans.md", "file_text": MARK}
        http.post("/v1/change_memories?agent=user:zoe", json=file).raise_for_status()
    return SimpleNamespace(users=found[0], roles=found[1], dream=dream["id"], memories=memories)


def _plant_memory(http, text, **whose):
    reply = http.post(
        "/v3/memories/add/", json={"messages": [{"content": text}], "agent_id": "shop", **whose}
    )
    return reply.json()["results"][0]["id"]


def _plant_notes(call, layer, top, public):
    def note(text, **more):
        return call("remember", text=text, layer=layer, project="zanzibar", **more)["id"]

    old = note(f"Deploys of the shop went to {MARK}", kind="decision", subject="deploy.host")
    found = SimpleNamespace(
        old=old,
        note=note(PRIVATE, kind="decision", subject="deploy.host", reasons=[MARK]),
        task=note(f"Deploy the shop with {MARK}", kind="task"),
        pending=note(f"Never deploy without {MARK}", kind="rule", author="agent"),
        theme=note(f"# Zanzibar\n\nDeploying the shop for {MARK}", kind="theme", path=f"{top}/theme.md"),
        path=f"{top}/plans.md",
        gone=note(f"A {MARK} that is forgotten"),
    )
    planned = note(f"The marzipen cluster of the shop is {MARK}'s", kind="lesson", path=found.path)
    call("edit", id=planned, text=f"The marzipen cluster is down. {ERROR} means {MARK}")
    for turn in public.turns:
        note(f"{MARK} heard {turn}", evidence=[{"kind": "turn", "reference": turn}])
    entry = {"text": f"The shop's {MARK} is imported", "kind": "fact", "layer": layer}
    call("import_entries", source="MEMORY.md", entries=[entry])
    call("outcome", id=found.note, worked=False)
    call("forget", id=found.gone)
    told = {"text": f"{PRIVATE} {MARK}", "reasons": {found.note: MARK, found.task: "open"}}
    for brief in (told, {"text": f"A context file of {MARK}"}):
        call("mark_injected", client="codex", session="told", moment="start", brief=brief)
    return found


def _private_session(folder):
    """Only an import can make a session that is its owner's alone."""
    given = piece("zanzibar", f"Deploy the shop to Zanzibar for {MARK}")
    key, turns = ids.derived_id(ids.SESSION, "private"), given["turns"]
    unset = dict.fromkeys(("agent", "parent", "opening", "worktree", "branch", "model", "interactive"))
    whose = {"owner": "alice", "audience": "owner", "project": "shop", "folder": f"/code/{MARK}"}
    span = {"started": START, "ended": START, "turns": len(turns)}
    plain = {"output": "", "exit_code": None, "thread": None, "branch": None, "model": None, "files": ()}
    return export_of(
        folder,
        ProjectRecord("shop", (("remote", SHOP["remote"]),)),
        SessionRecord(key, "codex", "zanzibar", title=MARK, **unset, **whose, **span),
        *(
            TurnRecord(ids.derived_id(ids.TURN, one["source_id"]), key, time=START, todos=(), **plain | one)
            for one in turns
        ),
    )
