"""Replay real sessions in time order, and ask about each failure with only earlier history stored."""

from collections import defaultdict

import pytest

from backstory.clients.base import Machine
from backstory.local.transcripts import on_machine
from backstory.model.results import Brief, Recorded
from backstory.repositories.places import locate


def has_failed(turn):
    return turn.form == "command" and bool(turn.exit_code)


@pytest.mark.backends("sqlite")  # it measures a rule, and is long
@pytest.mark.thorough
def test_of_real_failures_only_the_flaky_timeout_is_spoken_of(real_home, transport):
    timeline = [
        (batch.session, turn)
        for transcript in on_machine(Machine(real_home))
        for batch in transcript.reader.read(transcript.path, {})
        if any(map(has_failed, batch.turns))
        for turn in batch.turns
        if turn.time
    ]
    waiting, briefs = defaultdict(list), []
    for session, turn in sorted(timeline, key=lambda entry: entry[1].time):
        if has_failed(turn):
            for source, turns in waiting.items():
                place = locate(source.folder or "", source.remote)
                transport.call("capture", Recorded, session=source, turns=turns, project=place)
            waiting.clear()
            asking = {"client": session.client, "session": session.source_id}
            place = locate(session.folder or "", session.remote)
            briefs.append(
                transport.call("fix", Brief, command=turn.text, output=turn.output, project=place, **asking)
            )
        waiting[session].append(turn)

    spoken = [brief.text for brief in briefs if brief.text]
    print(f"Spoke on {len(spoken)} of {len(briefs)} failures:", *spoken, sep="\n\n")
    assert len(briefs) > 250
    assert ["flaky host timeout" in text for text in spoken] == [True] * 3
