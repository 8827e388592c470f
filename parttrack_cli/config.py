"""The configuration: the TOML files shipped in configs/, users' own, and environment variables."""

import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from parttrack_cli import files
from parttrack_cli.errors import InputError

CONFIGS = Path(str(import_module("parttrack_cli.configs").__file__)).parent
MAX_BYTES = 1 << 20


def shipped(name: str) -> dict[str, Any]:
    """Read configs/NAME.toml, such as "trackers/mil".

    A file with `extends = "other"` holds only what differs from other.toml in the same folder.
    """
    values = tomllib.loads((CONFIGS / f"{name}.toml").read_text("utf-8"))
    base = values.pop("extends", None)
    return shipped(f"{name.rpartition('/')[0]}/{base}") | values if base else values


def read_toml(path: Path) -> dict[str, Any]:
    """Read a user's file, which may be a pipe."""
    files.protect([path])
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"{path}: past the limit of {MAX_BYTES >> 20} MB for a settings file")
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML in UTF-8: {error}") from None


@contextmanager
def environment(**variables: str) -> Iterator[None]:
    """Set these within the block, for this process and for those that it starts."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)
