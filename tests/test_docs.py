import re
from pathlib import Path

import pytest

import backstory

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text_of(name):
    return (ROOT / name).read_text(encoding="utf-8")


def example_in(name):
    [example] = re.findall(r"```python\n(.*?)```", text_of(name), re.DOTALL)
    return example


def test_the_readme_example_prints_what_it_says(capsys):
    example = example_in("README.md")
    exec(example)
    assert capsys.readouterr().out == example.rpartition("# ")[2]


def test_the_python_example_holds(memory):
    exec(example_in("docs/python.md"))
    assert [session.turns for session in memory.sessions()] == [2]


def test_each_other_python_example_runs_or_is_from_a_program_that_its_page_links_to(placed_home):
    """test_examples.py runs those programs."""
    for page in PAGES:
        if page.name in ("README.md", "python.md", "python-reference.md"):
            continue
        text = page.read_text(encoding="utf-8")
        programs = "".join(map(text_of, re.findall(r"\(\.\./(examples/\w+\.py)\)", text)))
        for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
            if example.startswith("from backstory import Memory"):
                exec(example)
            else:
                assert [line for line in example.splitlines() if line.strip() not in programs] == []


def test_every_public_name_exists_and_every_method_is_documented():
    assert all(getattr(backstory, name) for name in backstory.__all__)
    methods = [name for name in vars(backstory.Memory) if not name.startswith("_") and name != "open"]
    assert [name for name in methods if f"`{name}`" not in text_of("docs/python.md")] == []


def test_every_signal_is_documented():
    from backstory.recall.ranking import WEIGHTS

    assert [name for name in WEIGHTS if f"`{name}`" not in text_of("docs/search.md")] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_links_to_a_section_find_its_heading():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    assert [
        (page.name, name, anchor)
        for page in PAGES
        for name, anchor in re.findall(r"\]\(([\w/-]+\.md|)#([^)]+)\)", page.read_text(encoding="utf-8"))
        if (target := page.parent / (name or page.name)).exists() and anchor not in anchors(target)
    ] == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in text_of("README.md")] == []
