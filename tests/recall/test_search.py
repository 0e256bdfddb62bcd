import random
from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from backstory import InputError, Memory, NotFoundError
from backstory.model.history import SessionSource, Turn
from backstory.model.projects import Place
from backstory.recall import meanings
from tests.turns import apart, turn

FILLER = [
    "The newsletter goes out on the first Monday",
    "Lunch was moved to the roof terrace",
    "The printer on the second floor is out of toner",
    "Remember to water the office plants",
]
TEXTS = [
    "The crash is in src/auth/loginForm.py near the top",
    "Call getUserById before anything else",
    "Pass --no-verify to skip the hooks",
    "It exits with ERR_SSL_PROTOCOL on start",
    "Le café est fermé à Zürich",
    "我们决定把数据库迁移到上海",
    "本番環境でRedisのキャッシュを消した",
    "배포는 금요일에 하지 않습니다",
    "Kubernetes evicts the exporter at night",
    "Bumped openssl to 3.0.13 for the scanner",
    "The invoice job double-charges on retry",
]


def texts(hits):
    return [hit.text for hit in hits]


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("src/auth/loginForm.py", 0),
        ("src\\auth\\loginForm.py", 0),
        ("loginform.py", 0),
        ("login_form", 0),
        ("getUserById", 1),
        ("get_user_by_id", 1),
        ("user id", 1),
        ("--no-verify", 2),
        ("err_ssl_protocol", 3),
        ("cafe zurich", 4),
        ("CAFE\u0301", 4),
        ("迁移", 5),
        ("数据库在哪里", 5),
        ("キャッシュ", 6),
        ("ｒｅｄｉｓ", 6),
        ("배포", 7),
        ("kuberentes", 8),
        ("3.0.13", 9),
        ("customers billed twice", 10),
    ],
)
def test_a_query_as_people_type_it_finds_its_turn(memory, query, wanted):
    memory.record(apart(*TEXTS, *FILLER))
    assert memory.search(query)[0].text == TEXTS[wanted]


@settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.text(st.characters() | st.sampled_from("\"'*:^(){}-/\\\0\ud800 "), max_size=40))
def test_any_string_is_a_query(memory, query):
    memory.record([turn(text, id=str(n)) for n, text in enumerate(TEXTS)])
    assert set(texts(memory.search(query))) <= set(TEXTS)


def test_a_huge_pasted_trace_finds_its_error(memory):
    memory.record(
        apart("The KeyError: 'tenant_slug' came from a stale cache", "Traceback lines are long", *FILLER)
    )
    frames = "".join(f'  File "/app/m{n}.py", line {n}, in call\n' for n in range(20_000))

    hits = memory.search(f"Traceback (most recent call last):\n{frames}KeyError: 'tenant_slug'")

    assert "stale cache" in hits[0].text


def test_a_keyword_finds_the_turn_that_holds_it_before_its_neighbours(memory):
    memory.record(
        [
            turn("I have been fighting this all week, so could you find out what is wrong with it?"),
            turn("E1234", speaker="assistant"),
            turn(
                "Everything has now been sorted out, and all of the checks pass again.", speaker="assistant"
            ),
        ]
    )
    assert memory.search("E1234")[0].text == "E1234"


def test_a_quoted_phrase_must_stand_as_it_is(memory):
    memory.record(
        apart(
            "The connection was refused by a pool", "We saw Connection\n refused in the log", "to be or not"
        )
    )

    assert texts(memory.search('"connection refused"')) == ["We saw Connection\n refused in the log"]
    assert texts(memory.search("“connection refused” pool"))[0].startswith("We saw")
    assert texts(memory.search('"to be or not"')) == ["to be or not"]
    assert memory.search('"refused connection"') == []


def test_nothing_comes_back_for_another_subject(memory):
    memory.record(apart(*TEXTS[:4]))
    assert memory.search("volcanic eruptions in Iceland") == []


def test_the_excerpt_of_a_long_turn_is_the_part_that_answers(memory):
    padding = " ".join(f"Step {n} went as planned." for n in range(300))
    memory.record([turn(f"{padding} The flamingo flag must stay off. {padding}")])

    [hit] = memory.search("flamingo")

    assert "The flamingo flag must stay off." in hit.text
    assert len(hit.text) <= 600


