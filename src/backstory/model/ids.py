"""Ids that are the same on every machine, so that a tombstone outlives what it names."""

import base64
import hashlib
import json
import secrets

TURN, SESSION, NOTE = "t-", "s-", "n-"


def derived_id(prefix: str, *parts: str | None) -> str:
    return _id(prefix, hashlib.blake2b(json.dumps(parts).encode(), digest_size=10).digest())


def new_note_id() -> str:
    return _id(NOTE, secrets.token_bytes(10))


def _id(prefix: str, digest: bytes) -> str:
    # 65 bits: cheap in a model's context, and a store of 10 million turns collides once in 700,000.
    return prefix + base64.b32encode(digest)[:13].decode().lower()
