"""The web app under /ui. A browser's cookie holds its key, so a replica keeps nothing of a sign-in."""

import threading
from pathlib import Path

from starlette.routing import Route

from backstory.model.access import Grant
from backstory.model.errors import AccessError
from backstory.operations.uploads import write_download
from backstory.server.team.calls import Calls
from backstory.server.team.faults import told
from backstory.server.team.limits import Rates
from backstory.server.team.offers import EXPORT
from backstory.server.team.rights import seat_for
from backstory.server.team.team import UNKNOWN_KEY, Team
from backstory.web.app import web_routes
from backstory.web.keyring import Keyring
from backstory.web.visitors import Visitor


def team_web_routes(team: Team) -> list[Route]:
    """They ask for a key themselves, so they are open routes to the gate, which checks Host and Origin."""
    return web_routes(_TeamDoor(team))


class _TeamDoor:
    cookie, takes_keys = "backstory_key", True

    def __init__(self, team: Team) -> None:
        self._team = team
        self._rates, self._counting = Rates(team.settings.server.requests_per_minute), threading.Lock()

    def admit(self, secret: str) -> str:
        self._identify(secret)
        return secret

    def visitor(self, held: str, store: str | None) -> Visitor:
        grant = self._identify(held)

        def calls_to(store: str) -> Calls:
            return Calls(self._team, seat_for(grant, {"store": store}))

        def export(file: Path) -> None:
            with calls.admitted("export", EXPORT) as context:
                write_download(context, file)

        calls = calls_to(store if store and store in grant.stores else grant.stores[0])
        manages_keys = grant.admin and not grant.read_only
        return Visitor(
            calls,
            calls.seat.store,
            grant.stores,
            calls_to,
            export,
            keys=Keyring(self._team.home, grant.stores, grant) if manages_keys else None,
            grant=grant,
            read_only=grant.read_only,
        )

    def _identify(self, key: str) -> Grant:
        """No OAuth token will do: here it could make a key that outlives it."""
        try:
            grant = self._team.grant_of_key(key)
        except AccessError:
            raise
        except Exception as error:
            raise told(error) from None
        if grant is None:
            raise AccessError(UNKNOWN_KEY)
        if grant.role:
            raise AccessError("This key has a role, so it is an agent's. Sign in with a person's key.")
        with self._counting:
            self._rates.take(grant.id)
        return grant
