"""Decodes one image file, and refuses one that is damaged or too large."""

import io
import os
import re
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
import simplejpeg
from numpy.typing import NDArray

from parttrack_cli.errors import InputError
from parttrack_cli.trackers.base import MAX_SIDE

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile

MAX_BYTES = 512 << 20
JPEG, PNG, TIFF = b"\xff\xd8", b"\x89PNG\r\n\x1a\n", (b"II", b"MM")
FORMATS = ("PNG", "JPEG", "BMP", "PPM", "TIFF", "WEBP")  # as Pillow calls them
# Pillow and tifffile raise any of these for a damaged file.
DAMAGE_ERRORS = OSError, ValueError, TypeError, LookupError, RuntimeError, SyntaxError, EOFError, struct.error
DAMAGED = "not an image, or one that is damaged or cut short"

# Of libjpeg's warnings, those that mean wrong pixels.
JPEG_DAMAGE = re.compile(r"premature end|bad \w+ code|instead of RST", re.IGNORECASE)
JPEG_LEFTOVER = re.compile(r"(\d{2,}) extraneous bytes before marker 0xd9")


class Unreadable(InputError):
    """Pillow cannot read the image."""


def read_file(path: str | Path) -> bytes:
    """Read an image's file, unless it is past the limit."""
    try:
        with Path(path).open("rb") as file:  # cv2.imread cannot open a non-ASCII path on Windows.
            size = os.fstat(file.fileno()).st_size
            if size > MAX_BYTES:
                raise InputError(f"{path}: past the limit of {MAX_BYTES >> 20} MB for an image")
            return file.read(size)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


@contextmanager
def opened(path: str | Path, data: bytes | None = None) -> Iterator["ImageFile"]:
    """Open the image in Pillow and check its size, without decoding. Errors in the block name the file."""
    from PIL import Image  # not needed for PNGs and sound JPEGs

    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(path if data is None else io.BytesIO(data), formats=FORMATS)
        with image:
            check_size(path, image.size)
            yield image
    except InputError:
        raise
    except Image.DecompressionBombError:
        limit = 2 * (Image.MAX_IMAGE_PIXELS or 0) // 10**6
        raise InputError(f"{path}: past the limit of {limit} million pixels for an image") from None
    except DAMAGE_ERRORS as error:
        raise Unreadable(f"{path}: {getattr(error, 'strerror', None) or DAMAGED}") from None


def decode(path: str | Path) -> NDArray[Any]:
    """Decode the image, upright, as HxW or HxWx3 BGR, in the type of its own pixels."""
    data = read_file(path)
    image = (_jpeg if data.startswith(JPEG) else _png if data.startswith(PNG) else _other)(path, data)
    check_size(path, image.shape[1::-1])
    return image


def pixels(image: "ImageFile") -> NDArray[Any]:
    """Decode Pillow's current page, in the form that `decode` gives."""
    from PIL import ImageOps

    upright = ImageOps.exif_transpose(image)
    if upright.mode[0] in "IF":  # grey, of more than 8 bits
        array = np.asarray(upright)
        return array.astype(array.dtype.newbyteorder("="))
    if upright.mode in ("1", "L", "LA"):
        return np.array(upright.convert("L"))
    return cv2.cvtColor(np.asarray(upright.convert("RGB")), cv2.COLOR_RGB2BGR)


def check_size(path: str | Path, size: tuple[int, ...]) -> None:
    """Refuse a width or a height that is past the trackers' limit."""
    if max(size) > MAX_SIDE:
        raise InputError(f"{path}: a {size[0]}x{size[1]} frame is past the limit of {MAX_SIDE} px a side")


def _jpeg(path: str | Path, data: bytes) -> NDArray[Any]:
    """Decode a JPEG strictly, since OpenCV paints over damage. Only harmless padding is let pass."""
    try:
        height, width, space, _ = simplejpeg.decode_jpeg_header(data)
        check_size(path, (width, height))
        image = simplejpeg.decode_jpeg(data, "GRAY" if space == "Gray" else "BGR", strict=True)
    except InputError:
        raise
    except (ValueError, KeyError) as error:
        if JPEG_DAMAGE.search(str(error)) or _ends_too_soon(data, str(error)):
            raise InputError(f"{path}: damaged or cut short ({error})") from None
        with opened(path, data) as padded:  # unlike OpenCV, Pillow prints no warning
            return pixels(padded)
    if b"Exif\0" in data[:256] or space in ("CMYK", "YCCK"):  # OpenCV applies the orientation tag
        return _with_opencv(path, data)
    return image[..., 0] if space == "Gray" else image


def _ends_too_soon(data: bytes, warning: str) -> bool:
    """Tell whether the picture was complete with real data still unread, as it is after damage."""
    if not (leftover := JPEG_LEFTOVER.search(warning)):
        return False
    end = data.rfind(b"\xff\xd9")
    return len(set(data[max(end - int(leftover[1]), 0) : end])) > 2  # padding repeats a byte


def _png(path: str | Path, data: bytes) -> NDArray[Any]:
    if data.rfind(b"IEND") < 24:
        raise InputError(f"{path}: {DAMAGED}")  # spares the user libpng's own message
    check_size(path, struct.unpack(">II", data[16:24]))  # Pillow would add a tenth to the time of a short run
    return _with_opencv(path, data)


def _other(path: str | Path, data: bytes) -> NDArray[Any]:
    with suppress(Unreadable), opened(path, data) as image:  # OpenCV reads some TIFFs that Pillow does not
        size, pages = image.size, getattr(image, "n_frames", 1)
        if pages > 1 and data.startswith(TIFF):
            image.seek(1)
            if image.size == size:  # not a mere thumbnail
                raise InputError(f"{path}: has {pages} pages, so it is a clip and not one frame")
    return _with_opencv(path, data)


def _with_opencv(path: str | Path, data: bytes) -> NDArray[Any]:
    with suppress(cv2.error):
        image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH)
        if image is not None:
            return image
    raise InputError(f"{path}: {DAMAGED}")
