"""What an agent wrote in a commit message, and which work is only upkeep."""

import re

from backstory.model.results import StoredTurn
from backstory.recall.briefs.activity import commits_of
from backstory.store.samples import GAP

# Every project has these, and nobody looks back on them.
_UPKEEP = re.compile(
    r"^(?:chore|docs|tests?|style|lint|release|bump|simplify|address|milestone)\b|\b(?:changelog|rebas\w+|typos?|\w*fmt)\b"
    r"|\b(?:review|bot) (?:clean-?up|comments?|feedback|findings|fix\w*|follow-?ups?)"
    r"|\bmerge\w* .{0,50}\bconflict"
    r"|\b(?:lint\w*|type) (?:is |errors?|findings|issues|warnings)|^(?:can you )?fix\b.{0,14}\blint",
    re.IGNORECASE,
)
_TIDIES = re.compile(
    r"(?:clean ?up|de-?duplicate|delete|drop|extract|fold|inline|refactor|remove|rename|share|test|tidy"
    r"|trim)\b|.*\b(?:during|for|in) (?:\S+ ){0,2}tests?$",
    re.IGNORECASE,
)
TEST_FILE = re.compile(r"(?<![a-z])(?:test|spec)s?(?![a-z])")
# Such as "fix(api): " or "Plan: ".
_LABEL = re.compile(r"^[\w/ -]{1,20}(?:\([^)]*\))?!?: ")
_HEREDOC = re.compile(r"<<-? ?['\"]?(\w+)")
_MESSAGE = re.compile(r""" -[aq]*m ?(?:"((?:[^"\\]|\\.)*+)"|'([^']*)')""", re.DOTALL)
_TRAILER = re.compile(r"[A-Z]\w+(?:-\w+)+: |\W*Generated with|(?:Closes|Fixes|Refs):? #\d+\W*$")


def is_upkeep(words: str) -> bool:
    return any(_UPKEEP.search(text) for text in (words, unlabelled(words)))


def only_tidies(subject: str) -> bool:
    """The product does the same afterwards."""
    return is_upkeep(subject) or bool(_TIDIES.match(unlabelled(subject)))


def unlabelled(subject: str) -> str:
    return _LABEL.sub("", subject)


def message_of(run: StoredTurn) -> tuple[str, list[str]] | None:
    """The subject of the commit that a command made, and the paragraphs of its body."""
    if not (subject := next(iter(commits_of([run])), "")):
        return None
    if (at := run.text.find(subject, run.text.find("commit"))) < 0:  # it was too long, and is cut
        return subject, []
    before, text = run.text[:at], run.text[at:]
    if before.rstrip(" \t").endswith("\n") and (tags := _HEREDOC.findall(before)):
        text = re.split(rf"(?m)^[^\S\n]*{tags[-1]}$", text)[0]
    else:
        parts, end = [], before.rfind(" -")
        while found := _MESSAGE.match(run.text, end):
            parts.append(found[2] or re.sub(r'\\(["`$\\])', r"\1", found[1] or ""))
            end = found.end()
        text = "\n\n".join(parts)
    whole, gap, _ = text.partition(GAP)
    paragraphs = re.split(r"\n\s*\n", whole.strip())[1 : -1 if gap else None]
    return subject, [one for one in paragraphs if not _TRAILER.match(one)]
