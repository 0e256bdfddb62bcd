from playwright.sync_api import expect

from tests.web.browsing import assert_accessible


def test_a_missing_page_keeps_the_navigation_and_its_keys(page):
    page.expected.append(404)
    page.goto("/ui/nowhere")
    expect(page.get_by_role("alert")).to_contain_text("no page at this address")
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Go to Sessions")
    assert_accessible(page)
