"""The output formats by name, and the one that each of the user's files gets."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from parttrack_cli.errors import InputError
from parttrack_cli.live.formats.pictures import Coco, Masks, Overlay, Yolo
from parttrack_cli.live.formats.text import Csv, Cvat, JsonLines, LabelStudio, Mot, MotZip
from parttrack_cli.live.outputs import Destination, Writer
from parttrack_cli.media.file_names import VIDEO_SUFFIXES

FORMATS: dict[str, type[Writer]] = {
    "csv": Csv,
    "jsonl": JsonLines,
    "mot": Mot,
    "mot-zip": MotZip,
    "cvat": Cvat,
    "label-studio": LabelStudio,
    "yolo": Yolo,
    "coco": Coco,
}
BY_SUFFIX = {kind.suffix: kind for kind in FORMATS.values()}


def choose_destination(
    out: Sequence[Path],
    formats: Sequence[str],
    every: int,
    video: Path | None,
    trail: int,
    masks: Path | None = None,
    parts: bool = False,
) -> Destination:
    """Turn the options of these names into a destination, or raise InputError if they do not fit together."""
    if not video and (trail or parts):
        raise InputError(f"--{'trail' if trail else 'parts'} draws in the overlay; pass --video too")
    chosen = _paired(out or [Path("-")], formats)
    if every > 1 and not any(kind.members for _, kind in chosen):
        raise InputError("--every picks the images of yolo and coco; the other formats have every frame")
    chosen += [(path, kind) for path, kind in ((video, Overlay), (masks, Masks)) if path]
    targets = Counter(os.path.realpath(path) if path else "standard output" for path, _ in chosen)
    if max(targets.values()) > 1:
        raise InputError(f"two outputs are the same file, {targets.most_common(1)[0][0]}")
    if video:
        from parttrack_cli.media.encoder import codec_for  # FFmpeg is slow to load.

        codec_for(Path(os.path.realpath(video)) if video.is_symlink() else video)
    return Destination(dict(chosen), every, trail, parts)


def _paired(paths: Sequence[Path], formats: Sequence[str]) -> list[tuple[Path | None, type[Writer]]]:
    """Give each --out its format. Fewer formats than paths go to those without a known extension."""
    unknown = [path for path in paths if len(formats) == len(paths) or path.suffix.lower() not in BY_SUFFIX]
    if formats and len(formats) != len(unknown):
        raise InputError("give --format once for each --out, or once for each that has no known extension")
    named = dict(zip(unknown, formats, strict=False))
    return [(None if path == Path("-") else path, _format_of(path, named.get(path))) for path in paths]


def _format_of(path: Path, name: str | None) -> type[Writer]:
    """Return the named format, or else that of the extension. Without either, it is CSV."""
    suffix = path.suffix.lower()
    kind = FORMATS[name] if name else BY_SUFFIX.get(suffix or ".csv")
    if suffix in VIDEO_SUFFIXES:
        raise InputError(f"--out {path}: this takes the boxes, as text; pass --video for the overlay")
    if not kind:
        advice = f"use one of {', '.join(BY_SUFFIX)}, or pass --format"
        raise InputError(f"--out {path}: {suffix} is not a known extension; {advice}")
    if suffix == ".zip":
        if not kind.members and kind not in (Mot, MotZip):
            advice = f"name a {name} file {kind.suffix}"
            raise InputError(f"--out {path}: a .zip holds mot-zip, yolo or coco; {advice}")
        return MotZip if kind is Mot else kind
    if kind.members and (path == Path("-") or BY_SUFFIX.get(suffix, kind) is not kind):
        raise InputError(f"{name} is written with its images, so --out must name a folder or a .zip")
    return kind
