"""The frame, Home, Search and Sessions, in Chromium."""

import re
from contextlib import closing
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from backstory.model.browsing import Transcript
from backstory.model.diffs import kept_diff
from backstory.model.notes import Note
from backstory.model.results import Hit
from backstory.model.scopes import Caller
from backstory.routing.router import Router
from tests.web.browsing import HOSTILE, assert_accessible, serving_site, watched_page
from tests.web.history import CARTS, capture, inject, steps

PHONE = {"width": 380, "height": 760}
RECALLED = "Settled before:\n  Carts stay in <Postgres>."


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    router = Router.open(tmp_path_factory.mktemp("store"), Caller(), models="present")
    with closing(router), serving_site(router) as served:
        note = router.call("remember", Note, text="Money is whole cents.", kind="decision", project="shop")
        now = inject(router, "carts", RECALLED, reasons={note.id: "matches the prompt"}, tokens=17)
        served.carts = capture(router, "carts", CARTS, start=now, title="Where carts live")
        spam = [{"form": "prompt", "text": "Receipts land in spam, and carts too"}]
        capture(router, "spam", spam, project="mailer", client="codex", start=now - timedelta(days=3))
        served.long = capture(router, "long", steps(450), project="big", start=now - timedelta(days=50))
        yield served


def test_home_says_where_work_stands_and_leads_to_what_was_injected(page):
    page.goto("/ui/")
    shop = page.get_by_role("article").filter(has_text="shop")
    expect(shop).to_contain_text("Carts now live in Postgres")
    expect(shop).to_contain_text("Drop Redis")
    expect(page.locator(".stat", has_text="Tokens injected")).to_contain_text("17")
    expect(page.get_by_role("link", name="Money is whole cents.")).to_be_visible()
    turns = page.locator(".stat", has_text="Turns").locator("dd")
    page.get_by_role("link", name="90 days").click()
    expect(turns).to_have_text(re.compile(r"^45[17]$"))  # near midnight, the last session ends tomorrow
    assert_accessible(page)

    page.get_by_role("list", name="Latest injections").get_by_role("link").click()
    expect(page.locator(".injection:target pre")).to_have_text(RECALLED)


def test_search_answers_as_one_types_narrows_and_explains(page):
    page.goto("/ui/sessions")
    page.keyboard.press("/")
    expect(page.get_by_role("searchbox", name="Search history")).to_be_focused()
    page.keyboard.type("carts")
    hits = page.locator("#hits [data-row]")
    expect(hits.filter(has_text="Where carts live").first.locator("mark").first).to_have_text(
        "carts", ignore_case=True
    )
    page.get_by_label("Project").select_option("mailer")
    page.wait_for_url("**project=mailer")
    expect(page.locator("#hits")).to_have_attribute("aria-busy", "false")
    expect(hits).to_have_count(1)
    hits.get_by_text("Why:").click()
    expect(hits.get_by_text("Has your words", exact=True)).to_be_visible()
    assert_accessible(page)

    page.reload()
    page.get_by_role("searchbox").press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator(".target")).to_contain_text("Receipts land in spam")


def test_what_is_typed_before_the_script_has_come_is_searched(page):
    def once_typed(route):
        page.get_by_role("searchbox").fill("receipts")
        route.continue_()

    page.route("**/search.js*", once_typed)
    page.goto("/ui/search")
    expect(page.locator("#hits [data-row]").first).to_contain_text("Receipts land in spam")


def test_search_and_filters_work_without_script(browser, site):
    with watched_page(browser, site.url, java_script_enabled=False) as page:
        page.goto(site.door.link())
        page.goto("/ui/search")
        page.get_by_role("searchbox").fill("receipts in spam")
        page.get_by_role("searchbox").press("Enter")
        expect(page.locator("#hits [data-row]").first).to_contain_text("Receipts land in spam")
        page.goto("/ui/sessions")
        page.get_by_label("Client").select_option("codex")
        page.get_by_role("button", name="Apply").click()
        expect(page.locator("[data-row]")).to_have_count(1)


