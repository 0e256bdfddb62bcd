import pytest

from faults import clocks


@pytest.mark.parametrize("story", clocks.STORIES, ids=lambda story: story.__name__)
def test_a_clock_that_goes_back_a_year_breaks_no_promise(story, placed_home):
    clocks.tell(story, min(clocks.LONG))
