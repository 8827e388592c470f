"""Copies one address into a file. A transfer that breaks is tried again, from where it stopped."""

import re
import time
from collections.abc import Callable
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from ssl import SSLEOFError
from urllib.error import HTTPError, URLError
from urllib.request import Request, urlopen

from parttrack_cli import files
from parttrack_cli.errors import RunError
from parttrack_cli.version import VERSION

MAX_BYTES = 4 << 30  # all of OTB-100 is 2.7 GB, and a file holds one sequence
TIMEOUT = 30.0  # seconds of silence
MIN_RATE = 1000  # bytes a second, on average once TIMEOUT has passed: a trickle must end too
PAUSES = (0.25, 0.5, 1.0, 2.0)  # seconds before each further try. A try that gets further starts them afresh
MAX_TRIES = 100
MAX_PAUSE = 30  # the most that a server's Retry-After is granted
BUSY = (408, 425, 429, 500, 502, 503, 504)  # the HTTP statuses that may pass
HANG_UPS = (ConnectionResetError, ConnectionAbortedError, BrokenPipeError, SSLEOFError)
CONTENT_RANGE = re.compile(r"bytes (\d+)-\d+/(\d+)")

Progress = Callable[[int, int | None], object]  # takes the bytes so far, and the total if it is known


class Interrupted(RunError):
    """A failure that may be gone on the next try, which should wait `pause` seconds or more."""

    def __init__(self, message: object, cause: object = None, pause: float = 0) -> None:
        super().__init__(" ".join(str(message).split())[:200])
        self.pause = pause
        # A server that takes the request and then hangs up is there, and may yet serve other files.
        self.server_is_down = isinstance(cause, OSError) and not isinstance(cause, HANG_UPS)
        self.retries = 1 if isinstance(cause, TimeoutError) else 2 if self.server_is_down else len(PAUSES)


class Transfer:
    """The download of `address` into `path`, which may hold the start of it from an earlier command.

    Beside an unfinished file lies a note of its version: the server's ETag or date. With that the server can
    tell whether the rest would fit. Without it, the caller's check of the content must.
    """

    def __init__(self, address: str, path: Path, progress: Progress = lambda done, total: None) -> None:
        self.address, self.path, self._progress = address, path, progress
        self.in_doubt = False  # the file was joined from several replies, or its length was never stated
        self._note = path.with_suffix(".version")
        note = self._note.read_text("utf-8", "replace") if self._note.exists() else ""
        noted, _, self._version = note.partition("\n")
        self._total: int | None = None
        if noted != address:
            self.discard()

    def run(self, unreachable: dict[str, str]) -> None:
        """Raises RunError with the last cause. `unreachable` notes the servers that are down, and why."""
        server = "/".join(self.address.split("/")[:3])
        if server in unreachable:
            raise Interrupted(unreachable[server])
        furthest = failures = 0
        for tries in range(1, MAX_TRIES + 1):
            try:
                self._try()
                self._note.unlink(missing_ok=True)
                return
            except Interrupted as error:
                failures = 1 if self._size > furthest else failures + 1
                furthest = max(furthest, self._size)
                if failures > error.retries or tries == MAX_TRIES:
                    if error.server_is_down:
                        unreachable[server] = str(error)
                    raise
                time.sleep(max(PAUSES[failures - 1], error.pause))

    def discard(self) -> None:
        """Forget what has arrived."""
        self.path.unlink(missing_ok=True)
        self._note.unlink(missing_ok=True)
        self._version, self._total, self.in_doubt = "", None, False

    @property
    def _size(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0

    def _try(self) -> None:
        with self._open() as response:
            self._accept(response)
            began, start = time.monotonic(), self._size
            with self.path.open("ab") as file:
                while max(file.tell(), self._total or 0) <= MAX_BYTES and (chunk := _receive(response)):
                    file.write(chunk)
                    self._progress(file.tell(), self._total)
                    if time.monotonic() - began > TIMEOUT + (file.tell() - start) / MIN_RATE:
                        raise RunError("the server is too slow")
        if max(self._size, self._total or 0) > MAX_BYTES:
            self.discard()
            raise RunError(f"past the limit of {MAX_BYTES >> 20} MB")
        if self._total not in (None, self._size):
            raise Interrupted(f"the connection closed after {self._size} of {self._total} bytes")

    def _open(self) -> HTTPResponse:
        headers = {"User-Agent": f"parttrack/{VERSION}"}
        if self._size:
            headers |= {"Range": f"bytes={self._size}-"} | (
                {"If-Range": self._version} if self._version else {}
            )
        try:
            return urlopen(Request(self.address, headers=headers), timeout=TIMEOUT)
        except HTTPError as error:
            error.close()
            if error.code == 416:  # the file has become shorter than what we have of it
                self.discard()
            elif error.code not in BUSY:
                raise RunError(f"HTTP {error.code}") from None
            pause = min(_number(error.headers.get("Retry-After", "")) or 0, MAX_PAUSE)
            raise Interrupted(f"HTTP {error.code}", pause=pause) from None
        except ValueError:
            raise RunError("not a valid address") from None
        except (OSError, HTTPException) as error:
            cause = error.reason if isinstance(error, URLError) else error
            raise Interrupted(cause, cause) from None

    def _accept(self, response: HTTPResponse) -> None:
        """Leave in the file only what this reply goes on from."""
        tag = response.headers.get("ETag", "W/")  # If-Range takes no weak tag
        version = response.headers.get("Last-Modified", "") if tag.startswith("W/") else tag
        if response.status != 206:  # the first reply, a server that ignores Range, or a file that has changed
            self.discard()
            self._version, self._total = version, _number(response.headers.get("Content-Length", ""))
            self.in_doubt = self._total is None
            if version:
                files.write(self._note, f"{self.address}\n{version}")
            return
        part = CONTENT_RANGE.fullmatch(response.headers.get("Content-Range", ""))
        if not (
            part
            and int(part[1]) == self._size
            and self._total in (None, int(part[2]))
            and version in ("", self._version)
        ):
            self.discard()
            raise Interrupted("the server sent a part that does not fit")
        self._total, self.in_doubt = int(part[2]), True


def _receive(response: HTTPResponse) -> bytes:
    try:
        return response.read1(1 << 18)
    except (OSError, HTTPException) as error:
        raise Interrupted(f"the connection broke ({error})", error) from None


def _number(header: str) -> int | None:
    return int(header) if header.isdecimal() and len(header) < 20 else None
