"""From a person's choices to all that a client's start takes. Nothing is written or run here."""

import os
import secrets
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from backstory.clients.base import Machine
from backstory.clients.launchable import LAUNCHABLE
from backstory.clients.launching import QUIET_VARIABLE, ROLE_VARIABLE, Start
from backstory.clients.registry import title_of
from backstory.home import expanded
from backstory.local import wiring_check
from backstory.local.launching.choices import BRIEF, Choices, checked, installed, program_of
from backstory.local.resident import connect
from backstory.model.errors import InputError, NotFoundError
from backstory.model.handing import opening
from backstory.model.results import Brief, Session
from backstory.model.scopes import Caller
from backstory.model.spec import ReadSpec, Spec
from backstory.routing.spec import spec_at

Action = Literal["start", "resume", "hand-off"]

# Linux takes 128 KB in one argument, and Windows 32,767 characters in all.
ARGUMENT_BYTES, WINDOWS_ARGUMENT_BYTES = 100_000, 30_000
_FILE_TOKENS = 10_000
_CMD_SYNTAX = frozenset('&|<>^%!"\r\n')


@dataclass(frozen=True, slots=True)
class Launch:
    action: Action
    choices: Choices
    session: str | None
    arguments: list[str]
    """The program comes first."""
    folder: Path
    variables: Mapping[str, str | None]
    """Changes to this process's own. None takes a variable away."""
    files: Mapping[Path, str]
    """They exist only while the client runs."""
    scratch: Path


def folder_at(given: str | None) -> Path | None:
    """None unless it is a folder of this machine."""
    path = Path(given or "")
    return path if path.is_absolute() and os.path.isdir(path) else None  # noqa: PTH112 - pathlib may raise


def chosen_folder(given: str) -> Path:
    if folder := folder_at(os.path.abspath(expanded(given))):  # noqa: PTH100
        return folder
    raise NotFoundError(f"There is no folder {given}. Choose another.")


def hindrance(session: Session, client: str, folder: Path, machine: Machine) -> str | None:
    """Why a client cannot resume a session from its own transcript, if it cannot."""
    launching, title = LAUNCHABLE[client], title_of(client)
    if client != session.client:
        return f"It is a session of {title_of(session.client)}."
    if not launching.has_session(machine, session.id):
        return f"{title} has no transcript of it here."
    began = folder_at(session.folder)
    if session.folder and not launching.resumes_anywhere and not (began and began.samefile(folder)):
        return f"{title} resumes a session only in its own folder."
    return None


def plan(
    choices: Choices,
    folder: Path,
    machine: Machine,
    caller: Caller,
    *,
    session: Session | None = None,
    hand_off: bool = False,
    prompt: str = "",
    more: Sequence[str] = (),
) -> Launch:
    """`caller` says which store holds the session and the notes. `more` goes to the client as it is."""
    choices = checked(choices)
    launching, program = LAUNCHABLE[choices.client], _program(choices.client, machine)
    action: Action = "start"
    if session:
        action = "hand-off" if hand_off or hindrance(session, choices.client, folder, machine) else "resume"
    handed = session if action == "hand-off" else None
    text, context = _text(choices, handed, folder, replace(caller, agent=choices.role or None))
    start = Start(
        machine,
        folder,
        scratch=Path(tempfile.gettempdir(), f"backstory-{secrets.token_hex(8)}"),
        session=session.id if session and not handed else "",
        model=choices.model,
        effort=choices.effort,
        role=choices.role,
        text=text,
        prompt=opening(handed.key, prompt) if handed else prompt,
        flags=(*(launching.modes[choices.mode].flags if choices.mode else ()), *more),
    )
    made = launching.invocation(start)
    arguments = [program, *made.arguments]
    _check_arguments(arguments, machine)
    ours = {ROLE_VARIABLE: choices.role or None, QUIET_VARIABLE: None if BRIEF in context else "1"}
    variables = {
        name: new for name, new in {**made.variables, **ours}.items() if new != machine.env.get(name)
    }
    chosen = replace(choices, context=context)
    key = session.key if session else None
    return Launch(action, chosen, key, arguments, folder, variables, made.files, start.scratch)


def unbriefed(launch: Launch, machine: Machine) -> str | None:
    """Why the brief, which a hook gives, may not arrive."""
    client = launch.choices.client
    for one in wiring_check.check(machine) if BRIEF in launch.choices.context else ():
        if one.client == client and not one.ok and one.subject in ("config", "hooks", "approval"):
            return f"{title_of(client)} may get no brief. {one.message} {one.cure}"
    return None


def _program(client: str, machine: Machine) -> str:
    if program := program_of(client, machine):
        return program
    others = f", or use one that is: {', '.join(found)}" if (found := installed(machine)) else ""
    raise NotFoundError(
        f"{title_of(client)} is not installed: `{LAUNCHABLE[client].program}` is not on the PATH. "
        f"Install it{others}."
    )


def _text(
    choices: Choices, handed: Session | None, folder: Path, caller: Caller
) -> tuple[str, tuple[str, ...]]:
    """Return what the model is given, and the context with each note by its id."""
    items = [item for item in choices.context if item != BRIEF]
    if not items and not handed:
        return "", choices.context
    files = _spec_files(folder, items)
    notes = [item for item in items if item not in files]
    with closing(connect(caller, models="present")) as store:
        work = store.call("hand_off", Brief, session=handed.key) if handed else Brief()
        chosen = store.call("chosen_context", Brief, notes=notes, files=list(files.items()))
    if handed and not work.text:
        raise InputError(f"The session {handed.key} has no request or reply to hand over. Start a new one.")
    context = (*[BRIEF] * (BRIEF in choices.context), *chosen.reasons, *files)
    return f"{work.text}\n\n{chosen.text}".strip(), context


def _spec_files(folder: Path, items: Sequence[str]) -> dict[str, str]:
    """Read those items that the spec names as files, under the same guards as for a brief."""
    if not items or not (spec := spec_at(str(folder))):
        return {}
    offered, files = spec.context_names(), {}
    for name in (item for item in items if item in offered):
        alone = replace(spec, read=ReadSpec(Spec(context=[name], context_tokens=_FILE_TOKENS)))
        files[name] = "".join(text for _, text in alone.for_brief(None, 0)["context"])
    return files


def _check_arguments(arguments: Sequence[str], machine: Machine) -> None:
    windows = machine.platform == "win32"
    limit = WINDOWS_ARGUMENT_BYTES if windows else ARGUMENT_BYTES
    if sum(len(os.fsencode(word)) + 1 for word in arguments) > limit:
        raise InputError(f"The arguments are over the limit of {limit:,} bytes. Put long text in a file.")
    # Windows runs such a file through cmd.exe, and no quoting is safe from that.
    is_batch = windows and arguments[0].lower().endswith((".cmd", ".bat"))
    if is_batch and any(_CMD_SYNTAX.intersection(word) for word in arguments[1:]):
        raise InputError(
            f"{arguments[0]} is a batch file, which would run part of an argument as a command. "
            'Leave out & | < > ^ % ! " and line ends, or install the client as an .exe.'
        )
