"""OTB and DTB70: img/ and groundtruth_rect.txt, or groundtruth_rect.N.txt for each of several targets."""

import re

from parttrack_cli.datasets.layouts.contents import Contents, named_set
from parttrack_cli.datasets.layouts.target import Fields, Target
from parttrack_cli.datasets.suites import fits_table, known_target, spelt_as_in

BOX_FILE = re.compile(r"(?i)groundtruth_rect(?:\.(\d+))?\.txt")
SETS = ("otb", "dtb70", "tc128")


def find(contents: Contents) -> list[Target]:
    folder = contents.path
    files = {match[1]: file for file in contents.texts if (match := BOX_FILE.fullmatch(file.path.name))}
    known = known_target("otb", folder.name) if files else None
    if known and (own := files.get(known.name.partition("-")[2])):
        files = {None: own}  # Human4, whose first file is empty; or a copy of Jogging named Jogging-1
    filled = [number for number in files if len(files) == 1 or files[number].data.strip()]
    names = {number: f"{folder.name}-{number}" if number else folder.name for number in filled or files}
    return [Otb(spelt_as_in("otb", names[key]), files[key], contents.media, folder.parent) for key in names]


class Otb(Target):
    def read(self) -> Fields:
        return super().read() | {"origin": 1}  # also for a user's own sequence in this layout

    def recognise(self, set_name: str, rows: int) -> str:
        by_folder = (key for key in (set_name, named_set(self.home)) if key in SETS)
        by_length = (key for key in SETS if fits_table(key, self.name, rows))
        return next(by_folder, "") or next(by_length, "")
