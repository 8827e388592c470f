"""The errors that reach users as one line, without a traceback."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

MAX_MESSAGE = 1000  # characters that are shown of a tracker's exception


class InputError(ValueError):
    """Bad usage or input. The command line exits with status 2."""


class RunError(RuntimeError):
    """A tracker, a download or a check failed. The command line exits with status 1."""


class RunsFailed(RunError):
    """Some runs of an evaluation failed, and each has been reported. `is_misuse` if a tracker was refused."""

    def __init__(self, message: str, is_misuse: bool = False) -> None:
        super().__init__(message)
        self.is_misuse = is_misuse


@contextmanager
def foreign_code(prefix: str = "") -> Iterator[None]:
    """Turns whatever a tracker raises into a RunError with its type, its message and its place."""
    try:
        yield
    except (InputError, RunError):
        raise
    except (Exception, SystemExit) as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = (
            "" if isinstance(error, SyntaxError) else f" ({Path(place.filename).name}, line {place.lineno})"
        )
        text = f"{prefix}{type(error).__name__}: {str(error)[:MAX_MESSAGE]}{where}"
        raise RunError(" ".join(text.split())) from error
