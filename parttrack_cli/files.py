"""All writing goes through here, so that no command destroys what it did not write.

- An input of the running command is never replaced. Whoever reads one declares it with `protect`, since
  only the readers know all the files behind a name, such as a folder's frames or a tracker's weights.
- Any other file is replaced only if a `Ledger` shows it to be our own output, unchanged, or after `force`.
- A file appears whole or not at all. Unfinished work can be kept under another name with `keep_partial`.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from parttrack_cli.errors import InputError

LEDGER = ".parttrack-files"


class _Command:
    """The inputs of the running command, and whether it was given --force."""

    def __init__(self) -> None:
        self.forced = False
        self.declared: list[Iterable[str | Path]] = []
        self.inodes: set[tuple[int, int]] = set()  # These are the same for all names of one file.


_command: _Command | None = None


@contextmanager
def guard() -> Iterator[None]:
    """Mark the span of one command. Outside it, `protect` and `force` do nothing."""
    global _command
    outer, _command = _command, _command or _Command()
    try:
        yield
    finally:
        _command = outer


def protect(paths: Iterable[str | Path]) -> None:
    """Declare inputs. A folder stands for every file beneath it that is not our own output."""
    if _command:
        _command.declared.append(paths)


def force() -> None:
    """Let the running command replace files that it did not write, other than its inputs."""
    if _command:
        _command.forced = True


def _is_input(path: Path) -> bool:
    if not _command or not path.exists():
        return False
    while _command.declared:  # They are looked up only now, since most commands replace nothing.
        for declared in _command.declared.pop():
            with suppress(OSError, ValueError):
                _command.inodes.add(_inode(declared))
    return _inode(path) in _command.inodes


def _inode(path: str | Path) -> tuple[int, int]:
    status = os.stat(path)  # noqa: PTH116
    return status.st_dev, status.st_ino


def _refuse_input(path: Path) -> None:
    if _is_input(path):
        raise InputError(f"{path} is the input, which is never overwritten; choose another name")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden, empty draft with the same suffix, which becomes `path` if the block ends well.

    This replaces anything but an input, so it is for names that no user would choose, such as a stored
    run's. Other files are written with `output` or a `Ledger`.
    """
    _refuse_input(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{os.urandom(4).hex()}{path.suffix}")
    try:
        draft.touch()
        yield draft
        if draft.exists():  # It was not kept as a partial file.
            draft.replace(path)
    except BaseException as error:
        with suppress(OSError):
            draft.unlink()
        # A full disk names no file, and the draft's name would mean nothing to the user.
        if isinstance(error, OSError) and error.errno and error.filename in (None, str(draft)):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise


def write(path: Path, content: str | bytes) -> None:
    """Write a whole file as `atomic` does, unless it has this content already."""
    content = content.encode(errors="replace") if isinstance(content, str) else content
    if not path.is_file() or path.read_bytes() != content:
        with atomic(path) as draft:
            draft.write_bytes(content)


@contextmanager
def output(path: Path) -> Iterator[Path]:
    """Yield the draft of one file that the user named. Enter this before the work, so that it refuses early.

    A symbolic link is written through.
    """
    # A folder that is yet to be made may stand before a "..".
    if path.is_symlink() or ".." in path.parts:
        path = Path(os.path.realpath(path))
    with Ledger(path.parent).draft(path.name) as draft:
        yield draft


def keep_partial(draft: Path, path: Path) -> Path:
    """Keep an unfinished draft of `path` as NAME.partial.SUFFIX, numbered if that is taken."""
    names = (f"{path.stem}.partial{number if number > 1 else ''}{path.suffix}" for number in count(1))
    return draft.replace(next(free for free in map(draft.with_name, names) if not os.path.lexists(free)))


class Ledger:
    """Writes files into `folder`, and lists them in the hidden file `ledger` to tell them from the user's.

    Names are relative to the folder, with forward slashes. Each file adds a line, so that commands can run
    side by side. If the ledger cannot be written, the output still is, and later counts as the user's.
    """

    def __init__(self, folder: Path, ledger: str = LEDGER) -> None:
        self.folder, self._path = folder, folder / ledger
        self.current: set[str] = set()  # the files that were written or kept through this object
        self._entries: dict[str, dict[str, str]] = {}  # by name; `draft` shows an entry's fields
        with suppress(OSError):
            for line in self._path.read_bytes().splitlines():
                with suppress(ValueError, TypeError, KeyError):  # A full disk may have cut the line short.
                    entry = json.loads(line)
                    self._entries[entry["name"]] = entry

    def owns(self, name: str) -> bool:
        """Tell whether the file is our own output, and unchanged."""
        path, entry = self.folder / name, self._entries.get(name)
        return entry is not None and path.is_file() and file_digest(path) == entry.get("content")

    def check(self, *names: str) -> None:
        """Raise InputError unless all these files may be written."""
        for name in names:
            path = self.folder / name
            if not path.exists():
                continue
            _refuse_input(path)
            if not path.is_file():
                raise InputError(f"{path} exists and is not a file; choose another name")
            if not os.access(path, os.W_OK):
                raise InputError(f"{path} is read-only")
            if not path.stat().st_size or self.owns(name):
                continue
            if any(map(_is_input, path.resolve().parents)):
                raise InputError(f"{path} is part of the input, which is never overwritten")
            if not (_command and _command.forced):
                why = "has changed since parttrack wrote it" if name in self._entries else "already exists"
                raise InputError(f"{path} {why}; move it, choose another name, or pass --force to replace it")

    def write(self, name: str, content: str | bytes) -> None:
        with self.draft(name) as draft:
            draft.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)

    @contextmanager
    def draft(self, name: str, recipe: str = "") -> Iterator[Path]:
        """As `atomic`, for a file that is written piece by piece. `recipe` tells what it is made from."""
        self.check(name)
        with atomic(self.folder / name) as draft:
            yield draft
            if not draft.exists():
                return
            try:
                self.check(name)  # The work may have taken hours.
            except InputError as error:
                raise InputError(f"{error}; the new one is {keep_partial(draft, Path(name))}") from None
            entry = {"name": name, "content": file_digest(draft), "recipe": recipe}
            self.current.add(name)
            if self._entries.get(name) != entry:
                self._entries[name] = entry
                with suppress(OSError), self._path.open("a") as ledger:
                    ledger.write("\n" + json.dumps(entry))

    def keep(self, names: list[str], recipe: str) -> bool:
        """Count these files as written if they were made from the same recipe before, and are intact."""
        if intact := all(self.owns(name) and self._entries[name].get("recipe") == recipe for name in names):
            self.current.update(names)
        return intact

    def remove_stale(self, recipe: str | None = None) -> None:
        """Remove our unchanged files, or those of one `recipe`, unless they were written or kept just now."""
        top = self.folder.resolve()
        for name in self._entries.keys() - self.current:
            path = top / name
            if recipe in (None, self._entries[name].get("recipe")) and not _is_input(path):
                if path.resolve().is_relative_to(top) and self.owns(name):
                    remove(path, top)
                del self._entries[name]
        with suppress(OSError):
            write(self._path, "".join("\n" + json.dumps(entry) for _, entry in sorted(self._entries.items())))


def remove(path: Path, top: Path) -> None:
    """Remove a file, and the folders between it and `top` that it leaves empty."""
    path.unlink(missing_ok=True)
    with suppress(OSError):  # at the first folder that still holds something
        for parent in path.relative_to(top).parents[:-1]:
            (top / parent).rmdir()


def digest(*chunks: bytes) -> str:
    """Return a short hash, for telling contents apart."""
    return hashlib.sha256(b"".join(hashlib.sha256(chunk).digest() for chunk in chunks)).hexdigest()[:16]


def file_digest(path: str | Path) -> str:
    """Return the `digest` of a file's content, which is read in pieces."""
    with open(path, "rb") as file:  # noqa: PTH123
        return hashlib.sha256(hashlib.file_digest(file, "sha256").digest()).hexdigest()[:16]


def safe_name(name: str) -> str:
    """Turn any text into one path component. Different texts give different components."""
    plain = re.sub(r"[^\w.+-]", "_", name)[:48].strip(".")
    return plain if plain and plain == name else f"{plain}~{digest(name.encode(errors='replace'))[:8]}"
