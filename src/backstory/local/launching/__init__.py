"""Start a client, resume its session, or hand a session's work to another."""
