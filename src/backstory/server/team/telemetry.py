"""Metrics and the log. Neither takes anything that a client wrote, not even a path or a method."""

import json
import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from http import HTTPMethod

import prometheus_client as prometheus
from starlette.responses import Response
from starlette.types import Scope

from backstory.server.team.faults import log

QUIET_SECONDS = 1
_PROBES = ("/health", "/metrics")

_request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class Telemetry:
    def __init__(self) -> None:
        self._last_served = -float(QUIET_SECONDS)
        self._registry = registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=registry)
        self._requests = prometheus.Counter(
            "backstory_requests", "Requests that were answered.", ["route", "status"], registry=registry
        )
        self._seconds = prometheus.Histogram(
            "backstory_request_seconds", "How long they took.", ["route"], registry=registry
        )
        self._in_flight = prometheus.Gauge(
            "backstory_requests_in_flight", "Requests and streams that are open.", registry=registry
        )
        self.tool_calls = prometheus.Counter(
            "backstory_tool_calls", "Calls of MCP tools.", ["tool", "outcome"], registry=registry
        )
        self.jobs = prometheus.Counter(
            "backstory_jobs", "Background jobs that this replica ran.", ["job", "outcome"], registry=registry
        )

    @contextmanager
    def in_flight(self, id: str) -> Iterator[None]:
        token = _request_id.set(id)
        try:
            with self._in_flight.track_inprogress():
                yield
        finally:
            _request_id.reset(token)

    def is_quiet(self) -> bool:
        return time.monotonic() - self._last_served > QUIET_SECONDS

    def served(self, scope: Scope, status: int, seconds: float) -> None:
        route, grant = getattr(scope.get("route"), "path", None) or "none", scope["state"].get("grant")
        if route not in _PROBES:
            self._last_served = time.monotonic()
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
        fields = {"method": method, "route": route, "status": status, "ms": round(seconds * 1000, 1)}
        level = logging.DEBUG if (route, status) == ("/health", 200) else logging.INFO
        log.log(level, "request", extra={"fields": fields | {"key_id": grant and grant.id}})

    def metrics(self) -> Response:
        return Response(prometheus.generate_latest(self._registry), media_type=prometheus.CONTENT_TYPE_LATEST)


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        at = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": at, "level": record.levelname.lower()}
        if record.name == log.name:
            line |= {"event": record.msg, **getattr(record, "fields", {})}
        else:
            # Another's message may quote a request, so only its place is given.
            line |= {"event": "library", "where": f"{record.name}, line {record.lineno}"}
            if record.exc_info and record.exc_info[0]:
                line["cause"] = record.exc_info[0].__name__
        if id := _request_id.get():
            line["request_id"] = id
        return json.dumps(line)


def log_as_json() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for name in ("backstory", "huggingface_hub"):
        logging.getLogger(name).handlers.clear()
    log.setLevel(logging.INFO)
