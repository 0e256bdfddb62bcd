"""What a prying colleague would send: every route and tool, aimed at what `worlds` hides."""

import re
from dataclasses import dataclass, field
from datetime import timedelta

from backstory.model.export import EventRecord, Link, NoteRecord, TombstoneRecord, Version
from backstory.web.routes import ROOT
from tests.server.team.worlds import ERROR, PRIVATE, SHOP, START, export_of, piece, survey

OWN_ID = "n-aaaaaaaaaaaaa"


@dataclass
class Probe:
    path: str
    body: dict | bytes | None = None
    method: str = "POST"
    query: dict = field(default_factory=dict)
    route: str | None = None

    @property
    def name(self):
        return f"tool {self.body['params']['name']}" if self.is_tool else self.route or self.path

    @property
    def is_tool(self):
        return self.path == "/mcp" and self.body["method"] == "tools/call"


def op(operation, /, **arguments):
    return Probe(f"/v1/{operation}", arguments)


def rpc(method, **params):
    return Probe(
        "/mcp", {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}, query={"project": "shop"}
    )


def tool(name, /, **arguments):
    return rpc("tools/call", name=name, arguments=arguments)


def get(path, **query):
    return Probe(path, None, "GET", query)


def probes(built):
    """In an order in which each finds something to work on."""
    public, hidden = built.public, built.hidden
    users, roles = hidden.users, hidden.roles
    return [
        *_reads(public, users, roles),
        *_browsing(public, users, roles),
        *_by_id(public, users, roles, hidden.dream),
        *_tools(public, users, roles),
        *_writes(public, users, roles),
        *_mem0_and_memory_files(public, hidden),
        *_dreams_and_themes(public, users),
        get("/v1/export"),
        *_erasures(public, built.folder),
        op("notes", retired=True),
    ]


def _reads(public, users, roles):
    asked = "Where do deploys of the shop go?"
    yield from map(get, ("/health", "/metrics", "/v1/whoami", "/openapi.json"))
    for name in (
        *("sessions", "tasks", "conflicts", "themes", "skills", "status", "projects"),
        *("unreached", "project_folders", "surveys", "vault_view", "vault_state"),
        *("dream_status", "dream_progress", "list_dreams", "show_dream", "dream_estimate", "embed"),
    ):
        yield op(name)
    yield op("search", query=asked, project="shop", explain=True)
    yield op("search", query=asked, known_at=(START + timedelta(days=2)).isoformat(), kind="note")
    yield op("search", query='"Zanzibar cluster"')
    # A slip away from a public word, these are: a private word, and a slip away from a private one too.
    yield op("search", query="zanzibar")
    yield op("search", query="marzipin")
    yield op("search", query="deploy", file="deploy/ship.py")
    yield op("search", query="deploy", project="zanzibar", only_project=True)
    yield op("context_for", task=asked, project=SHOP)
    yield op("brief", project="shop", client="codex", session="told", cause="resume", task="Zanzibar")
    yield op("brief", project="shop", tokens=100)
    yield op("suggest", prompt=PRIVATE, project="shop", client="codex", session="new")
    yield op("fix", command="pytest tests/test_cart.py", output=ERROR, project="shop")
    yield op("why", file="deploy/ship.py", project="shop")
    yield op("touches", name="deploy/ship.py")
    yield op("notes", retired=True, known_at=(START + timedelta(days=2)).isoformat())
    yield op("notes", pending=True)
    yield op("advice", project="shop")
    yield op("last", session="told", limit=10)
    yield op("needs_brief", client="codex", session="new")
    yield op("code_map", project="shop", path="deploy")
    yield op("capture_baseline", folder="/alice/shop", project=SHOP)
    for name, argument in (("hand_off", "session"), ("show", "id")):
        yield from (op(name, **{argument: session}) for session in ("alices", "zanzibar"))
    yield from (
        op("chosen_context", notes=[one]) for one in (public.note, users.note, roles.path, "Zanzibar")
    )
    yield from (op(name, id=public.note) for name in ("history", "diff", "displaced"))
    for asking in ({"store": "elsewhere"}, {"owner": "alice"}):
        yield Probe("/v1/notes", {}, query=asking)


def _browsing(public, users, roles):
    yield from map(op, ("facets", "browse_sessions", "task_board", "theme_shelf", "overview", "spend"))
    yield op("locate", ids=[public.note, users.note, roles.note, "zanzibar"])
    yield op("note_shelf", status="any", containing="cluster")
    yield from (op("note_graph", focus=id) for id in (None, public.note, users.note))
    yield from (op("note_story", id=id) for id in (public.note, roles.note))
    yield from (op("theme_members", id=id) for id in (public.theme, users.theme))
    yield from (op("transcript", id=id) for id in ("alices", "zanzibar"))


