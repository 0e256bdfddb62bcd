"""The steps of a sign-in, taken by hand."""

import base64
import hashlib
from urllib.parse import parse_qsl, urlencode, urlsplit

REDIRECT = "http://127.0.0.1:9/callback"  # read, and never followed
VERIFIER = "v" * 43
CHALLENGE = base64.urlsafe_b64encode(hashlib.sha256(VERIFIER.encode()).digest()).decode().rstrip("=")


def register(http, **metadata):
    return http.post("/register", json={"client_name": "Editor", "redirect_uris": [REDIRECT]} | metadata)


def page_for(client, **changed):
    asked = {"response_type": "code", "client_id": client, "code_challenge": CHALLENGE, "state": "s 1"}
    asked |= {"redirect_uri": REDIRECT} | changed
    return f"/authorize?{urlencode({name: value for name, value in asked.items() if value is not None})}"


def answer(http, page, key, /, **form):
    origin = {"Origin": str(http.base_url).rstrip("/")}
    return http.post(page, data={"key": key, "answer": "allow"} | form, headers=origin)


def sent_back(reply):
    return dict(parse_qsl(urlsplit(reply.headers["location"]).query))


def redeem(http, client, code, **changed):
    form = {"grant_type": "authorization_code", "client_id": client, "code": code, "redirect_uri": REDIRECT}
    return http.post("/token", data=form | {"code_verifier": VERIFIER} | changed)


def refresh(http, client, tokens, **more):
    form = {"grant_type": "refresh_token", "client_id": client, "refresh_token": tokens["refresh_token"]}
    return http.post("/token", data=form | more)


def code_for(http, key, **form):
    client = register(http).json()["client_id"]
    return client, sent_back(answer(http, page_for(client), key, **form))["code"]


def sign_in(http, key, **form):
    client, code = code_for(http, key, **form)
    return client, redeem(http, client, code).json()


def whoami(http, token):
    return http.get("/v1/whoami", headers={"Authorization": f"Bearer {token}"})
