"""A study given as a dict becomes files that the program can read."""
