from urllib.parse import parse_qsl, urlsplit

from playwright.sync_api import expect
from starlette.responses import PlainTextResponse
from starlette.routing import Route, Router

from tests.server.team.oauth.signing_in import answer, page_for, redeem, register, sent_back, whoami
from tests.serving import serving_app
from tests.web.browsing import assert_accessible
from tests.web.conftest import browser  # noqa: F401

NAME = "<script>alert(1)</script> {{ 7*7 }}"


def test_a_person_signs_in_with_a_browser(served, browser):  # noqa: F811
    http = served.http()
    client = register(http, client_name=f"{NAME}\u202e").json()["client_id"]
    with (
        serving_app(Router([Route("/callback", PlainTextResponse("Done"))])) as program,
        browser.new_context(color_scheme="dark") as context,
    ):
        page, redirect = context.new_page(), f"{program}/callback"
        page.goto(served.url + page_for(client, redirect_uri=redirect))
        expect(page.locator("dd")).to_have_text([NAME, f"A program on this computer{redirect}"])
        page.get_by_label("Your key").fill("bsk_wrong")
        page.get_by_label("Only let it read").check()
        page.get_by_role("button", name="Allow").click()
        expect(page.get_by_role("alert")).to_have_text("The server does not know this key.")
        assert_accessible(page)
        page.get_by_label("Your key").fill(f" {served.key()} ")
        page.keyboard.press("Enter")
        page.wait_for_url(f"{redirect}?*")
        back = dict(parse_qsl(urlsplit(page.url).query))

    assert (back["state"], back["iss"]) == ("s 1", served.url)
    tokens = redeem(http, client, back["code"], redirect_uri=redirect).json()
    assert whoami(http, tokens["access_token"]).json()["read_only"]


def test_it_cannot_be_framed_or_posted_from_elsewhere(served):
    http, form = served.http(), {"key": served.key(), "answer": "allow"}
    page = page_for(register(http).json()["client_id"])

    assert "frame-ancestors 'none'" in http.get(page).headers["Content-Security-Policy"]
    for origin in ({}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:9"}):
        assert http.post(page, data=form, headers=origin).status_code == 403


def test_a_refusal_reaches_the_client(served):
    http = served.http()

    back = sent_back(answer(http, page_for(register(http).json()["client_id"]), served.key(), answer="deny"))

    assert back == {"error": "access_denied", "state": "s 1", "iss": served.url}


def test_a_bad_request_is_explained_and_redirects_nowhere(served):
    http, key = served.http(), served.key()
    client = register(http).json()["client_id"]

    for wrong, cause in [
        ({"client_id": "https://app.example/client.json"}, "does not know this client"),
        ({"redirect_uri": "https://other.example/callback"}, "redirect_uri"),
        ({"redirect_uri": "http://127.0.0.1:9/other"}, "redirect_uri"),
        ({"code_challenge": None}, "code_challenge"),
        ({"code_challenge": ""}, "code_challenge"),
        ({"code_challenge_method": "plain"}, "code_challenge_method"),
        ({"response_type": "token"}, "response_type"),
        ({"resource": "https://other.example/mcp"}, "another server"),
    ]:
        for reply in (http.get(page_for(client, **wrong)), answer(http, page_for(client, **wrong), key)):
            assert (reply.status_code, cause in reply.text, "<form" in reply.text) == (400, True, False)


def test_the_web_app_is_mounted_with_its_own_sign_in_behind_the_gate(served):
    http = served.http()

    page = http.get("/ui/", follow_redirects=True)

    assert ('name="key"' in page.text, "WWW-Authenticate" in page.headers) == (True, False)
    assert http.get("/ui/", headers={"Host": "other.example"}).status_code == 421
