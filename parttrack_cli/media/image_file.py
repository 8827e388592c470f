"""Decodes one image file, and refuses one that is damaged or too large."""

import re
import struct
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import simplejpeg
from numpy.typing import NDArray

from parttrack_cli.errors import InputError
from parttrack_cli.trackers.base import MAX_SIDE

JPEG, PNG = b"\xff\xd8", b"\x89PNG\r\n\x1a\n"

# Of libjpeg's warnings, those that mean wrong pixels. A few bytes of padding are usual in webcams' files.
JPEG_DAMAGE = re.compile(r"premature end|bad \w+ code|instead of RST|\d{2,} extraneous", re.IGNORECASE)


def read_file(path: str | Path) -> bytes:
    try:
        return Path(path).read_bytes()  # cv2.imread cannot open a non-ASCII path on Windows
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def stated_size(data: bytes) -> tuple[int, int] | None:
    """(width, height) from a JPEG's or a PNG's header."""
    try:
        if data.startswith(JPEG):
            height, width, _, _ = simplejpeg.decode_jpeg_header(data)
            return width, height
        return struct.unpack(">II", data[16:24]) if data.startswith(PNG) else None
    except (ValueError, KeyError, struct.error):
        return None


def decode(path: str | Path) -> NDArray[Any]:
    """The image upright, as HxW or HxWx3 BGR, in uint8 or uint16."""
    data = read_file(path)
    _check_size(path, stated_size(data) or (0, 0))
    image = _strict_jpeg(path, data) if data.startswith(JPEG) else None
    if image is None:
        image = _with_opencv(data)
    if image is None:
        raise InputError(f"{path}: not an image, or one that is damaged or cut short")
    _check_size(path, image.shape[1::-1])
    if image.dtype not in (np.uint8, np.uint16):
        raise InputError(f"{path}: its pixels are {image.dtype}; save it with 8 or 16 bits a channel")
    return image


def _strict_jpeg(path: str | Path, data: bytes) -> NDArray[Any] | None:
    """OpenCV paints over a JPEG's damage, so this decodes first. None leaves a sound file to OpenCV."""
    try:
        space = simplejpeg.decode_jpeg_header(data)[2]
        image = simplejpeg.decode_jpeg(data, "GRAY" if space == "Gray" else "BGR", strict=True)
    except (ValueError, KeyError) as error:
        if JPEG_DAMAGE.search(str(error)):
            raise InputError(f"{path}: damaged or cut short ({error})") from None
        return None
    if b"Exif\0" in data[:256] or space in ("CMYK", "YCCK"):  # OpenCV applies the orientation tag
        return None
    return image[..., 0] if space == "Gray" else image


def _with_opencv(data: bytes) -> NDArray[Any] | None:
    if data.startswith(PNG) and data.rfind(b"IEND") < 0:
        return None  # spares the user libpng's own message
    try:
        return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH)
    except cv2.error:
        return None


def _check_size(path: str | Path, size: tuple[int, ...]) -> None:
    if max(size) > MAX_SIDE:
        raise InputError(f"{path}: a {size[0]}x{size[1]} frame is past the limit of {MAX_SIDE} px a side")
