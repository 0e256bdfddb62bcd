"""How a run of `backstory run` lies in history: a session whose title is its job's name."""

RUN = "run"
"""The session's client."""

# The source ids of its turns, none of which is a prompt or a reply.
COMMAND, OUTPUT, ERRORS, ENDING = "command", "stdout", "stderr", "ending"