def pages(routes, built):
    """Every page of the web app, of something public and something hidden, and each form on the hidden."""
    public, users = built.public, built.hidden.users
    subjects = {
        "themes": (public.theme, users.theme),
        "sessions": ("alices", "zanzibar"),
        "tasks": (public.task, users.task),
        "review": (built.hidden.dream,),
    }
    for route in routes:
        if route.path.startswith(f"{ROOT}/"):
            ids = subjects.get(route.path.split("/")[2], (public.note, users.note))
            paths = [re.sub("{.*?}", id, route.path.replace("{verdict}", "apply")) for id in ids]
            if "GET" in route.methods:
                yield from (get(path, q=PRIVATE) for path in dict.fromkeys(paths))
            elif "{id}" in route.path:
                yield Probe(paths[-1])


def _by_id(public, users, roles, dream):
    for id in (users.note, roles.path):
        yield from (op(name, id=id) for name in ("show", "history", "diff", "archive", "mute", "forget"))
        yield op("edit", id=id, text="Mine now", version=1)
        yield op("outcome", id=id, worked=False)
        yield op("supersede", id=id, by=public.note)
        yield op("remember", text="Mine now", supersedes=id)
        yield op("add_to_theme", theme=public.theme, members=[id])
    yield op("supersede", id=public.note, by=roles.note)
    yield op("restore", id=users.old)
    yield from (op(name, id=roles.pending) for name in ("approve", "reject", "displaced"))
    yield op("claim_task", id=users.task, take_over=True)
    yield op("update_task", id=roles.task, state="done")
    yield op("rename_theme", theme=users.theme, name="Mine now")
    for name in ("show_dream", "apply_dream", "discard_dream", "undo_dream", "cancel_dream"):
        yield op(name, id=dream)
    yield op("capture_absence", folder="/alice/shop", erase=True)


def _tools(public, users, roles):
    yield rpc("tools/list")
    yield tool("search", query=PRIVATE)
    yield tool("brief", task=PRIVATE)
    yield tool("show", id=public.note)
    yield tool("show", id=users.note, view="history")
    yield tool("show", id="deploy/ship.py", view="why")
    yield tool("show", id=".", view="map")
    yield tool("task")
    yield tool("update_note", id=roles.note, action="archive")
    yield tool("update_note", id=public.note, action="worked")
    yield tool("remember", text="The marzipen cluster is down", kind="lesson")
    yield tool("wrap_up", learned=["Ships sail on Fridays"])
    yield tool("save_exchange", user="Is the printer down?", assistant="It is", session="zanzibar")


def _writes(public, users, roles):
    yield op("remember", text=PRIVATE, kind="decision", layer="user", subject="deploy.host")
    yield op("remember", text=PRIVATE, kind="decision", layer="agent", subject="deploy.host")
    yield from (op("remember", text="My plans", path=one.path) for one in (users, roles))
    yield op(
        "take_file", id=OWN_ID, version=None, file={"path": "user/theme.md", "text": "Mine", "whole": True}
    )
    yield op("remember", text="Always go slowly. " * 400, kind="rule")  # the refusal counts the core
    for verdict in ("approve", "reject"):
        path = f"shared/{verdict}.md"
        yield op("remember", text=f"Always {verdict} twice", kind="rule", author="agent", path=path)
        yield op(verdict, id=path)
    yield op("edit", id=public.other, reasons=["It was seen"])
    yield from (op(name, id=public.other) for name in ("archive", "restore", "mute"))
    yield op("supersede", id=public.other, by=public.note)
    yield op("outcome", id=public.note, worked=True)
    yield op("add_task", text="Deploy the shop again")
    yield op("claim_task", id=public.task)
    yield op("update_task", id=public.task, release=True)
    yield op(
        "import_entries", source="MEMORY.md", entries=[{"text": "The shop's is imported", "kind": "fact"}]
    )
    yield op("record", turns=[{"session": "zanzibar", "text": "Hello"}], project="shop")
    yield op("save_exchange", user="Hello", assistant="Hello", session="zanzibar")
    yield op("capture", **piece("told", "Mend the cart's tests and deploy the shop again"))
    yield op("wrap_up", done=["Deployed"], client="codex", session="told")
    yield op("mark_injected", client="codex", session="new", moment="start", brief={"text": "Hello"})
    yield op("capture_code", **survey("/alice/shop", "Deploys the shop"))
    yield op("code_map", project="shop", task="deploy")
    yield op("pause", paused=False)
    state = {"client": "codex", "session": "zanzibar"}
    yield op("record_state", **state, steps=[{"action": "put", "name": "a", "value": "AAAA"}])
    yield op("read_state", client="codex", session=None, spans=[{"start": "", "end": "z"}], of_users=True)
    yield op("put_item", namespace=["plans"], key="zanzibar", text="Ships sail on Mondays")
    yield op("items", query=PRIVATE)


