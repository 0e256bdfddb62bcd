"""Whether a group of sessions is enough for a theme."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from itertools import combinations, starmap

from backstory.dream.explanations.in_commits import in_commits
from backstory.dream.themes.accounts import Account
from backstory.dream.themes.cues import TICKET
from backstory.dream.themes.grouping import COMPARED, Group
from backstory.dream.themes.likeness import Strand
from backstory.dream.themes.summary import size_told
from backstory.model.results import Session

# Two sessions have no third to bear them out.
_TWO_ALIKE = 0.28
_ERRAND_TURNS = 60
_SUBSTANTIAL_EDITS, _PLANNED_EDITS = 10, 2
_ONE_GO = timedelta(hours=16)


def is_enough(group: Group, sessions: Sequence[Session], alike: Callable[[Strand, Strand], float]) -> bool:
    """`sessions` are the group's own, without their subagents."""
    sittings = _sittings(sessions)
    if len(sittings) != 2:
        return len(sittings) > 2
    pairs = [(a, b) for a, b in combinations(group.strands[-COMPARED:], 2) if a.member != b.member]
    if any(key.startswith(TICKET) for a, b in pairs for key in a.names & b.names):
        return True
    return not _are_errands_in_one_go(*sittings) and max(starmap(alike, pairs), default=0) >= _TWO_ALIKE


def is_substantial(account: Account) -> bool:
    """Whether one session is a piece of work: it has a plan or several commits, and a line sums it up."""
    deeds = account.main_deeds
    commits = {commit.turn for deed in deeds for commit in deed.commits}
    lessons = {cited[0] for _, _, cited in in_commits(account.session, account.turns)}
    if any(deed.aim for deed in deeds):
        least = _PLANNED_EDITS
    elif len(commits) > 1 and commits - lessons:  # or else a commit or a lesson says all there is to say
        least = _SUBSTANTIAL_EDITS
    else:
        return False
    return sum(deed.edits for deed in deeds) >= least and 2 * size_told(account) > sum(
        deed.size for deed in deeds
    )


def _sittings(sessions: Sequence[Session]) -> list[Session]:
    """An errand that was run again straight away counts once."""
    kept: list[Session] = []
    for session in sorted(sessions, key=lambda one: (one.started, one.key)):
        if not any(one.title == session.title and _are_errands_in_one_go(one, session) for one in kept):
            kept.append(session)
    return kept


def _are_errands_in_one_go(first: Session, second: Session) -> bool:
    are_short = max(first.turns, second.turns) <= _ERRAND_TURNS
    return are_short and first.project == second.project and second.started - first.ended < _ONE_GO
