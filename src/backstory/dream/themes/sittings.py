"""Whether a group of sessions is enough for a theme."""

from collections import Counter
from collections.abc import Callable, Sequence
from datetime import timedelta
from itertools import combinations, starmap

from backstory.dream.commits import only_tidies
from backstory.dream.explanations.in_commits import PURPOSE, in_commits
from backstory.dream.reports import plain_words
from backstory.dream.themes.accounts import Account
from backstory.dream.themes.cues import TICKET
from backstory.dream.themes.deeds import BEFORE, Deed
from backstory.dream.themes.grouping import COMPARED, Group
from backstory.dream.themes.likeness import Strand
from backstory.dream.themes.summary import size_told
from backstory.model.results import Session

# Two sessions have no third to bear them out.
_TWO_ALIKE = 0.28
_SHORTEST_PLAN, _SEVERAL_JOBS = 2000, 4
_SUBSTANTIAL_EDITS, _PLANNED_EDITS = 10, 2
_FEW_WORDS = 4
_ONE_GO = timedelta(hours=16)


def is_enough(group: Group, sessions: Sequence[Session], alike: Callable[[Strand, Strand], float]) -> bool:
    """`sessions` are the group's own, without their subagents."""
    sittings = _sittings(sessions)
    if len(sittings) != 2:
        return len(sittings) > 2
    pairs = [(a, b) for a, b in combinations(group.strands[-COMPARED:], 2) if a.member != b.member]
    if any(key.startswith(TICKET) for a, b in pairs for key in a.names & b.names):
        return True
    return not _are_in_one_go(*sittings) and max(starmap(alike, pairs), default=0) >= _TWO_ALIKE


def is_worth_a_theme(accounts: Sequence[Account]) -> bool:
    # Upkeep makes no theme, nor does it make one of a small job that it followed.
    working = [account for account in accounts if not account.is_upkeep]
    if len({one.session.project for one in working}) == 1 and all(map(_is_an_errand, working)):
        return False
    # Code that was changed in one repository is in its log already, so a page must have more to say.
    if len({one.session.project for one in working}) == 1 and any(one.files for one in working):
        tickets = Counter(key for one in working for key in one.cues if key.startswith(TICKET))
        working = [one for one in working if one.says_why or any(tickets[key] > 1 for key in one.cues)]
        if not any(count > 1 for count in tickets.values()) and _are_odd_jobs(working):
            working = []
    return len(working) > 1 or any(map(is_substantial, accounts))


def _is_an_errand(account: Account) -> bool:
    """An order that was obeyed in a word, such as a release, leaves a page nothing to tell."""
    lengths = [len(turn.text.split()) for turn in account.turns if turn.form == "reply"]
    return not (account.files or account.deeds) and max(lengths, default=_FEW_WORDS) < _FEW_WORDS


def _are_odd_jobs(accounts: Sequence[Account]) -> bool:
    """Requests with no plan, reason or branch behind them, and no subject that most of them name."""
    deeds = [deed for account in accounts for deed in account.deeds]
    is_one_branch = any(count > 1 for count in Counter(one.branch for one in accounts if one.branch).values())
    if is_one_branch or any(deed.planned or any(one.why for one in deed.commits) for deed in deeds):
        return False
    named = Counter(word for deed in deeds if deed.asked for word in plain_words(deed.asked[0]))
    return len(deeds) >= _SEVERAL_JOBS and 2 * max(named.values(), default=0) <= len(deeds)


def is_substantial(account: Account) -> bool:
    """Whether one session is a piece of work: a finished plan or explained commits, summed up in a line."""
    deeds = account.main_deeds
    commits = {one.turn for deed in deeds for one in deed.commits if one.why and not only_tidies(one.subject)}
    plans = {turn.id for turn in account.turns if turn.form == "plan" and len(turn.text) >= _SHORTEST_PLAN}
    if any(deed.planned and deed.planned[1] in plans and _tells_more_than_its_plan(deed) for deed in deeds):
        least = _PLANNED_EDITS
    # A commit that has a note of its own needs no page to repeat it.
    elif (
        len(commits - {one.turns[0] for one in in_commits(account.session, account.turns) if one.stands}) > 1
    ):
        least = _SUBSTANTIAL_EDITS
    else:
        return False
    return sum(deed.edits for deed in deeds) >= least and 2 * size_told(account) > sum(
        deed.size for deed in deeds
    )


def _tells_more_than_its_plan(deed: Deed) -> bool:
    """What came of it, or why it was needed. A commit with no reason only says the plan again."""
    has_setting = deed.planned and BEFORE in deed.planned[0]
    return bool(deed.reached or any(has_setting or PURPOSE.search(one.why) for one in deed.commits))


def _sittings(sessions: Sequence[Session]) -> list[Session]:
    """A job that was run again straight away counts once."""
    kept: list[Session] = []
    for session in sorted(sessions, key=lambda one: (one.started, one.key)):
        if not any(one.title == session.title and _are_in_one_go(one, session) for one in kept):
            kept.append(session)
    return kept


def _are_in_one_go(first: Session, second: Session) -> bool:
    return first.project == second.project and second.started - first.ended < _ONE_GO
