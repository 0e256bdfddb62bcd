"""What a session is told when it starts: pure functions over turns and notes."""
