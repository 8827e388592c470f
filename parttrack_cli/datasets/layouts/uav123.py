"""UAV123, UAV20L and UAV123 at 10 fps: anno/PART/NAME.txt, each for a slice of a folder in data_seq/."""

from parttrack_cli.datasets.layouts.contents import Contents
from parttrack_cli.datasets.layouts.target import Target
from parttrack_cli.datasets.suites import known_target, set_called

PARTS = {"UAV123": "UAV123", "UAV20L": "UAV123", "UAV123_10fps": "UAV123_10fps"}  # in anno/: in data_seq/


def find(contents: Contents) -> list[Target]:
    found, home = [], contents.path
    for part in PARTS if "anno" in contents.folders else ():
        anno, key = home / "anno" / part, set_called(part)
        for file in Contents(anno).box_files if anno.is_dir() else ():
            known = known_target(key, file.path.stem)
            media = home / "data_seq" / PARTS[part] / (known.folder if known else file.path.stem)
            found.append(Target(file.path.stem, file, media, home, key))
    return found
