"""Downloads one sequence into the data root, whole or not at all."""

import hashlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files as resources
from pathlib import Path

from parttrack_cli import files
from parttrack_cli.datasets.download import unzip
from parttrack_cli.datasets.layouts import find_targets
from parttrack_cli.datasets.resolve.names import known_target
from parttrack_cli.datasets.suites import Download, LooseFrames
from parttrack_cli.errors import InputError, RunError
from parttrack_cli.progress import progress_bar
from parttrack_cli.transfer import Transfer

WRONG_CHECKSUM = "the checksum is wrong, so the download is damaged or has changed"


def install(download: Download, destination: Path, unreachable: dict[str, str]) -> None:
    """Try each address in turn; RunError gives each one's failure. For `unreachable`, see `Transfer`."""
    causes = []
    try:
        with _staging(destination) as (staging, parts):
            for address in download.addresses:
                print(f"Downloading {download.set}/{download.folder} from {address}", file=sys.stderr)
                own = parts / files.digest(address.encode())
                try:
                    _put_in_place(_sound_copy(download, address, own, staging, unreachable), destination)
                    shutil.rmtree(parts)
                    return
                except RunError as error:
                    causes.append(f"{address}: {error}")
    except OSError as error:
        raise RunError(f"cannot write {destination}: {error.strerror}") from None
    raise RunError("; ".join(causes))


@contextmanager
def _staging(destination: Path) -> Iterator[tuple[Path, Path]]:
    """A hidden folder beside the destination, so that one rename finishes the job, and in it one for parts.

    Parts that can be resumed wait for the next command, which takes them by a rename: no two share a file.
    """
    waiting = destination.with_name(f".{destination.name}.partial")
    destination.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".download-", dir=destination.parent) as staging:
        parts = Path(staging, "parts")
        with suppress(OSError):
            waiting.rename(parts)
        parts.mkdir(exist_ok=True)
        try:
            yield Path(staging), parts
        finally:
            if any(path.suffix != ".part" for path in parts.glob("*/*")):
                with suppress(OSError):
                    parts.rename(waiting)


def _sound_copy(
    download: Download,
    address: str,
    parts: Path,
    staging: Path,
    unreachable: dict[str, str],
    again: bool = True,
) -> Path:
    """The sequence's folder, complete and checked, somewhere in `staging`."""
    was_begun = any(parts.glob("*"))
    parts.mkdir(exist_ok=True)
    in_doubt = _receive(download, address, parts, unreachable) or was_begun
    work = Path(tempfile.mkdtemp(dir=staging))
    ready = work / download.set / download.folder
    ready.parent.mkdir()
    try:
        if download.frames:
            _lay_out(download.frames, parts, ready)
        else:
            _unpack(download, parts / "sequence.zip", work / "unpacked" / download.folder).rename(ready)
        _count_frames(ready, download.set)
    except (InputError, RunError, OSError) as error:
        shutil.rmtree(parts)
        if isinstance(error, OSError):
            raise
        if in_doubt and again:  # it may have been cut short, or joined from two versions
            return _sound_copy(download, address, parts, staging, unreachable, again=False)
        raise RunError(str(error).replace(f"{work}{os.sep}", "")) from None
    return ready


def _receive(download: Download, address: str, parts: Path, unreachable: dict[str, str]) -> bool:
    """Get the files that `parts` lacks, and tell whether any is `Transfer.in_doubt`."""
    names = download.frames.names if download.frames else ["sequence.zip"]
    in_doubt = False
    unit = "frame" if download.frames else "B"
    with progress_bar(None, unit=unit, unit_scale=unit == "B", leave=False, disable=None) as bar:

        def show(done: int, total: int | None) -> None:
            bar.total = total
            bar.update(done - bar.n)

        for number, name in enumerate(names):
            if not (parts / name).exists():
                part = parts / f"{name}.part"
                transfer = (
                    Transfer(address + name, part) if download.frames else Transfer(address, part, show)
                )
                transfer.run(unreachable)
                part.rename(parts / name)
                in_doubt |= transfer.in_doubt
            show(number + 1, len(names))
    return in_doubt


def _lay_out(frames: LooseFrames, parts: Path, folder: Path) -> None:
    """Join downloaded frames with the annotation that ships in configs/annotations/."""
    joined = hashlib.sha256()
    for name in frames.names:
        joined.update((parts / name).read_bytes())
    if joined.hexdigest() != frames.sha256:
        raise RunError(WRONG_CHECKSUM)
    for shipped in resources("parttrack_cli.configs").joinpath("annotations", folder.name).iterdir():
        files.write(folder / shipped.name, shipped.read_bytes())
    (folder / "img").mkdir()
    for name in frames.names:
        (parts / name).rename(folder / "img" / name)


def _unpack(download: Download, archive: Path, folder: Path) -> Path:
    """The archive's one folder with an annotation, however deep it lies."""
    if download.blob and _blob_id(archive) != download.blob:
        raise RunError(WRONG_CHECKSUM)
    unzip.unpack(archive, folder)
    found = {target.boxes.parent for target in find_targets(folder) if target.boxes.is_file()}
    if len(found) != 1:
        raise RunError(f"the archive holds {len(found)} annotated sequences, where one is expected")
    return found.pop()


def _put_in_place(ready: Path, destination: Path) -> None:
    """A rename never replaces a file, nor a folder that holds anything."""
    with suppress(OSError):
        destination.rmdir()
    try:
        ready.rename(destination)
    except OSError:
        if not (destination.is_dir() and any(find_targets(destination))):  # else another process was first
            raise


def _blob_id(path: Path) -> str:
    """The id that git gives a file of these contents."""
    prefix = b"blob %d\0" % path.stat().st_size
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.sha1(prefix, usedforsecurity=False)).hexdigest()


def _count_frames(folder: Path, set_name: str) -> None:
    """OTB has no checksums, so frames and rows are counted."""
    for target in find_targets(folder):
        annotation = target.annotation(set_name)
        target.frames(annotation)
        known = known_target(set_name, target.name)
        if known and not known.first_image(len(annotation.truth)):
            raise InputError(f"{target.boxes} has {len(annotation.truth)} boxes, where OTB has {known.rows}")
