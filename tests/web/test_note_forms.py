"""What the pages on notes, reviews and stores refuse, and what they keep, without a browser."""

import html
import re
import subprocess
import tempfile
import threading
from datetime import UTC, datetime

import pytest

from backstory.dream.watch import Watch
from backstory.model.dreams import Dream
from backstory.model.notes import Evidence, Note, Task
from backstory.routing.workplace import Workplace
from backstory.web.routes import HANDLERS
from backstory.web.visits import Visit
from tests.turns import apart
from tests.web.browsing import HOSTILE, token
from tests.web.history import CARTS, capture
from tests.web.knowledge import remember, theme_of
from tests.web.test_for_a_team import calls, replica, signed_in  # noqa: F401

LISTS = (
    *("notes", "notes?status=any", "new-note", "tasks", "themes", "graph", "graph?view=list", "review"),
    *("review/waiting", "review/conflicts", "review/stale", "stores", "stores/spend"),
)
FIELDS = {"kind": "fact", "subject": "", "reasons": "", "rejected": "", "expires": ""}


def post(http, path, **form):
    return http.post(f"/ui/{path}", data={"token": token(http, "/ui/stores"), **form})


def latest(transport, note):
    return transport.call("history", list[Note], id=note.id)[-1]


def filled(transport, text):
    """Put the text wherever stored text can be, and return the pages that show it."""
    session = capture(transport, "carts", [{"form": "prompt", "text": text}, *CARTS], title=text)
    cited = [
        Evidence("turn", transport.call("show", object, id=session.key).turns[0].id),
        Evidence("file", text),
    ]
    old = remember(transport, f"Old {text}", project="<i>shop")
    note = remember(transport, text, supersedes=old.id, reasons=[text], rejected=[text], evidence=cited)
    for limit in (100, 500):
        remember(transport, f"The API rate limit is {limit} requests a minute. {text}")
    remember(transport, text, kind="rule", author="agent", reasons=["why"])
    task = transport.call("add_task", Note, text=text, next_step=text, blockers=[text])
    transport.call("claim_task", Note, id=task.id, holder=text)
    theme = theme_of(
        transport, text, [session.key, note.id], f"{text}\nKeywords: {text}\n\n## {text}\n{text}"
    )
    return [
        *(f"notes/{note.id}{rest}" for rest in ("", "/versions", "/edit")),
        *(f"themes/{theme.id}{rest}" for rest in ("", "/members", "/merge")),
        f"sessions/{session.key}",
        *(f"tasks/{task.id}", f"graph?focus={theme.id}", f"new-note?supersedes={note.id}", *LISTS),
    ]


def test_an_empty_store_says_what_to_do_on_every_page(http):
    for path in (*LISTS, "stores/keys"):
        reply = http.get(f"/ui/{path}")
        assert reply.status_code == 200, path
        assert 'class="empty"' in reply.text or path in ("new-note", "stores", "stores/spend"), path


def test_stored_text_is_never_markup(http, site):
    for path in filled(site.transport, f'"><i>{HOSTILE}'):
        reply = http.get(f"/ui/{path}")
        assert reply.status_code == 200, path
        assert not re.search(r'<i>|<script>|<style|<img src=x|href="javascript|src="http', reply.text), path


def test_no_action_is_taken_without_the_token(http, site):
    note = remember(site.transport, "Carts live in Postgres.")
    for method, path in HANDLERS:
        if method == "POST":
            assert http.post("/ui" + re.sub(r"{\w+}", note.id, path)).status_code == 403, path


def test_odd_addresses_get_a_clear_answer(http, site):
    note = remember(site.transport, "Carts live in carts.py.")
    expected = {
        "notes?kind=poem": 400,
        "notes?offset=-1": 400,
        "notes?offset=999999999&containing=%00%25": 200,
        "notes?project=nowhere": 404,
        "notes/n-nothing": 404,
        f"tasks/{note.id}": 404,
        f"themes/{note.id}": 200,
        "graph?on=yesterday": 400,
        "graph?on=0001-01-03": 200,
        "graph?on=9999-12-29": 200,
        "graph?entity=%28%5B%25": 200,
        "review/dreams/d-nothing": 404,
    }
    assert {path: http.get(f"/ui/{path}").status_code for path in expected} == expected


