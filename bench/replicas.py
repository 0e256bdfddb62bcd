"""Two replicas under many clients, while one is killed and PostgreSQL crashes. Is a write lost or doubled?"""

import argparse
import itertools
import json
import os
import secrets
import socket
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any

from backstory.model.access import Grant
from backstory.store.database import Store
from backstory.store.keys import add_key, new_key_id
from bench.processes import PROGRAM
from bench.results import Figures, machine, save, table
from tests.postgres import Server, programs

PATIENCE = 240
RESENT_EVERY = 5
CLIENTS_TO_A_NOTE = 8
SEEDED_TURNS = 50
# Both replicas look for the day's dream every second, and so race for it.
SETTINGS = "[dream]\nquiet_seconds = 1\n"
# A vector that is made twice is stored once, so the attempts are counted.
COUNT_EMBEDDINGS = """
    CREATE TABLE public.embedded (passage bigint);
    CREATE FUNCTION public.note_it() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN INSERT INTO public.embedded VALUES (NEW.passage_id); RETURN NEW; END';
    CREATE TRIGGER noting BEFORE INSERT ON backstory_private.vectors FOR EACH ROW
        WHEN (NEW.model LIKE 'wordllama%') EXECUTE FUNCTION public.note_it();
"""
STORED = {
    "edit": "SELECT text FROM note_versions WHERE text LIKE 'Edit %'",
    "outcome": "SELECT key FROM events JOIN event_subjects ON id = event_id WHERE kind = 'outcome'",
    "record": "SELECT text FROM turns WHERE text LIKE 'Turn %'",
    "claim_task": "SELECT text FROM note_versions WHERE kind = 'task' AND version > 1",
}


class Replica:
    def __init__(self, folder: Path, url: str) -> None:
        folder.mkdir()
        (folder / "settings.toml").write_text(SETTINGS, encoding="utf-8")
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self._log = folder / "log"
        self._env = os.environ | {"BACKSTORY_HOME": str(folder), "BACKSTORY_DATABASE": url}
        self.start()

    def start(self) -> None:
        with self._log.open("ab") as log:
            command = [PROGRAM, "serve", "--host", "127.0.0.1", "--port", str(self.port), "--rate", "0"]
            self._process = subprocess.Popen(command, env=self._env, stderr=log)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()

    def is_healthy(self) -> bool:
        if self._process.poll() is not None:
            raise SystemExit(f"A replica ended by itself:\n{self._log.read_text(encoding='utf-8')[-2000:]}")
        return self.send("GET", "/health")[0] == 200

    def send(self, method: str, path: str, body: Any = None, **headers: str) -> tuple[int, Any]:
        """The status is 0 where no whole reply came."""
        try:
            with closing(HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)) as link:
                link.request(method, path, None if body is None else json.dumps(body), headers)
                reply = link.getresponse()
                return reply.status, json.loads(reply.read())
        except (OSError, HTTPException):
            return 0, None


