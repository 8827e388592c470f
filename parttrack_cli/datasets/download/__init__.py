"""Fetches sequences into the data root."""
