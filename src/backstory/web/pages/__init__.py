"""A module for each page. See `backstory.web` for how to add one."""
