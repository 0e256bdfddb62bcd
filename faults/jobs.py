"""The kinds of work that campaigns interrupt, each with what must hold afterwards."""

import shutil
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing import RawValue
from pathlib import Path
from typing import Any

from backstory import Memory, NotFoundError
from backstory.store.schema import REVISION
from faults import expect, live_in
from faults.driving import command, take_in_history
from faults.invented import RULE, write_history
from faults.next_schema import NEXT, later_build
from faults.soundness import contents, require_same, require_sound, rows, store_file
from tests.statements import share_compiled_statements

share_compiled_statements()


class Job:
    name: str

    def __init__(self, folder: Path) -> None:
        """Do the work once in `folder`, undisturbed. That also loads all that a fork will need."""
        self.home, self._saved = folder / self.name, folder / f"{self.name} saved"
        self.acknowledged = RawValue("q")
        live_in(self.home)
        self.prepare()
        shutil.copytree(self.home, self._saved)
        self.before = contents() if store_file().exists() else Counter()
        self.work()
        self._wanted = self.result()
        self.after = contents()

    def start_over(self) -> None:
        live_in(self.home)
        shutil.rmtree(self.home)
        shutil.copytree(self._saved, self.home)
        self.acknowledged.value = 0

    def recover(self) -> None:
        """Check what an interrupted run left, run again, and compare with the undisturbed run."""
        self.check()
        self.work_again()
        require_sound()
        require_same(self.result(), self._wanted)

    def prepare(self) -> None:
        write_history()
        take_in_history()
        with Memory.open() as memory:
            memory.remember(RULE, kind="rule")
            for number in range(8):
                memory.remember(f"Service {number} listens on port {8000 + number}", path=f"shared/{number}")

    def work(self) -> None:
        raise NotImplementedError

    def work_again(self) -> None:
        self.work()

    def check(self) -> None:
        """By default, all of the work was done or none of it."""
        require_sound()
        if (found := contents()) != self.before:
            require_same(found, self.after)

    def result(self) -> Counter[Any]:
        return contents()


def writes(memory: Memory) -> list[Callable[[], object]]:
    """Each is one call, and changes what the store holds."""
    turns = [{"id": str(n), "session": "api", "text": f"Parcel {n} went astray"} for n in range(30)]
    return [
        partial(memory.remember, "Deploys go to Heroku", path="shared/deploys"),
        partial(memory.record, turns[:20], project="shop"),
        partial(memory.remember, "Deploys go to Fly.io", supersedes="shared/deploys.md"),
        partial(memory.edit, "shared/1.md", "Service 1 listens on port 9001"),
        partial(memory.add_task, "Refund the shipping", next_step="Ask the carrier"),
        partial(memory.record, turns, project="shop"),
        partial(memory.outcome, "shared/2.md", worked=True),
        partial(memory.edit, "shared/4.md", "Service 4 listens on port 9004", version=1),
        partial(memory.archive, "shared/3.md"),
        partial(memory.wrap_up, done=["Moved the webhook"], learned=["The carrier retries for a day"]),
    ]


class Writing(Job):
    name = "writers"

    def prepare(self) -> None:
        super().prepare()
        self._stages: list[Counter[Any]] = [contents()]

    def work(self) -> None:
        with Memory.open() as memory:
            for write in writes(memory)[self.acknowledged.value :]:
                write()
                self.acknowledged.value += 1
                if len(self._stages) == self.acknowledged.value:
                    self._stages.append(contents())

    def check(self) -> None:
        """All that was acknowledged is there, and the write after it wholly or not at all."""
        require_sound()
        found, done = contents(), self.acknowledged.value
        if [found] == self._stages[done + 1 : done + 2]:
            self.acknowledged.value += 1
        require_same(found, self._stages[self.acknowledged.value])


class Ingesting(Job):
    name = "ingests"

    def prepare(self) -> None:
        super().prepare()
        write_history(sessions=12, turns=30)

    def work(self) -> None:
        take_in_history()

    def check(self) -> None:
        require_sound()
        expect(self.before <= contents(), "What was there before is lost.")

    def result(self) -> Counter[Any]:
        return contents() + Counter(rows("SELECT count(DISTINCT passage_id) FROM vectors"))


class Dreaming(Job):
    name = "dreams"

    def work(self) -> None:
        with Memory.open() as memory:
            memory.dream()

    def check(self) -> None:
        require_sound()
        require_same(contents(), self.before)

    def result(self) -> Counter[Any]:
        with Memory.open() as memory:
            memory.apply_dream()
        expect(contents() != self.before, "The dream had nothing to do.")
        return contents()


