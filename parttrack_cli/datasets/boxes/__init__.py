"""Box files: annotations and trackers' results."""
