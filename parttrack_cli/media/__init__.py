"""Reads frames from images and video, draws boxes on them, and writes video."""
