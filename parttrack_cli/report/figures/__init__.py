"""Plots, and frames with boxes drawn on them."""
