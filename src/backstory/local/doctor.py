"""Try each link from a client to the store, and name the cure for each that fails."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from backstory.clients.base import Machine
from backstory.clients.launcher import Launcher
from backstory.clients.wiring import Client, Finding
from backstory.failures import log_files
from backstory.home import data_folder
from backstory.local import wiring_check
from backstory.local.hooks import recent_failures
from backstory.local.probes import Wired, probe, read_wiring
from backstory.local.resident import connect, resident_info, start_resident, stop_resident
from backstory.local.scope_check import check_other_stores, check_spec
from backstory.local.setup import installed_clients
from backstory.local.store_check import (
    cause_of,
    check_model,
    check_redaction,
    check_store,
    damaged,
    own_check,
)
from backstory.local.transcripts import Transcript
from backstory.model.checks import Check, State
from backstory.model.dreams import DreamStatus
from backstory.model.errors import BackstoryError, InputError, StoreError
from backstory.model.progress import Progress
from backstory.model.results import Session
from backstory.model.scopes import Caller
from backstory.routing.router import Router
from backstory.settings import FILE_NAME, load_settings
from backstory.store.sqlite_errors import is_damage
from backstory.transport import Transport

VITAL = ("store", "writing", "redaction")
"""Nothing is dreamed unattended while one of these checks fails."""
RECENT = timedelta(days=1)
# A running session's file is always a little ahead of the store.
CAPTURE_LAG = timedelta(hours=1)


def examine(machine: Machine) -> Iterator[Check]:
    """Yield Backstory's own checks, then each client's."""
    folder = Path(data_folder())
    try:
        load_settings(folder)
        found = f"{folder / FILE_NAME} is valid." if (folder / FILE_NAME).exists() else "The defaults apply."
        yield own_check("settings", "ok", found)
        store = Router.open(folder, Caller(), models="present", patience=5)
    except InputError as error:
        yield own_check(
            "settings", "broken", str(error), "No hook works until then. Run `backstory doctor` again after."
        )
    except StoreError as error:
        cure = (
            damaged(folder)
            if is_damage(cause_of(error))
            else "Check the folder's permissions, its free space, and Backstory's version."
        )
        yield own_check("store", "broken", str(error).removesuffix(" Run `backstory doctor`."), cure)
    else:
        with closing(store):
            own = list(check_store(store.stores.private))
            yield from own
            if own[0].state == "ok":
                yield from check_other_stores(store.stores)
                yield check_model(store.stores.models)
                yield _pause(store)
                yield _dreams(store)
                yield _resident()
                yield from _rest(machine, store)
                return
    yield from _rest(machine, None)


def faults(machine: Machine, store: Router) -> list[Check]:
    """What is broken, by the checks that start no program, for a run that nobody watches."""
    checks = [*check_store(store.stores.context(store.name, store.caller).store), check_redaction()]
    checks.append(check_model(store.stores.models))
    findings = wiring_check.check(machine)
    # A client that was never set up is the person's choice.
    wired = {one.client for one in findings if one.subject == "program"}
    checks += [_as_check(one) for one in findings if one.client in wired]
    return [check for check in checks if check.state == "broken"]


def _as_check(finding: Finding) -> Check:
    # An approval that the person has yet to give is a step to take, and no fault.
    fault: State = "warning" if finding.subject == "approval" else "broken"
    return Check(
        finding.client, finding.subject, "ok" if finding.ok else fault, finding.message, finding.cure
    )


def _dreams(store: Transport) -> Check:
    status = store.call("dream_status", DreamStatus)
    if status.notice:
        return own_check("dreams", "warning", status.notice, "When that is put right, run `backstory dream`.")
    if status.check_up and status.check_up.faults:
        message = (
            f"The unattended run {age(status.check_up.time)} failed in: {', '.join(status.check_up.faults)}."
        )
        return own_check(
            "dreams", "warning", message, "`backstory dream --unattended` tries again, and says why."
        )
    return own_check(
        "dreams", "ok", f"The last was {age(status.last.started)}." if status.last else "None yet."
    )


def _rest(machine: Machine, store: Transport | None) -> Iterator[Check]:
    yield from check_spec()
    yield check_redaction()
    yield _failures()
    clients = installed_clients(machine)
    if not clients:
        yield own_check(
            "clients", "warning", "No coding client was found.", "Install one, then run `backstory setup`."
        )
    wiring = {}
    for client in clients:
        with suppress(InputError):  # the wiring check names the file
            wiring[client.name] = read_wiring(machine, client)
    findings = wiring_check.check(machine)
    gone = {finding.client for finding in findings if finding.subject == "program" and not finding.ok}
    runnable = {
        name: its
        for name, its in wiring.items()
        if (its.hook_program or its.server_program) and name not in gone
    }
    probed = probe(runnable, {one.name: one.hooks for one in clients if one.hooks}) if runnable else []
    for client in clients:
        yield from (_as_check(finding) for finding in findings if finding.client == client.name)
        yield from _same_store(client, wiring.get(client.name, Wired()))
        yield from (check for check in probed if check.part == client.name)
        if store and client.reader:
            yield from _capture(machine, client, store)


def _pause(store: Transport) -> Check:
    if store.call("paused", bool):
        return own_check(
            "capture", "warning", "Capture is paused, and hooks say nothing.", "Run `backstory unpause`."
        )
    return own_check("capture", "ok", "Capture is on.")


def _resident() -> Check:
    running = resident_info()
    cure = "Run `backstory stop` and try again. Until it works, hooks are slower and search by words only."
    if not (info := running or start_resident()):
        why = next((failure.why for failure in recent_failures(1) if failure.client == "resident"), "")
        return own_check("resident", "broken", f"The resident does not answer. {why}".strip(), cure)
    try:
        with closing(connect(Caller(), models="none")) as transport:
            transport.call("paused", bool)
    except BackstoryError as error:
        return own_check("resident", "broken", f"The resident cannot read the store. {error}", cure)
    finally:
        if not running:
            stop_resident()
    return own_check(
        "resident", "ok", f"It answers, as process {info.pid}." if running else "It starts and answers."
    )


def _failures() -> Check:
    recent = [one for one in recent_failures(1000) if datetime.now(UTC) - one.time < RECENT]
    if not recent:
        return own_check("failures", "ok", "No hook has failed in the last day.")
    kinds = Counter(f"{one.client}: {one.why}" for one in recent)
    lines = [f"{times} × {what}" for what, times in kinds.most_common(3)]
    message = "\n".join([f"{len(recent)} in the last day, the latest {age(recent[0].time)}.", *lines])
    return own_check(
        "failures", "warning", message, f"What a hook missed is captured later. All are in {log_files()[1]}."
    )


def _same_store(client: Client, wired: Wired) -> Iterator[Check]:
    if wired.server_program and wired.store != Launcher.current().home:
        if wired.store and os.path.realpath(wired.store) == os.path.realpath(data_folder()):
            return
        message = (
            f"It is wired to {wired.store or 'the default store'}, and this command uses {data_folder()}."
        )
        yield Check(
            client.name, "store", "warning", message, "Set BACKSTORY_HOME to match, or run `backstory setup`."
        )


def _capture(machine: Machine, client: Client, store: Transport) -> Iterator[Check]:
    assert client.reader
    saved = {progress.key: progress for progress in store.call("progress", list[Progress])}
    transcripts = [Transcript(path, client.name) for path in client.reader.find(machine)]
    read = [saved[one.key] for one in transcripts if one.key in saved]
    behind = [one for one in transcripts if one.key not in saved or saved[one.key].stamp != one.stamp()]
    latest = store.call("sessions", list[Session], client=client.name, limit=1)
    newest = (
        f"the latest captured turn is from {age(latest[0].ended)}" if latest else "no session is captured"
    )
    message = f"{len(transcripts) - len(behind)} of {len(transcripts)} transcripts are caught up; {newest}."
    check = Check(
        client.name, "history", "ok", message if transcripts or latest else "It has no transcript yet."
    )
    if any(_is_settled(one.path) for one in behind):
        check = replace(
            check, state="warning", cure="Run `backstory ingest`, which names any file that it cannot read."
        )
    yield check
    if skipped := sum((Counter(progress.skipped) for progress in read), Counter[str]()):
        reasons = ", ".join(f"{reason} ({times})" for reason, times in skipped.most_common(5))
        cure = "The rest was kept. If this grows, upgrade Backstory: the client's format may have changed."
        yield Check(client.name, "skipped", "warning", f"Records that could not be read: {reasons}.", cure)


def _is_settled(path: Path) -> bool:
    try:
        return datetime.now(UTC) - datetime.fromtimestamp(path.stat().st_mtime, UTC) > CAPTURE_LAG
    except OSError:
        return False


def age(time: datetime) -> str:
    seconds = (datetime.now(UTC) - time).total_seconds()
    for unit, length in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if (number := int(seconds // length)) > 0:
            return f"{number} {unit}{'s' * (number > 1)} ago"
    return "moments ago"
