"""`page` is signed in to `site`, which is empty. A module may override `site` with one that it fills once."""

import os
import shutil
from contextlib import closing

import httpx2
import pytest
from playwright.sync_api import expect, sync_playwright

from backstory.model.scopes import Caller
from backstory.routing.router import Router
from tests.web.browsing import serving_site, watched_page

expect.set_options(timeout=30_000)


# Playwright keeps an event loop running in this thread, which must be gone before other packages' tests.
@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright, closing(playwright.chromium.launch(executable_path=program)) as it:
        yield it


@pytest.fixture
def site(home):
    router = Router.open(home / "backstory", Caller(), models="present")
    with closing(router), serving_site(router) as served:
        yield served


@pytest.fixture
def page(browser, site):
    with watched_page(browser, site.url) as opened:
        opened.context.request.get(site.door.link(), max_redirects=0)
        yield opened


@pytest.fixture
def http(site):
    """Signed in, without a browser. `browsing.token(http, path)` is what its forms need."""
    with httpx2.Client(base_url=site.url, trust_env=False, verify=False, timeout=60) as client:
        client.get(site.door.link())
        client.follow_redirects = True
        yield client
