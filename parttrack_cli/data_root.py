"""The data root: the folder that holds one folder for each data set, and `weights`."""

import os
import sys
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path, user_data_path

from parttrack_cli import config
from parttrack_cli.errors import InputError


class MissingSequence(InputError):
    """A sequence that is not on disk and was not downloaded. The message says how to get it."""


class DataRoot:
    """Where the data is, and whether downloads are off. The defaults come from the environment."""

    def __init__(self, path: str | os.PathLike[str] | None = None, offline: bool = False) -> None:
        chosen = path or os.environ.get("PARTTRACK_DATA")
        self.path = plain_path(chosen or _default(user_data_path("parttrack"), user_cache_path("parttrack")))
        self.offline = offline or os.getenv("PARTTRACK_OFFLINE", "").lower() not in ("", "0", "false", "no")
        self.unreachable: dict[str, str] = {}  # the servers that were found to be down, and why

    def exported(self) -> AbstractContextManager[None]:
        """Make this the default within a block, where trackers and their processes look for weights."""
        offline = {"PARTTRACK_OFFLINE": "1"} if self.offline else {}
        return config.environment(PARTTRACK_DATA=str(self.path), **offline)


def plain_path(path: str | os.PathLike[str]) -> Path:
    """Make a path absolute, without `..`. Links stay, so that a set linked into the data root is in it."""
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111


@cache
def _default(new: Path, old: Path) -> Path:
    """Choose the user's data folder, unless data is left in the cache folder, beside our fingerprints."""
    left = sorted(path.name for path in old.glob("[!.]*") if path.is_dir() and path.name != "fingerprints")
    if not left:
        return new
    has_moved = any(path != old for path in new.glob("[!.]*"))  # On Windows, the one lies in the other.
    state = "is no longer read" if has_moved else "is read for now, but cleaners may empty it"
    advice = f"Move {', '.join(left)} to {new}, or set PARTTRACK_DATA"
    print(f"Warning: the old data root, {old}, {state}. {advice}.", file=sys.stderr)
    return new if has_moved else old
