"""Plans runs, and tracks them in worker processes."""
