"""Random work on a real store, against a model of what docs/notes.md, export.md and forgetting.md promise."""

import random
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import pytest

from backstory import ConflictError, InputError, NotFoundError, vault
from tests.machines import Machines

HOUR = timedelta(hours=1)
PROJECTS = [None, "shop", "blog"]


@dataclass(frozen=True)
class State:
    text: str
    status: str
    start: datetime
    end: datetime | None = None
    expires: datetime | None = None

    def is_true(self, moment):
        return self.start <= moment and all(not end or moment < end for end in (self.end, self.expires))

    def status_at(self, moment):
        return (
            "expired" if self.status == "current" and self.expires and self.expires <= moment else self.status
        )


@dataclass
class Item:
    project: str | None
    subject: str | None
    evidence: set
    versions: list
    successor: str | None = None

    @property
    def state(self):
        return self.versions[-1][1]


class Model:
    def __init__(self, clock):
        self.clock, self.notes, self.turns, self.erased = clock, {}, {}, []

    def write(self, id, **changes):
        note = self.notes[id]
        note.versions.append((self.clock.now, replace(note.state, **changes)))

    def values(self, project, subject):
        return {
            id: n for id, n in self.notes.items() if subject and (n.project, n.subject) == (project, subject)
        }

    def add(self, id, state, project, subject=None, evidence=(), supersedes=None):
        values = self.values(project, subject)
        held = [
            old
            for old, n in values.items()
            if n.state.start <= state.start < (n.state.end or self.clock.now + HOUR)
        ]
        later = [one for one, n in values.items() if n.state.start > state.start]
        successor = min(later, key=lambda one: values[one].state.start, default=None)
        if successor:
            state = replace(state, status="superseded", end=values[successor].state.start)
        self.notes[id] = Item(project, subject, set(evidence), [(self.clock.now, state)], successor)
        for old in {*held, supersedes} - {None}:
            self.supersede(old, id)

    def supersede(self, id, by):
        self.notes[id].successor = by
        start = self.notes[by].state.start
        self.write(
            id, status="superseded", end=start if start >= self.notes[id].state.start else self.clock.now
        )

    def leads_to(self, id, other):
        return id is not None and (id == other or self.leads_to(self.notes[id].successor, other))

    def archive(self, id):
        if self.notes[id].state.status == "current":
            self.write(id, status="archived", end=self.clock.now)

    def restore(self, id):
        state = self.notes[id].state
        if state.status_at(self.clock.now) != "current":
            self.notes[id].successor = None
            expires = state.expires if state.expires and state.expires > self.clock.now else None
            self.write(id, status="current", end=None, expires=expires)

    def forget(self, notes=(), turns=()):
        """Return how many notes and turns go."""
        self.erased += [self.turns.pop(id)["text"] for id in turns]
        unfounded = [id for id, n in self.notes.items() if n.evidence and not n.evidence & self.turns.keys()]
        for id in (notes := {*notes, *unfounded}):
            gone = self.notes.pop(id)
            self.erased += [state.text for _, state in gone.versions]
            for note in self.notes.values():
                note.successor = gone.successor if note.successor == id else note.successor
        return len(notes), len(turns)

    def listed(self, as_of=None, known_at=None, retired=False):
        now, found = known_at or self.clock.now, {}
        for id, note in self.notes.items():
            for state in [state for time, state in note.versions if time <= now][-1:]:
                if state.is_true(as_of) if as_of else retired or state.status_at(now) == "current":
                    found[id] = (note.project, replace(state, status=state.status_at(now)))
        return found


def state_of(note):
    return State(note.text, note.status, note.valid_from, note.valid_to, note.expires)


