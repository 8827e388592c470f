"""The output folder: stored runs under runs/, listings under suites/."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
import numpy as np

from parttrack_cli import files
from parttrack_cli.datasets.boxes.reader import format_boxes
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.records import FORMAT, Listing, Run

Record = TypeVar("Record", Run, Listing)
CHECKSUM = b',"crc32":'


class Damaged(InputError):
    """A stored file that cannot be read back."""


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, label: str, key: str, protocol: str, variant: str) -> Path:
        group, _, name = key.rpartition("/")
        steps = (label, group, f"{protocol}-{variant}", name)
        *folders, stem = map(files.safe_name, steps)
        return self.folder.joinpath("runs", *folders, f"{stem}.json")

    def path_of(self, run: Run) -> Path:
        return self.path(run.setup.label, run.source.key, run.protocol, run.variant)

    def save(self, run: Run) -> None:
        files.write(self.path_of(run), _sealed(run))

    def save_boxes(self, run: Run) -> Path:
        """Write a one-pass run's box file beside it. It is a copy for other tools; we read only the JSON."""
        path = self.path_of(run).with_suffix(".txt")
        text = format_boxes(run.passes[0].boxes).encode()
        if not path.is_file() or path.read_bytes() != text:
            files.write(path, text)
        return path

    def runs(self) -> tuple[list[Run], list[str]]:
        """Every stored run, and a line about each damaged one."""
        return _load_all(self.folder.glob("runs/*/*/*/[!.]*.json"), Run)

    def labels(self) -> dict[str, str]:
        """The tracker behind each label that has runs. For imported boxes, it is their folder."""
        firsts = (
            path for folder in self.folder.glob("runs/*") for path in islice(folder.glob("*/*/[!.]*.json"), 3)
        )
        return {run.setup.label: run.setup.tracker for run in _load_all(firsts, Run)[0]}

    def listings(self) -> tuple[list[Listing], list[str]]:
        return _load_all(self.folder.glob("suites/[!.]*.json"), Listing)

    def save_listing(self, listing: Listing) -> None:
        """Trackers that were listed for this suite before stay listed."""
        path = self.folder / "suites" / f"{files.safe_name(listing.name)}-{listing.protocol}.json"
        try:
            earlier = load(path, Listing).trackers
        except (FileNotFoundError, Damaged):
            earlier = {}
        files.write(path, _sealed(msgspec.structs.replace(listing, trackers=earlier | listing.trackers)))

    def prepare(self) -> None:
        """Fail now, rather than after a long run, if the folder cannot be written."""
        files.write(
            self.folder / "runs" / ".gitignore", "# Stored runs hold the data sets' annotations.\n*\n"
        )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep a second `eval` out. The system drops the lock when its holder dies."""
        import filelock

        self.prepare()
        lock = filelock.FileLock(self.folder / "runs" / ".lock")
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout:
            raise InputError(
                f"another parttrack is writing to {self.folder}; wait, or pass another --out"
            ) from None
        try:
            yield
        finally:
            lock.release()


class _Header(msgspec.Struct):
    format: int


def _sealed(record: Run | Listing) -> bytes:
    return _with_checksum(_ENCODER.encode(record).removesuffix(b"}"))


def _with_checksum(members: bytes) -> bytes:
    """Closes a JSON object with one more member: the CRC-32 of all the bytes before it."""
    return b"%b%b%d}" % (members, CHECKSUM, zlib.crc32(members))


def load(path: Path, kind: type[Record]) -> Record:
    content = path.read_bytes()
    try:
        version = msgspec.json.decode(content, type=_Header).format
        if version > FORMAT:
            raise InputError(
                f"{path} has format {version}, and this parttrack reads up to {FORMAT}; upgrade it"
            )
        if content.rstrip() != _with_checksum(content.rpartition(CHECKSUM)[0]):
            raise Damaged(f"{path} is damaged: it does not match its checksum")
        return msgspec.json.decode(content, type=kind, dec_hook=_decode_array)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Damaged(f"{path} is damaged: {error}") from None


def _load_all(paths: Iterator[Path], kind: type[Record]) -> tuple[list[Record], list[str]]:
    records, damaged = [], []
    for path in sorted(paths):
        try:
            records.append(load(path, kind))
        except Damaged as error:
            damaged.append(str(error))
    return records, damaged


class _Array(msgspec.Struct):
    """Exact, quick, and able to hold NaN, which JSON's numbers are not."""

    dtype: Literal["<f8", "|b1"]
    shape: tuple[int, ...]
    base64: bytes


def _encode_array(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if value.dtype == bool:
        return _Array("|b1", value.shape, value.tobytes())
    return _Array("<f8", value.shape, value.astype("<f8", copy=False).tobytes())


def _decode_array(kind: type, fields: Any) -> Any:
    array = msgspec.convert(fields, _Array)
    return np.frombuffer(array.base64, array.dtype).reshape(array.shape)


_ENCODER = msgspec.json.Encoder(enc_hook=_encode_array)
