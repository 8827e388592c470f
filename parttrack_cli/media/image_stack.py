"""The pages of one image file, such as a microscope's TIFF, as the frames of a clip."""

import logging
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tifffile
from numpy.typing import NDArray

from parttrack_cli import files, fingerprints
from parttrack_cli.errors import InputError
from parttrack_cli.media.depth import Levels, levels_of
from parttrack_cli.media.frames import StoredSource, TimedFrame, TimedFrames
from parttrack_cli.media.image_file import check_size, opened, pixels

BITS_PER_SAMPLE = 258  # a TIFF tag
MAX_CHANNELS = 7  # More are frames, since tifffile calls the pages of a plain ImageJ stack channels.

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # We report damage in one line of our own.


class StackFrames(StoredSource):
    """A multi-page TIFF or an animated WebP.

    tifffile tells what a TIFF's pages mean. Pillow decodes them, since it needs no further package for LZW.
    """

    def __init__(self, path: Path, fps: float | None = None) -> None:
        super().__init__(str(path), fps)
        self._path = path.absolute()
        files.protect([self._path])

    def __len__(self) -> int:
        return len(self._layout[0])

    def fingerprint(self) -> str:
        return fingerprints.of_files([self._path])

    def _frames(self, numbers: range) -> TimedFrames:
        present = takewhile(lambda number: number < len(self), numbers)
        for number, page in zip(numbers, self._decoded(present), strict=False):
            frame = page if page.dtype == np.uint8 else self._levels.apply(page)
            yield TimedFrame(number, number / self.fps, frame)
        if numbers.stop > len(self) and not self._layout[1]:
            raise InputError(f"{self.name}: damaged or cut short after {len(self)} pages")

    @cached_property
    def _layout(self) -> tuple[list[int], bool]:
        """Find the pages that are frames, and whether the file's list of pages is whole."""
        with opened(self._path) as image:
            if image.format != "TIFF":
                return list(range(getattr(image, "n_frames", 1))), True
            with tifffile.TiffFile(self._path) as tiff:
                pages = [index for index, page in enumerate(tiff.pages) if not page.aspage().is_reduced]
                tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
                is_whole = tiff.filehandle.read(tiff.tiff.offsetsize) == bytes(tiff.tiff.offsetsize)
                self._check_axes(tiff, len(pages) if is_whole else None)
                return pages, is_whole

    def _check_axes(self, tiff: tifffile.TiffFile, pages: int | None) -> None:
        """Refuse a TIFF whose pages are not one series in time."""
        series = tiff.series[0]
        sizes = [
            (tifffile.TIFF.AXES_NAMES[code], size)
            for code, size in zip(series.axes, series.shape, strict=True)
            if code not in "YXS"  # a page's own height, width and samples
        ]
        if tiff.is_ome and len(tiff.series) > 1:
            sizes.append(("series", len(tiff.series)))
        if len(sizes) > 1 or 1 < dict(sizes).get("channel", 1) <= MAX_CHANNELS:
            axes = " by ".join(f"{size} {name}" for name, size in sizes)
            raise InputError(
                f"{self.name}: its pages are {axes}; save one channel and plane over time, "
                "as Image > Duplicate does in Fiji"
            )
        if pages and any(size > pages for _, size in sizes):
            raise InputError(
                f"{self.name}: lists only {pages} of its frames as pages, as a stack over 4 GB or in several "
                "files does; save it as a folder of images"
            )

    @cached_property
    def _levels(self) -> Levels:
        return levels_of(lambda number: next(self._decoded([number])), len(self))

    def _decoded(self, numbers: Iterable[int]) -> Iterator[NDArray[Any]]:
        with opened(self._path) as image:
            for number in numbers:
                image.seek(page := self._layout[0][number])
                check_size(self._path, image.size)
                bits = getattr(image, "tag_v2", {}).get(BITS_PER_SAMPLE, ())
                yield self._deep_colour(page) if image.mode[:3] == "RGB" and 16 in bits else pixels(image)

    def _deep_colour(self, page: int) -> NDArray[Any]:
        """Decode a page with OpenCV, since Pillow would drop the low 8 bits of its colours."""
        _, images = cv2.imreadmulti(str(self._path), page, 1, flags=cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
        if not images:
            raise InputError(f"{self.name}: page {page} is damaged")
        return images[0]
