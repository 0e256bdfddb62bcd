"""Typed data with no I/O: turns, notes, scopes, errors and redaction."""
