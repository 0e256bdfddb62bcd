"""The signals of ranking, in a reader's words."""

from backstory.model.results import Hit

MEANINGS = {
    "words": "Has your words",
    "nearby_words": "Your words are around it",
    "session_words": "Its session has your words",
    "session_meaning": "Its session is on the subject",
    "meaning": "Related words",
    "fine_meaning": "Close in meaning",
    "session_fine_meaning": "Its session has a close match",
    "phrase": "Has the phrase",
    "keywords": "Has the keywords",
    "answers": "Answers a question like yours",
    "echo": "Repeats the turn before",
    "concludes": "Concludes the exchange",
    "sums_up": "Sums up several replies",
    "speaker": "You named its speaker",
    "own_words": "The person's own words",
    "agent_words": "The agent's words",
    "opening": "Stated up front",
    "tells": "First-hand or dated",
    "tells_when": "Says when",
    "substance": "Has substance",
    "lead": "Begins a long turn",
    "sprawl": "Very long",
    "question": "Ends in a question",
    "action": "Is a command",
    "time": "From the time you named",
    "recency": "Recent",
    "project": "From this project",
    "branch": "From this branch",
    "note": "Is a note",
    "standing": "How it has worked out",
    "dreamed": "Written by a dream",
    "crowding": "Its session has better hits",
    "stale": "Its code has changed",
    "unmerged": "Its branch was never merged",
    "newer": "Replaces an older hit",
    "reranker": "The reranker's verdict",
}
# Ranking takes a note as a session of its own. To a reader, these are all about the note itself.
_OF_A_NOTE = {
    "nearby_words": "words",
    "session_words": "words",
    "session_meaning": "meaning",
    "session_fine_meaning": "fine_meaning",
}


def strongest(hit: Hit) -> list[tuple[str, str, float]]:
    """Each signal that counted, with its meaning and what it added, the largest first."""
    added: dict[str, float] = {}
    for signal, value in (hit.signals or {}).items():
        name = signal if hit.kind == "turn" else _OF_A_NOTE.get(signal, signal)
        added[name] = added.get(name, 0) + value
    ranked = sorted(added.items(), key=lambda entry: -entry[1])
    return [(name, MEANINGS.get(name, name), value) for name, value in ranked if round(value, 2)]
