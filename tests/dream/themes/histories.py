"""Record a labelled history, and score the themes that were made of it."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import combinations
from pathlib import Path

from backstory.model.history import SessionSource, Turn
from backstory.model.results import Session
from backstory.model.themes import Theme
from backstory.operations.recording import Recorded

START = datetime(2025, 3, 1, 9, tzinfo=UTC)
CLIENTS = ("claude-code", "codex", "opencode")


@dataclass
class Sitting:
    id: str
    project: str
    time: datetime
    branch: str
    labels: set = field(default_factory=set)
    turns: list = field(default_factory=list)

    def say(self, form, text, **more):
        at = len(self.turns)
        speaker = "user" if form == "prompt" else "assistant"
        time = self.time + timedelta(minutes=at)
        self.turns.append(Turn(f"{self.id}-{at}", form, speaker, text, time, branch=self.branch, **more))


def parsed(text, prefix="h"):
    sittings = []
    for number, line in enumerate(line for line in text.strip().splitlines() if line[0] != "#"):
        label, project, day, branch, files, prompt, reply, *commit = line.strip().split("|")
        if label[0] != "+":
            time = START + timedelta(days=int(day), minutes=7 * number)
            sittings.append(Sitting(f"{prefix}{number}", project, time, branch))
        sitting = sittings[-1]
        sitting.branch = branch
        sitting.labels |= {label.lstrip("+")} - {"-"}
        sitting.say("prompt", prompt)
        if files:
            sitting.say("edit", "", files=tuple(files.split()))
        if commit:
            sitting.say("command", f'git commit -m "{commit[0]}"', exit_code=0)
        sitting.say("reply", reply)
    return sorted(sittings, key=lambda sitting: sitting.time)


def history(name):
    return parsed((Path(__file__).parent / f"{name}.txt").read_text(encoding="utf-8"))


def record(transport, sittings, *, text_alone=False):
    for one in sittings:
        if one.branch and not text_alone:
            source = SessionSource(CLIENTS[one.time.day % 3], one.id)
            transport.call("capture", Recorded, session=source, turns=one.turns, project=one.project)
        else:
            said = [
                {"session": one.id, "time": turn.time.isoformat(), "speaker": turn.speaker, "text": turn.text}
                for turn in one.turns
                if turn.form in ("prompt", "reply")
            ]
            transport.call("record", Recorded, turns=said, project=one.project)


def keys(transport):
    return {session.id: session.key for session in transport.call("sessions", list[Session], limit=1000)}


def themes(transport):
    return transport.call("themes", list[Theme])


def pairwise_f1(transport, sittings):
    key = keys(transport)
    true = {frozenset((key[a.id], key[b.id])) for a, b in combinations(sittings, 2) if a.labels & b.labels}
    found = {frozenset(pair) for theme in themes(transport) for pair in combinations(theme.sessions, 2)}
    return 2 * len(true & found) / (len(true) + len(found))
