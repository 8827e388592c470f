"""All writing goes through here, so that no command destroys what it did not write.

- An input of the running command is never replaced. Whoever reads one declares it with `protect`.
- Any other file is replaced only if a `Ledger` shows it to be our own output, unchanged, or after `force`.
- A file appears whole or not at all. Unfinished work can be kept under another name with `set_aside`.
"""

import hashlib
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from parttrack_cli.errors import InputError

LEDGER = ".parttrack-files"


class _Command:
    """The inputs of the running command, and whether it was given --force."""

    def __init__(self) -> None:
        self.forced = False
        self.declared: list[Iterable[str | Path]] = []
        self._inputs: set[tuple[int, int]] = set()

    def reads(self, path: Path) -> bool:
        while self.declared:  # looked up only now, since most commands replace nothing
            self._inputs.update(filter(None, map(_identity, self.declared.pop())))
        return _identity(path) in self._inputs


_commands: list[_Command] = []


@contextmanager
def guard() -> Iterator[None]:
    """The span of one command. Outside it, `protect` and `force` do nothing."""
    _commands.append(_Command())
    try:
        yield
    finally:
        _commands.pop()


def protect(paths: Iterable[str | Path]) -> None:
    """Declare inputs. A folder stands for every file beneath it that is not our own output."""
    for command in _commands:
        command.declared.append(paths)


def force() -> None:
    """Let the running command replace files that it did not write, other than its inputs."""
    for command in _commands:
        command.forced = True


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
        if draft.exists():  # it was not set aside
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


def set_aside(draft: Path, path: Path) -> Path:
    """Keep an unfinished draft of `path` as NAME.partial.SUFFIX, numbered if that is taken."""
    names = (f"{path.stem}.partial{number if number > 1 else ''}{path.suffix}" for number in count(1))
    return draft.replace(next(free for free in map(draft.with_name, names) if not os.path.lexists(free)))


class _Entry(NamedTuple):
    name: str
    content: str  # a digest
    recipe: str = ""  # tells what the file was made from


class Ledger:
    """Writes files into `folder`, and lists them in the hidden file `ledger` to tell them from the user's.

    Names are relative to the folder, with forward slashes. If the ledger cannot be read or written, as when
    it is a colleague's, the output is still written, and later counts as the user's.
    """

    def __init__(self, folder: Path, ledger: str = LEDGER) -> None:
        self.folder, self._path = folder, folder / ledger
        self.current: dict[str, _Entry] = {}  # the files written or kept through this object
        self._listed: dict[str, set[_Entry]] = defaultdict(set)
        with suppress(OSError):
            for line in self._path.read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # a line cut short by a full disk
                    entry = _Entry(**json.loads(line))
                    self._listed[entry.name].add(entry)

    def owns(self, name: str) -> bool:
        """Whether the file is our own output, and unchanged."""
        contents = {entry.content for entry in self._listed[name]}
        return bool(contents) and self._on_disk(name) in contents

    def check(self, *names: str) -> None:
        """Raise InputError unless all these files may be written."""
        for path, name in ((self.folder / name, name) for name in names if (self.folder / name).exists()):
            _refuse_input(path)
            if not path.is_file():
                raise InputError(f"{path} exists and is not a file; choose another name")
            if not os.access(path, os.W_OK):
                raise InputError(f"{path} is read-only")
            if not path.stat().st_size or self.owns(name):
                continue
            if any(command.reads(parent) for command in _commands for parent in path.resolve().parents):
                raise InputError(f"{path} is part of the input, which is never overwritten")
            if not any(command.forced for command in _commands):
                why = "has changed since parttrack wrote it" if self._listed[name] else "already exists"
                raise InputError(f"{path} {why}; move it, choose another name, or pass --force to replace it")

    def write(self, name: str, text: str) -> None:
        with self.draft(name) as draft:
            draft.write_bytes(text.encode(errors="replace"))

    @contextmanager
    def draft(self, name: str, recipe: str = "") -> Iterator[Path]:
        """As `atomic`, for a file that is written piece by piece. For `recipe`, see `keep`."""
        self.check(name)
        with atomic(self.folder / name) as draft:
            yield draft
            if draft.exists():
                try:
                    self.check(name)  # the work may have taken hours
                except InputError as error:
                    raise InputError(f"{error}; the new one is {set_aside(draft, Path(name))}") from None
                self.enter(
                    name, draft, recipe
                )  # first, so that even a killed command leaves no file unlisted

    def enter(self, name: str, content: Path, recipe: str) -> None:
        """List a file as ours, with the content of the file at `content`."""
        entry = self.current[name] = _Entry(name, file_digest(content), recipe)
        if entry not in self._listed[name]:
            self._listed[name].add(entry)
            with suppress(OSError), self._path.open("a") as ledger:
                ledger.write(_line(entry))

    def keep(self, names: Iterable[str], recipe: str) -> bool:
        """Count these files as written if they were made from the same recipe before, and are intact."""
        entries = [_Entry(name, self._on_disk(name), recipe) for name in names]
        if intact := all(entry in self._listed[entry.name] for entry in entries):
            self.current |= {entry.name: entry for entry in entries}
        return intact

    def remove_stale(self, recipe: str | None = None) -> None:
        """Remove our unchanged files, or those of one `recipe`, unless they were written or kept just now."""
        top = self.folder.resolve()
        entries = set(self.current.values())
        for name in self._listed.keys() - self.current.keys():
            path = top / name
            meant = recipe in (None, *(entry.recipe for entry in self._listed[name]))
            if not meant or any(command.reads(path) for command in _commands):
                entries |= self._listed[name]
            elif path.resolve().is_relative_to(top) and self.owns(name):
                remove(path, top)
        with suppress(OSError):
            write(self._path, "".join(map(_line, sorted(entries))))

    def _on_disk(self, name: str) -> str:
        path = self.folder / name
        return file_digest(path) if path.is_file() else ""


def remove(path: Path, top: Path) -> None:
    """Remove a file, and the folders between it and `top` that it leaves empty."""
    path.unlink(missing_ok=True)
    with suppress(OSError):  # at the first folder that still holds something
        for parent in path.relative_to(top).parents[:-1]:
            (top / parent).rmdir()


def _line(entry: _Entry) -> str:
    return "\n" + json.dumps(entry._asdict())


def _identity(path: str | Path) -> tuple[int, int] | None:
    """The same for all names of one file."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


def _refuse_input(path: Path) -> None:
    if path.exists() and any(command.reads(path) for command in _commands):
        raise InputError(f"{path} is the input, which is never overwritten; choose another name")


def digest(*chunks: bytes) -> str:
    """A short hash, for telling contents apart."""
    return hashlib.sha256(b"".join(hashlib.sha256(chunk).digest() for chunk in chunks)).hexdigest()[:16]


def file_digest(path: str | Path) -> str:
    """The `digest` of a file's content, which is read in pieces."""
    with open(path, "rb") as file:  # noqa: PTH123
        return hashlib.sha256(hashlib.file_digest(file, "sha256").digest()).hexdigest()[:16]


def safe_name(name: str) -> str:
    """One path component for any text. Different texts give different components."""
    plain = re.sub(r"[^\w.+-]", "_", name)[:48].strip(".")
    return plain if plain and plain == name else f"{plain}~{digest(name.encode(errors='replace'))[:8]}"
