"""Secrets known by the words around them, and common keys in forms that the scanner misses.

Each pattern starts at a fixed word and looks a bounded way on, or consumes what it reads, so cost is linear.
"""

import re
from collections.abc import Callable, Iterator

from backstory.model.secret_values import is_code, is_hash, is_no_word, is_placeholder, is_random

Span = tuple[int, int]

# A value in quotes, which JSON inside JSON escapes, or else a bare one.
_VALUE = re.compile(
    r"""
    (?:[bru]?(?P<quote>\\?["'`])(?P<quoted>(?:(?!(?P=quote))(?:\\.|[^\n])){0,256}+)(?P=quote))
    | (?:\\?["'`])?(?P<bare>(?:[^\s"'`\\,;&　-〿＀-￯]|[,;&](?![\s&]|[\w ]{1,24}[=:]|["'\\])){1,256}+)
    """,
    re.VERBOSE,
)
_REST_OF_VALUE = re.compile(r"[\w+/=.~%-]*")
_NAME_END = r"(?:[_-]?(?:\d{1,2}|base|value|prod|production|live|dev|staging|test|old|new))?"
_NAMES = (
    r"pass(?:word|wd|phrase|code|)|pwd|_pw|secret|token|key|_pat"
    r"|credentials?|auth(?:orization|)|sig(?:nature|)"
)
_ASSIGNMENT = re.compile(
    rf"""({_NAMES}){_NAME_END}(?:
        (?:\\?["'`]\]?|\*\*)?[ \t]{{0,24}}
        (?::[ ]?(?:str|string)[ ]?=|:=|=>|=(?![=~])|:(?!:)(?:\*\*(?=[ ]))?|["']?\s{{1,24}}value[:=])
        [ \t]{{0,24}}
        | >(?=[^<\s]{{1,256}}</)
    )(?:\\?["']?(?:bearer|basic|token|digest|apikey)[ ](?=[^ ]))?""",
    re.VERBOSE,
)
_FLAG = re.compile(rf"--(?:[a-z]{{1,16}}-){{0,3}}(?:api)?({_NAMES})[ \t]{{1,8}}(?!-)")
_PROSE = re.compile(
    r"(pass(?:word|phrase|code)|secret|token|key)\b(?: (?:for|of|on|to|in)(?: [\w.@'/-]{1,40}){1,4}?)?"
    r"(?:(?: (?:is|was|to|will be|should be)(?: (?:now|still|just|set to|changed to))?:?|:)\s{1,2}| )"
    r"(?=[\"'`]|[^\s]{0,40}[\d!@#$%^&*+])"
)
_COMMAND = re.compile(
    r"(?:(?:mysql|mariadb)[a-z-]{0,8}(?: [^\n|;]{0,200}?)? -p(?=[^\s])"
    r"|(?:sshpass|docker login|podman login|az login|mongosh)(?: [^\n|;]{0,200}?)?? -p ?"
    r"|redis-cli(?: [^\n|;]{0,200}?)? -a "
    r"|curl(?: (?:(?!curl )[^\n|;]|(?<=\\)\n){0,400}?)?"
    r" (?:-u ?|--user[ =]|--proxy-user )(?:[\"']?[\w.@$%+{}-]{0,80}:)"
    r"|identified (?:with \w{1,40} )?by (?=['\"])"
    r"|(?:create|alter) (?:user|role) [^\n;]{1,120}? password (?=')"
    r"|machine [\w.-]{1,80}\s{1,8}login [^\s]{1,80}\s{1,8}password )"
)
_URL_PASSWORD = re.compile(
    r"""://(?:[^\s/:"'`<>\[]{0,128}+:(?!\d{1,5}[/?#,)\\])((?:[^\s/"'`]{1,256}|[^\s@:"'`]{1,128}))"""
    r"""|([\w-]{20,256}+):?)@(?=[\w\[$<{])"""
)
_BEARER = re.compile(r"bearer ([\w.~+/-]{16,}+=*)")
_COOKIES = re.compile(r"cookie[\"']?: ?[\"']?([^\n\"']+)")
_COOKIE_VALUE = re.compile(r"=([^\s;]{16,})")
_KUBERNETES_DATA = re.compile(r"\n[ ]{0,16}(?:string)?data:\r?((?:\n[ ]{1,24}[\w.-]{1,80}: [^\n]*+)++)")
_KUBERNETES_VALUE = re.compile(r": [\"']?([^\s\"']{4,})")
# The scanner wants these whole, at their present length, or beside the other half of a pair.
_PREFIXED = re.compile(
    r"(?:sk-(?:ant|proj|svcacct|admin|or|lf)-|sk-(?=[A-Za-z0-9]{20})|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_"
    r"|glpat-|xox[abeprs]-|xapp-|AIza|GOCSPX-|ya29\.|whsec_|sb_secret_|hf_(?=[A-Za-z0-9]{20})"
    r"|tskey-|bs[kcar]_(?=[0-9a-f]{32})|dapi(?=[0-9a-f]{32}))"
    r"[A-Za-z0-9_-]{16,}+"
    r"|A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9])"
    r"|eyJ[A-Za-z0-9_-]{10,}+(?P<signed>(?:\.[A-Za-z0-9_-]{10,}+){1,4}+)?"
)
# Each of those keys is 20 or more of these characters. Finding such runs first is six times as fast.
_KEY_CHARACTERS = re.sub(rb"[\w.-]", b"x", bytes(range(256)))
_LONG_RUN = re.compile(b"x" * 20 + b"x*")
_AWS_SECRET = re.compile(r"(?<![A-Za-z0-9/+])[A-Za-z0-9/+]{40}(?![A-Za-z0-9/+=])")
_PEM_EDGE = re.compile(r"-{4,5} ?(BEGIN|END) [A-Z0-9 ]{0,32}PRIVATE KEY(?: BLOCK)? ?-{4,5}")
# Between the lines of a key may stand escapes, quotes, line numbers and a diff's marks.
_PEM_GAP = r"(?:\\{1,4}[nr]|[nr]\\{1,4}|[^A-Za-z0-9]|\d{1,6}(?![A-Za-z0-9+/])){0,40}+"
_PEM_LINES = rf"(?:{_PEM_GAP}[A-Za-z0-9+/]{{20,}}+=*+)++"
_PEM_BODY = re.compile(
    rf"(?:{_PEM_GAP}(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{{0,80}}+){{0,4}}+{_PEM_LINES}"
    r"(?:(?:\r?\n|\\n)[A-Za-z0-9+/=]{1,19}+(?=\.\.\.|…|\Z))?"
)
_PEM_LAST_LINE = re.compile(rf"{_PEM_GAP}[A-Za-z0-9+/=]{{0,19}}+{_PEM_GAP}")
_PEM_BODY_BACKWARDS = re.compile(rf"(?:{_PEM_GAP}[A-Za-z0-9+/]{{1,19}}+(?![A-Za-z0-9+/]))?{_PEM_LINES}")

