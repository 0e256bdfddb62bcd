"""Wiring Backstory into a machine's clients, and taking it out again.

Plan with `plan_setup` or `plan_undo`, show the plan, then `apply` it.
"""

import difflib
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from backstory.clients.base import Machine
from backstory.clients.launcher import ANY_LAUNCHER, Launcher
from backstory.clients.registry import CLIENTS
from backstory.clients.wiring import Client, Config, Plugin
from backstory.local.configs import files, parts
from backstory.local.configs.files import Receipt
from backstory.model.errors import InputError


@dataclass(frozen=True)
class Change:
    client: str
    path: Path
    diff: str
    """Unified, of our own entries alone, so it is safe to show."""
    before: str | None = field(repr=False)
    after: str | None = field(repr=False)
    """None where the file goes."""


@dataclass(frozen=True)
class Refusal:
    client: str
    message: str


@dataclass(frozen=True)
class _Edit:
    """What one file should hold, given what it holds."""

    text: str | None
    receipt: Receipt | None


@dataclass(frozen=True)
class Plan:
    clients: list[str]
    """Those that the plan covers, whether or not they need a change."""
    changes: list[Change]
    refusals: list[Refusal]
    """Clients whose files are all left alone."""
    machine: Machine = field(repr=False)
    launcher: Launcher = field(repr=False)
    undoes: bool = False


def installed_clients(machine: Machine) -> list[Client]:
    return [client for client in CLIENTS.values() if client.installed(machine)]


def plan_setup(machine: Machine, launcher: Launcher | None = None) -> Plan:
    return _planned(Plan([], [], [], machine, launcher or Launcher.current()))


def plan_undo(machine: Machine) -> Plan:
    return _planned(Plan([], [], [], machine, ANY_LAUNCHER, undoes=True))


def apply(plan: Plan) -> list[Refusal]:
    """Carry out a plan, and return the clients for which that failed, besides the plan's own refusals."""
    refusals = []
    for name in dict.fromkeys(change.client for change in plan.changes):
        try:
            # Worked out again, because a running client may have written while the person read the plan.
            _write_all(_steps(plan, CLIENTS[name]))
        except InputError as error:
            refusals.append(_refusal(CLIENTS[name], error))
    return refusals


def _planned(plan: Plan) -> Plan:
    for client in installed_clients(plan.machine):
        try:
            plan.changes.extend([change for change, _ in _steps(plan, client)])
            plan.clients.append(client.name)
        except InputError as error:
            plan.refusals.append(_refusal(client, error))
    return plan


def _refusal(client: Client, error: InputError) -> Refusal:
    cause = str(error).removesuffix(".")
    return Refusal(client.name, f"{cause}. No file of {client.title} was changed. Fix this and try again.")


def _steps(plan: Plan, client: Client) -> list[tuple[Change, Receipt | None]]:
    steps = []
    for file in client.files(plan.machine, plan.launcher):
        wanted = not plan.undoes and (isinstance(file, Plugin) or file.wanted)
        try:
            before = files.read(file.path)
            edit = _wired(file, before) if wanted else _Edit(_unwired(file, before), None)
            if edit.text == before:
                continue
            if not files.is_writable(file.path):
                raise InputError("It is read-only")
            change = Change(client.name, file.path, _diff(file, before, edit.text), before, edit.text)
        except InputError as error:
            raise InputError(f"{file.path}: {error}") from error
        steps.append((change, edit.receipt))
    return steps


def _wired(file: Config | Plugin, text: str | None) -> _Edit:
    original = _unwired(file, text)
    if isinstance(file, Plugin):
        if original is not None:
            raise InputError("It is a plugin that setup did not write")
        after, containers = file.text, []
    else:
        after = files.edited(text, lambda body: parts.with_parts(file, body))
        containers = parts.containers(file, files.body(original))
    earlier = files.load_receipt(file.path)
    folders = [str(parent) for parent in file.path.parents if not parent.exists()]
    folders = folders or (earlier.folders if earlier else [])
    return _Edit(after, Receipt(original, files.fingerprint(after), containers, folders))


def _unwired(file: Config | Plugin, text: str | None) -> str | None:
    if text is None:
        return None
    if isinstance(file, Plugin):
        return None if file.program(text) else text
    receipt = files.load_receipt(file.path)
    if receipt and receipt.written == files.fingerprint(text):
        return receipt.original
    keep = receipt.containers if receipt else []
    rest = files.edited(text, lambda body: parts.without_parts(file, body, keep))
    we_made_it = receipt is not None and receipt.original is None
    return None if we_made_it and rest != text and parts.is_bare(file, files.body(rest)) else rest


def _diff(file: Config | Plugin, before: str | None, after: str | None) -> str:
    def shown(text: str | None) -> list[str]:
        if isinstance(file, Config):
            return parts.excerpt(file, files.body(text)).splitlines(keepends=True)
        if text is None:
            return []
        return [f"plugin: {len(text.splitlines())} lines that run {file.program(text)}\n"]

    old, new = (str(file.path) if text is not None else "/dev/null" for text in (before, after))
    return "".join(difflib.unified_diff(shown(before), shown(after), old, new, n=0))


def _write_all(steps: list[tuple[Change, Receipt | None]]) -> None:
    """Change all of a client's files, or none."""
    done: list[tuple[Change, Receipt | None]] = []
    try:
        for change, receipt in steps:
            earlier = files.load_receipt(change.path)
            if change.before is not None:
                files.back_up(change.path, change.before)
            _replace(change.path, change.after)
            done.append((change, earlier))
            files.save_receipt(change.path, receipt)
    except OSError as error:
        for written, earlier in done:
            _replace(written.path, written.before)
            with suppress(OSError):
                files.save_receipt(written.path, earlier)
        raise InputError(f"{error.filename or change.path}: {error.strerror}") from error
    made = {Path(name) for step, was in done if was and step.after is None for name in was.folders}
    for folder in sorted(made, reverse=True):
        with suppress(OSError):  # it holds someone else's files by now
            folder.rmdir()


def _replace(path: Path, text: str | None) -> None:
    if text is None:
        path.resolve().unlink()
    else:
        files.write(path, text)
