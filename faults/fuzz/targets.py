"""The parsers that are fuzzed: their seeds, and what must hold for any input."""

import hashlib
import json
import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path

import backstory
from backstory import Memory
from backstory.clients.base import Machine
from backstory.clients.registry import CLIENTS
from backstory.importing import sources
from backstory.importing.entries import pieces
from backstory.local import hooks
from backstory.local.configs import jsonc
from backstory.local.hook_events import read_event
from backstory.local.ingest import take_in
from backstory.local.intake import Intake
from backstory.local.relay import Relay
from backstory.local.transcripts import READERS, Transcript
from backstory.model import markdown
from backstory.model.errors import InputError
from backstory.model.export import TYPES
from backstory.model.redaction import redact
from backstory.model.scopes import Caller
from backstory.model.spec import parse_spec
from backstory.operations.arriving import surveyed
from backstory.operations.export_file import DamagedError, read_export
from backstory.recall.entities import entities_in
from backstory.recall.errors_seen import failure_in
from backstory.recall.periods import periods_named
from backstory.recall.terms import terms_of
from backstory.routing.router import Router
from backstory.vault import pages
from faults import expect
from faults.fuzz import seeds
from faults.fuzz.mutation import as_lines
from faults.fuzz.transcripts import SEEDS, TABLES

SOURCE = Path(backstory.__file__).parent
NOW = datetime(2026, 3, 9, tzinfo=UTC)


@dataclass(frozen=True)
class Target:
    name: str
    sources: str
    """Patterns for the parser's files, which give the mutator its words and are counted for coverage."""
    seeds: Callable[[Path], list[bytes]]
    parse: Callable[[bytes, Path], object]
    """Quick, and run on every input. It may raise nothing but an InputError."""
    use: Callable[[bytes, Path], object] | None = None
    """Slow: what the parser gave goes on into a real store. Run on inputs that reached new code."""
    is_json: bool = False

    @property
    def files(self) -> list[Path]:
        return sorted(file for pattern in self.sources.split() for file in SOURCE.glob(pattern))


@cache
def _router(folder: Path) -> Router:
    return Router.open(folder / "store", Caller(), models="none")


def _memory(folder: Path) -> Memory:
    return Memory(_router(folder), lambda role: _router(folder).acting_for(Caller(agent=role)))


def _write(path: Path, data: bytes) -> None:
    path.unlink(missing_ok=True)
    if path.name not in TABLES:
        path.write_bytes(data)
        return
    with closing(sqlite3.connect(":memory:")) as database:
        for table, columns in TABLES[path.name].items():
            database.execute(f"CREATE TABLE {table}({columns})")
        for line in data.splitlines():
            # A line that is no row of these tables is the mutator's miss, and not the reader's.
            with suppress(ValueError, LookupError, AttributeError, OverflowError, RecursionError):
                [(table, row)] = json.loads(line).items()
                values = [row.get(column) for column in TABLES[path.name][table].split(", ")]
                values = [json.dumps(value) if isinstance(value, dict | list) else value for value in values]
                database.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(values))})", values)
        path.write_bytes(database.serialize())


