"""Sorts stored runs into sections, within which every figure is comparable."""
