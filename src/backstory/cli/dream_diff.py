"""Draw a dream: its changes as a diff, and a summary of them."""

from collections import Counter
from collections.abc import Sequence
from difflib import unified_diff

from rich.table import Column
from rich.text import Text

from backstory.cli.terminal import ID, QUIET, advice, dotted, heading, say, styled, table
from backstory.cli.wording import moment, one_line
from backstory.model.dreams import Dream, DreamStatus, Proposal
from backstory.model.notes import CORE_KINDS
from backstory.model.wording import count

_MARKS = {"add": ("+", "green"), "edit": ("~", "yellow"), "archive": ("-", "red"), "supersede": ("-", "red")}
_LINE_STYLES = {"+": "green", "-": "red"}
_LINES, _CITED = 8, 4


def draw_changes(changes: Sequence[Proposal], *, whole: bool) -> None:
    step = None
    for proposal in changes:
        if proposal.step != step:
            heading((step := proposal.step).capitalize())
        say()
        _draw_change(proposal, whole)


def _draw_change(proposal: Proposal, whole: bool) -> None:
    change = proposal.change
    mark, style = _MARKS[change.action]
    title = styled((f"{proposal.number:>3} ", "bold"), (f"{mark} {_deed(proposal)}", style))
    state = proposal.state if proposal.state != "waiting" else None
    say(dotted(title, proposal.place, (change.note, ID), state and (state, "bold")))
    lines = _diff(proposal)
    shown = lines if whole or len(lines) <= _LINES + 1 else lines[:_LINES]
    for line in shown:
        say((line, _LINE_STYLES.get(line[0], QUIET)), indent=4)
    if len(shown) < len(lines):
        say((f"… and {len(lines) - len(shown)} more lines", QUIET), indent=4)
    say(("Why: ", QUIET), change.reason, indent=4)
    if cited := [one.reference for one in change.evidence]:
        more = f" and {len(cited) - _CITED} more" if len(cited) > _CITED and not whole else ""
        say(("Evidence: ", QUIET), (" ".join(cited[:_CITED] if more else cited), ID), more, indent=4)
    if proposal.why:
        say((proposal.why, "yellow"), indent=4)


def _deed(proposal: Proposal) -> str:
    change = proposal.change
    if change.action == "add":
        waits = change.waits or proposal.kind in CORE_KINDS
        return f"{'propose' if waits else 'add'} {proposal.kind}"
    return f"{'link' if _only_links(proposal) else change.action} {proposal.kind}"


def _only_links(proposal: Proposal) -> bool:
    change = proposal.change
    return change.action == "edit" and change.links is not None and not (change.text or change.path)


def _diff(proposal: Proposal) -> list[str]:
    change, before = proposal.change, proposal.before.splitlines()
    if change.action in ("archive", "supersede"):
        lines = [f"- {line}" for line in before if line.strip()]
    elif change.text is None:
        lines = [f"  {one_line(proposal.before, 100)}"]
    else:
        hunks = list(unified_diff(before, change.text.splitlines(), n=0, lineterm=""))[2:]
        lines = [f"{line[0]} {line[1:]}" for line in hunks if line[0] != "@" and line[1:].strip()]
    named = {
        "Because": change.reasons,
        "Rejected": change.rejected,
        "Replaces": [change.supersedes],
        "Replaced by": [change.by],
        "Path": [change.path if change.action == "edit" else None],
        "Linked to": [" ".join(link.target for link in change.links or ())] if _only_links(proposal) else [],
    }
    return lines + [f"+ {name}: {value}" for name, values in named.items() for value in values or () if value]


def draw_summary(dream: Dream) -> None:
    """Last, so that it is what stays on the screen after a long diff."""
    say()
    say(dotted(styled(("Dream ", "bold"), (dream.id, ID)), *_facts(dream), outcome(dream)))
    if dream.steering:
        say(("Steered: ", QUIET), one_line(dream.steering))
    if dream.dropped:
        say((f"Dropped {count(dream.dropped, 'claim')} of the model that no turn bears out.", QUIET))
    rows = []
    for step in dict.fromkeys(one.step for one in dream.changes):
        its = [one for one in dream.changes if one.step == step]
        deeds = Counter(map(_deed, its))
        done = (f"{deed.split()[0]} {count(number, deed.split()[1])}" for deed, number in deeds.items())
        span = dict.fromkeys([str(its[0].number), str(its[-1].number)])
        rows.append((step.capitalize(), ("-".join(span), QUIET), ", ".join(done)))
    if rows:
        table([Column(no_wrap=True), Column(justify="right", no_wrap=True), Column()], rows, indent=2)
    if recall := dream.recall:
        verdict = ("no worse", "green") if recall.is_no_worse else ("worse, so it was held back", "yellow")
        asked = f"{count(recall.questions, 'question')} from {recall.source.replace('questions', 'list')}"
        say(f"Recall on {asked} goes from {recall.before:.3f} to {recall.after:.3f}: ", verdict, ".")
    if dream.trouble:
        left = f"{count(dream.postponed, 'session')} left for the next dream: " if dream.postponed else ""
        say(advice(left + dream.trouble, "yellow"))


def _facts(dream: Dream) -> list[str]:
    cost = [f"{count(dream.tokens, 'token')} of {dream.model}"] if dream.model else []
    return [count(dream.sessions, "session"), f"{dream.seconds:.1f} s", *cost]


def outcome(dream: Dream, running: str | None = None) -> str:
    if dream.ending != "finished":
        return "running" if dream.id == running else dream.ending
    return ", ".join(f"{number:,} {state}" for state, number in sorted(dream.counts.items())) or "no changes"


def draw_list(dreams: Sequence[Dream], running: str | None) -> None:
    columns = [Column("Dream", no_wrap=True), Column("Started", no_wrap=True)]
    columns += [
        *(Column(name, justify="right") for name in ("Sessions", "Seconds", "Tokens")),
        Column("Changes"),
    ]
    rows = [
        [
            (one.id, ID),
            moment(one.started),
            f"{one.sessions:,}",
            f"{one.seconds:.1f}",
            f"{one.tokens:,}",
            outcome(one, running),
        ]
        for one in dreams
    ]
    table(columns, rows)  # type: ignore[arg-type]


def status_line(status: DreamStatus) -> Text:
    if status.running:
        return advice("one is running: `backstory dream watch`")
    parts = [f"last at {moment(status.last.started)}" if status.last else "none yet"]
    if status.waiting:
        parts.append(f"{count(status.waiting, 'change')} waiting: `backstory dream show`")
    if status.notice:
        parts.append(status.notice.rstrip("."))
    if status.check_up and status.check_up.faults:
        parts.append(
            f"the last unattended run failed in {', '.join(status.check_up.faults)}: `backstory doctor`"
        )
    return advice("; ".join(parts))