_REFERENCE = re.compile(r"[A-Za-z_]{2,}(?:\.[A-Za-z_]+)*(?:[(\[]\D*$|\.[A-Za-z_]+$)")
_DESCRIPTION = re.compile(
    r"^(?:\d+-?(?:[a-z]{2}$|char|digit|bit|byte|day|factor)|[*#(]|v?\d+\.\d)|-(?:encoded|hashed|encrypted)$"
)
_KIND_OF_KEY = re.compile(
    r"(?:api|app|access|account|auth|client|encryption|licen[sc]e"
    r"|master|private|secret|signing|subscription)[_ .-]?$"
)
_NO_SECRET = re.compile(
    r"(?:public|publishable|pub|cache|idempotency|page|next|continuation"
    r"|primary|foreign|partition|by|com)[_ .-]?$"
)


def secret_spans(text: str) -> Iterator[Span]:
    # Searching a lower-case copy is several times faster than ignoring case. It has the same length.
    lower = text.replace("：", ":").encode("ascii", "replace").lower().decode()
    for words, find in _FINDERS:
        if any(word in lower for word in words):
            yield from find(text, lower)
    yield from _prefixed_keys(text)


def _value_at(text: str, start: int) -> tuple[str, Span, bool]:
    """Return the value that starts here, where it lies, and whether it is in quotes."""
    found = _VALUE.match(text, start)
    if not found:
        return "", (start, start), False
    if found["quote"]:
        return found["quoted"], found.span("quoted"), True
    value = found["bare"].partition("</")[0].rstrip(".,;:)]}>") if len(found["bare"]) < 256 else found["bare"]
    return value, (found.start("bare"), found.start("bare") + len(value)), False