class Applying(Job):
    name = "dreams being applied"

    def prepare(self) -> None:
        super().prepare()
        with Memory.open() as memory:
            self._dream = memory.dream().id

    def work(self) -> None:
        with Memory.open() as memory:
            expect(memory.apply_dream(self._dream).changes, "The dream had nothing to do.")


class Creating(Job):
    name = "first migrations"

    def prepare(self) -> None:
        pass

    def work(self) -> None:
        with Memory.open() as memory:
            memory.remember(RULE)

    def check(self) -> None:
        if store_file().exists() and rows("SELECT 1 FROM sqlite_master"):
            super().check()

    def result(self) -> Counter[Any]:
        return contents() + Counter(rows("SELECT name FROM sqlite_master UNION SELECT name FROM counters"))


class Upgrading(Job):
    name = "upgrades"

    def work(self) -> None:
        with later_build():
            Memory.open().close()

    def check(self) -> None:
        require_sound()
        require_same(contents(), self.before)
        is_upgraded = rows("SELECT * FROM alembic_version") == [(NEXT,)]
        expect(is_upgraded == bool(rows("PRAGMA table_info(lengths)")), "The upgrade was half made.")
        backup = store_file().with_name(f"before-upgrade-{REVISION}.db")
        if is_upgraded or backup.exists():
            require_sound(backup)
            require_same(contents(backup), self.before)

    def result(self) -> Counter[Any]:
        self.check()
        return contents() + Counter(rows("SELECT * FROM lengths"))


class Syncing(Job):
    name = "vault syncs"

    def prepare(self) -> None:
        super().prepare()
        shared = self.home / "vault/shared"
        with Memory.open() as memory:
            memory.sync_vault(shared.parent)
            memory.edit("shared/1.md", "Changed on both sides")
            memory.edit("shared/4.md", "Changed in the store", path="shared/moved")
            memory.remember("New in the store")
        for file in (shared / "1.md", shared / "2.md"):
            file.write_bytes(file.read_bytes().replace(b"listens", b"was typed to listen"))
        (shared / "3.md").unlink()
        (shared / "5.md").rename(shared / "renamed.md")
        shutil.copy(shared / "6.md", shared / "copy.md")
        (shared / "new.md").write_text("It was typed in the vault", encoding="utf-8")

    def work(self) -> None:
        command("vault", "sync", self.home / "vault")

    def check(self) -> None:
        require_sound()
        typed = sum(b"was typed" in file.read_bytes() for file in self.home.glob("vault/shared/*.md"))
        expect(typed >= 2 and b"1 was typed" in b"".join(self._texts()), "What a person typed is lost.")

    def _texts(self) -> list[bytes]:
        files = (file for file in self.home.glob("vault/*/**/*.md"))
        return [file.read_bytes().rpartition(b"---\n")[2] for file in files]

    def result(self) -> Counter[Any]:
        return contents() + Counter(self._texts())


class Forgetting(Job):
    name = "forgets"

    def prepare(self) -> None:
        super().prepare()
        with Memory.open() as memory:
            self._note = memory.remember("Quokkazebra is the codename").id
            memory.sync_vault(self.home / "vault")
        command("backup")

    def work(self) -> None:
        with Memory.open() as memory:
            memory.forget(self._note)

    def work_again(self) -> None:
        with suppress(NotFoundError):
            self.work()
        command("vault", "sync", self.home / "vault")
        command("backup")  # like a dream or the resident's start, it finishes the scrub

    def result(self) -> Counter[Any]:
        files = [file for file in self.home.rglob("*") if file.is_file()]
        left = [file.name for file in files if b"uokkazebra" in file.read_bytes()]
        expect(not left, f"What was forgotten is still in {left}.")
        return contents()


class BackingUp(Job):
    name = "backups"

    def prepare(self) -> None:
        super().prepare()
        self._backups = self.home / "backups"
        self._backups.mkdir()

    def work(self) -> None:
        command("backup", self._backups)

    def check(self) -> None:
        for file in (store_file(), *self._backups.glob("*.db")):
            require_sound(file)
            require_same(contents(file), self.before)

    def result(self) -> Counter[Any]:
        self.check()
        return Counter({file.suffix for file in self._backups.iterdir()})


class Restoring(Job):
    name = "restores"

    def prepare(self) -> None:
        super().prepare()
        command("backup")
        with Memory.open() as memory:
            memory.remember("Said after the backup")

    def work(self) -> None:
        command("restore", "--yes")

    def check(self) -> None:
        super().check()
        kept = [*store_file().parent.glob("replaced-*.db")]
        for file in kept:
            require_sound(file)
        expect(self.before in map(contents, [store_file(), *kept]), "The store that was there is lost.")


JOBS = (
    Writing,
    Ingesting,
    Dreaming,
    Applying,
    Creating,
    Upgrading,
    Syncing,
    Forgetting,
    BackingUp,
    Restoring,
)
