"""Finding and ranking what is remembered, and putting it into briefs."""
