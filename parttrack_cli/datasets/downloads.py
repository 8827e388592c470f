"""Which sequences can be downloaded, and how one gets into the data root, whole or not at all."""

import hashlib
import os
import shutil
import stat
import sys
import tempfile
import zipfile
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from parttrack_cli.config import CONFIGS
from parttrack_cli.data_root import DataRoot
from parttrack_cli.datasets.layouts import find_targets
from parttrack_cli.datasets.layouts.base import folder_called
from parttrack_cli.datasets.suites import canonical_name, facts_of, known_target
from parttrack_cli.errors import InputError, RunError
from parttrack_cli.progress import progress_bar

MAX_FILES = 100_000  # in one archive
MAX_BYTES = 4 << 30
MAX_EXPANSION = 100  # Images hardly compress.
SMALL = 16 << 20  # Text does, so an archive may expand to this size by any factor.
WRONG_CHECKSUM = "the checksum is wrong, so the download is damaged or has changed"


@dataclass(frozen=True)
class Download:
    """One address of one sequence of a public data set, which comes as a zip or as loose frames."""

    id: str  # SET/NAME
    destination: Path  # the folder that it becomes in the data root
    address: str
    blob: str | None  # the zip's git blob id, where that is known
    frames: tuple[int, str] | None  # if it comes as 1.png, 2.png and so on, their count and joint SHA-256

    @property
    def advice(self) -> str:
        """How to get it by hand."""
        address, folder = self.address, self.destination
        if not self.frames:
            return f"get {address} and unpack it as {folder}"
        boxes = CONFIGS / "annotations" / folder.name / "groundtruth.txt"
        return f"get {address}1.png to {self.frames[0]}.png into {folder}/img, and copy {boxes} to {folder}"

    def install(self, unreachable: dict[str, str]) -> None:
        """Download and check it, or raise RunError or InputError. `unreachable` is DataRoot's."""
        print(f"Downloading {self.id} from {self.address}", file=sys.stderr)
        try:
            self.destination.parent.mkdir(parents=True, exist_ok=True)
            # It is made in a hidden folder beside the destination, so that one rename finishes the job.
            with tempfile.TemporaryDirectory(prefix=".download-", dir=self.destination.parent) as staging:
                folder = Path(staging, self.destination.name)
                self._receive(folder, unreachable)
                self._check_and_move(folder)
        except OSError as error:
            raise RunError(f"cannot write {self.destination}: {error.strerror}") from None

    def _receive(self, folder: Path, unreachable: dict[str, str]) -> None:
        """Make `folder` from a zip, or from loose frames and the annotation in configs/annotations/."""
        from parttrack_cli.transfer import download  # urllib3 is slow to import.

        if not self.frames:
            archive = folder.with_name("sequence.zip")
            download(self.address, archive, unreachable, quiet=False)
            header = b"blob %d\0" % archive.stat().st_size  # Git hashes this before the content.
            if self.blob and hashlib.sha1(header + archive.read_bytes()).hexdigest() != self.blob:
                raise RunError(WRONG_CHECKSUM)
            return _unpack(archive, folder)
        count, checksum = self.frames
        (folder / "img").mkdir(parents=True)
        for shipped in (CONFIGS / "annotations" / folder.name).iterdir():
            shutil.copyfile(shipped, folder / shipped.name)
        paths = [folder / "img" / f"{frame}.png" for frame in range(1, count + 1)]
        for path in progress_bar(count, iterable=paths, leave=False, disable=None):
            download(self.address + path.name, path, unreachable)
        if hashlib.sha256(b"".join(map(Path.read_bytes, paths))).hexdigest() != checksum:
            raise RunError(WRONG_CHECKSUM)

    def _check_and_move(self, folder: Path) -> None:
        """Count the frames and the rows, since OTB has no checksums, and rename the folder into place."""
        for target in find_targets(folder):
            annotation, _ = target.load(self.id.partition("/")[0])
            known, rows = known_target(annotation.set, target.name), len(annotation.truth)
            if known and not known.first_image(rows):
                raise InputError(f"{target.name} has {rows} boxes, where OTB has {known.rows}")
        with suppress(OSError):
            self.destination.rmdir()  # Only an empty folder is ever replaced.
        try:
            folder.rename(self.destination)
        except OSError:  # This is no failure if another process has installed the sequence meanwhile.
            if not (self.destination.is_dir() and any(find_targets(self.destination))):
                raise


def downloads_for(sequence_id: str, root: DataRoot) -> tuple[Download, ...]:
    """List the known ways to download `set/Name`, in the order in which to try them."""
    set_name, _, name = sequence_id.lower().partition("/")
    facts = facts_of(set_name)
    known = known_target(set_name, name) if facts.addresses else None
    folder = known.folder if known else canonical_name(name)
    blob, frames = facts.blobs.get(folder), facts.frames.get(folder)
    if not (known or blob or frames):
        return ()
    addresses = [pattern.format(name=folder) for pattern in facts.addresses]
    if mirror := os.environ.get("PARTTRACK_MIRROR", "").rstrip("/"):
        addresses = [f"{mirror}/{set_name}/{folder}{'/' if frames else '.zip'}"]
    destination = (folder_called(set_name, root.path) or root.path / set_name) / folder
    return tuple(Download(f"{set_name}/{folder}", destination, url, blob, frames) for url in addresses)


def _unpack(archive: Path, folder: Path) -> None:
    """Unpack a zip, and make its one folder with an annotation, however deep that lies, into `folder`."""
    unpacked = folder.parent / "unpacked" / folder.name
    unpacked.mkdir(parents=True)
    try:
        with zipfile.ZipFile(archive) as contents:
            _refuse_harmful(contents.infolist(), archive.stat().st_size)
            contents.extractall(unpacked, contents.infolist())  # It holds to each stated size and CRC.
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, NotADirectoryError) as error:
        raise RunError(f"not a sound zip archive ({error})") from None
    found = {target.file.path.parent for target in find_targets(unpacked) if target.is_annotated}
    if len(found) != 1:
        raise RunError(f"the archive holds {len(found)} annotated sequences, where one is expected")
    found.pop().rename(folder)


def _refuse_harmful(entries: list[zipfile.ZipInfo], packed_size: int) -> None:
    limit = min(MAX_BYTES, max(SMALL, MAX_EXPANSION * packed_size))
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
