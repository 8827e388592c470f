"""Finds out what a heavy tracker depends on, from inside its process."""
