"""Finds the frames of stored runs again, for pictures. It never downloads."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from parttrack_cli.datasets.catalog import DataRoot, find_sequence
from parttrack_cli.datasets.sequence import Sequence
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.storage.records import SequenceRecord, SequenceVersion


class Locator:
    """Looks in a data root, and where the runs say that their sequences were. It remembers what it found."""

    def __init__(self, root: DataRoot) -> None:
        self._root = DataRoot(root.path, offline=True)
        self._found: dict[tuple[str, SequenceVersion], Sequence | None] = {}

    def find(self, source: SequenceRecord) -> Sequence | None:
        """The frames with the stored truth. None if they are gone, or are not those that were tracked."""
        wanted = (source.key, source.version)
        if wanted not in self._found:
            self._found[wanted] = self._load(source)
        return self._found[wanted]

    def _load(self, source: SequenceRecord) -> Sequence | None:
        beside_truth = [str(Path(source.place, source.annotation.name))] if source.place else []
        for name in [source.address] if source.address else [*beside_truth, source.key]:
            with suppress(InputError):
                sequence = replace(find_sequence(name, self._root), annotation=source.annotation)
                fits = len(sequence.frames) == len(source.annotation.truth)
                if fits and (not source.fingerprint or source.fingerprint == sequence.fingerprint()):
                    return sequence
        return None
