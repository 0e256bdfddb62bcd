"""A hook's payload in our terms, and which of several hooks for one event may speak."""

import hashlib
import json
import os
import time
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from backstory.clients.base import HookCall, Hooks, Machine
from backstory.clients.registry import CLIENTS
from backstory.home import data_folder
from backstory.local.relay import Relay
from backstory.model.errors import InputError
from backstory.model.scopes import Caller

ECHO_SECONDS = 5


@dataclass(frozen=True, slots=True)
class Event:
    client: str
    hooks: Hooks
    call: HookCall
    caller: Caller
    machine: Machine
    relay: Relay


def may_brief(event: Event) -> bool:
    return event.call.moment == "start" or (
        event.call.moment == "prompt" and event.hooks.briefs_at_first_prompt
    )


def read_event(relay: Relay) -> Event | None:
    """Return None for an event that we have no use for."""
    client = CLIENTS.get(relay.client)
    if client is None or client.hooks is None:
        known = ", ".join(name for name, client in CLIENTS.items() if client.hooks)
        raise InputError(f"The hook was run for a client that it does not know. Name one of {known}.")
    try:
        payload = json.loads(relay.payload.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        payload = None
    if not isinstance(payload, dict):
        raise InputError(f"The hook's input ({len(relay.payload):,} bytes) is not a JSON object.")
    if (call := client.hooks.parse(payload)) is None:
        return None
    home = relay.env.get("USERPROFILE" if os.name == "nt" else "HOME") or Path.home()
    caller = Caller(agent=relay.env.get("BACKSTORY_AGENT") or None, folder=call.folder)
    return Event(client.name, client.hooks, call, caller, Machine(Path(home), relay.env), relay)


def first_to_speak(relay: Relay) -> bool:
    """Claim an event's injection. The claims are in a file, since one hook may be answering on its own.

    Payloads name no event, and one may rightly come twice. So an equal payload is the same event only if its
    hook was already running when the first spoke, or is wired in another way and follows closely.
    """
    plugins = [folder for name, folder in relay.env.items() if name.endswith("_PLUGIN_ROOT")]
    event, wiring = _digest(relay.payload.strip()), _digest(ascii([relay.program, plugins]).encode())
    try:
        with FileLock(Path(data_folder(), "hooks.lock"), timeout=0.5, mode=0o600, poll_interval=0.002):
            return _claim(event, wiring, relay.began)
    except OSError:
        return True  # on a full disk, twice is better than never


def _claim(event: str, wiring: str, began: float) -> bool:
    path, now = Path(data_folder(), "hooks.claims"), time.time()
    path.touch(mode=0o600)
    try:
        claims = [claim for claim in json.loads(path.read_bytes()) if 0 <= now - claim[2] < ECHO_SECONDS]
    except ValueError:
        claims = []
    if any(of == event and (began <= at or by != wiring) for of, by, at in claims):
        return False
    path.write_text(json.dumps([*claims, (event, wiring, now)]), encoding="utf-8")
    return True


def _digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=8).hexdigest()
