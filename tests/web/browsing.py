"""A real browser on a served app."""

import re
from contextlib import contextmanager
from functools import cache

from axe_playwright_python.sync_playwright import Axe

from backstory.server.own_site import own_site

HOSTILE = (
    "<script>alert(1)</script> <img src=x onerror=alert(2)> [click](javascript:alert(3)) "
    '![pixel](http://tracker.invalid/p.png) <a href="javascript:alert(4)">a</a> '
    "</textarea></title><style>*{display:none}</style> {{ 7*7 }} \x1b[31mred \u202egnp.exe"
)


class Site:
    """`backstory ui` on a router, which is also the way to fill its store."""

    def __init__(self, transport, door):
        self.transport, self.door, self.url = transport, door, f"http://{door.hosts[0]}"


@contextmanager
def serving_site(router):
    with own_site(router) as door:
        yield Site(router, door)


@contextmanager
def watched_page(browser, url, **options):
    """Fail on a console error, a dialog or a request to anywhere else, which is never sent.

    A test that means to meet an error's status says so first: `page.expected.append(404)`.
    """
    faults = []
    context = browser.new_context(base_url=url, **{"viewport": {"width": 1280, "height": 800}} | options)
    context.set_default_timeout(60_000)
    context.route(
        lambda asked: not asked.startswith(f"{url}/"),
        lambda route: (faults.append(f"request to {route.request.url}"), route.abort()),
    )
    page = context.new_page()
    page.expected = []

    def logged(message):
        if message.type == "error" and not any(f"status of {code}" in message.text for code in page.expected):
            faults.append(f"{message.text} ({message.location['url']})")

    page.on("console", logged)
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("dialog", lambda dialog: (faults.append(f"dialog {dialog.message}"), dialog.dismiss()))
    try:
        yield page
    finally:
        context.close()
    assert faults == []


_axe = cache(Axe)
_CUT_OFF = """all => all.filter(one => {
    const {left, right, width} = one.getBoundingClientRect();
    return one.type != "hidden" && (left < 0 || right > innerWidth || width < 30);
}).map(one => one.name || one.textContent)"""


def assert_accessible(page):
    page.wait_for_load_state()  # a page has its text before it has its styles
    found = _axe().run(page).response["violations"]
    serious = [one for one in found if one["impact"] in ("serious", "critical")]
    assert [(one["id"], node["html"][:200]) for one in serious for node in one["nodes"][:3]] == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), "the page scrolls sideways"
    assert page.eval_on_selector_all(".side nav a, .filters :is(input, select)", _CUT_OFF) == []


def token(http, path):
    """The token in a form of this page."""
    return re.search(r'name="token" value="(\w+)"', http.get(path).text)[1]
