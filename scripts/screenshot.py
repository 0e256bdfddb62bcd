"""Make docs/web.png: a session of the demo's history, with the brief that it was given. Needs chromium."""

import shutil
import sys
import tempfile
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

from playwright.sync_api import sync_playwright

from backstory.local import demo_history as story
from backstory.model.scopes import Caller
from backstory.operations import perform
from backstory.routing.router import Router
from backstory.server.own_site import own_site
from backstory.web.own_door import OwnDoor

PICTURE = Path(__file__).parents[1] / "docs/web.png"


def replay(store: Router) -> None:
    """Live the history through, so that each session gets the brief that it would have had."""
    now, context = datetime.now(UTC), store.stores.context(store.name, store.caller)

    def call(operation: str, at: datetime, **arguments: object) -> object:
        context.clock = lambda: at
        return perform(operation, context, arguments)

    for kind, text in (("rule", story.RULE), ("decision", story.DECISION)):
        call("remember", now - timedelta(days=25), text=text, kind=kind, project=story.SHOP)
    for visit in story.VISITS:
        session, before = visit.session(), now - timedelta(hours=visit.hours_ago, seconds=1)
        brief = call("brief", before, project=visit.place)
        call(
            "mark_injected",
            before,
            client=session.client,
            session=session.source_id,
            moment="start",
            brief=brief,
        )
        call("capture", before, session=session, turns=visit.dated_turns(now), project=visit.place)


def photograph(door: OwnDoor) -> None:
    program = shutil.which("chromium") or shutil.which("chromium-browser") or sys.exit("Install chromium.")
    with sync_playwright() as playwright, closing(playwright.chromium.launch(executable_path=program)) as it:
        page = it.new_page(viewport={"width": 1240, "height": 1190}, device_scale_factor=1.25)
        page.goto(door.link())
        page.goto(f"http://{door.hosts[0]}/ui/go/{story.VISITS[-2].session().source_id}")
        page.screenshot(path=PICTURE)


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Router.open(Path(folder), Caller(), models="present")) as store,
        own_site(store) as door,
    ):
        replay(store)
        photograph(door)
    print(PICTURE)


if __name__ == "__main__":
    main()
