"""Trackers by name: ours, those of installed packages, and any class or TraX program."""

import random
import sys
from collections.abc import Callable
from importlib import import_module
from importlib.metadata import entry_points
from typing import Any, NamedTuple

import cv2
import numpy as np

from parttrack_cli import config
from parttrack_cli.errors import InputError
from parttrack_cli.files import digest
from parttrack_cli.trackers.adapters import loading
from parttrack_cli.trackers.adapters.plugin import Plugin
from parttrack_cli.trackers.adapters.trax import TraxTracker, program_name
from parttrack_cli.trackers.base import Tracker
from parttrack_cli.trackers.code_hash import source_digest
from parttrack_cli.trackers.settings import validate

GROUP = "parttrack.trackers"  # of entry points


class Entry(NamedTuple):
    target: str  # module:Class, below parttrack_cli.trackers; imported when first used
    summary: str
    resizes: bool = False  # whether the box can change size


TRACKERS = {
    "parttrack": Entry("paper.tracker:PartTracker", "the paper's tracker: root, latent parts, two stages"),
    "parttrack-noparts": Entry("paper.tracker:PartTracker", "the paper's tracker with the root alone"),
    "parttrack-pegasos": Entry("paper.tracker:PartTracker", "the paper's one-stage latent Pegasos"),
    "plus": Entry("plus.tracker:Plus", "root and parts on gradients and colour, with re-detection", True),
    "struck": Entry("baselines.struck:Struck", "structured SVM, Gaussian kernel"),
    "struck-linear": Entry("baselines.struck:Struck", "structured SVM, linear kernel"),
    "ct": Entry("baselines.ct:CT", "compressive tracking"),
    "mil": Entry("baselines.mil:MIL", "online multiple instance boosting"),
    "oab": Entry("baselines.oab:OAB", "online AdaBoost, r = 1"),
    "frag": Entry("baselines.frag:Frag", "histograms of fragments"),
    "ivt": Entry("baselines.ivt:IVT", "incremental subspace", True),
    "l1": Entry("baselines.l1:L1", "sparse representation (L1APG)", True),
    "vtd": Entry("baselines.vtd:VTD", "visual tracking decomposition (an approximation)", True),
    "bhmc": Entry("baselines.bhmc:BHMC", "basin hopping over patches (an approximation)", True),
    "cv-csrt": Entry("adapters.opencv:CSRT", "OpenCV's CSRT", True),
    "cv-kcf": Entry("adapters.opencv:KCF", "OpenCV's KCF"),
    "cv-mil": Entry("adapters.opencv:MIL", "OpenCV's MIL"),
    "cv-mosse": Entry("adapters.opencv:MOSSE", "OpenCV's MOSSE"),
    "cv-boosting": Entry("adapters.opencv:Boosting", "OpenCV's online boosting"),
}


def create(name: str, /, seed: int = 0, **settings: Any) -> Tracker[Any]:
    """A new tracker. Keyword arguments override its preset; `seed` starts its private generator.

    The name is one of TRACKERS or `installed()`, module:Class, file.py:Class, or trax:COMMAND.
    """
    if name in TRACKERS:
        path, _, attribute = TRACKERS[name].target.partition(":")
        ours: type[Tracker[Any]] = getattr(import_module(f"parttrack_cli.trackers.{path}"), attribute)
        return ours(validate(name, ours.settings_type, _preset(name, ours) | settings), seed)
    if name.startswith("trax:"):
        return TraxTracker(name.removeprefix("trax:"), settings, seed)
    if ":" in name:
        kind, module = loading.load(name)
    elif name in installed():
        point = entry_points(group=GROUP)[name]
        module = loading.import_named(point.module)
        kind = loading.class_in(module, point.attr or "", point.module)
    elif name.endswith(".py"):
        raise InputError(f"tracker {name!r}: name the class too, as {name}:Class")
    else:
        raise InputError(f"unknown tracker {name!r}; choose from {', '.join([*TRACKERS, *installed()])}")
    return Plugin(kind, module, _inherited_preset(kind) | settings, seed)


def seed_globals(seed: int) -> None:
    """Our trackers have private generators, but other people's often draw from these."""
    random.seed(seed)
    np.random.seed(seed)


def installed() -> list[str]:
    """The trackers that other packages offer. None of them can replace one of ours."""
    return sorted(entry_points(group=GROUP).names - TRACKERS.keys())


def label(name: str) -> str:
    """A short name for tables and plots. Two trackers may share one."""
    if name.startswith("trax:"):
        return program_name(name.removeprefix("trax:"))
    return name.rpartition(":")[2]


def code_version(tracker: Tracker[Any]) -> str:
    """A hash of the code that decides this tracker's boxes. Its settings are not part of it."""
    if isinstance(tracker, Plugin | TraxTracker):
        return tracker.code_version
    kind = type(tracker)
    spec = sys.modules[kind.__module__].__spec__
    assert spec is not None
    code = source_digest(spec, skip=("parttrack_cli", __name__))
    library = cv2.__version__ if spec.name.endswith(".adapters.opencv") else ""
    return digest(kind.__name__.encode(), code.encode(), library.encode())


def _preset(name: str, kind: type[Tracker[Any]]) -> dict[str, Any]:
    return config.shipped(f"trackers/{name}") if kind.settings_type.__struct_fields__ else {}


def _inherited_preset(kind: Callable[..., Any]) -> dict[str, Any]:
    """A subclass of one of our trackers starts from that tracker's preset."""
    for base in getattr(kind, "__mro__", ()):
        for name, entry in TRACKERS.items():
            if f"{base.__module__}:{base.__name__}" == f"parttrack_cli.trackers.{entry.target}":
                return _preset(name, base)
    return {}
