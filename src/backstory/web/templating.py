"""The templates' environment, and the files in `static/`."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from backstory.clients.registry import title_of
from backstory.model.diffs import by_file
from backstory.model.wording import count, shortened
from backstory.web import markup, wording
from backstory.web.navigation import NAVIGATION
from backstory.web.routes import url

_FOLDER = Path(__file__).parent
# `mimetypes` asks the Windows registry, which often calls a script plain text.
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


@dataclass(frozen=True, slots=True)
class Asset:
    content: bytes
    media_type: str


ASSETS = {
    path.name: Asset(path.read_bytes(), _MEDIA_TYPES[path.suffix])
    for path in (_FOLDER / "static").iterdir()
    if path.suffix in _MEDIA_TYPES
}
_EDITION = hashlib.sha256(b"".join(ASSETS[name].content for name in sorted(ASSETS))).hexdigest()[:10]


def _printed(value: object) -> object:
    if value is None:
        return ""
    return markup.harmless(value) if isinstance(value, str) and not isinstance(value, Markup) else value


TEMPLATES = Environment(
    loader=FileSystemLoader(_FOLDER / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_printed,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.globals.update(
    url=url,
    static=lambda name: url("/static", name, v=_EDITION),
    navigation=NAVIGATION,
)
TEMPLATES.filters.update(
    # For a field's value, which must come back as it was stored.
    verbatim=escape,
    markdown=markup.markdown,
    reply=markup.reply,
    code=markup.code,
    diff=markup.diff,
    by_file=by_file,
    compared=markup.compared,
    linked=markup.linked,
    advice=markup.advice,
    ago=wording.ago,
    moment=wording.moment,
    day=wording.day,
    clock=wording.clock,
    count=count,
    number=wording.number,
    short=wording.short,
    times=wording.times,
    span=wording.span,
    line=shortened,
    gist=wording.gist,
    uncounted=wording.uncounted,
    client=title_of,
    occasion=wording.occasion,
    output=markup.output,
)
