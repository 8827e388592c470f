"""The output folder: runs under runs/, and requests under suites/. docs/formats.md has the layout."""

import json
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, get_args

from msgspec.structs import replace

from parttrack_cli import files
from parttrack_cli.datasets.boxes.reader import format_boxes
from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.storage import encoding
from parttrack_cli.evaluation.storage.encoding import Damaged
from parttrack_cli.evaluation.storage.records import FORMAT, Protocol, Request, Run, SequenceRecord

Loaded = TypeVar("Loaded")

_PROTOCOL = "|".join(get_args(Protocol))
_REPEAT_FOLDER = re.compile(f"({_PROTOCOL})-.+")
_REQUEST_FILE = re.compile(rf"[^.].*-({_PROTOCOL})(~\w{{16}})?\.json")
_RUN_FILE = re.compile(r"([^.].*?)(~[0-9a-f]{16})?\.json")


class Slot(NamedTuple):
    """A sequence under a protocol, as the names of its runs' files show it."""

    protocol: str
    set: str
    name: str

    @classmethod
    def of(cls, key: str, protocol: str) -> "Slot":
        group, _, name = key.rpartition("/")
        return cls(protocol, files.safe_name(group), files.safe_name(name))


class Store:
    """The runs and requests in an output folder, which need not exist yet.

    Each file appears whole or not at all. A run replaces the one of the same tracker, sequence and repeat,
    unless their truths differ: then the older run moves to a name that holds the hash of its truth.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        self._runs = self.folder / "runs"
        self._shared: dict[str, Any] = {}  # the shared files read so far, by name
        if (self._runs / ".committed").exists():  # a transaction was killed while its files were moving
            with self._transaction_lock():
                self._finish_commit()

    def runs(self) -> tuple[list[Run], list[str]]:
        """Every stored run with its boxes, and a line about each damaged one."""
        return load_all(sorted(path for paths in self.index().values() for path in paths), self.load)

    def has_runs(self) -> bool:
        """Whether there is a run's file, damaged or not."""
        return any(self._run_files(self._runs.glob("*")))

    def index(self) -> dict[Slot, list[Path]]:
        """The files of all runs. None is opened."""
        found: dict[Slot, list[Path]] = {}
        for slot, path in self._run_files(self._runs.glob("*")):
            found.setdefault(slot, []).append(path)
        return found

    def files_of(self, label: str) -> list[tuple[Slot, Path]]:
        """The files of one tracker's runs."""
        return list(self._run_files([self._runs / files.safe_name(label)]))

    def tracker_of(self, label: str) -> str | None:
        """The `Setup.tracker` of the runs with this label, if there are any."""
        for _, path in self._run_files([self._runs / files.safe_name(label)]):
            with suppress(Damaged):
                return self.load(path).setup.tracker
        return None

    def path(self, label: str, key: str, protocol: str, variant: str) -> Path:
        """The file of a tracker's run on a sequence, for the truth that was last used."""
        slot = Slot.of(key, protocol)
        repeat = files.safe_name(f"{protocol}-{variant}")
        return self._runs.joinpath(files.safe_name(label), slot.set, repeat, f"{slot.name}.json")

    def path_of(self, run: Run) -> Path:
        """Where `save` puts a run."""
        return self.path(run.setup.label, run.source.key, run.protocol, run.variant)

    def log_path(self, label: str, key: str, protocol: str, variant: str) -> Path:
        """Where to keep what the tracker printed during a run."""
        return self.path(label, key, protocol, variant).with_suffix(".log")

    def load(self, path: Path) -> Run:
        """Raises Damaged, or InputError for a later format."""
        with encoding.reading(path) as members:
            source = members["source"]
            if isinstance(source["annotation"], str):  # format 1 has it in each run
                source["annotation"] = self._load_shared(source["annotation"], Annotation)
            dependencies = members.pop("dependencies", None)
            run = encoding.from_members(members, Run)
            return replace(run, dependencies=self._load_shared(dependencies, dict)) if dependencies else run

    def locate(
        self, label: str, key: str, truth_id: str, protocol: str, variant: str
    ) -> tuple[Path, Run] | None:
        """The run on this truth and its file, unless it is absent or damaged."""
        usual = self.path(label, key, protocol, variant)
        for path in (usual, aside(usual, truth_id)):
            with suppress(FileNotFoundError, NotADirectoryError, Damaged):
                if (run := self.load(path)).source.truth_id == truth_id:
                    return path, run
        return None

    def find(self, label: str, source: SequenceRecord, protocol: str, variant: str) -> Run | None:
        """The run on this sequence's truth, unless it is absent or damaged. It may well be outdated."""
        found = self.locate(label, source.key, source.truth_id, protocol, variant)
        return found[1] if found else None

    def save(self, run: Run) -> None:
        """Store a run, in place of the one that `find` would give."""
        content = encoding.encode_run(run, lambda record: save_shared(self._runs, record))
        path, truth_id = self.path_of(run), run.source.truth_id
        self._make_room(path, truth_id)
        files.write(path, content)
        aside(path, truth_id).unlink(missing_ok=True)

    def save_boxes(self, run: Run) -> None:
        """Write a stored one-pass run's box file beside it. It is for other tools; we read only the JSON."""
        if aside(self.path_of(run), run.source.truth_id).exists():
            self.save(run)  # so that the two files of one name are about one run
        _write_if_changed(self.path_of(run).with_suffix(".txt"), format_boxes(run.passes[0].boxes).encode())

    def requests(self) -> tuple[list[Request], list[str]]:
        """Every stored request, and a line about each damaged one."""
        paths = self.folder.glob("suites/*.json")
        ours = (path for path in paths if _REQUEST_FILE.fullmatch(path.name) and encoding.is_ours(path))
        return load_all(sorted(ours), _load_request)

    def save_request(self, request: Request) -> None:
        """Add its trackers to the stored request for the same sequences, or else store it beside that."""
        usual = self.request_path(request)
        path = aside(usual, _identity(request))
        with suppress(FileNotFoundError, Damaged):
            usual.replace(aside(usual, _identity(_load_request(usual))))
        try:
            earlier = _load_request(path).trackers
        except (FileNotFoundError, Damaged):
            earlier = {}
        now = time.time()
        trackers = earlier | {label: replace(one, created=now) for label, one in request.trackers.items()}
        members = encoding.to_members(replace(request, format=FORMAT, trackers=trackers, created=now))
        files.write(path, encoding.encode(members))
        if not usual.exists() or encoding.is_ours(usual):
            path.replace(usual)

    def prepare(self) -> None:
        """Fail now, rather than after a long run, if the folder cannot be written."""
        self._runs.mkdir(parents=True, exist_ok=True)
        if not any(self._runs.iterdir()):  # otherwise it may be the user's own folder
            files.write(self._runs / ".gitignore", "# Stored runs hold the data sets' annotations.\n*\n")
        tempfile.TemporaryFile(dir=self._runs).close()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep a second `eval` out. The system drops the lock when its holder dies."""
        import filelock

        self.prepare()
        lock = filelock.FileLock(self._runs / ".lock")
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

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """A hidden folder for transaction.py, whose renaming commits it if the block ends well.

        If we are killed while its files move into place, the next Store finishes the move.
        """
        self.prepare()
        with self._transaction_lock():
            self._finish_commit()
            folder = self._runs / ".staged"
            shutil.rmtree(folder, ignore_errors=True)
            try:
                yield folder
                folder.replace(self._runs / ".committed")
            finally:
                shutil.rmtree(folder, ignore_errors=True)
            self._finish_commit()

    def _transaction_lock(self) -> Any:
        import filelock

        return filelock.FileLock(self._runs / ".transaction-lock")

    def _finish_commit(self) -> None:
        """Each step may be repeated, since we can be killed here too."""
        folder = self._runs / ".committed"
        if (folder / ".plan").exists():
            plan = json.loads((folder / ".plan").read_bytes())
            for name, target in plan["moves"]:  # first, since a new run may then take the freed name
                if (folder / name).exists() and (self._runs / name).exists():
                    (self._runs / name).replace(self._runs / target)
            for name in plan["removals"]:
                (self._runs / name).unlink(missing_ok=True)
            for entry in sorted(folder.iterdir(), key=lambda entry: entry.name != ".shared"):
                if entry.name != ".plan":
                    _move_into(entry, self._runs / entry.name)
            for members in plan["requests"]:
                self.save_request(encoding.from_members(members, Request))
        shutil.rmtree(folder, ignore_errors=True)

    def request_path(self, request: Request) -> Path:
        return self.folder / "suites" / f"{files.safe_name(request.name)}-{request.protocol}.json"

    def _make_room(self, path: Path, truth_id: str) -> None:
        with suppress(FileNotFoundError, Damaged):
            if (other := self.load(path).source.truth_id) != truth_id:
                path.replace(aside(path, other))

    def _load_shared(self, name: str, kind: type) -> Any:
        if name not in self._shared:
            path = self._runs / ".shared" / files.safe_name(name)
            try:
                with encoding.reading(path) as members:
                    self._shared[name] = encoding.from_members(members["content"], kind)
            except FileNotFoundError:
                raise ValueError(f"it needs {path}, which is missing") from None
        return self._shared[name]

    @staticmethod
    def _run_files(trackers: Iterable[Path]) -> Iterator[tuple[Slot, Path]]:
        for tracker in trackers:
            for folder in () if tracker.name.startswith(".") else tracker.glob("*/*/"):
                if repeat := _REPEAT_FOLDER.fullmatch(folder.name):
                    group = folder.parent.name
                    with os.scandir(folder) as entries:
                        names = [entry.name for entry in entries if entry.is_file()]
                    for match in filter(None, map(_RUN_FILE.fullmatch, names)):
                        yield Slot(repeat[1], group, match[1]), folder / match[0]


def load_all(paths: Iterable[Path], read: Callable[[Path], Loaded]) -> tuple[list[Loaded], list[str]]:
    """What `read` gives for each file, and a line about each damaged one."""
    records, damaged = [], []
    for path in paths:
        try:
            records.append(read(path))
        except Damaged as error:
            damaged.append(str(error))
        except FileNotFoundError:  # another command has just moved it
            continue
    return records, damaged


def _load_request(path: Path) -> Request:
    with encoding.reading(path) as members:
        return encoding.from_members(members, Request)


def save_shared(folder: Path, record: Any) -> str:
    """Write what many runs have in common below `folder`, and return the name that stands for it."""
    content = encoding.encode({"content": encoding.to_members(record)})
    name = files.digest(content)
    _write_if_changed(folder / ".shared" / name, content)
    return name


def _write_if_changed(path: Path, content: bytes) -> None:
    if not path.is_file() or path.read_bytes() != content:
        files.write(path, content)


def aside(path: Path, tag: str) -> Path:
    """The name that a file takes when another needs its own."""
    return path.with_name(f"{path.stem}~{tag}.json")


def _identity(request: Request) -> str:
    """Equal for requests on the same sequences from the same place, even if those were edited meanwhile."""
    places = [(key, one and (one.place, one.rules)) for key, one in sorted(request.sequences.items())]
    return files.digest(json.dumps(places).encode())


def _move_into(source: Path, target: Path) -> None:
    if source.is_dir() and target.is_dir():
        for entry in source.iterdir():
            _move_into(entry, target / entry.name)
    else:
        source.replace(target)
