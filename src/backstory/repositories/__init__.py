"""What is read from a repository on this machine: which it is, its files, and its branches."""
