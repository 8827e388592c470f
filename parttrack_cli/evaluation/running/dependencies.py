"""What a run's boxes depend on, besides its tracker's `Setup` and its sequence, and the state of each today.

A run stores a hash under each name, and is reused only while `state` gives the same. A name is KIND:WHAT.
"""

import os
import sys
from pathlib import Path

import cv2
import numpy as np

from parttrack_cli import files, fingerprints
from parttrack_cli.evaluation.records import Protocol
from parttrack_cli.trackers.code_hash import code_digest, module_digest

ABSENT = "absent"
UNKNOWN = "unknown:"  # followed by the reason; such a run is never reused


def state(name: str) -> str | None:
    """The hash of one dependency as it is now, or None where that cannot be known."""
    kind, _, what = name.partition(":")
    try:
        match kind:
            case "file":
                return code_digest(what) if Path(what).is_file() else ABSENT
            case "folder":
                return _of_texts(sorted(one for one in os.listdir(what) if _is_listed(one)))  # noqa: PTH208
            case "library":
                return _library(Path(what))
            case "variable":
                return _of_texts([os.environ[what]]) if what in os.environ else ABSENT
            case "current-folder":
                return _of_texts([str(Path.cwd())])
    except OSError:
        return ABSENT
    return None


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
    """An installed package or module, by the hashes that its installer listed, which a reinstall keeps."""
    records = sorted(path.parent.glob("*.dist-info/RECORD"))

    def listed() -> str:
        prefixes = (f"{path.name}/".encode(), f"{path.name},".encode())
        texts = (text for text in map(Path.read_bytes, records) if any(one in text for one in prefixes))
        lines = [line for text in texts for line in text.splitlines() if line.startswith(prefixes)]
        return files.digest(*sorted(line for line in lines if b".pyc," not in line)) if lines else ""

    if known := fingerprints.remembered(f"library {path}", records, listed):
        return known
    members = [path] if path.is_file() else sorted(one for one in path.rglob("*") if one.is_file())
    return fingerprints.of_files([one for one in members if one.suffix != ".pyc"])


def _is_listed(name: str) -> bool:
    return not name.startswith(".") and name != "__pycache__"


def _of_texts(texts: list[str]) -> str:
    return files.digest(*map(os.fsencode, texts))
