"""Find the commands in turns that were recorded as plain text, with only a speaker to tell them by."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from backstory.dream.shell import shows_error
from backstory.model.results import StoredTurn
from backstory.recall.briefs.prose import sentences

GUESS = re.compile(
    r"\b(?:maybe|perhaps|might|may be|could be|probably|possibly|likely|presumably|i (?:think|guess|suspect"
    r"|wonder|believe)|not sure|seems?|looks like|appears?)\b",
    re.IGNORECASE,
)

_LONGEST = 8000
_PROGRAM = (
    r"(?:[A-Z_][A-Z\d_]*=\S+ )*(?:\./[\w./-]+|(?:pytest|python3?|pip3?|uv|poetry|tox|ruff|mypy|npm"
    r"|npx|pnpm|yarn|bun|node|tsc|cargo|docker|gradle|mvn|dotnet|bundle|psql|git"
    r"|alembic|apt-get|brew)\b(?![:.]\w)"
    r"|(?:go|make|mix)(?= (?:test|build|lint|run|vet|mod|generate|migrate)\b)"
    r"|export(?= \w+=)|source(?= \S+/))"
)
_ENGLISH = (
    r"(?:fail\w*|pass\w*|work\w*|fix(?:e[sd])?|succe\w*|and|then|with|but|to|instead|now|again|which|first|is"
    r"|was|so|because|in|for|it|the|gave|gives|solved|resolved|here|before|after|exit\w*|error\w*)\b(?![/=-])"
)
_COMMAND = re.compile(
    rf"`((?:cd \S+ && )?(?:{_PROGRAM}|[a-z][\w-]* (?=[a-z-]))[^`\n]*)`"
    rf"|(?<![\w`'\"/.-])({_PROGRAM}(?: (?!{_ENGLISH})[\w./=@*&-]+(?::[\w/-]+)*)*)"
)
_PROMPTED = re.compile(r"^\$ +(\S.*)$", re.MULTILINE)
_EXIT_CODE = re.compile(r"\bexit(?:ed)?(?: with)?(?: code| status)?[ :=]+(\d{1,3})\b", re.IGNORECASE)
_FAILED = re.compile(
    r"\W*(?:(?:and|but|which) (?:it )?)?(?:fail(?:s|ed)|errored|crashed|gave)(?: again)?(?: with)?\W+(.+)"
)
_PASSED = re.compile(r"\b(?:pass(?:es|ed)|work(?:s|ed)|succe(?:eds|eded|ssfully)|green|tests pass)\b", re.I)
_CURED = re.compile(r"\b(?:fix(?:e[sd])|(?:re)?solved|fix (?:was|is))\b", re.IGNORECASE)
_CONFIRMS = re.compile(
    r"(?:(?:yes|yep|ok|great|perfect|thanks|thank you)\W+){0,3}"
    r"(?:(?:that|it|this) (?:worked|works|fixed it|did it|did the trick)|works|fixed)(?: now)?"
    r"(?:\W+(?:thanks|thank you))?[.! ]*",
    re.IGNORECASE,
)
_DID = re.compile(r"\b(?:ran|running|after)\W*$", re.IGNORECASE)
_NOT_SO = re.compile(r"n['’]t\b|\b(?:not|never|if|should|would|will|whether)\b|\?$", re.IGNORECASE)


def with_runs(turns: Sequence[StoredTurn]) -> list[StoredTurn]:
    """Return the turns, with a `command` turn for each run that plain ones show or an agent reports."""
    if any(turn.form == "command" for turn in turns) or any(turn.client != "api" for turn in turns):
        return list(turns)
    found: list[StoredTurn] = []
    for at, turn in enumerate(turns):
        text = turn.text[:_LONGEST]
        if turn.form != "prompt" and _PROMPTED.search(text):
            pieces = _PROMPTED.split(text.replace("```", ""))
            shown = list(zip(pieces[1::2], pieces[2::2], strict=True))
            awaits_output = shown and not shown[-1][1].strip() and _is_tool_output(turns, at + 1)
            found += [_shown(turn, *run) for run in (shown[:-1] if awaits_output else shown)]
        elif turn.form == "tool":
            if at and (command := _announced(turns[at - 1])):
                found.append(_shown(turn, command, text))
        else:
            if turn.form == "reply" and not any(
                other.form == "tool" for other in turns[max(at - 1, 0) : at + 2]
            ):
                found += _reported(turn, text, found)
            elif turn.form == "prompt":
                found += [run for run in _reported(turn, text, found) if run.exit_code]
                found += _confirmed(turn, turns[at - 1], found) if at else []
            found.append(turn)
    return found


def _is_tool_output(turns: Sequence[StoredTurn], at: int) -> bool:
    return at < len(turns) and turns[at].form == "tool" and not _PROMPTED.search(turns[at].text)


def _announced(turn: StoredTurn) -> str | None:
    if turn.form != "reply":
        return None
    text = turn.text[-_LONGEST:]
    named = _PROMPTED.findall(text) or [_command(match) for match in _COMMAND.finditer(text)]
    return named[-1] if named else None


def _confirmed(prompt: StoredTurn, advice: StoredTurn, earlier: Sequence[StoredTurn]) -> list[StoredTurn]:
    """The person ran what the reply before named, and says "that worked"."""
    last = next((run for run in reversed(earlier[-3:]) if run.form == "command"), None)
    if not (last and last.exit_code and advice.form == "reply" and _CONFIRMS.fullmatch(prompt.text.strip())):
        return []
    named = dict.fromkeys(_command(one) for one in _COMMAND.finditer(advice.text[:_LONGEST]))
    cures = [command for command in named if command != last.text]
    # Of several, nobody can tell which was taken.
    if len(cures) != 1:
        return []
    rerun = [] if last.text in cures[0] else [_run(prompt, last.text, "", 0)]
    return [_run(advice, cures[0], "", 0), *rerun]


def _command(match: re.Match[str]) -> str:
    return match[1] or re.sub(r"(?<=\w)\.$", "", match[2])


def _run(turn: StoredTurn, command: str, output: str, code: int) -> StoredTurn:
    return replace(turn, form="command", text=command.strip(), output=output.strip(), exit_code=code)


def _shown(turn: StoredTurn, command: str, output: str) -> StoredTurn:
    if stated := _EXIT_CODE.search(output):
        return _run(turn, command, output, int(stated[1]))
    return _run(turn, command, output, int(shows_error(output)))


def _reported(turn: StoredTurn, text: str, earlier: Sequence[StoredTurn]) -> Iterator[StoredTurn]:
    """Read "`x` failed with E", "I ran `y`", "`z` passes" and "`y` fixed it"."""
    failed = next((run.text for run in reversed(earlier[-8:]) if run.exit_code), None)
    for clause in (part for one in sentences(text) for part in re.split(r"; |\n", one)):
        named = list(_COMMAND.finditer(clause))
        if GUESS.search(clause):
            continue
        if named and (failure := _FAILED.match(clause, named[0].end())):
            failed = _command(named[0])
            yield _run(turn, failed, _unquoted(failure[1]), 1)
        elif not _NOT_SO.search(clause):
            passed, cured = _PASSED.search(clause), _CURED.search(clause)
            done = [_command(one) for one in named if passed or cured or _DID.search(clause[: one.start()])]
            yield from (_run(turn, command, "", 0) for command in done)
            if failed and (passed or cured) and not any(failed in command for command in done):
                yield _run(turn, failed, "", 0)
            failed = None if passed or cured else failed


def _unquoted(error: str) -> str:
    """Its opening quotation mark is gone already, so a last one that closes nothing goes too."""
    error = error.strip("`. ")
    is_odd = error[-1:] in ("'", '"') and error.count(error[-1]) % 2
    return error[:-1].rstrip(".") if is_odd or error.endswith("”") else error
