"""Downloads one sequence into the data root, whole or not at all."""

import hashlib
import shutil
import stat
import sys
import tempfile
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

from parttrack_cli.config import CONFIGS
from parttrack_cli.data_root import DataRoot
from parttrack_cli.datasets.downloads import Download
from parttrack_cli.datasets.layouts import find_targets
from parttrack_cli.datasets.suites import LooseFrames, known_target
from parttrack_cli.errors import InputError, RunError
from parttrack_cli.progress import progress_bar
from parttrack_cli.transfer import MAX_BYTES, download

MAX_FILES = 100_000
MAX_EXPANSION = 100  # images hardly compress
SMALL = 16 << 20  # text does, so a small zip may expand by any factor
WRONG_CHECKSUM = "the checksum is wrong, so the download is damaged or has changed"


def install(wanted: Download, root: DataRoot) -> None:
    """Try each address in turn. RunError gives each one's failure."""
    destination, causes = wanted.destination(root), []
    for address in wanted.addresses:
        print(f"Downloading {wanted.set}/{wanted.folder} from {address}", file=sys.stderr)
        try:
            destination.parent.mkdir(parents=True, exist_ok=True)
            # It is hidden beside the destination, so that one rename finishes the job.
            with tempfile.TemporaryDirectory(prefix=".download-", dir=destination.parent) as staging:
                ready = Path(staging, wanted.folder)
                if wanted.frames:
                    _get_frames(wanted.frames, address, ready, root)
                else:
                    _get_zip(wanted.blob, address, ready, root)
                _count_frames(ready, wanted.set)
                return _put_in_place(ready, destination)
        except (InputError, RunError) as error:
            causes.append(f"{address}: {error}")
        except OSError as error:
            raise RunError(f"cannot write {destination}: {error.strerror}") from None
    raise RunError("; ".join(causes))


def _get_frames(frames: LooseFrames, address: str, folder: Path, root: DataRoot) -> None:
    """Join downloaded frames with the annotation that ships in configs/annotations/."""
    (folder / "img").mkdir(parents=True)
    for shipped in (CONFIGS / "annotations" / folder.name).iterdir():
        shutil.copyfile(shipped, folder / shipped.name)
    joined = hashlib.sha256()
    for number in progress_bar(frames.count, iterable=range(1, frames.count + 1), leave=False, disable=None):
        path = folder / "img" / f"{number}.png"
        download(address + path.name, path, root.unreachable)
        joined.update(path.read_bytes())
    if joined.hexdigest() != frames.sha256:
        raise RunError(WRONG_CHECKSUM)


def _get_zip(blob: str | None, address: str, folder: Path, root: DataRoot) -> None:
    """Keep the archive's one folder with an annotation, however deep it lies."""
    archive, unpacked = folder.with_name("sequence.zip"), folder.parent / "unpacked" / folder.name
    download(address, archive, root.unreachable, show_progress=True)
    size = archive.stat().st_size
    if blob and hashlib.sha1(b"blob %d\0" % size + archive.read_bytes()).hexdigest() != blob:  # as git does
        raise RunError(WRONG_CHECKSUM)
    unpacked.mkdir(parents=True)
    try:
        with zipfile.ZipFile(archive) as contents:
            _check_entries(contents.infolist(), size)
            contents.extractall(unpacked, contents.infolist())  # It holds to each stated size and CRC.
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, NotADirectoryError) as error:
        raise RunError(f"not a sound zip archive ({error})") from None
    found = {target.file.path.parent for target in find_targets(unpacked) if target.is_annotated}
    if len(found) != 1:
        raise RunError(f"the archive holds {len(found)} annotated sequences, where one is expected")
    found.pop().rename(folder)


def _check_entries(entries: list[zipfile.ZipInfo], packed: int) -> None:
    limit = min(MAX_BYTES, max(SMALL, MAX_EXPANSION * packed))
    if len(entries) > MAX_FILES or sum(entry.file_size for entry in entries) > limit:
        raise ValueError(f"it would expand past its limit of {limit >> 20} MB or {MAX_FILES} files")
    for entry in entries:
        name = entry.filename = entry.filename.replace("\\", "/")
        if name.startswith("/") or ":" in name or ".." in name.split("/"):
            raise ValueError(f"{name[:80]!r} would leave its folder")
        # zipfile bounds the memory that it decompresses into for these two methods alone.
        is_plain = entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        if stat.S_ISLNK(entry.external_attr >> 16) or not is_plain:
            raise ValueError(f"{name[:80]!r} is a link, or is neither stored nor deflated")


def _count_frames(folder: Path, set_name: str) -> None:
    """Count frames and rows, since OTB has no checksums."""
    for target in find_targets(folder):
        annotation = target.annotation(set_name)
        target.frames(annotation)
        known = known_target(set_name, target.name)
        if known and not known.first_image(len(annotation.truth)):
            raise InputError(f"{target.name} has {len(annotation.truth)} boxes, where OTB has {known.rows}")


def _put_in_place(ready: Path, destination: Path) -> None:
    """Rename it, which never replaces a file, nor a folder that holds anything."""
    with suppress(OSError):
        destination.rmdir()
    try:
        ready.rename(destination)
    except OSError:
        if not (destination.is_dir() and any(find_targets(destination))):  # else another process was first
            raise