def _values_after(pattern: re.Pattern[str], is_secret: "_Judge") -> "_Finder":
    def find(text: str, lower: str) -> Iterator[Span]:
        done = 0
        for name in pattern.finditer(lower):
            if name.end() < done:
                continue
            value, (start, end), quoted = _value_at(text, name.end())
            if not is_placeholder(value) and is_secret(text, name, value, quoted):
                rest = _REST_OF_VALUE.match(text, end) if len(value) >= 256 else None
                done = end + len(rest[0].rstrip(".")) if rest else end
                yield start, done
            elif len(value) >= 256:
                done = end  # Minified code can hold a name every few characters.

    return find


def _is_assigned_secret(text: str, name: re.Match[str], value: str, quoted: bool) -> bool:
    word = name[1]
    before = name.string[max(name.start() - 16, 0) : name.start()]
    written = text[name.start() : name.end()]
    in_environment = written.isupper() and written.endswith("=") and " " not in written
    # After `NAME=` stands a shell's word more often than code, so only a plain reference is spared.
    is_reference = _REFERENCE.match(value) if in_environment else is_code(value)
    if _NO_SECRET.search(before) or (is_reference and not quoted):
        return False
    if word in ("pass", "pwd") and not before.endswith("_") and not written.startswith(("pwd=", "Pwd=")):
        return (
            len(value) >= 6
            and written.islower()
            and " " not in value
            and is_no_word(value)
            and "/" not in value
        )
    if word.startswith(("pass", "pwd", "_pw")):
        if " " in value:
            return bool(re.fullmatch(r"[^\sA-Z+,.)]\S*(?: \S+)+", value)) and (
                "=" in written or word == "passphrase"
            )
        if quoted or in_environment or is_no_word(value):
            return len(value) >= 3
        return len(value) >= 4 and _ends_a_setting(text, name, value)
    if " " in value or len(value) < 6:
        return False
    if word.startswith("sig"):
        return before.endswith(("&", "?", "amz-", "goog-")) and len(value) >= 20
    if word == "key" and not _KIND_OF_KEY.search(before):
        named_in_full = in_environment and before.endswith("_")
        return (
            len(value) >= 20
            and _is_opaque(value)
            and (named_in_full or (not is_hash(value) and len(value) >= 32))
        )
    if name[0].endswith("basic "):
        return is_no_word(value) or value.endswith("=") or is_random(value)
    if in_environment and word in ("secret", "token", "key") and len(value) >= 8:
        return not value.isdigit()
    return is_no_word(value) and (is_random(value) or (word in ("secret", "key") and len(value) >= 7))


def _ends_a_setting(text: str, name: re.Match[str], value: str) -> bool:
    """Say whether a plain word stands as in YAML, INI or a URL, where it cannot be a variable or prose."""
    after = text[name.end() + len(value) : name.end() + len(value) + 1]
    before = text[max(name.start() - 64, 0) : name.start()].rpartition("\n")[2]
    if name[0].endswith(">") or (name[0].endswith("=") and before.endswith(("--", "?", "&", ";"))):
        return True
    alone = after in ("", "\n", "\r") and re.fullmatch(r"[ \t-]*[\w.-]*", before)
    return bool(alone and ((": " in name[0] and value.islower() and value.isalpha()) or value.isdigit()))


def _is_opaque(value: str) -> bool:
    return (
        bool(re.fullmatch(r"(?:base64:)?[\w+/-]+=*", value))
        and max(map(len, re.split(r"[_/-]", value))) >= 12
        and is_random(value)
        and is_no_word(value)
    )


def _is_flag_secret(text: str, name: re.Match[str], value: str, quoted: bool) -> bool:
    if not name[1].startswith("pass"):
        return is_no_word(value) and is_random(value) and not is_code(value)
    # "--password flag is ignored" is prose: a plain word counts only where the command ends or goes on.
    after = text[name.end() + len(value) : name.end() + len(value) + 2]
    return (
        quoted
        or is_no_word(value)
        or (value.islower() and (after in ("", " -", " \\") or after[0] in "\r\n`"))
    )


def _is_spoken_secret(text: str, name: re.Match[str], value: str, quoted: bool) -> bool:
    stated = name[0].rstrip() != name[1]
    if not name[1].startswith("pass"):
        before = name.string[max(name.start() - 16, 0) : name.start()]
        if _NO_SECRET.search(before) or (name[1] == "key" and not _KIND_OF_KEY.search(before)):
            return False
        return len(value) >= 16 and _is_opaque(value) and (stated or not is_hash(value))
    if (is_code(value) and not quoted) or _DESCRIPTION.search(value):
        return False
    if quoted and re.search(r" (?:is|was|to)\b[^\"'`]*$", name[0]) and len(value) >= 4:
        return is_no_word(value) or name[1] == "passphrase" or " " not in value
    if value.isdigit():
        return stated and len(value) >= (4 if name[1] == "passcode" else 5)
    return len(value) >= 6 and " " not in value and is_no_word(value)