def test_an_edit_leaves_alone_what_the_form_cannot_say(http, site):
    expires = datetime(2090, 1, 1, 12, 30, tzinfo=UTC)
    note = remember(site.transport, "Old words", expires=expires, reasons=["two\nlines"])
    form = FIELDS | {"reasons": "two\r\nlines", "expires": expires.astimezone().date().isoformat()}
    post(http, f"notes/{note.id}/edit", version=1, text="New\r\nwords", **form)
    saved = latest(site.transport, note)
    assert (saved.text, saved.expires, saved.reasons) == ("New\nwords", expires, ("two\nlines",))


def test_what_is_refused_comes_back_as_it_was_typed(http, site):
    note, gone = (remember(site.transport, text) for text in ("Stays", "Goes"))
    task = site.transport.call("add_task", Note, text="Ship it", next_step="Theirs")
    lost = site.transport.call("add_task", Note, text="Drop it")
    for one in (gone, lost):
        site.transport.call("forget", object, id=one.id)
    typed = "My <own> words"
    refused = [
        (400, "new-note", FIELDS | {"text": typed, "expires": "soon"}),
        (400, f"notes/{note.id}/edit", FIELDS | {"text": typed, "version": 1, "expires": "2001-01-01"}),
        (409, f"notes/{note.id}/edit", FIELDS | {"text": typed}),
        (404, f"notes/{gone.id}/edit", FIELDS | {"text": typed, "version": 1}),
        (409, f"tasks/{task.id}", {"next_step": typed, "version": 1}),
        (409, f"tasks/{task.id}/claim", {"next_step": typed, "version": 1, "take_over": ""}),
        (404, f"tasks/{lost.id}", {"next_step": "", "blockers": typed, "version": 1}),
        (404, f"tasks/{lost.id}/claim", {"next_step": typed, "version": 1, "take_over": ""}),
        (404, f"themes/{gone.id}/rename", {"name": typed}),
        (400, "tasks", {"text": typed * 10_000}),
        (400, "stores/keys", {"name": typed}),
    ]
    for status, path, form in refused:
        reply = post(http, path, **form)
        assert (reply.status_code, html.escape(typed) in reply.text) == (status, True), path
    assert (latest(site.transport, note), latest(site.transport, task).task.next_step) == (note, "Theirs")


def test_each_form_keeps_what_was_typed_when_its_sign_in_is_over(http):
    form = {"token": "of-an-old-sign-in", "key": "never-shown", "text": HOSTILE}
    paths = [re.sub(r"{\w+}", "x", path) for method, path in HANDLERS if method == "POST"]
    assert len(paths) > 15
    for status in (403, 401):
        for path in paths:
            reply = http.post(f"/ui{path}", data=form)
            [kept] = re.findall(r"<textarea[^>]*>\n(.*?)</textarea>", reply.text, re.DOTALL)
            assert (reply.status_code, html.unescape(kept)) == (status, HOSTILE), path
            assert "never-shown" not in reply.text
        http.cookies.clear()


def test_each_button_of_a_task_saves_the_fields_that_were_edited(http, site):
    task = site.transport.call("add_task", Note, text="Ship it", next_step="Theirs")
    task = site.transport.call("claim_task", Note, id=task.id, holder="codex")

    post(
        http,
        f"tasks/{task.id}/claim",
        take_over="",
        version=task.version,
        next_step="Mine",
        blockers="A\r\nB",
    )
    taken = latest(site.transport, task)
    assert taken.task == Task("blocked", "Mine", ("A", "B"), "the user")

    post(
        http,
        f"tasks/{task.id}/move",
        state="cancelled",
        version=taken.version,
        next_step="Why",
        blockers="A\nB",
    )
    assert latest(site.transport, task).task == Task("cancelled", "Why")


