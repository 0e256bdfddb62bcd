"""Notes, tasks, themes, the graph, reviews and stores, in Chromium."""

import gzip
import re
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import combinations

import pytest
from playwright.sync_api import expect

from backstory.model.notes import Evidence, Note
from backstory.model.scopes import Caller
from backstory.routing.router import Router
from tests.turns import apart
from tests.web.browsing import HOSTILE, assert_accessible, serving_site
from tests.web.history import CARTS, capture, inject
from tests.web.knowledge import remember, theme_of

PHONE = {"width": 380, "height": 760}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Each test keeps to notes of its own."""
    router = Router.open(tmp_path_factory.mktemp("store"), Caller(), models="present")
    with closing(router), serving_site(router) as served:
        served.carts = capture(router, "carts", CARTS, title="Where carts live")
        served.prompt = router.call("show", object, id=served.carts.key).turns[0]
        yield served


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()
    page.wait_for_load_state()


def follow(page, name):
    page.get_by_role("main").get_by_role("link", name=name).first.click()
    page.wait_for_load_state()


def now(site, note):
    return site.transport.call("history", list[Note], id=note.id)[-1]


def test_a_note_is_written_edited_against_a_rival_restored_and_forgotten(page, site):
    page.goto("/ui/notes")
    page.keyboard.press("c")
    page.wait_for_url("**/new-note")  # and for its script, which takes Ctrl+Enter
    page.get_by_label("Text").fill("Invoices go out on Mondays.")
    page.get_by_label("Because").fill("Finance reads them then\n\nNobody works on Sunday")
    page.get_by_role("button", name="Save").press("Control+Enter")
    expect(page.locator(".grounds li")).to_have_count(2)
    [note] = site.transport.call("note_shelf", object, containing="invoices").notes

    follow(page, "Edit")
    page.get_by_label("Text").fill(typed := f"Invoices go out on Fridays. {HOSTILE}")
    site.transport.call("edit", Note, id=note.id, text="Invoices go out daily.", author="agent")
    page.expected.append(409)
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("changed while you wrote")
    expect(page.get_by_label("Your text")).to_have_value(typed)
    expect(page.locator(".removed")).to_have_text("-Invoices go out daily.")
    assert now(site, note).text == "Invoices go out daily."
    assert_accessible(page)
    press(page, "Save mine")

    follow(page, "Versions")
    expect(page.locator(".added").first).to_contain_text("on Fridays. <script>")
    assert_accessible(page)
    press(page, "Restore version 1")
    expect(page.locator(".note-text")).to_have_text("Invoices go out on Mondays.")

    remember(site.transport, "Refunds take a week.")
    remember(site.transport, "Remind on Tuesdays.", evidence=[Evidence("source", note.id)])
    follow(page, "Forget")
    expect(page.get_by_role("main")).to_contain_text("its 4 versions")
    press(page, "Forget 2 notes")
    expect(page.get_by_role("status")).to_contain_text("Erased 2 notes.")
    page.get_by_label("Containing").fill("invoices")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="No note matches")).to_be_visible()


def test_a_note_shows_its_chain_its_outcomes_and_its_evidence(page, site):
    old = remember(site.transport, "Baskets live in memory.", evidence=[Evidence("turn", site.prompt.id)])
    page.goto("/ui/notes?project=shop")
    assert_accessible(page)
    follow(page, old.text)
    press(page, "It failed")
    expect(page.get_by_role("region", name="Outcomes")).to_contain_text("Worked 0 times, failed once.")
    follow(page, "Supersede")
    page.get_by_label("Text").fill("Baskets live on disk.")
    press(page, "Save")
    expect(page).to_have_title("Baskets live on disk. · Backstory")
    expect(page.locator(".timeline a")).to_have_text(["Baskets live on disk.", old.text])
    press(page, "Archive")
    expect(page.locator(".facts")).to_contain_text("Archived")

    follow(page, old.text)
    expect(page.get_by_text("This no longer holds.")).to_be_visible()
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size(PHONE)
    assert_accessible(page)
    follow(page, "Carts vanish whenever we deploy")
    expect(page.locator(f"#{site.prompt.id}")).to_be_in_viewport()


def test_the_board_is_worked_by_keys(page):
    def arrived(state):
        expect(page.get_by_role("region", name=state).get_by_role("article")).to_be_focused()
        page.wait_for_load_state()

    page.set_viewport_size(PHONE)
    page.goto("/ui/tasks?project=shop")
    expect(page.get_by_role("heading", name="No tasks")).to_be_visible()
    page.keyboard.type("aDrop the old client\n")
    arrived("Open")
    page.keyboard.press("c")
    arrived("Doing")
    page.keyboard.press("e")
    page.get_by_label("Next step", exact=True).fill("Find its callers")
    page.get_by_label("Blockers").fill("No access to billing")
    press(page, "Save")
    arrived("Blocked")
    expect(page.get_by_role("article")).to_contain_text(re.compile("callers.*billing.*the user", re.DOTALL))
    assert_accessible(page)
    page.keyboard.press("ArrowLeft")
    arrived("Doing")
    press(page, "Move to done")
    arrived("Done")
    expect(page.get_by_label("Project")).to_have_value("shop")


def test_a_theme_cites_and_is_renamed_split_merged_and_thinned(page, site):
    notes = [remember(site.transport, text) for text in ("Coupons stack.", "Gift wrap is free.")]
    body = f"Checkout work.\n\n## Sessions\n\n- Asked where they live ({site.prompt.id})"
    theme_of(site.transport, "Checkout", [site.carts.key, *(note.id for note in notes)], body)
    page.goto("/ui/themes?project=shop")
    follow(page, "Checkout")
    expect(page.get_by_role("link", name="Turn 1")).to_have_attribute("href", f"/ui/go/{site.prompt.id}")
    assert_accessible(page)
    page.get_by_text("Rename").click()
    page.get_by_label("Name").fill("Paying")
    press(page, "Save name")
    expect(page.get_by_role("heading", level=1)).to_have_text("Paying")

    follow(page, "Split")
    page.get_by_role("checkbox", name="Coupons stack.").check()
    page.get_by_label("Name of the new theme").fill("Discounts")
    assert_accessible(page)
    press(page, "Split off")
    expect(page.get_by_role("heading", level=1)).to_have_text("Discounts")
    follow(page, "Merge")
    page.get_by_role("checkbox", name="Paying").check()
    press(page, "Merge")
    follow(page, "Members")
    page.get_by_role("checkbox", name="Gift wrap is free.").check()
    press(page, "Remove from theme")
    expect(page.locator(".row .gist")).to_have_text(["Where carts live", "Coupons stack."])


def test_the_graph_is_walked_by_keys_and_by_date(page, site):
    def noted(text, days):
        since = datetime.now(UTC) - timedelta(days=days)
        return remember(site.transport, text, project="mail", valid_from=since)

    noted("Bounces are read by bounce.py from Kafka.", 30)
    noted("Retries in retry.py go through Kafka.", 1)
    noted(HOSTILE + " 漢字" * 80, 1)
    page.goto("/ui/graph?project=mail")
    graph = page.get_by_role("group", name="The graph")
    expect(graph.locator(".node.note")).to_have_count(3)
    labels = graph.locator(".clip").evaluate_all(
        "all => all.map(one => one.getBoundingClientRect().toJSON())"
    )
    for one, other in combinations(labels, 2):
        sides = (("right", "left"), ("bottom", "top"))
        assert any(a[end] <= b[start] for end, start in sides for a, b in ((one, other), (other, one)))
    assert_accessible(page)

    graph.get_by_role("link", name="kafka", exact=True).focus()
    expect(graph.locator(".node.note.traced")).to_have_count(2)
    page.keyboard.press("ArrowRight")
    expect(graph.locator(".node.note:focus")).to_have_count(1)
    graph.get_by_role("link", name="kafka", exact=True).press("Enter")
    expect(graph.locator(".node.note")).to_have_count(2)
    follow(page, "A week earlier")
    expect(graph.locator(".node.note")).to_have_text(["Bounces are read by bounce.py from Kafka."])

    page.set_viewport_size(PHONE)
    expect(graph).to_be_hidden()
    expect(page.get_by_role("region", name="Notes")).to_contain_text("Linked to kafka; bounce.py")


def test_a_dream_is_started_judged_change_by_change_and_its_rule_approved(page, site, monkeypatch):
    monkeypatch.setattr("backstory.web.pages.dreams._PATIENCE_SECONDS", 60)
    said = apart("No, always use pnpm here, never npm", "Use pnpm, not npm", "Use pnpm instead of npm")
    site.transport.call("record", object, turns=said, project="web")
    page.goto("/ui/review")
    press(page, "Start a dream")
    rule = page.get_by_role("article", name="Add rule")
    expect(rule.locator(".added").first).to_contain_text("pnpm")
    expect(rule.get_by_role("link", name="Evidence")).to_have_count(3)
    assert_accessible(page)
    rule.focus()
    for key, state in (("x", "Discarded"), ("a", "Applied"), ("u", "Undone"), ("a", "Applied")):
        page.keyboard.press(key)
        expect(rule.locator(".badge")).to_have_text(state)
        expect(rule).to_be_focused()
        page.wait_for_load_state()

    page.goto("/ui/review")
    follow(page, "wait for approval")
    assert_accessible(page)
    press(page, "Approve")
    expect(page.get_by_role("heading", name="Nothing waits")).to_be_visible()
    assert [note.status for note in site.transport.call("notes", list[Note], kind="rule")] == ["current"]


def test_a_conflict_is_settled_by_superseding(page, site):
    older = remember(site.transport, "The API rate limit is 100 requests a minute.", project="api")
    newer = remember(site.transport, "The API rate limit is now 500 requests a minute.", project="api")
    page.goto("/ui/review/conflicts")
    assert_accessible(page)
    page.get_by_role("article").filter(has_text=older.text).get_by_text("Keep the newer").click()
    expect(page.get_by_role("status")).to_contain_text("Settled")
    assert now(site, older).superseded_by == newer.id


def test_a_key_is_shown_once_spend_is_added_up_and_the_store_downloads(page, site):
    page.goto("/ui/stores/keys")
    page.get_by_label("Name", exact=True).fill("laptop")
    press(page, "Create key")
    secret = page.get_by_text("bsk_").inner_text()
    assert_accessible(page)
    follow(page, "Keys")
    page.get_by_text("Revoke", exact=True).click()
    assert secret not in page.content()
    press(page, "Revoke this key")
    expect(page.get_by_role("listitem")).to_contain_text("Revoked")

    for tokens in (700, 534):
        inject(site.transport, site.carts.id, "Carts stay.", tokens=tokens)
    follow(page, "Spend")
    expect(page.locator(".stat", has_text="Injected in 30 days")).to_contain_text("1,234")
    assert_accessible(page)

    follow(page, "Stores")
    with page.expect_download() as download:
        press(page, "Download")
    assert re.fullmatch(r"backstory-private-[\d-]+\.jsonl\.gz", download.value.suggested_filename)
    assert b"Carts vanish" in gzip.decompress(download.value.path().read_bytes())
    assert_accessible(page)
