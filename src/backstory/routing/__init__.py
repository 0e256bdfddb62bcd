"""Which of the user's stores takes a call, under which spec, and what the attached ones add."""
