"""Editing the files of other programs, leaving every byte that is not ours."""
