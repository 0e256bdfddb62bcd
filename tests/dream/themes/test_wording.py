"""Which groups deserve a theme, and what it is called."""

import pytest

from backstory.dream.themes import STEP
from tests.dream.dreaming import dream
from tests.dream.themes.histories import parsed, record, themes

pytestmark = pytest.mark.backends("sqlite")

NORWAY = "a|api|{}|vat|tax.py|Add Norwegian VAT|Norway is charged 25%."
FOOD = "a|api|{}|vat|tax.py|Food has a lower VAT rate|Food is charged 15%."


def dreamed(transport, *lines):
    record(transport, parsed("\n".join(lines)))
    dream(transport, STEP)
    return themes(transport)


@pytest.mark.parametrize(
    ("lines", "count"),
    [
        ([NORWAY.format(1), FOOD.format(1)], 0),
        ([NORWAY.format(1), NORWAY.format(1), FOOD.format(1)], 0),
        ([NORWAY.format(1), FOOD.format(2)], 1),
    ],
)
def test_two_errands_in_one_go_are_no_theme_even_if_one_was_run_twice(transport, lines, count):
    assert len(dreamed(transport, *lines)) == count


def test_a_vague_branch_joins_nothing_by_itself(transport):
    assert not dreamed(
        transport,
        "a|api|1|fixes|tax.py|Add Norwegian VAT|Norway is charged 25%.",
        "b|api|3|fixes|thumbs.py|Thumbnails leak file handles|Each thumbnail is closed now.",
    )


def test_a_branch_that_is_named_for_other_work_does_not_name_the_theme(transport):
    [theme] = dreamed(
        transport,
        "a|api|1|dark-mode|tax.py|Add the VAT rates of Norway|Norway is charged 25%.|Add VAT rates",
        "a|api|3|dark-mode|tax.py|Food has lower VAT rates|Food is charged 15%.|Lower VAT rates for food",
    )
    assert theme.name == "VAT rates"


def test_a_summary_falls_back_on_the_files(transport):
    [theme] = dreamed(
        transport,
        "a|api|1|vat|tax.py|Can you check my VAT?|Yes, it was too low.",
        "a|web|3|vat|tax.py rates.csv|Why is this VAT wrong?|It lacked Norway.",
    )
    assert theme.summary == "Changes to tax.py, rates.csv (2 sessions in api, web)"


@pytest.mark.parametrize(
    ("projects", "summaries"),
    [
        (["api", "api", "api"], []),
        (
            ["api", "web", "ops"],
            ["Began with “Rotate the Stripe webhook secret” (3 sessions in api, ops, web)"],
        ),
    ],
)
def test_errands_are_no_theme_in_one_repository_and_have_a_summary_across_several(
    transport, memory, projects, summaries
):
    for day, project in enumerate(projects, 1):
        said = [("user", "Rotate the Stripe webhook secret"), ("assistant", "Done.")]
        when = {"session": f"s{day}", "time": f"2026-03-0{2 * day}"}
        memory.record([when | {"speaker": who, "text": text} for who, text in said], project=project)
    dream(transport, STEP)
    assert [theme.summary for theme in themes(transport)] == summaries


def test_initials_in_a_branch_are_capitals_in_the_name(transport):
    [theme] = dreamed(
        transport,
        "a|api|1|waitlist-ui|queue.py|Let members join a waitlist|Members can now join a waitlist.",
        "a|web|3|waitlist-ui|Join.tsx|Show a waitlist button|The page now has a waitlist button.",
    )
    assert theme.name == "Waitlist UI"
