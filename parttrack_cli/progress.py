"""Progress bars, on standard error."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tqdm import tqdm

LOG_SECONDS = 30  # between lines of progress outside a terminal
QUICK_SECONDS = 1


class _Lines:
    """Turns tqdm's redrawing into whole lines."""

    def write(self, text: str) -> None:
        if line := text.strip():
            with suppress(BrokenPipeError):  # the work is worth more than its log
                print(line, file=sys.stderr, flush=True)

    def flush(self) -> None:
        pass


def progress_bar(total: int | None, title: str = "", unit: str = "frame", **style: Any) -> "tqdm[Any]":
    """Outside a terminal it is a plain line now and then, and nothing for quick work. `style` is tqdm's."""
    from tqdm import tqdm  # slow to import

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


@contextmanager
def bar_if_slow(total: Callable[[], int]) -> Iterator[Callable[[int], None]]:
    """Yield the `update` of a bar that appears after a second, so that quick work does not import tqdm.

    The total may grow meanwhile, and any thread may call `update`.
    """
    began, done, bar, lock = time.monotonic(), 0, None, threading.Lock()

    def update(count: int) -> None:
        nonlocal done, bar
        with lock:
            done += count
            if bar is not None:
                bar.total = total()
                bar.update(count)
            elif time.monotonic() - began > QUICK_SECONDS:
                bar = stack.enter_context(progress_bar(total(), "Tracking", initial=done))

    with ExitStack() as stack:
        yield update