def test_keys_alone_reach_a_session_whose_transcript_shows_each_part(page, site):
    page.goto("/ui/")
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Skip to content")).to_be_focused()
    page.keyboard.type("gs")
    page.wait_for_url("**/ui/sessions")
    assert_accessible(page)
    page.keyboard.type("jjk")
    page.keyboard.press("Enter")
    page.wait_for_url(f"**/{site.carts.key}")

    expect(page.get_by_role("heading", level=1)).to_have_text("Where carts live")
    expect(page.get_by_role("region", name="Digest")).to_contain_text("Drop Redis")
    expect(page.get_by_text(f"backstory resume {site.carts.key}", exact=True)).to_be_visible()
    assert page.locator(".prompt + .injection pre").text_content() == RECALLED
    expect(page.locator(".reply .c-k").first).to_have_text("def")
    expect(page.get_by_text("FAILED test_expiry")).to_be_hidden()
    for command in ("pytest tests/test_carts.py", "git diff"):
        page.locator("summary", has_text=command).click()
    expect(page.get_by_text("FAILED test_expiry")).to_be_visible()
    expect(page.locator(".diff .added")).to_have_text(["+STORE = pg", "+TTL = 30"])
    expect(page.locator(".edit summary .tally > span")).to_have_text(["+1 added", "\N{MINUS SIGN}2 removed"])
    expect(page.locator(".edit .diff .removed")).to_have_text(["--- in Redis", "-STORE = <redis>"])
    expect(page.get_by_text("Cut here.")).to_be_visible()
    assert_accessible(page)


def test_the_switch_outlasts_the_page_and_dark_fits_a_phone(page, site):
    page.set_viewport_size(PHONE)
    page.goto("/ui/")
    page.get_by_role("button", name="Switch between light and dark").click()
    page.goto(f"/ui/sessions/{site.carts.key}")
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    assert_accessible(page)


def test_a_link_to_a_turn_lands_on_its_page_and_unfolds_it(page, site):
    [turn] = site.transport.call("transcript", Transcript, id=site.long.key, offset=335, limit=1).turns
    page.goto(f"/ui/go/{turn.id}")
    expect(page.locator(".target")).to_contain_text("f335.py")
    expect(page.locator(".target")).to_be_in_viewport()
    page.keyboard.press("]")
    expect(page.get_by_text("Turns 401 to 450 of 450").first).to_be_visible()


def test_a_missing_page_keeps_the_navigation_and_its_help(page):
    page.expected.append(404)
    page.goto("/ui/go/t-aaaaaaaaaaaaa")
    expect(page.get_by_role("alert")).to_contain_text("It may have been forgotten")
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Go to Sessions")
    assert_accessible(page)


def test_hostile_text_stays_text_until_it_is_forgotten(page, site):
    forms = ("prompt", "plan", "command", "tool", "edit", "reply")
    lines = [
        {"form": one, "text": HOSTILE, "output": HOSTILE, "files": (HOSTILE,), "branch": HOSTILE}
        | {"diff": kept_diff({HOSTILE: f"+{HOSTILE}"})}
        for one in forms
    ]
    session = capture(site.transport, "<i>", lines, project="<img src=y>", title=HOSTILE)
    inject(site.transport, session.id, HOSTILE, reasons={"<b>": HOSTILE})

    for path in ("/", "/sessions", "/search?q=onerror", f"/sessions/{session.key}"):
        page.goto(f"/ui{path}")
        text = page.locator("main").text_content()
        assert "<script>alert(1)</script>" in text
        assert not {"\x1b", "\u202e"} & set(text)
        assert page.locator("main :is(img, script, style, a[href^=javascript])").count() == 0
    expect(page.locator(".reply")).to_contain_text("![pixel](http://tracker.invalid/p.png)")

    page.get_by_role("link", name="Forget session").click()
    expect(page.locator("main")).to_contain_text("This erases 6 turns for good")
    page.get_by_role("button", name="Forget for good").click()
    expect(page.get_by_role("status")).to_contain_text("Erased 1 session, 6 turns.")
    assert not [
        hit for hit in site.transport.call("search", list[Hit], query="onerror") if "alert" in hit.text
    ]
