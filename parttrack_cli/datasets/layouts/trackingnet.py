"""TrackingNet: CHUNK/anno/NAME.txt and CHUNK/frames/NAME/. Test videos have one box."""

import re
from pathlib import Path
from typing import Self

from parttrack_cli.datasets.layouts.contents import Contents, named_set
from parttrack_cli.datasets.layouts.target import Target

CLIP = re.compile(r"[\w-]{11}_\d+")  # a YouTube id and a number


class TrackingNet(Target):
    may_withhold = True

    @classmethod
    def find(cls, contents: Contents) -> list[Self]:
        folder = contents.path
        if "anno" not in contents.folders or not (chunk_set(folder) or "frames" in contents.folders):
            return []
        names = {file[:-4] for file in Contents(folder / "anno").files if file.endswith(".txt")}
        if "frames" in contents.folders:
            names.update(Contents(folder / "frames").folders)
        key = chunk_set(folder.with_name(folder.name.upper()))
        if not (
            key or "trackingnet" in map(named_set, (folder, folder.parent)) or all(map(CLIP.fullmatch, names))
        ):
            return []  # users arrange their own clips in this way too
        home, key = (folder.parent, key) if key else (folder, "trackingnet")
        return [
            cls(name, folder / "anno" / f"{name}.txt", folder / "frames" / name, home, data_set=key)
            for name in sorted(names)
        ]


def chunk_set(folder: Path) -> str:
    """The set of a folder called TEST or TRAIN_N; "" for any other."""
    if re.fullmatch(r"TRAIN_\d+", folder.name):
        return "trackingnet-train"
    return "trackingnet" if folder.name == "TEST" else ""
