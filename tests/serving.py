"""A real team server on loopback, in a thread of the test's own process."""

import threading
import time
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from functools import cache

import httpx2

from backstory.model.access import Grant
from backstory.model.locations import PRIVATE
from backstory.model.scopes import Caller
from backstory.server.ports import http_server, listen, url_of
from backstory.server.team.app import build_app
from backstory.server.team.team import Team
from backstory.server.team.telemetry import Telemetry
from backstory.settings import load_settings
from backstory.store.keys import add_key, new_key_id
from backstory.transport.over_http import OverHttp


class Served:
    def __init__(self, team, url, held):
        self.team, self.url, self._held = team, url, held
        self._key_of = cache(lambda owner: self.key(owner, admin=True))

    def key(self, owner="alice", *, name=None, stores=(PRIVATE,), **rights):
        """Make a key. `rights` are role, any_role, read_only, admin and expires."""
        id = new_key_id()
        with self.team.home.write() as connection:
            return add_key(connection, Grant(id, name or id, owner, stores, **rights), datetime.now(UTC))

    def with_key(self, key, caller=None, **options):
        return self._held.enter_context(closing(OverHttp(self.url, key, caller or Caller(), **options)))

    def transport(self, caller=None):
        """Reach the store as this caller would in its own process, by an admin key of its owner's."""
        caller = caller or Caller()
        return self.with_key(self._key_of(caller.owner), caller)

    def http(self, key=None):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        client = httpx2.Client(base_url=self.url, headers=headers, trust_env=False, verify=False, timeout=60)
        return self._held.enter_context(client)


@contextmanager
def serving(context):
    """Serve the store of an operations' `Context`, with its clock and its models, and leave it open."""
    server = context.settings.server.model_copy(update={"requests_per_minute": 0})
    settings = context.settings.model_copy(update={"server": server})
    team = Team(
        settings, {PRIVATE: context.store}.__getitem__, context.searcher.models, lambda: context.clock()
    )
    with serving_team(team) as served:
        yield served


@contextmanager
def serving_folder(folder, *, database=None, models="present", **limits):
    """Serve a data folder as `backstory serve` does, but for its chores. Two of these are two replicas."""
    settings = load_settings(folder)
    changed = {"server": settings.server.model_copy(update=limits), "database": database or settings.database}
    with (
        closing(Team.open(folder, settings.model_copy(update=changed), models)) as team,
        serving_team(team) as served,
    ):
        yield served


@contextmanager
def serving_team(team):
    with serving_app(build_app(team, Telemetry())) as url, ExitStack() as held:
        yield Served(team, url, held)


@contextmanager
def serving_app(app):
    server = http_server(app)
    with listen("127.0.0.1", 0) as link:
        thread = threading.Thread(target=server.run, args=[[link]], daemon=True)
        thread.start()
        while not server.started:
            assert thread.is_alive()
            time.sleep(0.002)
        try:
            yield url_of(link)
        finally:
            server.should_exit = True
            thread.join()