def test_an_answer_is_found_by_its_question(memory):
    memory.record(
        [turn("Which port does the billing proxy use?"), turn("7443, since May.", speaker="assistant")]
    )
    memory.record(apart(*FILLER))
    assert "7443, since May." in texts(memory.search("which port is the billing proxy on?", limit=2))


def test_copies_collapse_but_another_value_is_no_copy(memory):
    said = "The nightly export job writes each order to the archive "
    said += "bucket and then waits for {} seconds before it ends"
    memory.record(apart(said.format(30), said.format(30), said.format(30) + "!", said.format(90)))

    assert sorted(text.rstrip("!") for text in texts(memory.search("nightly export"))) == [
        said.format(30),
        said.format(90),
    ]


def test_a_reversed_decision_is_no_copy(memory):
    said = "For the checkout service in production we have decided that the response cache in front of the "
    said += "pricing API must be {}, so please keep the Helm values and the runbook in line with that"
    memory.record(apart(said.format("enabled"), said.format("disabled")))
    assert len(memory.search("checkout response cache")) == 2


def test_a_successor_must_pass_the_filter_too(memory):
    old = memory.remember("We cache in Memcached", kind="decision")
    memory.remember("Nothing is cached", kind="fact", supersedes=old.id)
    assert memory.search("memcached", kind="decision") == []


@pytest.mark.parametrize(
    ("words", "day"),
    [("last Tuesday", "06-09"), ("in March", "03-12"), ("yesterday", "06-14"), ("on 2026-01-20", "01-20")],
)
def test_a_time_in_the_query_picks_the_turn(memory, words, day):
    for number, one in enumerate(("01-20", "03-12", "06-09", "06-14")):
        memory.record(apart(f"Fixed flaky test number {number}", time=f"2026-{one}T12:00"))

    hits = memory.search(f"which flaky test did we fix {words}?", now="2026-06-15T09:00:00Z")

    assert f"{hits[0].time:%m-%d}" == day


def test_a_named_speaker_is_heard(memory):
    memory.record(
        [
            turn("Spaces are the better indent", speaker="reviewer"),
            turn("Tabs are the better indent", speaker="planner"),
        ]
    )
    for speaker in ("reviewer", "planner"):
        assert memory.search(f"which indent does the {speaker} prefer?")[0].speaker == speaker


def test_the_current_project_and_branch_lead_and_others_stay_in_reach(memory, transport):
    for project, branch in (("shop", "main"), ("shop", "cart"), ("blog", "cart")):
        said = Turn("1", "reply", "assistant", f"The cache is cleared on {project} {branch}", branch=branch)
        session = SessionSource("codex", f"{project}-{branch}")
        transport.call(
            "capture", object, session=session, turns=[said], project=Place(project, f"/{project}")
        )

    for branch, other in (("main", "cart"), ("cart", "main")):
        hits = transport.call("search", list, query="cache", project=Place("shop", "/shop", branch=branch))
        assert [hit.session for hit in hits] == [f"shop-{branch}", f"shop-{other}", "blog-cart"]
    assert [hit.project for hit in memory.search("cache", project="blog", only_project=True)] == ["blog"]
    with pytest.raises(NotFoundError, match="blog, shop"):
        memory.search("cache", project="shpo", only_project=True)


def test_filters_apply_before_the_limit(memory, transport):
    memory.record([turn(f"cache cache number {n}", session=f"s{n}", time="2026-05-01") for n in range(400)])
    old = datetime(2025, 1, 1, tzinfo=UTC)
    edit = Turn("2", "edit", "assistant", "", old, files=("/shop/src/cart.py",))
    said = Turn("1", "reply", "assistant", "Among many other things, there is a cache somewhere", old)
    transport.call("capture", object, session=SessionSource("codex", "wanted"), turns=[said, edit])
    note = memory.remember("A cache hides slow code", kind="lesson")

    for narrowing in (
        {"client": "codex"},
        {"file": "src/cart.py"},
        {"until": "2025-06-01"},
        {"kind": "reply"},
    ):
        assert [hit.session for hit in memory.search("cache", limit=2, **narrowing)] == ["wanted"]
    for narrowing in ({"kind": "lesson"}, {"kind": "note"}, {"since": "2026-06-01"}):
        assert [hit.id for hit in memory.search("cache", limit=2, **narrowing)] == [note.id]
    assert len(memory.search("cache", limit=350, kind="turn")) == 350
    with pytest.raises(InputError, match="kind"):
        memory.search("cache", kind="rumour")


