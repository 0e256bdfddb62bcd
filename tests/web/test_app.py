"""The sign-in, the guards and bad addresses, over HTTP."""

import httpx2
import pytest

from backstory.model.browsing import Transcript
from backstory.model.notes import Note
from backstory.model.results import Session
from backstory.web.app import MAX_FORM
from backstory.web.routes import HANDLERS
from tests.turns import bytes_on_disk
from tests.web.browsing import token
from tests.web.history import CARTS, capture


@pytest.fixture
def stranger(site):
    with httpx2.Client(base_url=site.url, trust_env=False, verify=False, timeout=60) as client:
        yield client


def test_a_link_signs_in_one_browser_once(site, stranger):
    link = site.door.link()
    cookie = stranger.get(link).headers["set-cookie"].lower()
    assert "httponly" in cookie and "samesite=lax" in cookie
    assert stranger.get("/ui/").status_code == 200
    assert stranger.get(link).headers["location"] == "/ui/"

    stranger.cookies.clear()
    assert stranger.get(link).status_code == 401
    assert stranger.get("/ui/", headers={"Cookie": f"{site.door.cookie}=made%C3%A9up"}).status_code == 401


def test_no_page_or_action_answers_a_stranger(stranger):
    assert len(HANDLERS) > 5
    assert {stranger.request(method, f"/ui{path}").status_code for method, path in HANDLERS} == {401}


def test_another_host_or_origin_gets_nothing(http):
    assert http.get("/ui/", headers={"Host": "rebound.invalid"}).status_code == 421
    assert http.get("/ui/", headers={"Origin": "http://127.0.0.1:1"}).status_code == 403
    policy = http.get("/ui/").headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy


def test_a_form_needs_its_token_and_its_own_origin(site, http):
    address = f"/ui/sessions/{capture(site.transport, 'carts', CARTS).key}/forget"
    form = {"token": token(http, address)}
    refused = [
        http.post(address),
        http.post(address, data={"token": "é"}),
        http.post(address, data=form, headers={"Origin": "null"}),
        http.post(address, data=form, headers={"Sec-Fetch-Site": "same-site"}),
        http.post(address, data=form | {"more": "x" * MAX_FORM}),
    ]
    assert [reply.status_code for reply in refused] == [403, 403, 403, 403, 413]
    assert len(site.transport.call("sessions", list[Session])) == 1
    assert "Erased 1 session" in http.post(address, data=form).text


def test_one_turn_can_be_forgotten(site, http):
    key = capture(site.transport, "carts", CARTS).key
    turn = site.transport.call("transcript", Transcript, id=key).turns[1]
    address = f"/ui/sessions/{key}/forget"
    after = http.post(address, data={"token": token(http, f"{address}?turn={turn.id}"), "turn": turn.id}).text
    assert "Erased 1 turn." in after and "git diff" in after
    assert b"FAILED test_expiry" not in bytes_on_disk()


def test_a_form_holds_only_for_the_store_that_it_was_shown_in(home, site, http):
    (home / "backstory/settings.toml").write_text("[stores.work]\n", encoding="utf-8")
    site.transport.stores.reload_settings()
    site.transport.settings = site.transport.stores.settings
    key = capture(site.transport, "carts", CARTS, title="Only in private").key
    capture(
        site.door.visitor(http.cookies[site.door.cookie], "work").transport, "carts", CARTS, title="At work"
    )
    form = {"token": token(http, f"/ui/sessions/{key}/forget")}

    assert "At work" in http.get("/ui/sessions?in=work").text
    assert http.post(f"/ui/sessions/{key}/forget", data=form).status_code == 403
    assert http.get("/ui/?in=nowhere").status_code == 404
    assert "Only in private" not in http.get("/ui/sessions").text


def test_an_empty_store_says_what_to_do(http):
    assert "backstory setup" in http.get("/").text
    assert "backstory setup" in http.get("/ui/sessions").text
    assert "backstory ingest" in http.get("/ui/search?q=anything").text


def test_a_bad_address_gets_its_cause_and_never_a_fault(site, http):
    key = capture(site.transport, "carts", CARTS).key
    assert "is not a date" in http.get("/ui/search?q=x&since=03/04/2026").text
    assert "Swap them" in http.get("/ui/search?q=x&since=2026-02-02&until=2026-01-01").text
    assert "Carts vanish" in http.get(f"/ui/sessions/{key}?page=999").text
    names = ("q", "page", "days", "since", "until", "at", "turn", "project", "client", "kind", "words", "in")
    for value in ("\0", "-1", "9" * 5000, "0001-01-01", "9999-12-31T23:59:59Z", "%_\\"):
        for path in ("/", "/search", "/sessions", f"/sessions/{key}"):
            for name in names:
                reply = http.get(f"/ui{path}", params={name: value})
                assert reply.status_code < 500, (path, name, value[:20], reply.text[-2500:])
    for zone in ("../../etc/passwd", "Nowhere/Land", "America", "%00"):
        cookie = f"{site.door.cookie}={http.cookies[site.door.cookie]}; backstory_zone={zone}"
        assert http.get("/ui/", headers={"Cookie": cookie}).status_code == 200


def test_any_id_leads_to_its_page(site, http):
    session = capture(site.transport, "an id/of its own", CARTS)
    note = site.transport.call("remember", Note, text="Money is whole cents.")
    leads = {
        id: http.get(f"/ui/go/{id}", follow_redirects=False).headers["location"]
        for id in (session.id, note.id)
    }
    assert leads == {session.id: f"/ui/sessions/{session.key}", note.id: f"/ui/notes/{note.id}"}


def test_a_session_without_turns_says_so_and_offers_no_resume(site, http):
    shown = http.get(f"/ui/sessions/{capture(site.transport, 'silent', []).key}").text
    assert "Nothing was said in it" in shown
    assert "backstory resume" not in shown
