"""Measure recall, through the public API only: on a labelled set, or on a person's own store."""
