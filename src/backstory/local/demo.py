"""Run the product on an invented history, in a store that is thrown away."""

import tempfile
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from backstory.local import demo_history as story
from backstory.model.notes import Note
from backstory.model.results import Brief, Hit, Recorded, Session
from backstory.model.scopes import Caller
from backstory.transport import Transport
from backstory.transport.in_process import InProcess


@dataclass(frozen=True)
class Demo:
    sessions: list[Session]
    project: str
    brief: Brief
    query: str
    hits: list[Hit]
    suggestions: dict[str, Brief]
    """What is recalled, by prompt."""


def run_demo() -> Demo:
    """Opens no connection: the embedding model is used only if it is already on this machine."""
    with (
        tempfile.TemporaryDirectory(prefix="backstory-demo-") as folder,
        closing(InProcess.open(Path(folder), Caller(), models="present")) as store,
    ):
        fill(store)
        prompts = (story.RECALLED_PROMPT, story.SILENT_PROMPT)
        return Demo(
            store.call("sessions", list[Session]),
            story.SHOP.name,
            store.call("brief", Brief, project=story.SHOP),
            story.QUERY,
            store.call("search", list[Hit], query=story.QUERY, project=story.SHOP, limit=1),
            {prompt: store.call("suggest", Brief, prompt=prompt, project=story.SHOP) for prompt in prompts},
        )


def fill(store: Transport) -> None:
    now = datetime.now(UTC)
    for visit in story.VISITS:
        store.call(
            "capture", Recorded, session=visit.session(), turns=visit.dated_turns(now), project=visit.place
        )
    store.call("remember", Note, text=story.RULE, kind="rule", project=story.SHOP)
    store.call("remember", Note, text=story.DECISION, kind="decision", project=story.SHOP)
    while store.call("embed", int):
        pass
