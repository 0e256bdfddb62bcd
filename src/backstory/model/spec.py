"""The memory spec, `backstory.toml`. It comes with a repository, so it is trusted only to narrow."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Annotated, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from backstory.model.scopes import Policy
from backstory.model.toml_faults import Keys, described, line_of, load_toml

FILE_NAME = "backstory.toml"
MAX_BYTES = 32 * 2**10
MAX_FILES = 40
MAX_STEERING = 2000
CONTEXT_TOKENS = 1000
_MOST_FAULTS = 10
_USERS_OWN = re.compile(r"(?i)stores?|attach|folders|server|url|key|models?|embedding|reranker|llm|ignore")


def _inner_path(given: str) -> str:
    path = PurePosixPath(given.strip().replace("\\", "/"))
    if not path.parts or "\0" in given or len(given) > 1000:
        raise ValueError("give a file's path from the top of the repository")
    if path.is_absolute() or ".." in path.parts or path.parts[0].startswith("~") or ":" in path.parts[0]:
        raise ValueError(f"{given!r} may lead out of the repository. Give a path from its top, without `..`")
    if "*" in str(path.parent) or "**" in path.name:
        raise ValueError(
            f"{given!r} has `**`, or `*` before its last part. Name each folder, as in docs/*.md"
        )
    return str(path)


def _spelling(given: object) -> object:
    return re.sub(r"read[ _]?only", "read-only", given.strip().lower()) if isinstance(given, str) else given


class Terms(BaseModel):
    """What the project declares for every session, or for one role."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, defer_build=True)

    policy: Annotated[Policy, BeforeValidator(_spelling)] = "open"
    steering: Annotated[str, Field(max_length=MAX_STEERING)] = ""
    context: Annotated[list[Annotated[str, AfterValidator(_inner_path)]], Field(max_length=MAX_FILES)] = []
    brief_tokens: Annotated[int, Field(ge=100, le=10_000, strict=False)] | None = None
    context_tokens: Annotated[int, Field(ge=0, le=10_000, strict=False)] | None = None


class Spec(Terms):
    roles: dict[str, Terms] = {}

    def for_role(self, agent: str | None) -> Terms:
        named = (terms for name, terms in self.roles.items() if agent and name.casefold() == agent.casefold())
        role = next(named, Terms())
        return Terms.model_construct(
            policy=strictest([self.policy, role.policy]),
            steering="\n".join(filter(None, [self.steering.strip(), role.steering.strip()])),
            context=self.context + role.context,
            brief_tokens=role.brief_tokens or self.brief_tokens,
            context_tokens=self.context_tokens if role.context_tokens is None else role.context_tokens,
        )


@dataclass(frozen=True, slots=True)
class Fault:
    line: int
    message: str

    def __str__(self) -> str:
        return f"{FILE_NAME}, line {self.line}: {self.message}"


@dataclass(frozen=True, slots=True)
class ReadSpec:
    spec: Spec
    """With any fault, this holds nothing but a careful policy."""
    faults: tuple[Fault, ...] = ()
    text: str = ""

    def fault_at(self, keys: Keys, message: str) -> Fault:
        return Fault(line_of(self.text, keys), message)


def strictest(policies: Iterable[Policy]) -> Policy:
    return max(policies, key=get_args(Policy).index)


def unreadable(why: str, line: int = 1) -> ReadSpec:
    """What cannot be read may have said anything."""
    return ReadSpec(Spec(policy="read-only"), (Fault(line, why),))


def parse_spec(data: bytes) -> ReadSpec:
    if len(data) > MAX_BYTES:
        return unreadable(
            f"The file is over the limit of {MAX_BYTES // 2**10} KB. Move text to context files."
        )
    try:
        # Text that was copied from a web page has no-break spaces, which TOML refuses and nobody can see.
        text = re.sub(r"\r\n?", "\n", data.decode("utf-8-sig")).replace("\xa0", " ")
    except UnicodeDecodeError as error:
        return unreadable("This is not UTF-8. Save the file as UTF-8.", data.count(b"\n", 0, error.start) + 1)
    try:
        read = ReadSpec(Spec.model_validate(load_toml(text)), text=text)
        faults = _widening(read)
    except ValidationError as error:
        faults = _wrong_settings(text, error)
    except ValueError as error:
        faults = [_syntax_fault(text, str(error))]
    if not faults:
        return read
    # A slip of the hand must not lift a policy, even one in the policy's own line.
    locked = re.search(r"(?im)^[^#\n]*(read.?on|-only|policy.*(only|read))", text.replace("\0", ""))
    careful = Spec(policy="read-only" if locked else "review")
    return ReadSpec(careful, tuple(sorted(faults, key=lambda fault: fault.line)), text)


def _syntax_fault(text: str, error: str) -> Fault:
    lines = text.rstrip().split("\n")
    found = re.search(r"at line (\d+)", error)
    line = min(int(found[1]), len(lines)) if found else len(lines)
    advice = ""
    if re.search("[“”‘’]", lines[line - 1]):
        advice = ' Use straight quotes (") in place of curly ones.'
    elif "\\" in lines[line - 1]:
        advice = " Write paths with /."
    elif lines[line - 1].startswith("```"):
        advice = " Take out the lines of backticks."
    elif not lines[line - 1].partition("=")[0].isascii():
        advice = " Type the setting's name in plain letters."
    elif "Invalid value" in error:
        advice = " Text needs quotes."
    return Fault(line, f"This is not TOML: {error.partition(' (at ')[0]}.{advice}")


def _wrong_settings(text: str, error: ValidationError) -> list[Fault]:
    faults = []
    for fault in error.errors()[:_MOST_FAULTS]:
        keys = fault["loc"]
        message = described(fault, list((Terms if len(keys) > 1 else Spec).model_fields))
        if fault["type"] == "extra_forbidden" and _USERS_OWN.fullmatch(str(keys[-1])):
            message = (
                f"A repository cannot set `{keys[-1]}`. Stores, servers and models are the user's settings."
            )
        faults.append(Fault(line_of(text, keys), message))
    return faults


def _widening(read: ReadSpec) -> list[Fault]:
    policy = read.spec.policy
    return [
        read.fault_at(["roles", name, "policy"], f"A role can only narrow the project's policy, {policy}.")
        for name, role in read.spec.roles.items()
        if "policy" in role.model_fields_set and strictest([policy, role.policy]) != role.policy
    ][:_MOST_FAULTS]
