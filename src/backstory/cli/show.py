import click

from backstory.cli import options, stores
from backstory.cli.notes import audience
from backstory.cli.staleness import draw_stale, freshen
from backstory.cli.terminal import (
    ID,
    PROJECT,
    QUIET,
    dotted,
    fields,
    heading,
    notice,
    print_json,
    say,
    styled,
)
from backstory.cli.wording import moment, one_line
from backstory.model.notes import AUTHORS, Note
from backstory.model.results import Detail, Digest, Session, StoredTurn
from backstory.model.scopes import Caller
from backstory.model.wording import count

TURNS_A_PAGE = 40
_GLIMPSE = 400
_DIFF_STYLES = {"+": "green", "-": "red", "@": QUIET, "\\": "yellow"}
_TODO_MARKS = {"pending": "[ ]", "in_progress": "[~]", "completed": "[x]", "cancelled": "[-]"}


@click.command()
@click.argument("id")
@click.option(
    "--offset", type=click.IntRange(min=0), default=0, metavar="N", help="Skip a session's first turns."
)
@click.option(
    "--limit",
    type=click.IntRange(min=0),
    metavar="N",
    help=f"How many of a session's turns. Without it: {TURNS_A_PAGE}, or all with --json.",
)
@options.agent_option
@options.json_option
def show(id: str, offset: int, limit: int | None, caller: Caller, as_json: bool) -> None:
    """A turn comes among its neighbours, and a session with its digest.
    A session also goes by the id that its client gave it, or by the start of that id.
    """
    limit = TURNS_A_PAGE if limit is None and not as_json else limit
    transport = stores.reach(caller)
    freshen(transport)
    detail = transport.call("show", Detail, id=id, offset=offset, limit=limit, here=options.here())
    if as_json:
        print_json(detail)
    elif detail.note:
        draw_note(detail.note)
    elif detail.session:
        _draw_session(detail.session, detail.digest)
        for turn in detail.turns:
            _draw_turn(turn)
        if detail.more is not None:
            rest = count(detail.session.turns - detail.more, "more turn")
            notice(f"\n{rest}: `backstory show {detail.session.key} --offset {detail.more}`")
    else:
        first = detail.turns[0]
        say(dotted((first.project or "", PROJECT), first.client, styled("session ", (first.session, ID))))
        for turn in detail.turns:
            _draw_turn(turn, chosen=turn.id == detail.id, whole=turn.id == detail.id)
            draw_stale(detail.stale if turn.id == detail.id else (), 2)


def draw_note(note: Note) -> None:
    author, task = AUTHORS[note.author], note.task
    say((note.id, ID), "  ", dotted((note.kind, "bold magenta"), (audience(note), PROJECT)))
    say()
    say(note.text, indent=2)
    say()
    fields(
        [
            ("Status", (note.status, "green" if note.status == "current" else "red")),
            ("Stale", ("\n".join(note.stale), "yellow") if note.stale else None),
            ("Superseded by", note.superseded_by and (note.superseded_by, ID)),
            ("Supersedes", (", ".join(note.supersedes), ID) if note.supersedes else None),
            ("Would supersede", note.would_supersede and (note.would_supersede, ID)),
            ("Subject", note.subject),
            ("Because", "\n".join(note.reasons)),
            ("Rejected", "\n".join(note.rejected)),
            ("Task", dotted(task.state, task.holder and f"held by {task.holder}") if task else None),
            ("Next step", task.next_step if task else None),
            ("Blocked by", "\n".join(task.blockers) if task else None),
            ("True from", moment(note.valid_from) if note.valid_from != note.time else None),
            ("True until", moment(note.valid_to) if note.valid_to else None),
            ("Expires", moment(note.expires) if note.expires else None),
            ("Standing", f"{note.standing:+.1f}" if note.standing else None),
            ("Evidence", "\n".join(f"{one.kind} {one.reference}" for one in note.evidence)),
            ("Path", note.path),
            (
                "Saved",
                f"{moment(note.time)} by {author}, version {note.version}",
            ),
        ]
    )


def _draw_session(session: Session, digest: Digest | None) -> None:
    say((one_line(session.title, 100) or "Untitled session", "bold"))
    fields(
        [
            ("Session", dotted((session.key, ID), (session.id, QUIET))),
            (
                "Project",
                dotted((session.project or "", PROJECT), session.branch, session.worktree or session.folder),
            ),
            ("Client", dotted(session.client, session.model)),
            ("When", f"{moment(session.started)} to {moment(session.ended)}, {count(session.turns, 'turn')}"),
            ("Started by", session.parent and (session.parent, ID)),
        ]
    )
    if digest and digest != Digest():
        heading("Digest")
        _draw_digest(digest)


def _draw_digest(digest: Digest) -> None:
    fields(
        [
            ("Asked", one_line(digest.asked, _GLIMPSE)),
            (
                "Last asked",
                one_line(digest.last_asked, _GLIMPSE) if digest.last_asked != digest.asked else None,
            ),
            ("Investigated", ", ".join(digest.investigated)),
            ("Changed", ", ".join(digest.changed)),
            ("Completed", "\n".join(map(one_line, digest.completed))),
            ("Outcome", one_line(digest.outcome, _GLIMPSE)),
            ("Next", "\n".join(map(one_line, digest.next))),
        ],
        indent=2,
    )


def _draw_turn(turn: StoredTurn, *, chosen: bool = False, whole: bool = True) -> None:
    def body(text: str) -> str:
        return text.strip("\n") if whole else one_line(text, _GLIMPSE)

    spoken = turn.form in ("prompt", "reply")
    who = (
        (turn.speaker, "bold green" if turn.form == "prompt" else "bold blue")
        if spoken
        else (turn.form, "magenta")
    )
    failure = (f"exit {turn.exit_code}", "red") if turn.exit_code else None
    about = dotted(who, turn.thread and "in a subagent", failure, (moment(turn.time), QUIET))
    say()
    say((turn.id, f"reverse {ID}" if chosen else ID), "  ", about, ("  ◀ this one" if chosen else "", "bold"))
    if turn.todos:
        say("\n".join(f"{_TODO_MARKS[todo.status]} {todo.text}" for todo in turn.todos), indent=2)
    elif turn.text:
        say(("$ " if turn.form == "command" else "", QUIET), body(turn.text), indent=2)
    if unsaid := [file for file in turn.files if file not in turn.text]:
        say(body("\n".join(unsaid)), indent=2)
    if turn.output:
        say((body(turn.output), QUIET), indent=4)
    if whole and turn.diff:
        lines = turn.diff.expandtabs(4).split("\n")
        say(styled("\n").join(styled((line, _DIFF_STYLES.get(line[:1], ""))) for line in lines), indent=4)
