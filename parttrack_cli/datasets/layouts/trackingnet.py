"""TrackingNet: CHUNK/anno/NAME.txt and CHUNK/frames/NAME/. Test videos have one box."""

import re
from typing import Self

from parttrack_cli.datasets.layouts.base import Contents, Target


class TrackingNet(Target):
    rules = "trackingnet"
    may_withhold = True

    @classmethod
    def find(cls, contents: Contents) -> list[Self]:
        folder = contents.path
        is_chunk = re.fullmatch(r"TEST|TRAIN_\d+", folder.name, re.IGNORECASE)
        if "anno" not in contents.folders or not (is_chunk or "frames" in contents.folders):
            return []
        names = {file[:-4] for file in Contents(folder / "anno").files if file.endswith(".txt")}
        if "frames" in contents.folders:
            names.update(Contents(folder / "frames").folders)
        home = folder.parent if is_chunk else folder
        return [
            cls(name, folder / "anno" / f"{name}.txt", folder / "frames" / name, home)
            for name in sorted(names)
        ]
