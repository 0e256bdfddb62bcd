"""What a shell command line does, as far as its words tell."""

import re
from dataclasses import dataclass, replace

_TOKEN = re.compile(
    r"""&&|\|\||[;|()\n]|(?:[^\s;|&()"'\\]|&(?!&)|\\.|"(?:[^"\\]|\\.)*"|'[^']*')+""", re.DOTALL
)
_REDIRECTION = re.compile(r"[\d&]?(?:>>?|<)(?!<)(.*)")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_HEREDOC = re.compile(r"(<<-?[ \t]*['\"]?(\w+)['\"]?[^\n]*).*?(?:\n\2\b|\Z)", re.DOTALL)
_SUBSTITUTION = re.compile(r"\$\([^()]*\)")
_PREFIXES = {"env", "sudo", "time", "exec", "command", "do", "then", "else", "done", "fi", "{", "}"}
_SETTING_UP = {"cd", "pushd", "popd", "export", "source", ".", "set", "unset"}
# These take a program's name without running it.
_HANDLING = {"install", "reinstall", "add", "i", "chmod", "chown", "cp", "mv", "ln", "dos2unix", "xattr"}
_LOOKING = re.compile(
    r"(?:[ef]?grep|rg|ag|ack|find|fd|ls|ll|tree|cat|nl|head|tail|less|wc|sed|awk|cut|sort|uniq|jq|diff|cmp|test"
    r"|\[\[?|which|type|whereis|file|stat|du|df|pwd|echo|printf|printenv|date|true|false|sleep|ps|pgrep|lsof"
    r"|for|if|while|xxd|od|git(?: -C \S+)? (?:status|diff|log|show|blame|grep|branch|remote|ls-\S+|rev-\S+)"
    r"|\S+ (?:\S+ )?(?:list|ls|show|view|doc|info|ps|logs|status|version|env|help|freeze))(?: |$)"
    r"|.* (?:--help|--version|--dry-run|--collect-only)(?: |$)"
)
_CHECKING = re.compile(
    r"(?:\S+ ){0,3}(?:(?:py|unit|vi)?test|tests|rspec|jest|mocha|(?:es|py|golangci-)?lint|(?:type)?check|mypy"
    r"|pyright|tsc|vet|clippy)(?:[:-](?:ci|unit|integration|e2e|types|all))?(?: |$)"
)
_CHANGING = re.compile(r"install|add|sync|up|start|create\w*|mkdir|rm|--fix|--write|-u|--update\S*")
_FORMATTING = re.compile(r"(?:\S+ ){0,3}(?:\w*fmt|format|prettier|black)(?: |$)")
_INLINE_SCRIPT = re.compile(r"(?:\S+ ){0,2}(?:python[\d.]*|node|ruby) -[ce] ")
_BLAMING = re.compile(
    r"unknown|not found|no such|unrecognized|invalid|missing|illegal|not match|not a |not recognized|can only"
)
_SELECTING = re.compile(r"-(?:k|m|t|run|skip|-grep|-deselect|-ignore|-filter|-exclude|-lf|exec)(?:=|$)")
# Getting round a check is no way to pass it.
_EXCUSED = re.compile(r"--no-verify|--exit-zero|\|\|\s*(?:true|:|echo)\b|;\s*(?:true|echo)\b")


@dataclass(frozen=True, slots=True)
class Call:
    """One program in a command line, without its environment, its redirections and what it is piped to."""

    words: tuple[str, ...]
    writes: bool = False
    filtered: bool = False
    """Its exit code and its last lines were both lost in a pipe."""

    @property
    def program(self) -> str:
        return re.split(r"[/\\]", self.words[0])[-1]

    @property
    def only_looks(self) -> bool:
        in_place = self.program == "sed" and any(word.startswith("-i") for word in self.words)
        return bool(_LOOKING.match(" ".join((self.program, *self.words[1:])))) and not (
            in_place or self.writes
        )

    @property
    def checks(self) -> bool:
        changes = any(_CHANGING.fullmatch(word) for word in self.words)
        return bool(_CHECKING.match(" ".join((self.program, *self.words[1:])))) and not changes

    @property
    def formats(self) -> bool:
        return bool(_FORMATTING.match(" ".join(self.words)))

    @property
    def may_mend(self) -> bool:
        return not (self.only_looks or self.checks or _INLINE_SCRIPT.match(" ".join(self.words)))


