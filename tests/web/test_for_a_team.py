"""The pages behind the team server's gate."""

from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta

import httpx2
import pytest
from playwright.sync_api import expect

from backstory.local.connecting import connect
from backstory.model.errors import AccessError, InputError, NotFoundError
from backstory.model.notes import Note
from backstory.model.scopes import Caller
from backstory.routing.router import Router
from backstory.server.team.calls import Calls
from backstory.server.team.rights import seat_for
from backstory.store.audit import list_changes
from backstory.store.keys import revoke_key
from backstory.web.keyring import Keyring
from tests.serving import serving_folder
from tests.web.browsing import assert_accessible, serving_site, token, watched_page
from tests.web.history import CARTS, capture, inject


@pytest.fixture
def replica(home):
    with ExitStack() as held:
        yield lambda: held.enter_context(serving_folder(home / "backstory", requests_per_minute=0))


def calls(served, key):
    return Calls(served.team, seat_for(served.team.identify(key), {}))


def signed_in(served, key, **form):
    http = served.http()
    http.landing = http.post("/ui/sign-in", data={"key": key, **form})
    return http


def test_a_key_signs_in_until_it_is_revoked(browser, replica):
    served = replica()
    key = served.key("alice", name="laptop")
    session = capture(calls(served, key), "carts", CARTS, title="Where carts live")
    with watched_page(browser, served.url) as page:
        page.expected.append(401)
        page.goto(f"/ui/go/{session.key}")
        assert_accessible(page)
        page.get_by_label("Key").fill(f" {key} ")
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", level=1)).to_have_text("Where carts live")
        assert key not in page.content() + page.evaluate("document.cookie")

        page.goto("/ui/new-note")
        page.get_by_label("Text").fill("Half an hour's thought")
        with served.team.home.write() as connection:
            revoke_key(connection, "laptop", datetime.now(UTC))
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_role("alert")).to_contain_text("This key is revoked")

        page.get_by_label("Key").fill(served.key("alice", name="new"))
        with page.context.expect_page() as opened:
            page.get_by_role("button", name="Sign in").click()
        expect(opened.value.get_by_role("button", name="Sign out")).to_be_visible()
        expect(page.get_by_label("Text")).to_have_value("Half an hour's thought")


def test_a_sign_in_and_its_forms_hold_on_another_replica(replica):
    first, second = replica(), replica()
    http = signed_in(first, first.key())
    form = {"token": token(http, "/ui/")}
    assert http.post(f"{second.url}/ui/sign-out", data=form).status_code == 303
    assert http.get("/ui/").status_code == 401


def test_an_empty_server_says_how_sessions_come_to_it(replica):
    served = replica()
    http = signed_in(served, served.key())
    assert all("backstory connect" in http.get(path).text for path in ("/ui/", "/ui/sessions"))


def test_only_a_persons_key_from_this_origin_signs_in(replica):
    served = replica()
    key = served.key()
    assert "does not know this key" in signed_in(served, "bsk_wrong").landing.text
    assert "is an agent" in signed_in(served, served.key(role="reviewer")).landing.text
    assert signed_in(served, key, next="//elsewhere.invalid/ui/").landing.headers["location"] == "/ui/"
    foreign = served.http().post("/ui/sign-in", data={"key": key}, headers={"Origin": "http://a.invalid"})
    assert foreign.status_code == 403
    over_tls = served.http().post("/ui/sign-in", data={"key": key}, headers={"X-Forwarded-Proto": "https"})
    assert "Secure" in over_tls.headers["set-cookie"]


def test_the_pages_have_the_keys_rights(replica):
    served = replica()
    alice = calls(served, key := served.key("alice"))
    session = capture(alice, "carts", CARTS)
    note = alice.call("remember", Note, text="I am left-handed.", layer="user")
    inject(alice, session.id, note.text, reasons={note.id: "profile"})
    paths = ("/ui/", f"/ui/sessions/{session.key}", "/ui/search?q=handed")
    own, bob = signed_in(served, key), signed_in(served, served.key("bob"))

    assert all("I am left-" in own.get(path).text for path in paths)
    assert [(reply.status_code, "I am left-" in reply.text) for reply in map(bob.get, paths)] == [
        (200, False)
    ] * 3
    assert bob.get(f"/ui/go/{note.id}").status_code == 404
    assert bob.get("/ui/?in=other").status_code == 404
    for http in (bob, signed_in(served, served.key("alice", read_only=True))):
        assert http.post(f"{paths[1]}/forget", data={"token": token(http, "/ui/")}).status_code == 403


@pytest.mark.parametrize("admin", [False, True])
def test_the_app_on_a_connected_machine_offers_what_that_machines_key_may_do(replica, home, admin):
    served = replica()
    alice = calls(served, served.key("alice"))
    session, note = capture(alice, "carts", CARTS), alice.call("remember", Note, text="Money is cents.")
    task = alice.call("add_task", Note, text="Ship it")
    connect(home / "laptop", served.url, lambda _: served.key("bob", admin=admin))
    router = Router.open(home / "laptop", Caller(store="team"), models="none")
    with closing(router), serving_site(router) as site, httpx2.Client(trust_env=False, timeout=60) as http:
        http.get(site.door.link())
        http.base_url = f"{site.url}/ui/"
        of_session, of_note, review = (
            http.get(path).text for path in (f"sessions/{session.key}", f"notes/{note.id}", "review")
        )
        http.post(f"tasks/{task.id}/claim", data={"token": token(http, "tasks")})

    assert ["/forget" in of_session, "/forget" in of_note, "Start a dream" in review] == [admin] * 3
    assert "<dd>a person</dd>" in of_note
    assert alice.call("history", list[Note], id=task.id)[-1].task.holder == "bob"


def test_an_admin_makes_no_key_that_reaches_further_than_their_own(replica):
    served, soon = replica(), datetime.now(UTC) + timedelta(days=1)
    admin = served.team.identify(served.key("alice", stores=("shop",), admin=True, expires=soon))
    other = served.team.identify(served.key("bob", stores=("shop", "payroll")))
    keys = Keyring(served.team.home, admin.stores, admin)

    made = served.team.identify(keys.create("ci", stores=("shop",)))
    assert (made.owner, made.expires) == ("alice", soon)
    assert [key.grant for key in keys.listed()] == [admin, made]
    with pytest.raises(AccessError):
        keys.create("spy", stores=("shop",), owner="bob")
    with pytest.raises(InputError):
        keys.create("spy", stores=("payroll",))
    with pytest.raises(NotFoundError):
        keys.revoke(other.id)

    keys.revoke(made.id)
    with served.team.home.read() as connection:
        logged = [(one.operation, one.owner, one.key) for one in list_changes(connection, id=made.id)]
    assert logged == [("revoke_key", "alice", admin.id), ("create_key", "alice", admin.id)]
