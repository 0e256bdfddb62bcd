"""The plugin's hook leaves an event to the hook that setup wired, which knows the data folder."""

import os


def is_left_to_setup(payload: bytes) -> bool:
    if not _settings_mention_our_hook():
        return False
    # These take longer than the rest of a hook, so the plugin alone does without them.
    import json

    from backstory.clients.base import Machine
    from backstory.clients.claude_code.plugin import setup_has_hook
    from backstory.clients.payloads import text_at

    event = text_at(json.loads(payload.decode("utf-8-sig", "replace")), "hook_event_name")
    return setup_has_hook(Machine.current(), event)


def _settings_mention_our_hook() -> bool:
    folder = os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude")
    try:
        with open(f"{folder}/settings.json", "rb") as file:
            settings = file.read()
    except OSError:
        return False
    return b" hook claude-code" in settings or b"'hook' 'claude-code'" in settings
