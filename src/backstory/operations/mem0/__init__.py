"""Mem0's memories, as notes with labels. Only Mem0's routes run these, so none is an `@operation`."""