def _url_passwords(text: str, lower: str) -> Iterator[Span]:
    for url in _URL_PASSWORD.finditer(text):
        if url[1] and not is_placeholder(url[1]):
            yield url.span(1)
        elif url[2] and is_random(url[2]):
            yield url.span(2)


def _header_values(text: str, lower: str) -> Iterator[Span]:
    spans = [bearer.span(1) for bearer in _BEARER.finditer(lower)]
    for cookies in _COOKIES.finditer(lower):
        spans += [value.span(1) for value in _COOKIE_VALUE.finditer(lower, *cookies.span(1))]
    for start, end in spans:
        value = text[start:end].rstrip(".")
        if is_random(value) and is_no_word(value) and not is_placeholder(value):
            yield start, start + len(value)


def _kubernetes_secrets(text: str, lower: str) -> Iterator[Span]:
    offset = 0
    for document in lower.split("\n---"):
        if re.search(r"kind: secret\s", document + "\n"):
            for data in _KUBERNETES_DATA.finditer(lower, offset, offset + len(document)):
                values = _KUBERNETES_VALUE.finditer(text, *data.span(1))
                yield from (value.span(1) for value in values if not is_placeholder(value[1]))
        offset += len(document) + len("\n---")


def _private_keys(text: str, lower: str) -> Iterator[Span]:
    """Find whole keys, and those that lost their start or their end when output was cut."""
    edges = list(_PEM_EDGE.finditer(text))
    for index, edge in enumerate(edges):
        if edge[1] == "END":
            start = edges[index - 1].end() if index else 0
            if body := _PEM_BODY_BACKWARDS.match(text[start : edge.start()][::-1]):
                yield edge.start() - body.end(), edge.end()
            continue
        following = edges[index + 1] if index + 1 < len(edges) else None
        limit = following.start() if following else len(text)
        if body := _PEM_BODY.match(text, edge.end(), limit):
            if following and following[1] == "END" and _PEM_LAST_LINE.fullmatch(text, body.end(), limit):
                yield edge.start(), following.end()
            else:
                yield edge.start(), body.end()


def _prefixed_keys(text: str) -> Iterator[Span]:
    runs = _LONG_RUN.finditer(text.encode("ascii", "replace").translate(_KEY_CHARACTERS))
    for key in (key for run in runs for key in _PREFIXED.finditer(text, *run.span())):
        before = text[max(key.start() - 2, 0) : key.start()]
        inside_a_word = before[-1:].isascii() and before[-1:].isalnum() and not before.startswith("\\")
        if inside_a_word or is_placeholder(key[0]) or (key[0].startswith("eyJ") and not key["signed"]):
            continue
        if key[0].startswith(("AKIA", "ASIA")):
            yield key.span()
            nearby = _AWS_SECRET.finditer(text, max(key.start() - 200, 0), key.end() + 200)
            yield from (secret.span() for secret in nearby if is_random(secret[0]) and not is_hash(secret[0]))
        elif is_random(key[0]):
            yield key.span()


_Judge = Callable[[str, re.Match[str], str, bool], bool]
_Finder = Callable[[str, str], Iterator[Span]]
# A pattern runs only on a text that has one of its words, which is far quicker to learn.
_FINDERS: tuple[tuple[tuple[str, ...], _Finder], ...] = (
    (
        ("pass", "pw", "secret", "token", "key", "credential", "auth", "_pat", "sig"),
        _values_after(_ASSIGNMENT, _is_assigned_secret),
    ),
    (("--",), _values_after(_FLAG, _is_flag_secret)),
    (
        ("password", "passphrase", "passcode", "secret", "token", "key"),
        _values_after(_PROSE, _is_spoken_secret),
    ),
    (
        (
            "mysql",
            "mariadb",
            "sshpass",
            "login ",
            "mongosh",
            "redis-cli",
            "curl ",
            "identified ",
            "password '",
        ),
        _values_after(_COMMAND, lambda *_: True),
    ),
    (("://",), _url_passwords),
    (("bearer ", "cookie"), _header_values),
    (("kind: secret",), _kubernetes_secrets),
    (("private key",), _private_keys),
)
