"""UAV123, UAV20L and UAV123 at 10 fps: anno/PART/NAME.txt, each for a slice of a folder in data_seq/."""

from typing import Self

from parttrack_cli.datasets.layouts.contents import Contents
from parttrack_cli.datasets.layouts.target import Target
from parttrack_cli.datasets.resolve.names import known_target
from parttrack_cli.datasets.suites import set_called

PARTS = {"UAV123": "UAV123", "UAV20L": "UAV123", "UAV123_10fps": "UAV123_10fps"}  # in anno/: in data_seq/


class Uav123(Target):
    @classmethod
    def find(cls, contents: Contents) -> list[Self]:
        found = []
        for part, frames in PARTS.items():
            anno, key = contents.path / "anno" / part, set_called(part)
            if "anno" in contents.folders and anno.is_dir():
                for name in (file[:-4] for file in Contents(anno).files if file.endswith(".txt")):
                    known = known_target(key, name)
                    media = contents.path / "data_seq" / frames / (known.folder if known else name)
                    found.append(cls(name, anno / f"{name}.txt", media, contents.path, data_set=key))
        return found