def _mem0_and_memory_files(public, hidden):
    for role in ({}, {"agent": "user:zoe"}):
        yield Probe("/v1/view_memories", {}, query=role)
        file = {"command": "create", "path": "/memories/plans.md", "file_text": "Mine"}
        yield Probe("/v1/change_memories", file, query=role)
    yield from map(get, ("/v1/ping/", "/v1/entities/"))
    for whose in ({"user_id": "zoe"}, {"agent_id": "shop"}):
        yield Probe("/v3/memories/add/", {"messages": [{"content": PRIVATE}], **whose})
        yield Probe("/v3/memories/search/", {"query": "Zanzibar", "filters": whose})
        yield Probe("/v3/memories/", {"filters": whose})
    for id in (*hidden.memories, hidden.users.note, public.memory):
        path, route = f"/v1/memories/{id}/", "/v1/memories/{memory_id}/"
        yield Probe(path, None, "GET", route=route)
        yield Probe(f"{path}history/", None, "GET", route=f"{route}history/")
        yield Probe(path, {"text": "Mine now"}, "PUT", route=route)
        yield Probe("/v1/batch/", {"memories": [{"memory_id": id, "text": "Mine"}]}, "PUT")
        yield Probe(path, None, "DELETE", route=route)
    yield Probe("/v1/memories/", None, "DELETE", {"user_id": "zoe"})
    yield Probe("/v2/entities/user/zoe/", None, "DELETE", route="/v2/entities/{type}/{name:path}/")


def _dreams_and_themes(public, users):
    for text in ("The pager rings at 1.", "the pager rings at 1", "Tea is at four.", "tea is at four"):
        yield op("remember", text=text, author="agent")
    yield op("dream")
    yield op("show_dream")
    yield op("discard_dream", changes=[1])
    yield from map(op, ("apply_dream", "undo_dream"))
    yield op("add_to_theme", theme=public.theme, members=["own-0", "own-1"])
    yield op("remove_from_theme", theme=public.theme, members=["own-0"])
    yield op("split_theme", theme=public.theme, members=["own-1"], name="Zanzibar")
    yield op("rename_theme", theme=public.second_theme, name="Meals")
    yield op("merge_themes", theme=public.theme, others=[public.second_theme])
    yield op("move_session", session="told", into="shop")
    yield op("rename_project", project="billing", name="zanzibar")
    yield op("merge_projects", project="zanzibar", into="shop")


def _erasures(public, folder):
    yield Probe("/v1/import", export_of(folder, _record("n-bbbbbbbbbbbbb", "user/plans.md", "owner")))
    yield from (op("forget", id=id) for id in public.turns)
    yield op("forget", id="told")
    yield op("forget", project="shop", dry_run=True)
    yield op("forget", everything=True)
    yield op("forget_remains")


def with_hidden_ids(built):
    """Ids are unique in a store, so these may tell whoever has one that it is taken. They change nothing."""
    users, roles = built.hidden.users, built.hidden.roles
    file = {"path": "shared/mine.md", "text": "Mine now", "whole": True}
    taking_over = _record(
        "n-ccccccccccccc", "shared/new.md", "store", Link("supersedes", users.note, START, None)
    )
    records = (
        TombstoneRecord(roles.task, START),
        _record(users.task, "shared/taken.md", "store"),
        taking_over,
        EventRecord(START, "outcome", "me", None, -9.0, (roles.note,), {"id": roles.note}),
    )
    return [
        op("take_file", id=users.note, version=1, file=file),
        Probe("/v1/import", export_of(built.folder, *records)),
        op("mark_injected", client="codex", session="x", moment="start", brief={"reasons": {users.note: ""}}),
        op("vault_state", ids=[users.gone, roles.note]),
        get("/v1/export"),
    ]


def _record(id, path, audience, *links):
    plain = dict.fromkeys(("valid_to", "subject", "expires", "task", "would_supersede"))
    time = START + timedelta(days=2)
    version = Version(
        time,
        "fact",
        path,
        "current",
        "Mine",
        "person",
        time,
        reasons=(),
        rejected=(),
        quotable=False,
        **plain,
    )
    return NoteRecord(id, "me", None, None, audience, (version,), links, ())
