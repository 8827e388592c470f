"""The spellings of sequences' names, and what the OTB benchmark says of each of its targets."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache

import msgspec

from parttrack_cli.config import shipped


class OtbTarget(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A row of configs/suites/otb.toml, which explains the fields."""

    name: str
    rows: int
    attributes: str
    first: int = 1
    skip: int = 0
    omit: tuple[tuple[int, int], ...] = ()
    also: tuple[str, ...] = ()

    @property
    def folder(self) -> str:
        """Jogging-1 and Jogging-2 share the folder Jogging."""
        return self.name.partition("-")[0]

    def first_image(self, rows: int) -> int | None:
        """The number of row 0's image, or None if the benchmark's annotation cannot have that length."""
        return {self.rows: self.first, self.rows - self.skip: self.first + self.skip}.get(rows)


@cache
def otb_targets() -> dict[str, OtbTarget]:
    """By the key of each of their spellings."""
    found: dict[str, OtbTarget] = {}
    for name, row in shipped("suites/otb")["targets"].items():
        target = msgspec.convert({"name": name, **row}, OtbTarget)
        found |= {_folded(spelling): target for spelling in (name, name.replace("-", ""), *target.also)}
    return found


def otb_target(name: str) -> OtbTarget | None:
    return otb_targets().get(_folded(name))


def name_key(name: str) -> str:
    """Equal for all spellings of a name: Jogging.1, jogging-1 and Jogging1; Human4 and Human4_2.

    Outside OTB a separator counts, since UAV123 has both car1_1 and car11.
    """
    target = otb_target(name)
    return _folded(target.name if target else name)


def suggestion(text: str, names: Iterable[str]) -> str:
    """The end of a message about a mistyped name, if anything comes close."""
    from difflib import get_close_matches  # only mistakes need it

    bare = {name: name.rpartition("/")[2].lower() for name in names}
    close = get_close_matches(text.rpartition("/")[2].lower(), set(bare.values()), n=1, cutoff=0.7)
    matches = [name for name in bare if bare[name] in close]
    return f"; did you mean {' or '.join(matches[:3])}?" if matches else ""


def _folded(name: str) -> str:
    return re.sub(r"[._ ]", "-", unicodedata.normalize("NFC", name).casefold())
