"""The paper's own tables and figures, from our runs."""
