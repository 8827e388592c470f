"""DAVIS: JPEGImages/480p/CLIP/, and a mask for each frame in Annotations/480p/CLIP/."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from parttrack_cli import files, fingerprints
from parttrack_cli.datasets.boxes.delimited import Delimited, text_if_any
from parttrack_cli.datasets.layouts.base import Contents, Fields, Target, subfolders
from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.errors import InputError
from parttrack_cli.masks import encode_mask, encoded_bounds
from parttrack_cli.media.image_file import opened
from parttrack_cli.media.image_folder import first_image_size, numbered_images

WHITE = 255  # the object in 2016's masks. In 2017's it is void, which that benchmark scores as background
SIZES = ("480p", "1080p", "Full-Resolution")  # the first that is there is read
YEARS = {"2017": "davis2017", "480p": "davis2016"}  # by their folders in ImageSets/


def find(contents: Contents) -> list[Target]:
    """Find every clip's objects. One has the clip's name, and several are CLIP-INDEX."""
    home, inner = contents.path, set(contents.folders)
    if "Annotations" not in inner or inner.isdisjoint(["JPEGImages", "ImageSets"]):
        return []
    size = next((name for name in SIZES if (home / "Annotations" / name).is_dir()), "")
    year = next((name for name in YEARS if (home / "ImageSets" / name).is_dir()), "")
    # 2017's list of the validation clips has their names, and 2016's has the paths of their frames.
    listed = set(text_if_any(home / "ImageSets" / year / "val.txt").replace("/", " ").split())
    frames, data_set = home / "JPEGImages" / size, YEARS.get(year, "davis")
    found: list[Target] = []
    for clip in subfolders(home / "Annotations" / size):
        if masks := [file for file in Contents(clip).files if file.lower().endswith(".png")]:
            name, first = clip.name, Delimited(clip / masks[0])
            target = Davis(name, first, frames / name, home, data_set, in_split=name in listed or not listed)
            try:
                indices = [WHITE] if data_set == "davis2016" else _objects(read_indices(first.path))
            except InputError:
                indices = [WHITE]  # Reading the clip raises it again, and the other clips are not affected.
            several = [replace(target, name=f"{name}-{index}", part=str(index)) for index in indices]
            found += several if len(indices) > 1 else [target]
    return found


def read_masks(paths: list[Path], index: int, size: tuple[int, ...] | None) -> list[str]:
    """Read and encode the pixels of `index` in each file, or all but the background if that is 0.

    A file that is not of `size`, a width and a height, raises InputError.
    """

    def read(path: Path) -> str:
        indices = read_indices(path)
        height, width = indices.shape
        if size and size != (width, height):
            raise InputError(f"{path} is {width}x{height}, where the clip's size is {size[0]}x{size[1]}")
        return encode_mask(indices == index if index else indices > 0)

    # Pillow decodes without the GIL. `opened` sets filters of warnings, which threads could leave in place.
    with warnings.catch_warnings(), ThreadPoolExecutor() as pool:
        return list(pool.map(read, paths))


def read_indices(path: Path) -> NDArray[np.uint8]:
    """Read which object each pixel of a mask shows: its index in the palette, or else its grey value."""
    with opened(path) as image:
        if image.mode == "P":
            return np.asarray(image)
        grey = np.asarray(image if image.mode == "L" else image.convert("L"))
    if grey.max() == WHITE and np.count_nonzero(grey) != np.count_nonzero(grey == WHITE):
        raise InputError(f"{path}: has shades of grey; save a mask in black and white, or as an indexed PNG")
    return grey


class Davis(Target):
    """One object of a clip. Its `file` is the first mask, which alone is public in the test splits."""

    def read(self) -> Fields:
        folder = self.file.path.parent
        paths = [folder / name for name in numbered_images(folder).values()]
        files.protect(paths)
        topic = f"masks of {self.data_set} {self.part}"
        masks = tuple(fingerprints.remembered(topic, paths, lambda: self._encoded(paths)).split(";"))
        size, index = first_image_size(folder), int(self.part or 0)
        return {"truth": encoded_bounds(masks), "masks": masks, "frame_size": size, "mask_index": index}

    def images(self, annotation: Annotation) -> list[str]:
        frames, first = numbered_images(self.media), self.file.path
        if min(frames) != min(numbered_images(first.parent)):
            raise InputError(f"{first} is the first mask, but {frames[min(frames)]} is the first frame")
        if first_image_size(self.media) not in (None, annotation.frame_size):
            raise InputError(f"{first} is not of the same size as the frames in {self.media}")
        return list(frames.values())

    def _encoded(self, paths: list[Path]) -> str:
        """Return the object's mask in each file, encoded, with semicolons between them."""
        first = read_indices(paths[0])
        index = 0 if self.data_set == "davis2016" else int(self.part or _objects(first)[0])
        return ";".join(read_masks(paths, index, first.shape[::-1]))


def _objects(indices: NDArray[np.uint8]) -> list[int]:
    """Return the values of a mask's objects. White is one only where there is no other."""
    counts = np.bincount(indices.ravel(), minlength=WHITE)
    return (np.flatnonzero(counts[1:WHITE]) + 1).tolist() or [WHITE]
