import re
from html import unescape
from html.parser import HTMLParser
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backstory.web import markup
from backstory.web.signals import MEANINGS
from backstory.web.wording import gist

PIECES = [
    *"<>&\"'`*_[]()!|#\n \x1b\u202e",
    *("<script>", "<img src=x onerror=y>", "javascript:a", "JaVa&#115;cript:a", "data:image/png;base64,AA"),
    *("](", "![a](http://a.invalid/b)", "[a](//a.invalid)", "[a]: ", "<http://a.invalid>", "&#x202e;"),
    *("```html\n", "```diff\n", "|a|b|\n|:-:|-|\n", "n-abcdefghijklm", '[a](http://a.invalid "t\\" x=\\"")'),
]
TAG = re.compile("div|p|a|span|pre|code|em|strong|s|ul|ol|li|blockquote|hr|br|mark|table|thead|tbody|t[rhd]")


class Tags(HTMLParser):
    def handle_starttag(self, tag, attributes):
        assert TAG.fullmatch(tag)
        for name, value in attributes:
            assert name in ("class", "href", "title", "rel", "target", "dir", "tabindex", "start")
            assert name != "href" or value.startswith(("http://", "https://", "/ui/go/"))


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_no_text_becomes_a_tag_an_address_or_a_control_code_of_its_own(text):
    plain = (markup.markdown, markup.diff, markup.linked, markup.output, markup.reply)
    for html in (*(one(text) for one in plain), markup.code(text, "html"), markup.advice(text, ["img", "("])):
        Tags().feed(html)
        assert not {"\x1b", "\u202e"} & set(html)


def test_only_a_web_address_is_a_link():
    html = markup.markdown("[docs](https://a.invalid/x), [file](/etc/passwd), [bad](javascript:go())")
    assert re.findall(r'href="(.*?)"', html) == ["https://a.invalid/x"]
    assert "[bad](javascript:go())" in html


def test_what_is_too_long_to_format_is_shown_whole():
    text = "**a** " * 10_000
    assert text in markup.markdown(text)


def test_two_texts_compare_as_a_diff():
    assert re.findall(r'"(added|removed)">(.*)', markup.compared("a\n-- b", "a\nc")) == [
        ("removed", "--- b"),
        ("added", "+c"),
    ]


@pytest.mark.parametrize("text", ["rm **/*.py", "2**8", "issue #70", "f(**options)"])
def test_a_gist_keeps_stars_and_hashes_that_are_no_markdown(text):
    assert gist(f"## **Plan:** {text}") == f"Plan: {text}"


def test_a_gist_of_a_drawn_tree_has_only_its_names():
    assert gist("src\n│ ├── app.py\n│ └── db.py") == "src app.py db.py"


def test_a_gist_parts_the_items_of_a_list():
    assert gist("Commands:\n\n- Build: make\n  * Test: a - b") == "Commands: Build: make · Test: a - b"


@pytest.mark.parametrize(
    ("words", "text", "marks"),
    [
        (["releases", "tag"], "Release tags, tagged in Tagalog", ["Release", "tags", "tagged"]),
        (["policy", "auth"], "Policies of the police authenticate", ["Policies", "authenticate"]),
        (["go", "退款"], "A good Go 的退款流程", ["Go", "退款"]),
    ],
)
def test_each_form_of_a_querys_word_is_marked(words, text, marks):
    assert re.findall("<mark>(.*?)</mark>", markup.marked(text, words)) == marks


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ('{"a":"**b**"}', '{\n  "a": "**b**"\n}'),
        ('{"a":1.10,"a":2}', '{"a":1.10,"a":2}'),
        ("[x] **done**", "[x] done\n"),
    ],
)
def test_a_reply_in_json_is_indented_and_otherwise_unchanged(said, shown):
    assert unescape(re.sub("<.*?>", "", str(markup.reply(said)))) == shown


def test_each_documented_signal_has_its_words():
    table = (Path(__file__).parents[2] / "docs/search.md").read_text(encoding="utf-8").split("| Signal |")[1]
    first_cells = re.findall(r"^\| (.*?) \|", table.split("\n\n")[0], re.MULTILINE)
    assert set(re.findall(r"`(\w+)`", " ".join(first_cells))) == set(MEANINGS)
