"""Reads and writes other toolkits' result files."""
