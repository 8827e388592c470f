"""Finds a network's files, downloads the default ones, and tells its kind from their shapes."""

import hashlib
import os
import sys
from pathlib import Path

from parttrack_cli import files
from parttrack_cli.data_root import DataRoot, plain_path
from parttrack_cli.errors import InputError, RunError
from parttrack_cli.trackers.net.centre_head import CentreHead
from parttrack_cli.trackers.net.nanotrack import NanoTrack
from parttrack_cli.trackers.net.network import Network, shared_graph

DEFAULT_FOLDER = "weights/nanotrack-v3"  # in the data root, and on a mirror
ADDRESS = (
    "https://raw.githubusercontent.com/HonglinChu/SiamTrackers/"
    "248663fde6bf7c40190cf10ee396d5662919ecd3/NanoTrack/models/nanotrackv3"
)
SHA256 = {
    "nanotrack_backbone.onnx": "50be1320abf9384fd3479ea829f95e244cf3f3838190c5ab60c750fb8c1ce828",
    "nanotrack_head.onnx": "75357903be3f4817c965af16cb5a11fd32b1467f597a408405a98635ac63f61d",
}

# The shapes of each file's inputs and outputs.
MAPS = (1, 16, 16), (2, 16, 16), (2, 16, 16)
NANOTRACK = ((3, 255, 255), (96, 16, 16)), ((96, 8, 8), (96, 16, 16), (2, 15, 15), (4, 15, 15))
LIGHTFC = ((96, 8, 8), (3, 256, 256), *MAPS), ((3, 128, 128), (96, 8, 8))
TRACKER_VIT = (((3, 128, 128), (3, 256, 256), *MAPS),)
KINDS = [(NanoTrack, NANOTRACK), (CentreHead, LIGHTFC), (CentreHead, TRACKER_VIT)]


def load_network(folder: str) -> Network:
    """Load the network whose .onnx files, of any names, are in `folder`; for "", NanoTrack v3."""
    paths = sorted(plain_path(folder).glob("[!.]*.onnx")) if folder else _default_files()
    graphs = [shared_graph(path, path.read_bytes()) for path in paths]
    by_shapes = {graph.shapes: graph for graph in graphs}
    for kind, shapes in KINDS:
        if len(graphs) == len(shapes) and by_shapes.keys() == set(shapes):
            return kind(*(by_shapes[of_file] for of_file in shapes))
    raise InputError(
        f"weights={folder} must be a folder with the .onnx files of one network: NanoTrack v3's two, "
        f"LightFC's two or TrackerVit's one; found {', '.join(path.name for path in paths) or 'none'}"
    )


def _default_files() -> list[Path]:
    root = DataRoot()
    paths = [root.path / DEFAULT_FOLDER / name for name in SHA256]
    advice = f"put {' and '.join(SHA256)} from {ADDRESS}/ in {paths[0].parent}"
    for path in paths:
        if not path.exists():
            if root.offline:
                raise InputError(f"NanoTrack's weights are missing; run once online, or {advice}")
            _download(path, advice)
        if not _is_sound(path, path.name):
            raise InputError(f"{path} has the wrong checksum; delete it, and it will be downloaded again")
    return paths


def _download(path: Path, advice: str) -> None:
    from parttrack_cli.transfer import download  # It is slow to import.

    mirror = os.environ.get("PARTTRACK_MIRROR", "").rstrip("/")
    address = f"{mirror}/{DEFAULT_FOLDER}/{path.name}" if mirror else f"{ADDRESS}/{path.name}"
    print(f"Downloading {address}", file=sys.stderr)
    try:
        with files.atomic(path) as draft:
            download(address, draft)
            if not _is_sound(draft, path.name):
                raise RunError("the checksum is wrong")
    except RunError as error:
        raise RunError(f"could not download {path.name} ({error}); try again, or {advice}") from None


def _is_sound(path: Path, name: str) -> bool:
    return hashlib.sha256(path.read_bytes()).hexdigest() == SHA256[name]