class Run:
    """Each public method is a step, done to both the store and the model."""

    def __init__(self, seed, machines):
        self.dice, self.machines, self.clock = random.Random(seed), machines, machines.clock
        self.real, self.model, self.began = machines.new(), Model(machines.clock), machines.clock.now
        self.exports, self.recorded = [], []

    def _words(self):
        return "".join(self.dice.choices("bcdfghjklmnpqrstvwxz", k=14))

    def _moment(self):
        """On the hour, where things begin and end, or between."""
        return self.began + HOUR / 2 * self.dice.randint(-4, int((self.clock.now - self.began) / HOUR) * 2)

    def _pick(self, *statuses):
        ids = [id for id, note in self.model.notes.items() if not statuses or note.state.status in statuses]
        return self.dice.choice(ids) if ids else None

    def remember(self):
        dice, text = self.dice, self._words()
        project, subject = dice.choice(PROJECTS), dice.choice([None, "host", "host", "database"])
        expires = self.clock.now + HOUR * dice.randint(1, 12) if dice.random() < 0.25 else None
        # The docs place a late value in an unbroken chain, and say nothing of others.
        chain = sorted(self.model.values(project, subject).items(), key=lambda pair: pair[1].state.start)
        following = [id for id, _ in chain[1:]] + [None]
        is_plain = all(
            note.successor == after and (after or note.state.status == "current")
            for (_, note), after in zip(chain, following, strict=False)
        )
        late = self._moment() - timedelta(seconds=dice.randint(1, 999))
        start = late if is_plain and dice.random() < 0.4 else self.clock.now
        turns = dice.sample(list(self.model.turns), min(dice.choice([0, 0, 1, 2]), len(self.model.turns)))
        evidence = [{"kind": "turn", "reference": id} for id in turns]
        note = self.real.remember(
            text=text, project=project, subject=subject, expires=expires, valid_from=start, evidence=evidence
        )
        self.model.add(note.id, State(text, "current", start, expires=expires), project, subject, turns)

    def repeat(self):
        if (id := self._pick("current")) and (note := self.model.notes[id]).state.is_true(self.clock.now):
            assert self.real.remember(text=note.state.text, project=note.project).id == id

    def replace_by_id(self):
        if id := self._pick("current", "superseded"):
            old, text = self.model.notes[id], self._words()
            if old.state.status == "superseded":
                with pytest.raises(ConflictError):
                    self.real.remember(text=text, supersedes=id)
            else:
                new = self.real.remember(text=text, supersedes=id)
                self.model.add(
                    new.id, State(text, "current", self.clock.now), old.project, old.subject, (), id
                )

    def link(self):
        id, by = self._pick("current"), self._pick("current", "superseded")
        if id and self.model.notes[id].project == self.model.notes[by].project:
            if self.model.leads_to(by, id):
                with pytest.raises(InputError, match="cycle"):
                    self.real.supersede(id=id, by=by)
            else:
                self.real.supersede(id=id, by=by)
                self.model.supersede(id, by)

    def edit(self):
        if id := self._pick():
            read, text = len(self.model.notes[id].versions), self._words()
            self.real.edit(id=id, version=read, text=text)
            self.model.write(id, text=text)
            with pytest.raises(ConflictError, match=text):
                self.real.edit(id=id, version=read, text=self._words())

    def archive(self):
        if id := self._pick():
            self.real.archive(id=id)
            self.model.archive(id)

    def restore(self):
        if id := self._pick():
            self.real.restore(id=id)
            self.model.restore(id)

    def _sync(self):
        report = vault.sync(self.real.transport, self.real.folder / "vault")
        assert (report.errors, report.conflicts) == ([], [])

    def use_the_vault(self):
        self._sync()
        folder, text, id = self.real.folder / "vault", self._words(), self._pick("current", "superseded")
        file = id and folder / self.real.show(id=id).note.path
        action = self.dice.choice(["edit", "edit", "delete", "add"]) if id else "add"
        if action == "edit":
            body = file.read_text(encoding="utf-8").rpartition(self.model.notes[id].state.text)
            file.write_text(
                body[0] + text + body[2], encoding="utf-8", newline=self.dice.choice(["\n", "\r\n"])
            )
            self.model.write(id, text=text)
        elif action == "delete":
            file.unlink()
            self.model.archive(id)
        else:
            (folder / "shared").mkdir(exist_ok=True)
            (folder / f"shared/{text}.md").write_text(f"{text}\n", encoding="utf-8")
        self._sync()
        if action == "add":
            self.model.add(
                self.real.show(id=f"shared/{text}.md").id, State(text, "current", self.clock.now), None
            )

    def record(self):
        project, text = self.dice.choice(PROJECTS), self._words()
        turn = {
            "id": str(len(self.recorded)),
            "session": f"{project}-{self.dice.randint(1, 2)}",
            "text": text,
        }
        self.recorded.append((turn | {"time": self.clock.now}, project))
        self.real.record(turns=[self.recorded[-1][0]], project=project)
        self.model.turns[self.real.show(id=turn["session"]).turns[-1].id] = turn | {"project": project}

    def record_again(self):
        for turn, project in self.recorded[-4:]:
            assert self.real.record(turns=[turn], project=project).added == 0

    def export(self):
        self.exports.append(self.real.exported(f"{len(self.exports)}.jsonl{self.dice.choice(['', '.gz'])}"))

    def import_an_old_export(self):
        if self.exports:
            self.real.import_export(path=self.dice.choice(self.exports))

    def move_to_a_new_machine(self):
        self.export()
        self.real = self.machines.new()
        self.real.import_export(path=self.exports[-1])

    def edit_on_two_machines(self):
        if id := self._pick():
            other = self.machines.new()
            other.takes(self.real)
            for machine in self.dice.sample([other, self.real], 2):
                self.clock.now += HOUR
                machine.edit(id=id, text=(text := self._words()))
                self.model.write(id, text=text)
            self.real.takes(other)

    def forget(self):
        notes, turns, scale = self.model.notes, self.model.turns, self.dice.random()
        project = self.dice.choice(PROJECTS[1:])
        its_notes = [id for id in notes if notes[id].project == project]
        if scale < 0.05:
            target, expected = {"everything": True}, self.model.forget(list(notes), list(turns))
        elif scale < 0.2 and its_notes:
            its_turns = [id for id in turns if turns[id]["project"] == project]
            target, expected = {"project": project}, self.model.forget(its_notes, its_turns)
        elif scale < 0.5 and turns:
            target = {"id": self.dice.choice(list(turns))}
            expected = self.model.forget(turns=[target["id"]])
        elif id := self._pick():
            target, expected = {"id": id}, self.model.forget([id])
        else:
            return
        erased = self.real.forget(**target)
        assert (erased.notes, erased.turns) == expected
        if "id" in target:
            with pytest.raises(NotFoundError):
                self.real.show(**target)
        vault.purge(self.real.transport, self.real.folder / "vault")

    def _compare(self):
        real, model, moment = self.real, self.model, self._moment
        questions = [{}, {"retired": True}, {"as_of": moment()}, {"known_at": moment()}]
        questions += [{"as_of": moment(), "known_at": moment()}, {"known_at": moment(), "retired": True}]
        for question in questions:
            found = {note.id: (note.project, state_of(note)) for note in real.notes(**question)}
            assert found == model.listed(**question), question
        successors = {note.id: note.superseded_by for note in real.notes(retired=True)}
        assert successors == {id: note.successor for id, note in model.notes.items()}
        if id := self._pick():
            assert [(one.time, state_of(one)) for one in real.history(id=id)] == model.notes[id].versions
        assert {turn.id for one in real.sessions() for turn in real.show(id=one.key).turns} == set(
            model.turns
        )
        on_disk = real.bytes()
        assert [text for text in model.erased if text[2:].encode() in on_disk] == []


WEIGHTS = {"remember": 8, "edit": 2, "use_the_vault": 3, "forget": 3, "record": 2, "restore": 2, "link": 3}
STEPS = [name for name in vars(Run) if name[0] != "_" for _ in range(WEIGHTS.get(name, 1))]


@pytest.mark.parametrize(
    ("backend", "seed"),
    [("sqlite", 0), pytest.param("sqlite", 1, marks=pytest.mark.thorough), ("postgres", 2), ("http", 3)],
    indirect=["backend"],
)
def test_the_store_agrees_with_the_model_on_both_clocks(backend, seed, tmp_path, empty_store):
    machines = Machines(tmp_path, backend, empty_store, step=timedelta(0))
    run = Run(seed, machines)
    for _ in range(80):
        machines.clock.now += HOUR
        step = run.dice.choice(STEPS)
        print(machines.clock.now, step)  # shown when the test fails
        getattr(run, step)()
        run._compare()
