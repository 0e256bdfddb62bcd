"""The stages of work in a command line, named so that they are the same whatever their arguments."""

import re
from dataclasses import dataclass

from backstory.recall.command_lines import Call, calls

_RUNNER = re.compile(
    r"(?:(?:uv|poetry|pipenv|pdm|hatch) run|(?:bundle|pnpm) exec|npx|bunx|uvx|python[\d.]* -m) "
)
_SUBCOMMAND = re.compile(r"[a-z][a-z_:-]*")
_SCRIPT = re.compile(r"[\w./-]+\.(?:py|sh|js|mjs|ts|rb)")
# These take a second word that says what they do.
_GROUPS = ("gh", "glab", "aws", "gcloud", "az", "run", "mod", "compose", "db", "migrate", "rollout", "task")
# Handling files, editing and looking about, which are never a stage of anything.
_INCIDENTAL = re.compile(
    r"(?:cp|mv|rm|rmdir|mkdir|mktemp|touch|chmod|ln|cat|echo|printf|tee|sed|perl|awk|xargs|p?kill|timeout"
    r"|comm|strings|sha\d*sum|open|curl|wget|apply_patch|(?:python|node|ruby|bash|sh|zsh)[\d.]*"
    r"|git (?!add|commit|push|pull|tag|merge$)\S*)$"
    r"|git$|.* (?:view|list|diff|checks|status|why|graph|api|search|ready|get|describe|watch)$|gh api"
)
_EVERYDAY = re.compile(
    r"git (?!tag)|(?:gh|glab) (?:pr|mr|issue) |make$|\S+ run$|.*(?:test|lint|check|credo|dialyzer)"
    r"|\S+ (?:\S+ )?(?:build|compile|install|i|ci|add|sync|tidy|init|dev|start|serve|clean|up|down)$"
)


@dataclass(frozen=True, slots=True)
class Stage:
    name: str
    """Such as "npm publish"."""
    is_everyday: bool
    """It may be part of a procedure, and makes none."""


def stages_of(command: str) -> list[Stage]:
    found = []
    for call in calls(command):
        name = _name(call)
        lists_tags = name == "git tag" and (len(call.words) == 2 or re.match("--|-l|-n", call.words[2]))
        sets_version = call.words[1:2] == ("version",) and bool(re.match(r"\w", "".join(call.words[2:])))
        looks = call.only_looks and not sets_version
        if name and not (looks or call.formats or lists_tags or _INCIDENTAL.match(name)):
            found.append(Stage(name, call.checks or bool(_EVERYDAY.match(name))))
    return found


def _name(call: Call) -> str:
    line = " ".join((call.program, *call.words[1:8]))
    program, *rest = (line[runner.end() :] if (runner := _RUNNER.match(line)) else line).split(" ")
    if rest and _SCRIPT.fullmatch(rest[0]) and re.fullmatch(r"python[\d.]*|node|ruby|(?:ba|z)?sh", program):
        program, *rest = rest
    name = [program.rpartition("/")[2]]
    if not re.fullmatch(r"[A-Za-z][\w.+-]{0,40}", name[0]):
        return ""
    # What follows a shell tool's name is an operand.
    for word in [] if _INCIDENTAL.match(name[0]) and name[0] != "git" else rest[:2]:
        if not _SUBCOMMAND.fullmatch(word) or (len(name) > 1 and not set(name) & set(_GROUPS)):
            break
        name.append(word)
    return " ".join(name)