class Client:
    def __init__(self, number: int, replicas: list[Replica], key: str, *, keeps_keys: bool = True) -> None:
        self._number, self._replicas, self._keeps_keys = number, replicas, keeps_keys
        self._key, self._turn = key, itertools.count(number)
        self.acknowledged: Counter[tuple[str, str]] = Counter()
        self.replies: Counter[int] = Counter()

    def call(self, operation: str, retry_key: str | None = None, /, **arguments: Any) -> Any:
        """Try the replicas in turn until one answers. None if a rival holds the task."""
        end, retry_key = time.monotonic() + PATIENCE, retry_key or secrets.token_hex(16)
        while time.monotonic() < end:
            headers = {"Authorization": f"Bearer {self._key}"}
            headers |= {"Idempotency-Key": retry_key} if self._keeps_keys else {}
            replica = self._replicas[next(self._turn) % len(self._replicas)]
            status, reply = replica.send("POST", f"/v1/{operation}", arguments, **headers)
            self.replies[status] += 1
            if status == 200 or (status == 409 and "carried out already" in reply["message"]):
                return reply
            if status == 409 and operation == "claim_task":
                return None
            if status not in (0, 503):
                raise SystemExit(f"`{operation}` gave {status}: {reply}")
            time.sleep(0.25)
        raise SystemExit(f"`{operation}` got no answer in {PATIENCE} seconds.")

    def work(self, notes: list[str], should_stop: Callable[[], bool]) -> None:
        # Another client's edit of the note comes between, so that a repeat would make a version.
        note = notes[self._number // CLIENTS_TO_A_NOTE]
        for step in itertools.count(self._number // 2):
            if should_stop():
                return
            operation, mark = list(STORED)[step % len(STORED)], f"{self._number}.{step}"
            if operation == "edit":
                self._write(step, operation, text := f"Edit {mark}", id=note, text=text)
            elif operation == "outcome":
                self._write(step, operation, note, id=note, worked=True)
            elif operation == "record":
                self._write(step, operation, text := f"Turn {mark}", turns=[{"text": text, "session": mark}])
            else:  # two clients race for it
                task = self.call("add_task", text=f"Task {self._number // 2}.{step}")
                self._write(step, operation, task["text"], id=task["id"])

    def _write(self, step: int, operation: str, trace: str, /, **arguments: Any) -> None:
        retry_key = secrets.token_hex(16)
        if self.call(operation, retry_key, **arguments) is not None:
            self.acknowledged[operation, trace] += 1
            if step % RESENT_EVERY == 0:  # as if the reply had been lost
                self.call(operation, retry_key, **arguments)


def wait_until(is_so: Callable[[], object], what: str) -> None:
    end = time.monotonic() + PATIENCE
    while not is_so():
        if time.monotonic() > end:
            raise SystemExit(f"After {PATIENCE} seconds, still waiting for {what}.")
        time.sleep(0.25)


@contextmanager
def cluster() -> Iterator[tuple[Server, list[Replica], str]]:
    with ExitStack() as held:
        # A socket's path must be short, and open to PostgreSQL's user. Its settings are the defaults.
        postgres = Server(
            held.enter_context(tempfile.TemporaryDirectory(prefix="backstory-pg-", dir="/tmp")), ()
        )
        postgres.start()
        held.callback(postgres.stop, "immediate")
        with closing(Store(postgres.url())) as store, store.write() as connection:
            key = add_key(connection, Grant(new_key_id(), "bench", "bench", ("private",)), datetime.now(UTC))
        postgres.execute(COUNT_EMBEDDINGS)
        postgres.execute("ALTER ROLE postgres SET search_path = backstory_private, public")
        folder = Path(held.enter_context(tempfile.TemporaryDirectory()))
        replicas = [held.enter_context(closing(Replica(folder / name, postgres.url()))) for name in "ab"]
        wait_until(lambda: all(one.is_healthy() for one in replicas), "the replicas")
        yield postgres, replicas, key


def run(clients: int, seconds: float, *, keeps_keys: bool = True) -> Figures:
    with cluster() as (postgres, replicas, key):

        def count(rows: str) -> int:
            return int(postgres.execute(f"SELECT count(*) FROM {rows}")[0][0])

        # A capture leaves its vectors to the job, which both replicas look for.
        first = Client(0, replicas, key)
        said = {"form": "prompt", "speaker": "user"}
        turns = [said | {"source_id": str(n), "text": f"Deploy number {n}"} for n in range(SEEDED_TURNS)]
        first.call("capture", session={"client": "codex", "source_id": "seed"}, turns=turns)
        wait_until(lambda: not first.call("status")["unembedded"], "the embedding job")
        wait_until(lambda: count("events WHERE kind = 'check-up'"), "the dream")
        notes = [first.call("remember", text=f"Note {n}")["id"] for n in range(0, clients, CLIENTS_TO_A_NOTE)]

        crowd = [Client(number, replicas, key, keeps_keys=keeps_keys) for number in range(clients)]
        began, is_over = time.monotonic(), False

        def after(share: float, what: str) -> int:
            """Let this share of the time pass, with at least one more write for each client."""
            due = count("receipts" if keeps_keys else "audit") + clients
            wait_until(lambda: count("receipts" if keeps_keys else "audit") >= due, what)
            time.sleep(max(began + share * seconds - time.monotonic(), 0))
            return sum(one.acknowledged.total() for one in crowd)

        with ThreadPoolExecutor(clients) as pool:
            working = [pool.submit(one.work, notes, lambda: is_over) for one in crowd]
            try:
                at_kill = after(1 / 4, "writes on two replicas")
                replicas[0].close()
                replicas[0].start()
                # A server that finds no database as it starts says so and ends.
                wait_until(replicas[0].is_healthy, "the killed replica to return")
                at_crash = after(1 / 2, "writes after the kill")
                postgres.restart("immediate")
                wait_until(lambda: all(one.is_healthy() for one in replicas), "the replicas to recover")
                after(1, "writes after the crash")
            finally:
                is_over = True
            for one in working:
                one.result()
        took = time.monotonic() - began

        acknowledged = sum((one.acknowledged for one in crowd), Counter[tuple[str, str]]())
        stored = Counter((name, row[0]) for name, query in STORED.items() for row in postgres.execute(query))
        seeded = "embedded JOIN passages ON passages.id = passage JOIN turns ON turns.id = turn_id"
        return {
            "clients": clients,
            "seconds": round(took),
            "acknowledged": dict(Counter(name for name, _ in acknowledged.elements())),
            "acknowledged_before_the_kill": at_kill,
            "acknowledged_before_the_crash": at_crash,
            "replies_by_status": dict(sum((one.replies for one in crowd), Counter[int]())),
            "lost": (acknowledged - stored).total(),
            "doubled": (stored - acknowledged).total(),
            "dreams": count("dreams"),
            "embeddings_by_the_job_per_turn": count(f"{seeded} WHERE text LIKE 'Deploy %'") / SEEDED_TURNS,
            "unembedded": first.call("status")["unembedded"],
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--without-keys", action="store_true", help="Retry blindly, to see writes doubled.")
    parser.add_argument("--out", type=Path, help="A folder for the figures.")
    given = parser.parse_args()
    if not programs():
        raise SystemExit("No PostgreSQL with pgvector is on the PATH. See .ci/install-postgres.")
    ran_on = machine()
    figures = run(given.clients, given.seconds, keeps_keys=not given.without_keys)
    print(markdown := table(["", "Count"], ([name.replace("_", " "), str(n)] for name, n in figures.items())))
    if given.out:
        save(given.out / "replicas", figures | {"machine": ran_on}, markdown)
    raise SystemExit(bool(figures["lost"] or figures["doubled"]))


if __name__ == "__main__":
    main()
