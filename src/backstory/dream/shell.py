"""A command line as it would be passed on to someone else: short, safe, and free of this machine."""

import re
from dataclasses import dataclass

from backstory.model.redaction import REDACTED
from backstory.model.results import Session, StoredTurn
from backstory.recall.command_lines import calls, shell_tokens
from backstory.recall.errors_seen import failure_in
from backstory.recall.fixes import REPORTS_FAILURE

_REDIRECTION = re.compile(r"[\d&]?>>?(.*)")
_SECRET = re.compile(
    r"(?i)(?:token|secret|passw(?:or)?d|api[_-]?key|credentials?|authorization)\w{0,100}[=: ]+(?![\"']?\$)\S"
    r"|://[^\s/:]+:[^\s/@]+@"
)
_DESTRUCTIVE = re.compile(
    r"(?i)\b(?:sudo rm|rm -\w*[rf]\w* (?!(?:\./)?(?:node_modules|\.next|\.?venv|target|dist|build|\.cache)\b)"
    r"|git (?:reset --hard|clean|checkout (?:-- )?\.|push .*(?:-f|--force)\b)|dropdb|truncate|flushall"
    r"|destroy|prune|chmod (?:-R )?777|down .*(?:-v|--volumes)\b|(?:drop|reset|fresh|flush)\b(?![/.-])"
    r"|delete from)|git stash|--no-verify|--accept-data-loss|--force-reset"
)
_ABSOLUTE = re.compile(r"(?:^|[\s=\"':])(?:~/|/(?!/|dev/null)\w|[A-Za-z]:\\)")
_HOME = re.compile(r"(?:/Users|/home|[A-Za-z]:\\Users)[/\\][^/\\\s]+")


@dataclass(frozen=True, slots=True)
class Part:
    """What stands between two of `&&`, `||` and `;`, without what only trims or redirects its output."""

    words: tuple[str, ...]
    joined_by: str
    """The operator that follows it."""
    piped: bool

    @property
    def text(self) -> str:
        return " ".join(self.words)

    @property
    def only_looks(self) -> bool:
        found = calls(self.text)
        return bool(found) and all(call.only_looks for call in found)


def parts_of(command: str) -> list[Part]:
    parts: list[Part] = []
    words: list[str] = []
    piped = is_target = False
    for token in [*shell_tokens(command), ";"]:
        if token in ("&&", "||", ";", "\n"):
            if words and not words[0].startswith("#"):
                parts.append(Part(tuple(words), token, piped))
            words, piped, is_target = [], False, False
        elif token == "|":
            piped = True
        elif redirection := _REDIRECTION.fullmatch(token):
            is_target = not redirection[1]
        elif is_target:
            is_target = False
        elif not piped and token not in ("(", ")", "&") and (words or token not in ("env", "time")):
            words.append(token)
    return parts


def portable(text: str, session: Session) -> str:
    """Spell paths from the project's root, or else from `~`."""
    for root in filter(None, (session.worktree, session.folder)):
        if len(root := root.rstrip("/\\")) > 1:
            text = re.sub(rf"(?<![\w.]){re.escape(root)}(?:[/\\](?=[\w.])|(/?(?![\w.-])))", _from_root, text)
    return _HOME.sub("~", text)


def _from_root(path: re.Match[str]) -> str:
    return "" if path[1] is None else "."


def gist(command: str, session: Session) -> str:
    """Return the parts that do the work, with the folder and the settings that they need."""
    parts = [part for part in parts_of(portable(command, session)) if part.text not in ("cd .", 'cd "."')]
    working = [part for part in parts if not part.only_looks]
    return " && ".join(part.text for part in (working if any(calls(one.text) for one in working) else parts))


def is_unsafe(command: str) -> bool:
    return REDACTED in command or bool(_SECRET.search(command) or _DESTRUCTIVE.search(command))


def names_this_machine(command: str) -> bool:
    return bool(_ABSOLUTE.search(command))


def went_well(run: StoredTurn) -> bool:
    """A pipe hides the exit code, so what was printed has a say."""
    if run.exit_code != 0:
        return False
    return "|" not in run.text or not shows_error(run.output)


def shows_error(output: str) -> bool:
    # Any few lines pass for the error of a command that is known to have failed, so these are made more.
    return bool(REPORTS_FAILURE.search(output) or failure_in("run", output + "\n." * 4))


def as_code(text: str) -> str:
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"
