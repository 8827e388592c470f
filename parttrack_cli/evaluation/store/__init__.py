"""The output folder: runs that never change, the trackers' versions, and experiments that list runs."""

from parttrack_cli.evaluation.store.folder import Store

__all__ = ["Store"]
