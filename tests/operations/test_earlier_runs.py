from datetime import UTC, datetime

import pytest

from backstory.model.history import SessionSource, Turn
from backstory.model.jobs import ENDING, OUTPUT, RUN
from backstory.model.results import Brief, Recorded


@pytest.mark.backends("sqlite", "postgres")
def test_a_job_is_told_its_last_three_runs_but_for_a_muted_one(transport):
    for day in range(1, 6):
        time = datetime(2026, 3, day, tzinfo=UTC)
        turns = [
            Turn(OUTPUT, "tool", OUTPUT, f"Report of day {day}.", time),
            Turn(ENDING, "tool", RUN, "nightly succeeded.", time, exit_code=0),
        ]
        session = SessionSource(RUN, str(day), title="nightly", interactive=False, time=time)
        transport.call("capture", Recorded, session=session, turns=turns, project="ops")

    def days(**asked):
        text = transport.call("brief", Brief, project="ops", **asked).text
        return [line[-2] for line in text.splitlines() if line.startswith("  Printed: Report of day")]

    assert days(job="nightly") == ["5", "4", "3"]
    assert days(job="weekly") == days() == []
    transport.call("mute", type(None), id="4")
    assert days(job="nightly") == ["5", "3"]
