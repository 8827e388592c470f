"""Follow one object through a video, and benchmark the trackers that do. docs/api.md describes the API."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from parttrack_cli.api.evaluation import evaluate
    from parttrack_cli.api.tracking import track
    from parttrack_cli.datasets.catalog import load_sequence
    from parttrack_cli.errors import InputError, RunError
    from parttrack_cli.evaluation.metrics import score_boxes
    from parttrack_cli.evaluation.results import load_boxes, load_masks, load_results
    from parttrack_cli.geometry import Box
    from parttrack_cli.media.source import read_frames
    from parttrack_cli.trackers.base import Estimate, Tracker
    from parttrack_cli.trackers.dropin import TrackerPlus_create
    from parttrack_cli.trackers.registry import create

from parttrack_cli.version import VERSION as __version__

__all__ = [
    "Box", "Estimate", "InputError", "RunError", "Tracker", "TrackerPlus_create", "__version__", "create",
    "evaluate", "load_boxes", "load_masks", "load_results", "load_sequence", "read_frames", "score_boxes",
    "track",
]  # fmt: skip

# Each name is imported on first use, so that no command waits for the libraries of another.
_NAMES_BY_MODULE = {
    "api.evaluation": ["evaluate"],
    "api.tracking": ["track"],
    "datasets.catalog": ["load_sequence"],
    "errors": ["InputError", "RunError"],
    "evaluation.metrics": ["score_boxes"],
    "evaluation.results": ["load_boxes", "load_masks", "load_results"],
    "geometry": ["Box"],
    "media.source": ["read_frames"],
    "trackers.base": ["Estimate", "Tracker"],
    "trackers.dropin": ["TrackerPlus_create"],
    "trackers.registry": ["create"],
}

if not TYPE_CHECKING:  # A type checker would otherwise accept any name.

    def __getattr__(name: str) -> object:
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
