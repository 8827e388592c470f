"""Knows which report files are ours, and keeps those whose inputs are unchanged."""
