"""The file formats of `track`'s boxes. To add one, write a `Writer` and enter it in catalog.py."""
