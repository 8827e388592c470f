"""What a run's boxes depend on, besides its tracker's `Setup` and its sequence, and the state of each today.

A run stores a hash under each name, and is reused only while `state` gives the same. A name is KIND:WHAT.
"""

import os
import sys
from pathlib import Path

import cv2
import numpy as np

from parttrack_cli import files, fingerprints
from parttrack_cli.evaluation.storage.records import Protocol
from parttrack_cli.trackers.code_hash import code_digest, module_digest, module_file

ABSENT = "absent"
UNKNOWN = "unknown:"  # followed by the reason; such a run is never reused


def state(name: str) -> str | None:
    """The hash of one dependency as it is now, or None where that cannot be known."""
    kind, _, what = name.partition(":")
    try:
        match kind:
            case "file":
                return code_digest(what) if Path(what).is_file() else ABSENT
            case "presence":
                return "present" if Path(what).exists() else ABSENT
            case "link":
                return _of_texts([str(Path(what).readlink())])
            case "folder":
                return _of_texts(sorted(one for one in os.listdir(what) if _is_listed(one)))  # noqa: PTH208
            case "library":
                return _library(Path(what))
            case "module":
                return module_file(what) or ABSENT
            case "variable":
                return variable_state(os.environ.get(what))
            case "current-folder":
                return _of_texts([str(Path.cwd())])
    except OSError:
        return ABSENT
    return None


def variable_state(value: str | None) -> str:
    """A hash, since a variable may hold a secret."""
    return ABSENT if value is None else _of_texts([value])


def of_runner(protocol: Protocol, heavy: bool, hardware: str) -> dict[str, str]:
    """What every run depends on: our code that gives the pixels and the start boxes, and the arithmetic."""
    decoders = ("parttrack_cli.media.image_folder", "parttrack_cli.media.video")
    found = {
        "runner:decoding": module_digest(*decoders, within=("parttrack_cli.media",)),
        "runner:libraries": f"numpy {np.__version__}, OpenCV {cv2.__version__}",
        "runner:hardware": hardware,
    }
    if protocol not in ("ope", "longterm"):
        found["runner:starts"] = module_digest("parttrack_cli.evaluation.protocols", within=())
    if heavy:
        adapter = ("parttrack_cli.trackers", "parttrack_cli.geometry")
        found["runner:adapter"] = module_digest("parttrack_cli.trackers.adapters.plugin", within=adapter)
        # Elsewhere the same imports would find other files.
        found["runner:python"] = _of_texts([sys.version, sys.prefix, os.environ.get("PYTHONPATH", "")])
    return found


def _library(path: Path) -> str:
    """An installed package or module by its content, so that a reinstall is no change, and a patch is."""
    members = [os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names]  # noqa: PTH118
    return fingerprints.of_files(sorted(one for one in members if not one.endswith(".pyc")) or [path])


def _is_listed(name: str) -> bool:
    return not name.startswith(".") and name != "__pycache__"


def _of_texts(texts: list[str]) -> str:
    return files.digest(*map(os.fsencode, texts))
