"""Listen, serve, and leave cleanly."""

import signal
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from backstory.server.ports import http_server, listen, url_of
from backstory.server.team.app import build_app
from backstory.server.team.chores import Chores
from backstory.server.team.faults import log
from backstory.server.team.team import Team
from backstory.server.team.telemetry import Telemetry, log_as_json
from backstory.settings import Settings
from backstory.version import __version__


def serve(folder: Path, settings: Settings, announce: Callable[[Team, str], None]) -> None:
    """Serve until SIGTERM or SIGINT, and then let the requests that have begun finish."""
    with (
        listen(settings.server.host, settings.server.port) as link,
        closing(Team.open(folder, settings)) as team,
    ):
        announce(team, url_of(link))
        log_as_json()
        telemetry = Telemetry()
        server, chores = http_server(build_app(team, telemetry)), Chores(team, telemetry)
        # Uvicorn shuts down on a signal and then raises it again, which must not cut the rest short.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: setattr(server, "should_exit", True))
        log.info("listening", extra={"fields": {"url": url_of(link), "version": __version__}})
        chores.start()
        server.run([link])
        chores.stop()
    log.info("stopped")
