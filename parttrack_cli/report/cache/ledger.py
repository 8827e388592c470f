"""The files of a report, and the ledger that tells them from the user's own."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from parttrack_cli import files

LEDGER = ".report-files"


class _Line(msgspec.Struct, frozen=True, order=True):
    name: str
    content: str  # a digest
    recipe: str = ""  # a digest of all that the file was made from


def recipe(*inputs: Any) -> str:
    return files.digest(msgspec.msgpack.encode(inputs, enc_hook=_plain))


def _plain(value: np.ndarray | np.generic) -> Any:
    return value.tobytes() if isinstance(value, np.ndarray) else value.item()


class Output:
    """Names are relative to the folder, with forward slashes."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._now: dict[str, _Line] = {}
        self._earlier: set[_Line] = set()
        with suppress(FileNotFoundError):
            for text in (folder / LEDGER).read_bytes().splitlines():
                with suppress(msgspec.DecodeError, UnicodeDecodeError):  # a line cut short by a full disk
                    self._earlier.add(msgspec.json.decode(text, type=_Line))

    @property
    def names(self) -> list[str]:
        return list(self._now)

    def write(self, name: str, content: str | bytes, made_from: str = "") -> None:
        content = content.encode(errors="replace") if isinstance(content, str) else content
        line = _Line(name, files.digest(content), made_from)
        self._enter(line)  # first, so that even a killed report leaves no file unlisted
        if self._on_disk(name) != line.content:
            files.write(self.folder / name, content)

    def adopt(self, name: str, made_from: str) -> None:
        """List a file that was written by other means."""
        self._enter(_Line(name, self._on_disk(name), made_from))

    def keep(self, names: Iterable[str], made_from: str) -> bool:
        """Keep these files if an earlier report made them from the same recipe, and they are intact."""
        lines = [_Line(name, self._on_disk(name), made_from) for name in names]
        if intact := self._earlier.issuperset(lines):
            self._now |= {line.name: line for line in lines}
        return intact

    def finish(self) -> None:
        """Remove what earlier reports wrote and this one did not, unless somebody has changed it since."""
        top = self.folder.resolve()
        for line in self._earlier:
            path = top / line.name
            stale = line.name not in self._now and path.resolve().is_relative_to(top)
            if stale and self._on_disk(line.name) == line.content:
                path.unlink()
                with suppress(OSError):  # at the first folder that still holds something
                    for parent in Path(line.name).parents[:-1]:
                        (top / parent).rmdir()
        files.write(self.folder / LEDGER, msgspec.json.Encoder().encode_lines(sorted(self._now.values())))

    def _enter(self, line: _Line) -> None:
        self._now[line.name] = line
        if line not in self._earlier:
            with (self.folder / LEDGER).open("ab") as ledger:
                ledger.write(b"\n" + msgspec.json.encode(line))

    def _on_disk(self, name: str) -> str:
        path = self.folder / name
        return files.digest(path.read_bytes()) if path.is_file() else ""
