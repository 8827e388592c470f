"""The data root: the folder that holds one folder for each data set, and `weights`."""

import os
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from parttrack_cli import config
from parttrack_cli.errors import InputError


class MissingSequence(InputError):
    """A sequence that is not on disk and was not downloaded. The message says how to get it."""


@dataclass(frozen=True, init=False)
class DataRoot:
    """Where the data is, and whether downloads are off. The defaults come from the environment."""

    path: Path
    offline: bool

    def __init__(self, path: str | os.PathLike[str] | None = None, offline: bool = False) -> None:
        chosen = path or os.environ.get("PARTTRACK_DATA") or user_cache_path("parttrack")
        object.__setattr__(self, "path", plain_path(chosen))
        object.__setattr__(self, "offline", offline or config.offline())

    def exported(self) -> AbstractContextManager[None]:
        """Make this the default within a block, where trackers and their processes look for weights."""
        offline = {"PARTTRACK_OFFLINE": "1"} if self.offline else {}
        return config.environment(PARTTRACK_DATA=str(self.path), **offline)


def plain_path(path: str | os.PathLike[str]) -> Path:
    """Absolute and without `..`. Links stay, so that a set linked into the data root is inside it."""
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111
