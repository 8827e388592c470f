"""Finds the frames of stored runs again, for pictures. It never downloads."""

from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from parttrack_cli.data_root import DataRoot
from parttrack_cli.datasets.catalog import find_sequence
from parttrack_cli.datasets.sequence import Sequence
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.store.records import SequenceRecord


class Locator:
    """Looks in a data root, and where the runs say that their sequences were. It remembers what it found."""

    def __init__(self, root: DataRoot, out: Path) -> None:
        self._root, self._out = DataRoot(root.path, offline=True), out.resolve()
        self.find = cache(self._find)

    def _find(self, record: SequenceRecord) -> Sequence | None:
        """Return the frames with the stored truth, or None if they are gone or are not those tracked."""
        paths = filter(None, [record.address or record.place, record.nearby and self._out / record.nearby])
        # An imported run knows only the folder of its whole truth.
        names = [str(path if record.address else Path(path, record.annotation.name)) for path in paths]
        for name in [*names, record.key]:
            with suppress(InputError):
                sequence = replace(find_sequence(name, self._root), annotation=record.annotation)
                fits = len(sequence.frames) == len(record.annotation.truth)
                if fits and (not record.fingerprint or record.fingerprint == sequence.fingerprint()):
                    return sequence
        return None