def test_the_signals_add_up_to_the_score(memory):
    memory.record(apart(*TEXTS))
    hits = memory.search("why does the invoice job fail?", explain=True)

    assert hits[0].signals["fine_meaning"] > 0
    assert [sum(hit.signals.values()) for hit in hits] == pytest.approx([hit.score for hit in hits], abs=0.01)
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)


def test_a_superseded_note_leads_to_its_successor_but_held_in_its_time(memory):
    old = memory.remember("Deploys go to Heroku", valid_from="2026-01-01")
    before = datetime.now(UTC)
    new = memory.remember("Everything runs on Fly.io", supersedes=old.id, valid_from="2026-05-01")

    assert [hit.id for hit in memory.search("heroku")] == [new.id]
    assert [hit.id for hit in memory.search("heroku", as_of="2026-03-15")] == [old.id]
    assert [hit.id for hit in memory.search("heroku", known_at=before)] == [old.id]
    assert memory.search("heroku", as_of="2025-12-01") == []


def test_what_was_known_then_is_in_the_words_of_then(memory):
    note = memory.remember("The pool has 10 connections")
    before = datetime.now(UTC)
    memory.edit(note.id, text="The pool has 40 connections")

    assert texts(memory.search("pool", known_at=before)) == ["The pool has 10 connections"]
    assert texts(memory.search("pool")) == ["The pool has 40 connections"]


def test_a_note_is_not_found_once_it_has_expired(memory):
    memory.remember("The freeze is on", expires="2100-01-01")
    assert len(memory.search("freeze", now="2099-12-31")) == 1
    assert memory.search("freeze", now="2100-01-02") == []


def test_outcomes_move_a_note(memory, transport):
    for text in (
        "Restart the queue worker when it hangs",
        "When the queue worker hangs, clear its lock file",
    ):
        memory.remember(text, kind="lesson", project=text[:4])
    first, second = (hit.id for hit in memory.search("queue worker hangs"))

    for _ in range(2):
        transport.call("outcome", object, id=first, worked=False)
        transport.call("outcome", object, id=second, worked=True)

    assert [hit.id for hit in memory.search("queue worker hangs")] == [second, first]


def test_a_large_store_is_sifted_by_signs_and_still_finds_meaning(memory, monkeypatch):
    monkeypatch.setattr(meanings, "MOST_COMPARED", 10)
    monkeypatch.setattr(meanings, "SIFTED", 20)
    words = " ".join(FILLER).split()
    choose = random.Random(1).choices
    memory.record(apart(*(" ".join(choose(words, k=8)) for _ in range(500)), "My puppy chewed the sofa"))

    assert memory.search("dog bit couch")[0].text == "My puppy chewed the sofa"


@pytest.mark.parametrize("seed", range(3))
def test_a_cache_that_kept_up_ranks_like_one_just_made(memory, seed):
    chance, words = random.Random(seed), " ".join(TEXTS + FILLER).split()
    for _ in range(25):
        text = " ".join(chance.choices(words, k=chance.choice([3, 12, 250])))
        if chance.random() < 0.25:
            memory.remember(text)
        else:
            memory.record(
                [turn(text, session=chance.choice("abc"), speaker=chance.choice(["user", "assistant"]))]
            )
        hits = memory.search("the invoice job", now="2027-01-01")
        if hits and chance.random() < 0.25:
            memory.forget(chance.choice(hits).id)

    kept = memory.search("the invoice job", now="2027-01-01")
    with Memory.open() as fresh:
        made = fresh.search("the invoice job", now="2027-01-01")
    assert [hit.id for hit in kept] == [hit.id for hit in made] != []
    assert [hit.score for hit in kept] == pytest.approx([hit.score for hit in made], abs=0.01)
