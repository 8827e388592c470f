"""Turns a name or a path into sequences."""
