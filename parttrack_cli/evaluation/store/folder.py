"""Reads and writes the files of an output folder. docs/formats.md has the layout."""

import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, get_args

from msgspec.structs import replace

from parttrack_cli import files
from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.store import encoding, old_formats
from parttrack_cli.evaluation.store.encoding import Damaged
from parttrack_cli.evaluation.store.experiment import Experiment
from parttrack_cli.evaluation.store.records import FORMAT, Protocol, Run, SequenceRecord, Setup, Version

Loaded = TypeVar("Loaded")

_REPEAT_FOLDER = re.compile(f"({'|'.join(get_args(Protocol))})-.+")


class Store:
    """The files in an output folder, which need not exist yet. Each appears whole or not at all."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        self.runs_folder = self.folder / "runs"
        # An annotation is stored once for all its runs. These two remember the files seen so far.
        self._annotations: dict[str, Annotation] = {}
        self._annotation_files: dict[Annotation, str] = {}

    def runs(self) -> tuple[list[Run], list[str]]:
        """Read every stored run with its boxes. Return them, and a line about each damaged one."""
        return load_all(self.run_files(), self.load)

    def run_files(self, setup: Setup | None = None) -> list[Path]:
        """List the files of all runs, or of those of one version of a tracker."""
        tracker, name = (
            (files.safe_name(setup.label), f"*@{setup.version}.*") if setup else ("[!.]*", "[!.]*")
        )
        paths = self.runs_folder.glob(f"{tracker}/*/*/{name}.json")
        return sorted(path for path in paths if _REPEAT_FOLDER.fullmatch(path.parent.name))

    def path(self, label: str, key: str, protocol: str, variant: str, ending: str) -> Path:
        """Name a file about a run. The folders are for people; only the ending of a run's name counts."""
        group, _, name = key.rpartition("/")
        *folders, name = map(files.safe_name, (label, group, f"{protocol}-{variant}", name))
        return self.runs_folder.joinpath(*folders, name + ending)

    def path_of(self, run: Run) -> Path:
        """Name the file in which `save` puts a run."""
        ending = f"@{run.setup.version}.{run.source.run_id(run.protocol, run.variant, run.seed)}.json"
        return self.path(run.setup.label, run.source.key, run.protocol, run.variant, ending)

    def listed(self, path: Path) -> str:
        """Spell a run's file as experiments list it."""
        return path.relative_to(self.runs_folder).as_posix()

    def place(self, path: str | os.PathLike[str]) -> str:
        """Spell a path from the output folder, so that it stays the same when both are moved."""
        with suppress(ValueError):  # Windows has no such path to another drive.
            return os.path.relpath(os.path.realpath(path), self.folder.resolve())
        return os.path.realpath(path)

    def load(self, path: Path) -> Run:
        """Read one run. Raise Damaged, or InputError for a later format."""
        with encoding.reading(path) as members:
            self._attach_annotation(members["source"])
            return encoding.from_members(old_formats.upgraded(members), Run)

    def save(self, run: Run) -> Path:
        """Store a run, unless its file is there already and sound."""
        path, source = self.path_of(run), self._detach_annotation(run.source)
        with suppress(FileNotFoundError, Damaged):
            self.load(path)
            return path
        members = {name: getattr(run, name) for name in run.__struct_fields__}
        passes = list(map(encoding.rounded, run.passes))
        files.write(path, encoding.encode(members | {"source": source, "passes": passes}))
        return path

    def versions(self, label: str | None = None) -> tuple[list[Version], list[str]]:
        """Read the versions of all trackers, or of one. Return them, and a line about each damaged one."""

        def read(path: Path) -> Version:
            with encoding.reading(path) as members:
                return encoding.from_members(members, Version)

        tracker = "*" if label is None else files.safe_name(label)
        return load_all(sorted(self.runs_folder.glob(f"{tracker}/[!.]*.version")), read)

    def save_version(self, version: Version) -> None:
        path = self.runs_folder / files.safe_name(version.label) / f"{version.id}.version"
        files.write(path, encoding.encode(version))

    def experiments(self) -> tuple[list[Experiment], list[str]]:
        """Read every experiment. Return them, and a line about each damaged one."""

        def read(path: Path) -> Experiment:
            with encoding.reading(path) as members:
                for source in members["sequences"].values():
                    self._attach_annotation(source)
                return encoding.from_members(members, Experiment)

        return load_all(sorted(self.folder.glob("suites/[!.]*@[0-9]*.json")), read)

    def experiment_path(self, experiment: Experiment) -> Path:
        name = f"{files.safe_name(experiment.name)}-{experiment.protocol}@{experiment.number}.json"
        return self.folder / "suites" / name

    def save_experiment(self, experiment: Experiment) -> None:
        sequences = {key: self._detach_annotation(source) for key, source in experiment.sequences.items()}
        files.write(
            self.experiment_path(experiment), encoding.encode(replace(experiment, sequences=sequences))
        )

    def prepare(self) -> None:
        """Fail now, rather than after a long run, if the folder cannot be written."""
        self.runs_folder.mkdir(parents=True, exist_ok=True)
        if not any(self.runs_folder.iterdir()):  # Otherwise it may be the user's own folder.
            files.write(
                self.runs_folder / ".gitignore", "# Stored runs hold the data sets' annotations.\n*\n"
            )
        tempfile.TemporaryFile(dir=self.runs_folder).close()

    @contextmanager
    def locked(self, briefly: bool = False) -> Iterator[None]:
        """Keep a second long command out or, `briefly`, wait for the turn to edit versions and experiments.

        The system drops a lock when its holder dies.
        """
        import filelock

        self.prepare()
        lock = filelock.FileLock(self.runs_folder / (".edit-lock" if briefly else ".lock"))
        try:
            held = lock.acquire(timeout=-1 if briefly else 0)
        except filelock.Timeout:
            message = f"another parttrack is writing to {self.folder}; wait, or pass another --out"
            raise InputError(message) from None
        with held:
            yield

    def _detach_annotation(self, source: SequenceRecord) -> Any:
        """Store the source's annotation in a file of its own, and put that file's name in its place."""
        if source.annotation not in self._annotation_files:
            content = encoding.encode({"format": FORMAT, "content": source.annotation})
            name = self._annotation_files[source.annotation] = files.digest(content)
            files.write(self.runs_folder / ".shared" / name, content)
        return replace(source, annotation=self._annotation_files[source.annotation])

    def _attach_annotation(self, source: dict[str, Any]) -> None:
        if not isinstance(name := source["annotation"], str):
            return
        if name not in self._annotations:
            path = self.runs_folder / ".shared" / files.safe_name(name)
            try:
                with encoding.reading(path) as members:
                    self._annotations[name] = encoding.from_members(members["content"], Annotation)
            except FileNotFoundError:
                raise ValueError(f"it needs {path}, which is missing") from None
            self._annotation_files[self._annotations[name]] = name
        source["annotation"] = self._annotations[name]


def load_all(paths: Iterable[Path], read: Callable[[Path], Loaded]) -> tuple[list[Loaded], list[str]]:
    """Return what `read` gives for each file, and a line about each that is damaged or missing."""
    records, damaged = [], []
    for path in paths:
        try:
            records.append(read(path))
        except Damaged as error:
            damaged.append(str(error))
        except FileNotFoundError:
            damaged.append(f"{path} is missing")
    return records, damaged