def test_a_whole_dream_is_accepted_and_undone(http, site):
    said = apart("No, always use pnpm here, never npm", "Use pnpm, not npm", "Use pnpm instead of npm")
    site.transport.call("record", object, turns=said, project="web")
    dream = site.transport.call("dream", Dream)
    assert f"now: {len(dream.changes)} applied" in post(http, f"review/dreams/{dream.id}/accept").text
    assert f"now: {len(dream.changes)} undone" in post(http, f"review/dreams/{dream.id}/undo").text
    assert post(http, f"review/dreams/{dream.id}/undo", change=1).status_code == 409
    assert f"Apply {len(dream.changes)} again" in http.get(f"/ui/review/dreams/{dream.id}").text
    assert post(http, f"review/dreams/{dream.id}/forget").status_code == 404


def test_a_slow_dream_is_watched_from_the_list_and_stopped_there(http, site, monkeypatch):
    capture(site.transport, "carts", CARTS)
    may_go_on, ended, reached, call = threading.Event(), threading.Event(), Watch.reached, Visit.call

    def noting_the_end(visit, operation, returns, **arguments):
        try:
            return call(visit, operation, returns, **arguments)
        finally:
            if operation == "dream":
                ended.set()

    monkeypatch.setattr("backstory.web.pages.dreams._PATIENCE_SECONDS", 0.05)
    monkeypatch.setattr(Watch, "reached", lambda *given: may_go_on.wait(60) and reached(*given))
    monkeypatch.setattr(Visit, "call", noting_the_end)

    watching = post(http, "review/dream").text
    stopping = post(http, "review/cancel").text
    may_go_on.set()

    assert ended.wait(60)
    assert ("Dreaming:" in watching, "Start a dream" in watching) == (True, False)
    assert "Stopping." in stopping
    assert "Start a dream" in http.get("/ui/review").text


@pytest.fixture
def with_a_model(home):
    (home / "backstory").mkdir()
    settings = (
        f'[language_model]\nprovider = "codex"\nprogram = "{home.as_posix()}/none"\ndaily_tokens = 5000\n'
    )
    (home / "backstory/settings.toml").write_text(settings, encoding="utf-8")


def test_a_dream_that_would_cost_asks_first(with_a_model, http, site):
    capture(site.transport, "carts", CARTS)
    assert "Dream with the model" in post(http, "review/dream").text
    assert site.transport.call("list_dreams", list[Dream]) == []
    assert "of 5,000, for all stores" in http.get("/ui/stores/spend").text


