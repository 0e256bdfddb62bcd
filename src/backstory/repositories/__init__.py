"""Which repository a folder belongs to, read from its git files."""
