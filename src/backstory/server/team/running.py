"""Listen, serve, and leave cleanly."""

import errno
import signal
import socket
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from backstory.model.errors import InputError
from backstory.server.team.app import build_app
from backstory.server.team.chores import Chores
from backstory.server.team.faults import log
from backstory.server.team.team import Team
from backstory.server.team.telemetry import Telemetry, log_as_json
from backstory.settings import Settings
from backstory.version import __version__

GRACE_SECONDS = 8
# Longer than a proxy or a client keeps an idle connection, so that neither writes to a closing one.
_KEEP_ALIVE_SECONDS = 75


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


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        link = socket.create_server((host.strip("[]"), port), family=family, backlog=2048)
    except (OSError, UnicodeError, TypeError) as error:
        if isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
            raise InputError(
                f"Port {port} is in use. Stop what has it, or choose another with --port."
            ) from None
        raise InputError(f"The server cannot listen on {host!r}, port {port}: {error}.") from None
    # Connections inherit it. Without it a reply's body waits 40 ms behind its headers.
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return link


def url_of(link: socket.socket) -> str:
    host, port, *_ = link.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def http_server(app: ASGIApp) -> uvicorn.Server:
    return uvicorn.Server(
        uvicorn.Config(
            app,
            interface="asgi3",
            loop="asyncio",
            ws="none",
            lifespan="on",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
    )