def test_a_note_whose_file_has_gone_is_stale_once_the_code_is_checked(http, site, home):
    (shop := home / "shop").mkdir()
    (shop / "billing.py").write_text("def charge_card(): ...\n", encoding="utf-8")
    git = ["git", "-C", shop, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for words in (["init"], ["add", "."], ["commit", "-m", "Take payments"]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    Workplace(home / "backstory", str(shop)).code_map(site.transport, None, task="payments")
    note = remember(site.transport, "charge_card in billing.py retries three times")
    assert "Nothing is stale" in http.get("/ui/review/stale").text

    (shop / "billing.py").unlink()
    assert "billing.py is gone" in post(http, "review/stale").text
    assert "It may be stale: billing.py is gone" in http.get(f"/ui/notes/{note.id}").text
    assert (
        "Nothing is stale" in post(http, f"notes/{note.id}/archive", version=1, next="/ui/review/stale").text
    )


def test_an_export_leaves_no_file_behind(http, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    clean_up, is_done = tempfile.TemporaryDirectory.cleanup, threading.Event()
    monkeypatch.setattr(tempfile.TemporaryDirectory, "cleanup", lambda it: (clean_up(it), is_done.set()))
    assert post(http, "stores/export").content.startswith(b"\x1f\x8b")
    assert is_done.wait(60)  # it follows the reply
    assert list(tmp_path.iterdir()) == []


def test_nobody_is_offered_what_their_key_may_not_do(replica):  # noqa: F811
    def offered(key):
        http = signed_in(served, key)
        replies = {path: http.get(f"/ui/{path}") for path in paths}
        assert {path: reply.status_code for path, reply in replies.items()} == dict.fromkeys(paths, 200)
        pages = "".join(
            reply.text for path, reply in replies.items() if not re.search("new-|edit|mer|mem", path)
        )
        assert all("Save<" not in reply.text for reply in replies.values()) == (key == reader)
        forms = re.findall(r'method="post" action="[^"]*?([\w-]+)"', pages)
        return {*forms, *re.findall(r'href="[^"]*/(forget|edit|keys|new-note)\b', pages)}

    served = replica()
    paths = filled(calls(served, author := served.key("alice")), "Carts live in carts.py.")
    reader = served.key("bob", read_only=True)
    assert offered(reader) == {"sign-out", "export"}
    teammate = offered(served.key("carol"))
    assert {"edit", "approve", "move", "rename"} < teammate
    assert offered(author) - teammate == {"forget"}
    assert offered(served.key("dave", admin=True)) - teammate == {"forget", "dream", "keys"}
    assert signed_in(served, author).get("/ui/stores/keys").status_code == 403


def test_no_form_that_a_teammate_is_offered_is_refused_for_want_of_rights(replica):  # noqa: F811
    served = replica()
    paths = filled(calls(served, served.key("alice")), "Carts live in carts.py.")
    http = signed_in(served, served.key("carol"))
    pages = "".join(http.get(f"/ui/{path}").text for path in paths)
    statuses = {}
    for address, inside in re.findall(r'method="post" action="(.*?)"(.*?)</form>', pages, re.DOTALL):
        if not (address in statuses or address.endswith("sign-out")):
            fields = re.findall(r'name="(\w+)" value="(.*?)"', inside)
            form = {name: html.unescape(value) for name, value in fields}
            statuses[address] = http.post(html.unescape(address), data=form).status_code

    assert len(statuses) > 10
    assert {address: code for address, code in statuses.items() if code == 403 or code >= 500} == {}
    for path in (paths[0], next(path for path in paths if path.startswith("sessions/"))):
        assert "needs an admin" in http.get(f"/ui/{path}/forget").text


def test_a_themes_card_counts_its_sessions_once(http, site):
    session = capture(site.transport, "carts", CARTS)
    theme_of(site.transport, "Carts", [session.key], "Expire carts (all of them) (1 session in shop)")

    shown = http.get("/ui/themes").text

    assert "Expire carts (all of them)<" in shown
    assert shown.count("1 session") == 1


@pytest.mark.parametrize(
    ("prompt", "title"),
    [("refunding " * 30, "refunding " * 11 + "refunding…"), ("退" * 200, "退" * 119 + "…"), ("x" * 120,) * 2],
    ids=["words", "no spaces", "fits"],
)
def test_a_title_that_is_cut_from_a_prompt_says_so(http, site, prompt, title):
    capture(site.transport, "long", [{"form": "prompt", "text": prompt}])

    assert f">{title}</a>" in http.get("/ui/sessions").text


def test_why_a_note_ranked_speaks_of_no_session_and_adds_up(http, site):
    remember(site.transport, "Invoices are numbered without gaps")

    shown = http.get("/ui/search?q=invoices+numbered&kind=note").text

    *added, score = map(float, re.findall(r'<dd class="figure[^>]*>(.*?)<', shown.split("</li>")[0]))
    assert "Has your words" in shown
    assert "Its session" not in shown
    assert sum(added) == pytest.approx(score, abs=0.06)