def shell_tokens(command: str) -> list[str]:
    """Return a line's words as typed, and its operators. A substitution becomes `$_`."""
    return _TOKEN.findall(_SUBSTITUTION.sub("$_", _HEREDOC.sub(r"\1", command).replace("\\\n", " ")))


def calls(command: str) -> list[Call]:
    """Return the programs that a line runs, leaving out `cd` and its like."""
    found: list[Call] = []
    words: list[str] = []
    piped = writes = is_target = False
    for token in [*shell_tokens(command), ";"]:
        if token in ("&&", "||", ";", "\n", "|", "(", ")"):
            if words and words[0] not in _SETTING_UP:
                call = Call(tuple(words), writes)
                if not (piped and (call.only_looks or call.program == "tee")):
                    found.append(call)
                elif found and call.program not in ("tail", "head", "tee", "cat"):
                    found[-1] = replace(found[-1], filtered=True)
            words, piped, writes, is_target = [], token == "|", False, False
        elif is_target or (redirection := _REDIRECTION.match(token)):
            target = token if is_target or not redirection else redirection[1]
            is_target = not target
            writes = writes or bool(target and not target.startswith(("&", "/dev/", "/tmp/", "$null")))
        elif words or not (token in _PREFIXES or _ASSIGNMENT.match(token)):
            words.append(token.strip("\"'") or token)
    return found


def only_looks(command: str) -> bool:
    found = calls(command)
    return all(call.only_looks for call in found) and (bool(found) or command.lstrip().startswith("cd "))


def work_of(command: str) -> list[Call]:
    """Return the calls that are the point of a line."""
    found = calls(command)
    return [call for call in found if not call.only_looks] or found


def does_same_job(failed: str, later: str, error: str) -> bool:
    """Whether `later`, had it passed, would have done what `failed` was meant to do."""
    wanted, done = work_of(failed), calls(later)
    if not wanted or (_EXCUSED.search(later) and not _EXCUSED.search(failed)):
        return False
    return all(any(_stands_for(call, other, error) for other in done) for call in wanted)


def _stands_for(failed: Call, later: Call, error: str) -> bool:
    if later.filtered and not (failed.filtered or failed.only_looks):
        return False
    if failed.words == later.words:
        return True
    if later.only_looks and not failed.only_looks:
        return False
    blaming = " ".join(line for line in error.splitlines() if _BLAMING.search(line.lower()))
    blamed = {word.strip(".") for word in re.findall(r"[\w./@=+-]+", re.sub(r"\[\S*\]|\S+:\d+", "", blaming))}
    # The program may have gained a runner in front, or a new spelling: `uv run pytest`, `python3`.
    at = next((at for at, word in enumerate(later.words[:5]) if _is_spelling_of(failed.program, word)), None)
    if at and not _HANDLING.isdisjoint(later.words[:at]):
        return False
    if at is None and not (failed.program in blamed and _operands(failed.words[1:])):
        return False
    before, after = failed.words[1:], later.words[(at or 0) + 1 :]
    lost = [word for word in _operands(before) if not any(_is_same_operand(word, new) for new in after)]
    # Only what the error blames may be replaced, and something must stay to tell the job by.
    if lost and (
        at is None or not blamed.issuperset(lost) or not _keeps_its_aim(before, after, lost, blamed)
    ):
        return False
    gained = [word for word in after if not any(_is_same_operand(old, word) for old in before)]
    # Fewer tests passing says nothing of those that failed.
    narrowed = len(_operands(gained)) > len(lost) or any(_SELECTING.match(word) for word in gained)
    return not (narrowed and failed.checks)


def _keeps_its_aim(
    before: tuple[str, ...], after: tuple[str, ...], lost: list[str], blamed: set[str]
) -> bool:
    old, new = _operands(before), _operands(after)
    return len(lost) < len(old) if old[0] not in lost else bool(new and new[0] in blamed)


def _operands(words: tuple[str, ...] | list[str]) -> list[str]:
    return [word for word in words if not word.startswith("-")]


def _is_spelling_of(program: str, word: str) -> bool:
    word = re.split(r"[/\\]", word)[-1]
    return re.sub(r"[\d.]+$", "", word) == re.sub(r"[\d.]+$", "", program) or word[1:] == program


def _is_same_operand(old: str, new: str) -> bool:
    """One path may be spelt from another folder."""
    old, new = old.removeprefix("./"), new.removeprefix("./")
    return old == new or new.endswith(f"/{old}") or old.endswith(f"/{new}")
