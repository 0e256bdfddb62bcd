"""Serve HTTP on a port, for a team's server and for the web app alone."""

import errno
import socket

import uvicorn
from starlette.types import ASGIApp

from backstory.model.errors import InputError

GRACE_SECONDS = 8
# Longer than a proxy or a client keeps an idle connection, so that neither writes to a closing one.
_KEEP_ALIVE_SECONDS = 75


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
