"""Unpacks a zip that came from the network, trusting nothing in it."""

import shutil
import stat
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from parttrack_cli.errors import RunError
from parttrack_cli.transfer import MAX_BYTES

MAX_FILES = 100_000
MAX_EXPANSION = 100  # images hardly compress
SMALL = 16 << 20  # text does, so a small zip may expand by any factor


def unpack(archive: Path, folder: Path) -> None:
    """Extract into a new folder. The whole table of contents is checked before anything is written."""
    try:
        with zipfile.ZipFile(archive) as contents:
            entries = contents.infolist()
            _check_size(entries, archive.stat().st_size)
            places = [folder.joinpath(*_parts(entry)) for entry in entries]
            folder.mkdir(parents=True)
            for entry, place in zip(entries, places, strict=True):
                if not entry.filename.endswith(("/", "\\")):
                    place.parent.mkdir(parents=True, exist_ok=True)
                    # zipfile stops at the stated size and checks the CRC, so a false size gains nothing.
                    with contents.open(entry) as source, place.open("xb") as file:
                        shutil.copyfileobj(source, file)
    except (FileExistsError, NotADirectoryError):
        raise RunError("the archive has two entries of one name") from None
    except RunError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise RunError(f"not a sound zip archive ({error})") from None


def _check_size(entries: list[zipfile.ZipInfo], packed: int) -> None:
    if len(entries) > MAX_FILES:
        raise RunError(f"the archive has {len(entries)} files, past the limit of {MAX_FILES}")
    size = sum(entry.file_size for entry in entries)
    limit = min(MAX_BYTES, max(SMALL, MAX_EXPANSION * packed))
    if size > limit:
        raise RunError(f"the archive would expand to {size >> 20} MB, past its limit of {limit >> 20} MB")


def _parts(entry: zipfile.ZipInfo) -> tuple[str, ...]:
    path = PurePosixPath(entry.filename.replace("\\", "/"))
    if path.is_absolute() or any(not part.strip(". ") or ":" in part for part in path.parts):
        raise RunError(f"the archive's entry {entry.filename[:80]!r} would leave its folder")
    if stat.S_IFMT(entry.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR):
        raise RunError(f"the archive's entry {entry.filename[:80]!r} is a link or a device")
    # zipfile bounds the memory that it decompresses into for these two alone.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise RunError(f"the archive's entry {entry.filename[:80]!r} is neither stored nor deflated")
    return path.parts
