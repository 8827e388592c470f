"""The spellings of sequences' names, and what each benchmark's table says of its targets."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache

import msgspec

from parttrack_cli.config import shipped


class KnownTarget(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A row of a table in configs/suites/. otb.toml explains the fields."""

    name: str
    rows: int
    folder: str
    attributes: str = ""
    first: int = 1
    skip: int = 0
    omit: tuple[tuple[int, int], ...] = ()
    also: tuple[str, ...] = ()
    frame_size: tuple[int, ...] = ()

    def first_image(self, rows: int) -> int | None:
        """The number of row 0's image, or None if the benchmark's annotation cannot have that length."""
        return {self.rows: self.first, self.rows - self.skip: self.first + self.skip}.get(rows)


@cache
def known_targets(data_set: str) -> list[KnownTarget]:
    """The rows of a set's table, in the benchmark's order; none if it has no table."""
    try:
        table = shipped(f"suites/{data_set}")
    except FileNotFoundError:
        return []
    if every := table.get("every"):
        return [
            msgspec.structs.replace(one, first=(one.first - 1) // every + 1, rows=(one.rows - 1) // every + 1)
            for one in known_targets(table["like"])
        ]
    shared = {"frame_size": table.get("frame_size", ())}
    return [
        msgspec.convert({"name": name, "folder": name} | shared | row, KnownTarget)
        for name, row in table["targets"].items()
    ]


def known_target(data_set: str, name: str) -> KnownTarget | None:
    """The row for any spelling of this name."""
    return _by_spelling(data_set).get(_folded(name)) if data_set else None


@cache
def _by_spelling(data_set: str) -> dict[str, KnownTarget]:
    return {_folded(spelling): one for one in known_targets(data_set) for spelling in (one.name, *one.also)}


def printable(name: str) -> str:
    r"""A file's name as text that can be stored: a byte that is not UTF-8 becomes an escape, such as \xe9."""
    return name.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")


def unescaped(name: str) -> str:
    """The inverse of `printable`."""
    return re.sub(r"\\x([89a-f][0-9a-f])", lambda match: chr(0xDC00 + int(match[1], 16)), name)


def name_key(name: str) -> str:
    """Equal for all spellings of a name: Jogging.1, jogging-1 and Jogging1; Human4 and Human4_2.

    Outside OTB a separator counts, since UAV123 has both car1_1 and car11.
    """
    target = known_target("otb", name)
    return _folded(target.name if target else name)


def suggestion(text: str, names: Iterable[str]) -> str:
    """The end of a message about a mistyped name, if anything comes close."""
    from difflib import get_close_matches  # only mistakes need it

    bare = {name: name.rpartition("/")[2].lower() for name in names}
    close = get_close_matches(text.rpartition("/")[2].lower(), set(bare.values()), n=1, cutoff=0.7)
    matches = [name for name in bare if bare[name] in close]
    return f"; did you mean {' or '.join(matches[:3])}?" if matches else ""


def _folded(name: str) -> str:
    return re.sub(r"[._ ]", "-", unicodedata.normalize("NFC", printable(name)).casefold())
