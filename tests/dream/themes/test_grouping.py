import pytest

from backstory.dream.themes import STEP, meaning
from backstory.model.scopes import Caller
from backstory.store.history import session_turns
from backstory.store.observations import observed
from tests.dream.dreaming import dream
from tests.dream.themes.histories import history, keys, pairwise_f1, parsed, record, themes

pytestmark = pytest.mark.backends("sqlite")


@pytest.mark.parametrize("name", [pytest.param("shop", marks=pytest.mark.thorough), "clinic"])
@pytest.mark.parametrize(("at_a_time", "text_alone"), [(100, False), (8, False), (100, True)])
def test_features_are_found_across_repositories(transport, name, at_a_time, text_alone):
    sittings = history(name)
    for start in range(0, len(sittings), at_a_time):
        before = {(theme.id, theme.name, theme.path) for theme in themes(transport)}
        record(transport, sittings[start : start + at_a_time], text_alone=text_alone)
        merged = {change.note for change in dream(transport, STEP) if change.action == "supersede"}
        after = {(theme.id, theme.name, theme.path) for theme in themes(transport)}
        assert {id for id, *_ in before - after} == merged

    assert pairwise_f1(transport, sittings) >= 0.85
    assert dream(transport, STEP) == []
    assert dream(transport, STEP, again=True) == []


def test_main_a_hub_file_and_a_template_join_nothing(transport):
    template = "Inspect the staged patch against the merge base and report prioritised, actionable findings."
    replies = [
        "The tax table lacks Norway.",
        "Thumbnails leak file handles.",
        "The cron parser drops Sundays.",
    ]
    lines = [f"-|api|{day}|main|app/models.py|{template}|{reply}" for day, reply in enumerate(replies)]
    record(transport, parsed("\n".join(lines)))

    assert dream(transport, STEP) == []


def test_a_session_that_does_two_things_is_in_both_themes_and_joins_neither_to_the_other(transport):
    record(
        transport,
        parsed("""
a|api|1|main|tax.py|TAX-1 add Norwegian VAT|Norway is charged 25%.
b|api|2|main|thumbs.py|IMG-2 thumbnails leak file handles|Each thumbnail is closed now.
a|api|3|main|tax.py|TAX-1 food has a lower VAT rate|Food is charged 15%.
+b|api|3|main|thumbs.py|IMG-2 animated thumbnails are huge|Only the first frame is kept.
"""),
    )
    dream(transport, STEP)

    key = keys(transport)
    assert {theme.sessions for theme in themes(transport)} == {(key["h0"], key["h2"]), (key["h1"], key["h2"])}


@pytest.mark.backends("sqlite", "postgres")
def test_two_themes_merge_when_work_shows_them_to_be_one(transport):
    record(
        transport,
        parsed("""
a|api|1|vat-rates|tax.py|Add Norwegian VAT|Norway is charged 25%.
a|api|2|vat-rates|tax.py|Food has a lower rate|Food is charged 15%.
a|web|3|main|Receipt.tsx|TAX-1 redesign the receipt|It has two columns.
a|web|4|main|Receipt.tsx|TAX-1 the receipt prints badly|It has print styles.
"""),
    )
    dream(transport, STEP)
    assert len(themes(transport)) == 2

    record(transport, parsed("a|web|5|vat-rates|Receipt.tsx|TAX-1 show VAT on the receipt|It does.", "later"))
    dream(transport, STEP)

    assert [len(theme.sessions) for theme in themes(transport)] == [5]


@pytest.mark.backends("sqlite", "postgres")
def test_a_strand_is_embedded_once_for_each_model_and_its_vector_is_forgotten_with_it(
    transport, memory, monkeypatch
):
    def kept():
        sessions = keys(transport).values()
        with transport.context.store.read() as connection:
            return [
                (one.session, one.key)
                for one in observed(connection, Caller(), meaning.KIND, sessions=sessions)
            ]

    def dream_of(number):
        embedded.clear()
        record(transport, parsed(f"a|api|{number}|main|tax.py|Add Norwegian VAT rate {number}|Done.", number))
        dream(transport, STEP)
        return len(embedded)

    embedded, embed = [], meaning.Meaning._embed
    monkeypatch.setattr(meaning.Meaning, "_embed", lambda *given: embedded.append(given) or embed(*given))

    assert [dream_of(number) for number in (1, 2, 3)] == [0, 2, 1]
    monkeypatch.setattr(meaning.Meaning, "_fine", None)
    assert dream_of(4) == 4
    first = keys(transport)["10"]
    assert len({model for session, model in kept() if session == first}) == 2

    with transport.context.store.read() as connection:
        reply = session_turns(connection, first)[-1]
    memory.forget(reply.id)
    assert kept()
    assert first not in dict(kept())
