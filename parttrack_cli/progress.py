"""Progress bars, on standard error."""

import io
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tqdm import tqdm

LOG_SECONDS = 30  # The time between two lines of progress outside a terminal.


class _Lines(io.TextIOBase):
    """Turns tqdm's redrawing into whole lines."""

    def write(self, text: str) -> int:
        if line := text.strip():
            with suppress(BrokenPipeError):  # The work is worth more than its log.
                print(line, file=sys.stderr, flush=True)
        return len(text)


def progress_bar(total: int | None, title: str = "", unit: str = "frame", **style: Any) -> "tqdm[Any]":
    """Make a bar, which outside a terminal is a plain line now and then. `style` holds tqdm's options."""
    from tqdm import tqdm  # It is slow to import.

    if sys.stderr.isatty():
        return tqdm(total=total, desc=title, unit=unit, dynamic_ncols=True, **style)
    plain = {
        "file": _Lines(),
        "bar_format": "{desc}: {n_fmt} of {total_fmt} {unit}s in {elapsed}{postfix}",
        "disable": style.get("disable", False) is not False,
        "position": 0,
        **dict.fromkeys(("delay", "mininterval"), LOG_SECONDS),
        "maxinterval": 2 * LOG_SECONDS,
    }
    return tqdm(total=total, desc=title, unit=unit, **style | plain)
