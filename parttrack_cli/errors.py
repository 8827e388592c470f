"""The errors that reach users as one line, without a traceback."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

MAX_MESSAGE = 1000  # characters that are shown of a tracker's exception


class InputError(ValueError):
    """Bad usage or input, explained in one line. The command line exits with status 2.

    >>> from parttrack_cli import read_frames
    >>> read_frames("none.mp4")
    Traceback (most recent call last):
    parttrack_cli.errors.InputError: none.mp4: no such video file or folder
    """


class RunError(RuntimeError):
    """A tracker, a download or a check failed. The command line exits with status 1.

    >>> from parttrack_cli import track
    >>> _ = Path("broken.py").write_text("1 / 0")
    >>> track("clip.mp4", [(137, 146, 50, 140)], tracker="broken.py:Broken")
    Traceback (most recent call last):
    parttrack_cli.errors.RunError: ...ZeroDivisionError: division by zero (broken.py, line 1)
    """


class RunsFailed(RunError):
    """Some runs of an evaluation failed, and each has been reported. A refused tracker is the `__cause__`."""


@contextmanager
def foreign_code(prefix: str = "") -> Iterator[None]:
    """Turn whatever a tracker raises into a RunError with its type, its message and its line."""
    try:
        yield
    except (InputError, RunError):
        raise
    except (Exception, SystemExit) as error:
        text = f"{prefix}{type(error).__name__}: {str(error)[:MAX_MESSAGE]}"
        if not isinstance(error, SyntaxError):  # That names its line itself.
            call = traceback.extract_tb(error.__traceback__)[-1]
            text += f" ({Path(call.filename).name}, line {call.lineno})"
        raise RunError(" ".join(text.split())) from error
