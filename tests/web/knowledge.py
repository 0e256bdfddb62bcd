"""Short ways to write notes and themes in a test."""

from backstory.model.notes import Note
from backstory.model.themes import Theme


def remember(transport, text, project="shop", **fields):
    return transport.call("remember", Note, text=text, project=project, **fields)


def theme_of(transport, name, members, body="", **fields):
    theme = transport.call("remember", Note, text=f"# {name}\n\n{body}", kind="theme", **fields)
    transport.call("add_to_theme", Theme, theme=theme.id, members=members)
    return theme
