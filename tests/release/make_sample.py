"""Write a small store and its export from invented data: `python -m tests.release.make_sample NAME`.

Run it once for each release that changes either format. A sample is never written again.
"""

import asyncio
import gzip
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from backstory import Memory
from backstory.integrations.openai_agents import BackstorySession
from backstory.local.demo import fill
from backstory.model.scopes import Caller
from backstory.store.backups import write_backup
from backstory.transport.in_process import InProcess

SAMPLES = Path(__file__).parent / "samples"
ITEMS = [{"role": "user", "content": "My parcels go to the side door"}]
FORGOTTEN = [{"id": "1", "session": "aside", "time": "2026-03-01T09:00Z", "text": "The lift code is teal"}]


def add_notes(memory):
    old = memory.remember("Deploys go to Heroku", kind="decision", project="shop", valid_from="2026-01-05")
    new = memory.remember(
        "Deploys go to Fly", project="shop", supersedes=old.id, reasons=["It is nearer"], rejected=["A VPS"]
    )
    memory.edit(new.id, "Deploys go to Fly.io")
    memory.outcome(new.id, worked=True)
    memory.remember("Prefers short answers, also in 日本語", kind="profile")
    memory.remember("Always squash before merging", kind="rule", author="agent")
    memory.remember("The sale runs on the old cart", subject="sale", expires="2999-01-01")
    memory.archive(memory.remember("Builds need Node 18").id)
    task = memory.add_task("Move the queue", project="shop", next_step="Drain it", blockers=["A review"])
    memory.claim_task(task.id, "codex")
    memory.wrap_up(done=["Moved the deploys"], learned=["Volumes are bound to a region"], project="shop")


def write_sample(target):
    target.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "store")
        with closing(InProcess.open(folder, Caller())) as store:
            fill(store)
        with Memory.open(folder, agent="reviewer") as reviewer:
            reviewer.remember("Check the migrations first", layer="agent")
        with Memory.open(folder) as memory:
            add_notes(memory)
            memory.record(FORGOTTEN)
            memory.forget(memory.search("lift code")[0].id)
            asyncio.run(BackstorySession("chat", memory, user="first").add_items(ITEMS))
            memory.dream(apply=True)
            # Before the export, whose path the store remembers.
            write_backup(folder / "backstory.db", copy := Path(scratch, "copy.db"))
            memory.export(target / "export.jsonl")
        (target / "backstory.db.gz").write_bytes(gzip.compress(copy.read_bytes(), mtime=0))


if __name__ == "__main__":
    write_sample(SAMPLES / sys.argv[1])
