"""Tells from a name what kind of source it is, and opens it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from parttrack_cli import files
from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Frame
from parttrack_cli.media.file_names import STACK_SUFFIXES, frames_in
from parttrack_cli.media.frames import FrameSource, StoredSource, parse_when
from parttrack_cli.media.image_folder import open_folder

TIMEOUT = 15.0  # seconds
THREADS = 8  # Even two cores need these, since each picture that a seek skips idles one decoding thread.
CAMERA = re.compile(r"[0-9]{1,4}")
ADDRESS = re.compile(r"\s*([a-z][a-z0-9+]+):/+(.*)", re.IGNORECASE | re.DOTALL)
# A password may hold any sign, so the host is known only if no @ follows it.
HOST = re.compile(r"(?:[^/?#]*@)?([\w.-]+|\[[\w:.%]+\])(?::\d+)?(?:[/?#][^@]*)?")
ANNOTATION = re.compile(r"(.*[_.-])?(ground_?truth|gt)([_.-].*)?\.(txt|csv|tsv)", re.IGNORECASE)


def read_frames(
    source: str | os.PathLike[str], start: int | str = 0, end: int | str | None = None
) -> Iterator[Frame]:
    """Read the frames that `parttrack track` would see, one at a time.

    Args:
        source: A video, a folder of images, a sequence's folder, a multi-page TIFF, a stream's address or
            a camera's number. A live source skips to its newest frame whenever the caller falls behind.
        start: The first frame, as a number from 0 or a time such as "0:04" or "4.5s".
        end: The last frame, in the same way. By default it is the last of the source.

    Returns:
        An iterator of new uint8 arrays: HxWx3 in BGR order, or HxW from a grey image.

    Raises:
        InputError: The source is missing or damaged.

    Example:
        >>> import tempfile, cv2, numpy as np
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     for number in range(5):
        ...         _ = cv2.imwrite(f"{folder}/{number}.png", np.zeros((48, 64, 3), np.uint8))
        ...     [frame.shape for frame in read_frames(folder, start=3)]
        [(48, 64, 3), (48, 64, 3)]
    """
    frames = open_source(str(source)).read(parse_when(start), None if end is None else parse_when(end))
    return (frame.pixels for frame in frames)


def open_source(name: str, fps: float | None = None, timeout: float = TIMEOUT) -> FrameSource:
    """Open whatever `track` takes. `fps` overrides its rate. A stream may be silent for `timeout` seconds.

    A path that exists wins over the camera of the same number.
    """
    if fps is not None and not 0.01 <= fps <= 1e6:
        raise InputError(f"--fps {fps:g}: it must lie between 0.01 and 1000000")
    path, exists = Path(name), os.path.exists(name)  # noqa: PTH110 (Path's would repeat a long address)
    if name == "-" or (path.is_fifo() if exists else ADDRESS.fullmatch(name) or CAMERA.fullmatch(name)):
        return _open_stream(name, fps, timeout)
    if exists and path.is_dir():
        path = _media_in(path)
        if path.is_dir():
            return open_folder(path, fps)
    if not (exists and path.is_file()):
        raise InputError(f"{name}: no such video file or folder")
    return open_file(path, fps, THREADS)


def open_file(path: Path, fps: float | None = None, threads: int = 1) -> StoredSource:
    """Open a video or a multi-page image. Their libraries are slow to load, so that waits until now."""
    if path.suffix.lower() in STACK_SUFFIXES:
        from parttrack_cli.media.image_stack import StackFrames

        return StackFrames(path, fps)
    from parttrack_cli.media.video import VideoFrames

    return VideoFrames(path, fps, threads)


def _open_stream(name: str, fps: float | None, timeout: float) -> FrameSource:
    from parttrack_cli.media.stream import SCHEMES, CameraSource, StreamSource  # FFmpeg is slow to load.

    if CAMERA.fullmatch(name) and not Path(name).exists():
        return CameraSource(int(name), fps)
    if name == "-":
        if os.isatty(0):
            raise InputError("the source - is a video on standard input, but nothing is piped in")
        files.protect(["/dev/stdin"])  # This may be a file.
        return StreamSource(name, "standard input", fps, timeout)
    if not (address := ADDRESS.fullmatch(name)):
        return StreamSource(str(Path(name).absolute()), name, fps, timeout)
    scheme, rest = address[1].lower(), address[2]
    if scheme not in SCHEMES:
        raise InputError(f"{scheme}:// is not read; an address begins with one of {', '.join(SCHEMES)}")
    host = HOST.fullmatch(rest)
    return StreamSource(f"{scheme}://{rest}", f"{scheme}://{host[1] if host else '...'}", fps, timeout)


def _media_in(folder: Path) -> Path:
    """Find the frames in a sequence's folder, and keep outputs from replacing its annotation."""
    entries = [entry for entry in os.scandir(folder) if not entry.name.startswith(".")]
    names = [entry.name for entry in entries if not entry.is_dir()]
    files.protect([folder / name for name in names if ANNOTATION.fullmatch(name)])
    return frames_in(folder, names, [entry.name for entry in entries if entry.is_dir()])
