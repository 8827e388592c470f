"""Which sequences can be downloaded, and what to tell a user about those that are absent."""

import os
from pathlib import Path
from typing import NamedTuple

from parttrack_cli.config import CONFIGS
from parttrack_cli.data_root import DataRoot
from parttrack_cli.datasets.resolve.places import folder_called
from parttrack_cli.datasets.suites import DataSet, LooseFrames, canonical_name, data_sets, known_target


class Download(NamedTuple):
    """One zip, or a folder of frames, which becomes the folder SET/FOLDER of the data root."""

    set: str
    folder: str
    addresses: list[str]
    blob: str | None
    frames: LooseFrames | None

    def destination(self, root: DataRoot) -> Path:
        """Return the folder that it becomes."""
        return (folder_called(self.set, root) or root.path / self.set) / self.folder


def download_for(name: str) -> Download | None:
    """Look up how to download `set/Name`, if that is known."""
    set_name, _, bare = name.lower().partition("/")
    data_set = data_sets().get(set_name, DataSet())
    known = known_target(set_name, bare) if data_set.addresses else None
    folder = known.folder if known else canonical_name(bare)
    blob, frames = data_set.blobs.get(folder), data_set.frames.get(folder)
    addresses = [address.format(name=folder) for address in data_set.addresses]
    if mirror := os.environ.get("PARTTRACK_MIRROR", "").rstrip("/"):
        addresses = [f"{mirror}/{set_name}/{folder}{'/' if frames else '.zip'}"]
    return Download(set_name, folder, addresses, blob, frames) if known or blob or frames else None


def advice_for(name: str, root: DataRoot) -> str:
    """Say what to get for an absent set or `set/Name`, and where to put it."""
    if not (wanted := download_for(name)):
        key = name.partition("/")[0]
        return f"get it from {data_sets()[key].page or 'its publisher'} and unpack it in {root.path / key}"
    address, place = wanted.addresses[0], wanted.destination(root)
    if not wanted.frames:
        return f"get {address} and unpack it as {place}"
    boxes = CONFIGS / "annotations" / wanted.folder / "groundtruth.txt"
    return f"get {address}1.png to {wanted.frames.count}.png into {place}/img, and copy {boxes} to {place}"
