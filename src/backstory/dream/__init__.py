"""Turn history into notes, and tidy notes. Nothing here writes a note: it only proposes."""
