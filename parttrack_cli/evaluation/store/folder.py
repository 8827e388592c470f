"""Reads and writes the files of an output folder. docs/formats.md has the layout."""

import json
import os
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, get_args

from msgspec import ValidationError, convert
from msgspec.structs import asdict, replace

from parttrack_cli import files
from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.store import encoding, old_formats, records
from parttrack_cli.evaluation.store.records import FORMAT, Experiment, Run, SequenceRecord, Setup, Version

Record = TypeVar("Record")


class Damaged(InputError):
    """A stored file that cannot be read back."""


class Store:
    """The files in an output folder. Each appears whole or not at all.

    Args:
        folder: What commands take as `--out`. It need not exist yet.

    >>> from parttrack_cli import evaluate
    >>> _ = evaluate("plus", sequences="demo", out="trial", report=False)
    >>> runs, damaged = Store("trial").runs()
    >>> [(run.setup.label, run.source.key, run.passes[0].boxes.shape) for run in runs]
    [('plus', 'generated/demo', (150, 4))]
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        self.runs_folder = self.folder / "runs"
        # An annotation is stored once for all its runs. These two remember the files seen so far.
        self._annotations: dict[str, Annotation] = {}
        self._annotation_files: dict[Annotation, str] = {}

    def runs(self) -> tuple[list[Run], list[str]]:
        """Read every stored run with its boxes. Return them, and a line about each damaged one."""
        return self.read_all(self.run_files(), Run)

    def versions(self, tracker: str = "") -> tuple[list[Version], list[str]]:
        """Read the versions of one tracker, or of all."""
        pattern = f"{files.safe_name(tracker) if tracker else '*'}/[!.]*.version"
        return self.read_all(sorted(self.runs_folder.glob(pattern)), Version)

    def experiments(self) -> tuple[list[Experiment], list[str]]:
        return self.read_all(sorted(self.folder.glob("suites/[!.]*@[0-9]*.json")), Experiment)

    def run_files(self, setup: Setup | None = None) -> list[Path]:
        """List the files of all runs, or of those of one version of a tracker."""
        pattern = f"{files.safe_name(setup.label)}/*/*/*@{setup.version}.*" if setup else "[!.]*/*/*/[!.]*"
        paths, protocols = self.runs_folder.glob(f"{pattern}.json"), get_args(records.Protocol)
        return sorted(path for path in paths if path.parent.name.partition("-")[0] in protocols)

    def path(self, tracker: str, sequence_id: str, protocol: str, repeat: str, ending: str) -> Path:
        """Name a file about a run. The folders are for people; only the ending of a run's name counts."""
        group, _, name = sequence_id.rpartition("/")
        parts = map(files.safe_name, (tracker, group, f"{protocol}-{repeat}", name))
        return self.runs_folder / ("/".join(parts) + ending)

    def path_of(self, record: Run | Version | Experiment) -> Path:
        """Name the file in which `save` puts a record."""
        if isinstance(record, Version):
            return self.runs_folder / files.safe_name(record.label) / f"{record.id}.version"
        if isinstance(record, Experiment):
            name = f"{files.safe_name(record.name)}-{record.protocol}@{record.number}.json"
            return self.folder / "suites" / name
        run_id = record.source.run_id(record.protocol, record.variant, record.seed)
        ending = f"@{record.setup.version}.{run_id}.json"
        return self.path(record.setup.label, record.source.key, record.protocol, record.variant, ending)

    def place(self, path: str | os.PathLike[str]) -> str:
        """Spell a path from the output folder, so that it stays the same when both are moved."""
        with suppress(ValueError):  # Windows has no such path to another drive.
            return os.path.relpath(os.path.realpath(path), self.folder.resolve())
        return os.path.realpath(path)

    def load(self, path: Path) -> Run:
        return self.read(path, Run)

    def read(self, path: Path, kind: type[Record]) -> Record:
        """Read one file. Raise Damaged if it is damaged or missing, and InputError for a later format."""
        try:
            content = path.read_bytes()
            members = json.loads(content)
            version = members.get("format") if isinstance(members, dict) else None
            if not isinstance(version, int) or version <= FORMAT:
                return self._decode(content, members, kind)
        except (FileNotFoundError, NotADirectoryError):
            raise Damaged(f"{path} is missing") from None
        except (ValueError, KeyError, RecursionError, ValidationError, zlib.error) as error:
            raise Damaged(f"{path} is damaged: {error}") from None
        raise InputError(f"{path} has format {version}, and this parttrack reads up to {FORMAT}; upgrade it")

    def _decode(self, content: bytes, members: dict[str, Any], kind: type[Record]) -> Record:
        """Check a file, and undo what `save` did to its annotations and masks."""
        if content.rstrip() != encoding.with_checksum(content.rpartition(encoding.CHECKSUM)[0]):
            raise ValueError("it does not match its checksum")
        for record in [members.get("source"), *members.get("sequences", {}).values()]:
            if isinstance(record, dict) and isinstance(record.get("annotation"), str):
                record["annotation"] = self._annotation(record["annotation"])
        for pass_ in members.get("passes", ()):
            encoding.expand_masks(pass_)
        return convert(members.get("content", members), kind, dec_hook=old_formats.unpack_any_format)

    def read_all(self, paths: Iterable[Path], kind: type[Record]) -> tuple[list[Record], list[str]]:
        """Return the records in these files, and a line about each file that is damaged or missing."""
        found, damaged = [], []
        for path in paths:
            try:
                found.append(self.read(path, kind))
            except Damaged as error:
                damaged.append(str(error))
        return found, damaged

    def save(self, record: Run | Version | Experiment) -> Path:
        """Store a record. A run that is there already, and sound, stays as it is."""
        path, members = self.path_of(record), asdict(record)
        if isinstance(record, Experiment):
            members["sequences"] = {name: self._shared(own) for name, own in record.sequences.items()}
        if isinstance(record, Run):
            members["source"] = self._shared(record.source)
            if self.read_all([path], Run)[0]:
                return path
            members["passes"] = list(map(encoding.compact, record.passes))
        files.write(path, encoding.encode(members))
        return path

    def remove(self, path: Path) -> None:
        """Delete a run's file. The box file and the log go with the last run that they are about."""
        if path.resolve().is_relative_to(self.runs_folder.resolve()):
            files.remove(path, self.runs_folder)
            name = path.stem.rpartition("@")[0] or path.stem
            if not any(path.parent.glob(f"{name}[.@~]*json")):
                files.remove(path.with_name(f"{name}.txt"), self.runs_folder)
                files.remove(path.with_name(f"{name}.log"), self.runs_folder)

    @contextmanager
    def locked(self, briefly: bool = False) -> Iterator[None]:
        """Keep a second long command out or, `briefly`, wait for the turn to edit versions and experiments.

        A folder that cannot be written fails here, before any work. A lock ends when its holder dies.
        """
        import filelock

        self.runs_folder.mkdir(parents=True, exist_ok=True)
        if not any(self.runs_folder.iterdir()):  # Otherwise it may be the user's own folder.
            files.write(self.runs_folder / ".gitignore", "# Stored runs hold data sets' annotations.\n*\n")
        tempfile.TemporaryFile(dir=self.runs_folder).close()
        lock = filelock.FileLock(self.runs_folder / (".edit-lock" if briefly else ".lock"))
        try:
            held = lock.acquire(timeout=-1 if briefly else 0)
        except filelock.Timeout:
            message = f"another parttrack is writing to {self.folder}; wait, or pass another --out"
            raise InputError(message) from None
        with held:
            yield

    def _shared(self, record: SequenceRecord) -> Any:
        """Store the record's annotation in a file of its own, and put that file's name in its place."""
        if record.annotation not in self._annotation_files:
            content = encoding.encode({"format": FORMAT, "content": record.annotation})
            name = self._annotation_files[record.annotation] = files.digest(content)
            files.write(self.runs_folder / ".shared" / name, content)
        return replace(record, annotation=self._annotation_files[record.annotation])

    def _annotation(self, name: str) -> Annotation:
        if name not in self._annotations:
            self._annotations[name] = self.read(self.runs_folder / ".shared" / Path(name).name, Annotation)
            self._annotation_files[self._annotations[name]] = name
        return self._annotations[name]
