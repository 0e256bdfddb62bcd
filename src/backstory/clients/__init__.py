"""What is particular to each coding client: its transcripts, hooks and config."""
