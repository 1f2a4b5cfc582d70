"""Rewrite tables into fresh pages while they are in use, to leave no deleted row in a file."""
