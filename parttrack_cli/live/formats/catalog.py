"""The formats by name, and the one that a file's extension stands for."""

from pathlib import Path

from parttrack_cli.errors import InputError
from parttrack_cli.live.formats.base import Writer
from parttrack_cli.live.formats.lines import Csv, JsonLines, Mot, MotZip
from parttrack_cli.live.formats.tracks import Cvat, LabelStudio
from parttrack_cli.media.suffixes import VIDEO_SUFFIXES

FORMATS: dict[str, tuple[str, type[Writer]]] = {  # each with its extension
    "csv": (".csv", Csv),
    "jsonl": (".jsonl", JsonLines),
    "mot": (".txt", Mot),
    "mot-zip": (".zip", MotZip),
    "cvat": (".xml", Cvat),
    "label-studio": (".json", LabelStudio),
}


def writer_for(path: Path | None, name: str | None) -> type[Writer]:
    """The format of that name, or else that of the extension. Without either, it is CSV."""
    suffix = path.suffix.lower() if path else ""
    if suffix in VIDEO_SUFFIXES:
        raise InputError(f"--out {path}: this takes the boxes, as text; pass --video for the overlay")
    if suffix == ".zip" and name not in (None, "mot", "mot-zip"):
        raise InputError(f"--out {path}: a .zip holds MOT for CVAT; name a {name} file {FORMATS[name][0]}")
    if name and suffix != ".zip":
        return FORMATS[name][1]
    by_suffix = dict([("", FORMATS["csv"][1]), *FORMATS.values()])
    if suffix not in by_suffix:
        known = ", ".join(filter(None, by_suffix))
        raise InputError(
            f"--out {path}: {suffix} is not a known extension; use one of {known}, or pass --format"
        )
    return by_suffix[suffix]
