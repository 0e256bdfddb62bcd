"""`backstory run`: brief a scheduled command, run it, and record what came of it."""