def _growing(path: Path, data: bytes) -> Iterator[None]:
    """Write half of a transcript and then all of it, as a client does, so that the bookmark is used."""
    for part in (data[: len(data) // 2], data):
        _write(path, part)
        yield


def _read_transcript(client: str, name: str, data: bytes, folder: Path) -> None:
    reader, bookmark = READERS[client], {}
    for _ in _growing(folder / name, data):
        reader.recognises(folder / name)
        for batch in reader.read(folder / name, bookmark):
            bookmark = json.loads(json.dumps(batch.bookmark))
            expect(not batch.session or isinstance(batch.session.source_id, str), "A session has no id")


def _ingest(client: str, name: str, data: bytes, folder: Path) -> None:
    store, memory = _router(folder), _memory(folder)
    unique = hashlib.sha256(data).hexdigest()[:12]
    path = folder / unique / name
    path.parent.mkdir(exist_ok=True)
    # A session of its own, or the store would drop its turns as known.
    _write(path, data.replace(b'"s"', f'"{unique}"'.encode()).replace(b":s", f":{unique}".encode()))
    report = take_in(store, store.settings, [Transcript(path, client)], project=unique)
    expect(
        all(re.search("UTF-16|laid out", why) for why in report.failures.values()),
        f"A record cost its file: {report}",
    )
    for session in memory.sessions(project=unique) if report.turns else ():
        memory.show(session.id)


def _read_hook(client: str, data: bytes, folder: Path) -> None:
    if event := read_event(Relay(client, "backstory", 0, 0, {"HOME": str(folder)}, data)):
        call = event.call
        expect(
            {type(text) for text in (call.session, call.prompt, call.command, call.output)} == {str}, "type"
        )
        json.dumps(event.hooks.reply(call, "text"))


def _answer_hook(client: str, data: bytes, folder: Path) -> None:
    if event := read_event(Relay(client, "backstory", 0, 2.0**32, {"HOME": str(folder)}, data)):

        def inside(path: object) -> str:
            return f"{folder}/{str(path).replace('..', '')}"

        call = replace(
            event.call, folder=inside(event.call.folder), transcript=Path(inside(event.call.transcript))
        )
        event = replace(event, call=call, machine=Machine(folder))
        reply = hooks.answer(event, _router(folder), _intake(folder))
        expect(not reply or isinstance(json.loads(reply), dict), "The reply is no JSON object")


@cache
def _intake(folder: Path) -> Intake:
    return Intake(lambda: _router(folder))


def _text(data: bytes) -> str:
    return data.decode(errors="replace")


def _read_query(data: bytes, folder: Path) -> None:
    text = _text(data)
    terms_of(text), periods_named(text, NOW), entities_in(text), failure_in(text, text)


def _search(data: bytes, folder: Path) -> None:
    memory, text = _memory(folder), data.decode(errors="surrogateescape")
    seeds.fill(memory)
    try:
        memory.search(text, now=NOW), memory.suggest(text, now=NOW)
    except InputError as error:
        expect(False, f"Any string is a query, but: {error}")


def _read_page(data: bytes, folder: Path) -> None:
    pages.id_in(data)
    text = _text(data)
    written = markdown.parse(markdown.compose({"subject": f"a{text[:200]}z".replace("\0", "")}, ""))
    expect(written.properties["subject"].values == (f"a{text[:200]}z".replace("\0", ""),), "A value changed")
    document = markdown.parse(markdown.decoded(data))
    pages.foreign_lines(document)
    pages.read_note("shared/a.md", document)
    pages.Names([("n-aaaaaaaaaaaaa", "shared/old.md")]).superseded_in(document)


def _sync(data: bytes, folder: Path) -> None:
    page = folder / "vault/shared/page.md"
    page.parent.mkdir(parents=True, exist_ok=True)
    page.write_bytes(data)
    _memory(folder).sync_vault(folder / "vault")


def _read_notes(forms: list[str], data: bytes, folder: Path) -> None:
    for form in forms:
        with suppress(InputError):
            for entry in sources.READERS[form](folder / "decisions.md", markdown.decoded(data)):
                list(pieces(entry.text))


def _import_notes(name: str, data: bytes, folder: Path) -> None:
    (folder / name).write_bytes(data)
    _memory(folder).import_notes(folder / name, project="shop")


def _read_spec(data: bytes, folder: Path) -> None:
    read = parse_spec(data)
    read.spec.for_role("reviewer")
    expect(not read.faults or read.spec.policy != "open", "A faulty spec left the project open")


def _sealed(data: bytes, folder: Path) -> Path:
    """Give an export the closing record that its lines need, as a program that writes one would."""
    lines = [line.strip() + b"\n" for line in data.split(b"\n") if line.strip()]
    counts = {
        name: sum(line.startswith(b'{"type": "%s"' % name.encode()) for line in lines) for name in TYPES
    }
    end = {"type": "end", "counts": counts, "sha256": hashlib.sha256(b"".join(lines)).hexdigest()}
    (folder / "export.jsonl").write_bytes(b"".join(lines) + as_lines([end]))
    return folder / "export.jsonl"


def _read_export(data: bytes, folder: Path) -> None:
    with _sealed(data, folder).open("rb") as file, suppress(DamagedError):
        surveyed(read_export(file))


def _import_export(data: bytes, folder: Path) -> None:
    with _sealed(data, folder).open("rb") as file:
        try:
            surveyed(read_export(file))
        except DamagedError:
            return
    with Memory.open(folder / hashlib.sha256(data).hexdigest()[:12]) as memory:
        memory.import_export(folder / "export.jsonl")
        try:
            memory.sessions(), memory.notes(), memory.brief(), memory.export(folder / "again.jsonl")
        except InputError as error:
            expect(False, f"What was imported cannot be read: {error}")


def _edit_config(data: bytes, folder: Path) -> None:
    text = _text(data)
    if isinstance(before := jsonc.load(text), dict) and "ours" not in before:
        added = jsonc.put(text, ("ours",), [1])
        # As text, since NaN equals nothing.
        expect(repr(jsonc.load(added)) == repr(before | {"ours": [1]}), "An edit changed something else")
        expect(repr(jsonc.load(jsonc.remove(added, ("ours",)))) == repr(before), "Undoing changed something")


def _redact(data: bytes, folder: Path) -> None:
    expect("\0" not in redact(data.decode(errors="surrogateescape")).encode().decode(), "It is not storable")


def _given(texts: list[str]) -> Callable[[Path], list[bytes]]:
    return lambda folder: [text.encode() for text in texts]


def _lines(files: list[list[object]]) -> Callable[[Path], list[bytes]]:
    return lambda folder: [as_lines(records) for records in files]


def _of_clients() -> Iterator[Target]:
    for client in READERS:
        package = f"clients/{client.replace('-', '_')}"
        own = f"{package}/[mtcre]*.py" if client in CLIENTS else "clients/plain.py model/plain.py"
        shared = " ".join(
            f"clients/{name}.py" for name in ("calls", "edits", "speech", "records", "tool_output")
        )
        for name, files in SEEDS[client].items():
            read, use = (partial(job, client, name) for job in (_read_transcript, _ingest))
            yield Target(f"{client} {name}", f"{own} {shared}", _lines(files), read, use, is_json=True)
        if client in CLIENTS and CLIENTS[client].hooks:
            read, use = (partial(job, client) for job in (_read_hook, _answer_hook))
            files = f"{package}/hooks.py clients/payloads.py"
            yield Target(f"{client} hook", files, _lines(seeds.HOOKS), read, use, is_json=True)


_MARKDOWN = [form for form in sources.READERS if form != "mem0"]
TARGETS = [
    *_of_clients(),
    Target(
        "query",
        "recall/query.py recall/terms.py recall/periods.py recall/entities.py recall/errors_seen.py",
        _given(seeds.QUERIES),
        _read_query,
        _search,
    ),
    Target(
        "front matter",
        "model/markdown.py model/dates.py vault/pages.py",
        _given(seeds.PAGES),
        _read_page,
        _sync,
    ),
    Target(
        "imported markdown",
        "importing/entries.py importing/formats.py",
        _given(seeds.PAGES + seeds.LOGS),
        partial(_read_notes, _MARKDOWN),
        partial(_import_notes, "decisions.md"),
    ),
    Target(
        "mem0 export",
        "importing/formats.py",
        _lines(seeds.MEM0),
        partial(_read_notes, ["mem0"]),
        partial(_import_notes, "mem0.json"),
        is_json=True,
    ),
    Target("spec", "model/spec.py model/toml_faults.py", _given(seeds.SPECS), _read_spec),
    Target(
        "export",
        "operations/export_file.py operations/arriving.py model/export.py",
        seeds.exports,
        _read_export,
        _import_export,
        is_json=True,
    ),
    Target("client config", "local/configs/jsonc.py", _given(seeds.CONFIGS), _edit_config),
    Target("redaction", "model/redaction.py model/secret_[pv]*.py", _given(seeds.SECRETS), _redact),
]
