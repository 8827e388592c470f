"""Stores several runs and requests: all of them or, after an error or a kill, none."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from parttrack_cli import files
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.storage import encoding
from parttrack_cli.evaluation.storage.encoding import Damaged
from parttrack_cli.evaluation.storage.records import Request, Run
from parttrack_cli.evaluation.store import Store, aside, save_shared


@contextmanager
def transaction(store: Store) -> Iterator["Transaction"]:
    """What is saved in the block is stored if the block ends well."""
    with store.staging() as folder:
        yield (staged := Transaction(store, folder))
        staged.write_plan()


class Transaction:
    """The runs and requests of `transaction`. It holds no boxes in memory."""

    def __init__(self, store: Store, folder: Path) -> None:
        self._store, self._folder, self._runs = store, folder, store.folder / "runs"
        self._requests: list[Request] = []
        self._truth_ids: dict[Path, str] = {}  # by each run's final path
        self._scopes: dict[str, set[tuple[str, str, str]]] = {}  # by label
        self._shared: dict[int, tuple[Any, str]] = {}  # by id: each record that is written, and its name

    def save(self, run: Run, whole: bool = True) -> None:
        """`whole` means that the tracker has no results on this truth but those of this transaction.

        Its other stored runs from the same place, under the same protocol and rules, are then removed.
        """
        path, version = self._store.path_of(run), run.source.version
        draft = self._folder / path.relative_to(self._runs)
        draft.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(encoding.encode_run(run, self._share))
        self._truth_ids[path] = version.truth_id
        scopes = self._scopes.setdefault(run.setup.label, set())
        if whole:
            scopes.add(_scope(run))

    def save_request(self, request: Request) -> None:
        self._requests.append(request)

    def write_plan(self) -> None:
        """Note which stored files must make way, and raise now whatever would stop the move halfway."""
        for path in [*self._truth_ids, *map(self._store.request_path, self._requests)]:
            if path.is_dir():
                raise InputError(f"{path} is a folder; move it, or pass another --out")
        for folder in {path.parent for path in self._truth_ids} | {self._store.folder / "suites"}:
            nearest = next(one for one in (folder, *folder.parents) if os.path.lexists(one))
            if not nearest.is_dir() or not os.access(nearest, os.W_OK):
                raise InputError(f"{nearest} is not a folder that can be written to")
        self._store.requests()  # refuses a later format
        moves, removals = [], []
        for label, scopes in self._scopes.items():
            for _, path in self._store.files_of(label):
                with suppress(Damaged):
                    old = self._store.load(path)
                    version, usual = old.source.version, self._store.path_of(old)
                    repeated = self._truth_ids.get(usual) == version.truth_id
                    if repeated or _scope(old) in scopes:
                        removals += [] if path in self._truth_ids else [self._name(path)]
                    elif path in self._truth_ids:
                        moves.append([self._name(path), self._name(aside(path, version.truth_id))])
        requests = encoding.to_members(self._requests)
        plan = {"moves": moves, "removals": removals, "requests": requests}
        files.write(self._folder / ".plan", json.dumps(plan))

    def _name(self, path: Path) -> str:
        return path.relative_to(self._runs).as_posix()

    def _share(self, record: Any) -> str:
        if id(record) not in self._shared:
            self._shared[id(record)] = record, save_shared(self._folder, record)
        return self._shared[id(record)][1]


def _scope(run: Run) -> tuple[str, str, str]:
    """Equal for the runs of one import."""
    return run.protocol, run.source.place, run.source.annotation.rules
