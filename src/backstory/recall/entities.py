"""The named things in a text: files, symbols, services, libraries and tickets."""

import re
from collections.abc import Iterator
from itertools import pairwise

from backstory.model.graph import Entity
from backstory.recall.command_lines import calls
from backstory.recall.terms import STOP_WORDS

_TICKET = re.compile(r"(?<![\w-])([A-Z][A-Z0-9]{1,9})-(\d{1,6})(?!\w|[-.]\d)")
# Standards, algorithms and models are numbered as tickets are.
_NOT_TRACKERS = re.compile(
    r"AES|A?L?GPL|BSD|CC|CP|CRC|CWE|ECMA|ES|GLM|GMT|GPT|HTTP|IEEE|ISO|MD|MPL|PEP|RFC|RSA|SHA|TLS|UTC|UTF|WCAG|X86"
)
_NUMBERED = re.compile(
    r"\b(?:issue|bug|ticket|pr|pull request|fix(?:es)?|closes) ?(#\d{1,6})\b", re.IGNORECASE
)
_URL = re.compile(r"\b[a-z][a-z+]{1,12}://(?:[^\s/@]{1,200}@)?([\w.-]{1,200})\S*")
_DOTTED = re.compile(r"(?<![\w./\\@~-])[\w./\\@~-]{1,200}\.(\w{1,7})(?![\w(])")
_FILE_ENDING = re.compile(
    r"pyi?|[cm]?[jt]sx?|go|rs|rb|java|kts?|swift|[ch](?:pp)?|cc|cs|php|exs?|scala|sh|ps1|sql|s?css|html|vue"
    r"|svelte|mdx?|rst|txt|jsonl?|ya?ml|toml|ini|cfg|conf|xml|proto|graphql|tf|lock|gradle|lua|dart|zig|csv"
)
_HOST = re.compile(r"(?:[a-z\d-]+\.)+(?:com|org|net|io|dev|app|cloud|internal)")
_FRAMEWORK = re.compile(r"[A-Z][a-z\d]+\.js")
_SYMBOL = re.compile(
    r"(?<![\w/\\-])(?:_{0,2}[A-Za-z][A-Za-z\d]*(?:_[A-Za-z\d]+)+|[a-z]{2,}(?:[A-Z][a-z\d]+)+"
    r"|(?:[A-Z][a-z\d]+){3,}|(?<=`)(?:[A-Z][a-z\d]+){2}|\w{3,}(?=\(\)))(?![\w/\\-])"
)
_NAME = r"`?(?P<name>@?[A-Za-z][\w./-]{1,60}?)`?"
_CALLED = re.compile(
    rf"\b[Tt]he {_NAME} (?:(?P<service>(?:micro)?service|cluster|queue|bucket)|library|package|crate|gem)\b"
    r"(?! (?:layer|class|file|name|manager|worker|account)\b)"
)
_NO_NAME = re.compile(
    r"new|old|main|whole|entire|full|current|existing|standard|right|wrong|correct|first|last"
)
_IMPORTED = re.compile(
    r"^[^\S\n]*from ([a-z]\w++)[\w.]* import |^[^\S\n]*import ([a-z]\w++)[\w.]*(?: as \w+)?$"
    r"|(?:\bfrom |\brequire\()[\"']((?:@[\w-]+/)?[a-z][\w-]++)[\w/.-]*[\"']|No module named '(\w+)",
    re.MULTILINE,
)
_INSTALL = re.compile(
    r"\b(?:pip3?|npm|pnpm|yarn|bun|uv|poetry|cargo|gem|bundle|composer|go)"
    r" (?:install|add|i|require|get) [^`\n]+"
)
_PACKAGE = re.compile(r"(@?[a-z][\w./-]*\w)(?:\[\S*\])?(?:[@=<>~]\S*)?")
_TAKES_A_VALUE = {"-r", "-c", "-e", "-w", "--filter", "--group", "--features", "--prefix", "--path"}
# Nothing in a sentence's shape tells "Redis" from any other name.
_INFRASTRUCTURE = re.compile(
    r"\b(?:AWS|Auth0|Azure|BigQuery|ClickHouse|Cloudflare|Datadog|DynamoDB|Elasticsearch|Firebase|Grafana"
    r"|Heroku|Kafka|Kubernetes|Memcached|MongoDB|MySQL|Netlify|Nginx|Postgres(?:QL)?|Prometheus|RabbitMQ|Redis"
    r"|S3|SQLite|SQS|SendGrid|Sentry|Snowflake|Stripe|Supabase|Twilio|Vercel)\b",
    re.IGNORECASE,
)


def tickets_in(text: str) -> list[str]:
    """Return ids such as PAY-142, which mean the same in every repository."""
    found = (f"{key}-{number}" for key, number in _TICKET.findall(text) if not _NOT_TRACKERS.fullmatch(key))
    return list(dict.fromkeys(found))


def entities_in(text: str) -> set[Entity]:
    """A file goes by its last part, since its folder is spelt in many ways."""
    found = {Entity("ticket", name) for name in (*tickets_in(text), *_NUMBERED.findall(text))}
    found |= {Entity("service", host.lower()) for host in _URL.findall(text) if _HOST.fullmatch(host.lower())}
    text = _URL.sub(" ", text)
    libraries = {*_installed(text), *(name for names in _IMPORTED.findall(text) for name in names if name)}
    found |= {Entity("library", name) for name in libraries}
    found |= {Entity("service", name.lower()) for name in _INFRASTRUCTURE.findall(text)}
    for called in _CALLED.finditer(text):
        if (name := called["name"].lower()) not in STOP_WORDS and not _NO_NAME.fullmatch(name):
            found.add(Entity("service" if called["service"] else "library", name))
    for dotted in _DOTTED.finditer(text):
        if _FRAMEWORK.fullmatch(dotted[0]):
            found.add(Entity("library", dotted[0].lower()))
        elif _FILE_ENDING.fullmatch(dotted[1]):
            found.add(file_entity(dotted[0]))
        elif _HOST.fullmatch(dotted[0].lower()) and dotted[1] not in ("app", "dev"):  # also `self.app`
            found.add(Entity("service", dotted[0].lower()))
    rest = _DOTTED.sub(lambda dotted: " " if _FILE_ENDING.fullmatch(dotted[1]) else dotted[0], text)
    return found | {Entity("symbol", name) for name in _SYMBOL.findall(rest) if name not in libraries}


def file_entity(path: str) -> Entity:
    return Entity("file", re.split(r"[/\\]", path)[-1].removeprefix("@"))


def naming(name: str) -> re.Pattern[str]:
    """Match a name whole, in any letter case. A path also matches where more folders stand before it."""
    spelt = r"[/\\]".join(map(re.escape, name.split("/")))
    before = r"(?<![\w-])" if name[0].isalnum() or name[0] == "_" else ""
    return re.compile(rf"{before}{spelt}(?!\w|-\d)", re.IGNORECASE)


def _installed(text: str) -> Iterator[str]:
    for line in _INSTALL.findall(text):
        words = calls(line)[0].words
        for before, word in pairwise(words[1:]):
            if word in STOP_WORDS or word.endswith((".", ",")):  # the sentence around it goes on
                break
            if before not in _TAKES_A_VALUE and (package := _PACKAGE.fullmatch(word)):
                yield package[1]
