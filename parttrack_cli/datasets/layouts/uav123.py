"""UAV123 and UAV20L: anno/PART/NAME.txt, each for a slice of a folder in data_seq/UAV123/."""

from dataclasses import dataclass
from functools import cache
from typing import Any, Self

from parttrack_cli.config import shipped
from parttrack_cli.datasets.boxes.reader import read_boxes
from parttrack_cli.datasets.layouts.base import Contents, Target, read_flags
from parttrack_cli.datasets.sequence import Annotation


@cache
def _table() -> dict[str, Any]:
    return shipped("suites/uav123")


@dataclass(frozen=True)
class Uav123(Target):
    span: tuple[int, int] | None  # the first and last image; None for a name that the benchmark lacks

    rules = "uav123"
    origin = 1

    @classmethod
    def find(cls, contents: Contents) -> list[Self]:
        found = []
        for part in ("UAV123", "UAV20L"):
            anno = contents.path / "anno" / part
            if "anno" in contents.folders and anno.is_dir():
                for name in (file[:-4] for file in Contents(anno).files if file.endswith(".txt")):
                    row = _table()[part.lower()].get(name)
                    media = contents.path / "data_seq" / "UAV123" / (row[0] if row else name)
                    found.append(
                        cls(name, anno / f"{name}.txt", media, contents.path, row and (row[1], row[2]))
                    )
        return found

    def set_name(self, folder_set: str) -> str:
        """The two parts have names in common, so each is a set."""
        if self.boxes.parent.name == "UAV123":
            return folder_set
        return "uav20l" if folder_set == "uav123" else f"{folder_set}-20L"

    def annotation(self, set_name: str) -> Annotation:
        names, file = _table()["attributes"], self.boxes.parent / "att" / self.boxes.name
        flags = zip(names, read_flags(file, len(names)), strict=True) if file.is_file() else ()
        attributes = tuple(name for name, flag in flags if flag)
        return self._annotation(set_name, read_boxes(self.boxes), attributes=attributes)

    def pick(self, images: dict[int, str], rows: int) -> list[str]:
        return self._span(images, *self.span) if self.span else list(images.values())
