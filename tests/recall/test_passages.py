from hypothesis import given, settings
from hypothesis import strategies as st

from backstory.recall.passages import spans


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["word ", "End. ", "\n", "\n\n", "x" * 70, "句。", " " * 30]), max_size=120))
def test_passages_are_short_in_order_and_lose_nothing(pieces):
    text = "".join(pieces)
    found = spans(text, 50)

    assert all(0 < stop - start <= 50 for start, stop in found)
    assert "".join("".join(text[start:stop].split()) for start, stop in found) == "".join(text.split())
