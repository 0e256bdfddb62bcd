"""One persistent memory for AI coding agents."""
