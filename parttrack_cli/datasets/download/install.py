"""Downloads one sequence into the data root, whole or not at all."""

import hashlib
import os
import sys
import tempfile
import time
from contextlib import suppress
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

from parttrack_cli.datasets.download import unzip
from parttrack_cli.datasets.layouts import find_targets
from parttrack_cli.datasets.resolve.names import otb_target
from parttrack_cli.datasets.suites import Download
from parttrack_cli.errors import InputError, RunError
from parttrack_cli.progress import progress_bar
from parttrack_cli.version import VERSION

TIMEOUT = 30.0  # seconds of silence
MIN_RATE = 1000  # bytes a second, on average once TIMEOUT has passed: a trickle must end too


def install(download: Download, destination: Path, unreachable: dict[str, str]) -> None:
    """Try each address in turn. RunError gives the cause of each failure."""
    causes = []
    for address in download.addresses:
        try:
            destination.parent.mkdir(parents=True, exist_ok=True)
            # Hidden, and beside the destination, so that one rename finishes the job.
            with tempfile.TemporaryDirectory(prefix=".download-", dir=destination.parent) as staging:
                _install(download, address, Path(staging), destination, unreachable)
            return
        except RunError as error:
            causes.append(f"{address}: {error}")
        except OSError as error:
            raise RunError(f"cannot write {destination}: {error.strerror}") from None
    raise RunError("; ".join(causes))


def _install(
    download: Download, address: str, staging: Path, destination: Path, unreachable: dict[str, str]
) -> None:
    packed, unpacked = staging / "packed.zip", staging / "unpacked" / download.folder
    _save(address, packed, f"{download.set}/{download.folder}", unreachable)
    if download.blob and _blob_id(packed) != download.blob:
        raise RunError("the checksum is wrong, so the file is damaged or has changed")
    unzip.unpack(packed, unpacked)
    ready = staging / download.set / download.folder
    ready.parent.mkdir()
    try:
        _sequence_folder(unpacked).rename(ready)
        _verify(ready, download.set)
    except InputError as error:
        raise RunError(str(error).replace(f"{staging}{os.sep}", "")) from None
    with suppress(OSError):
        destination.rmdir()  # only if it is empty
    try:
        ready.rename(destination)
    except OSError:
        if not (destination.is_dir() and any(find_targets(destination))):  # else another process was first
            raise


def _save(address: str, path: Path, label: str, unreachable: dict[str, str]) -> None:
    with _open(address, unreachable) as response, path.open("wb") as file:
        length = response.headers.get("Content-Length", "")
        total = int(length) if length.isdecimal() else None
        began = time.monotonic()
        print(f"Downloading {label} from {address}", file=sys.stderr)
        with progress_bar(total, unit="B", unit_scale=True, leave=False, disable=None) as bar:
            while chunk := _receive(response):
                bar.update(file.write(chunk))
                if max(file.tell(), total or 0) > unzip.MAX_BYTES:
                    raise RunError(f"past the limit of {unzip.MAX_BYTES >> 20} MB")
                if time.monotonic() - began > TIMEOUT + file.tell() / MIN_RATE:
                    raise RunError("the server is too slow")
        if total is not None and file.tell() != total:
            raise RunError(f"the connection closed after {file.tell()} of {total} bytes")


def _open(address: str, unreachable: dict[str, str]) -> HTTPResponse:
    try:
        server = urlsplit(address).netloc
        if server in unreachable:
            raise RunError(unreachable[server])
        return urlopen(Request(address, headers={"User-Agent": f"parttrack/{VERSION}"}), timeout=TIMEOUT)
    except HTTPError as error:
        error.close()
        raise RunError(f"HTTP {error.code}") from None
    except ValueError:
        raise RunError("not a valid address") from None
    except (OSError, HTTPException) as error:
        cause = _one_line(error.reason if isinstance(error, URLError) else error)
        if server:
            unreachable[server] = cause
        raise RunError(cause) from None


def _receive(response: HTTPResponse) -> bytes:
    try:
        return response.read1(1 << 18)
    except (OSError, HTTPException) as error:
        raise RunError(f"the connection broke ({_one_line(error)})") from None


def _one_line(cause: object) -> str:
    return " ".join(str(cause).split())[:200]


def _blob_id(path: Path) -> str:
    """The id that git gives a file of these contents."""
    prefix = b"blob %d\0" % path.stat().st_size
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.sha1(prefix, usedforsecurity=False)).hexdigest()


def _sequence_folder(unpacked: Path) -> Path:
    """The one folder with an annotation, however deep the zip puts it."""
    folders = {target.boxes.parent for target in find_targets(unpacked) if target.boxes.is_file()}
    if len(folders) != 1:
        raise RunError(f"the archive holds {len(folders)} annotated sequences, where one is expected")
    return folders.pop()


def _verify(folder: Path, set_name: str) -> None:
    """OTB has no checksums, so frames and rows are counted."""
    for target in find_targets(folder):
        annotation = target.annotation(set_name)
        target.frames(annotation)
        known = otb_target(target.name) if set_name == "otb" else None
        if known and not known.first_image(len(annotation.truth)):
            raise InputError(f"{target.boxes} has {len(annotation.truth)} boxes, where OTB has {known.rows}")
