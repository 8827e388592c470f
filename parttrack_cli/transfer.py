"""Copies one address into a file. A transfer that breaks goes on from where it stopped."""

import shutil
import time
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import unquote, urljoin
from urllib.request import getproxies, proxy_bypass, url2pathname

import urllib3
from urllib3 import exceptions

from parttrack_cli.errors import RunError
from parttrack_cli.progress import progress_bar
from parttrack_cli.version import VERSION

MAX_BYTES = 4 << 30  # All of OTB-100 is 2.7 GB, and a file holds one sequence.
TIMEOUT = 30.0  # seconds of silence
TRIES = 4
PAUSE = 0.25  # seconds, which double with each try
BUSY = (408, 425, 429, 500, 502, 503, 504)  # the HTTP statuses that may pass


def download(address: str, path: Path, down: dict[str, str] | None = None, quiet: bool = True) -> None:
    """Write what is at an http, https or file address to `path`, or raise RunError with the cause.

    `down` notes the servers that cannot be reached, and why, so that several calls wait for each only once.
    The caller must check the content, since a server need not tell that the file changed between two tries.
    """
    server = "/".join(address.split("/")[:3])
    if down and server in down:
        raise RunError(down[server])
    hidden = True if quiet else None  # None makes tqdm hide the bar only outside a terminal.
    try:
        if address.startswith("file://"):
            shutil.copyfile(url2pathname(address.removeprefix("file://")), path)
            return
        with path.open("wb") as file, progress_bar(None, unit="B", unit_scale=True, disable=hidden) as bar:
            _resume_until_whole(address, file, bar)
    except (exceptions.HTTPError, ValueError, FileNotFoundError) as error:
        cause = error.reason if isinstance(error, exceptions.MaxRetryError) else error
        message = " ".join(str(cause).split())[:200]
        if down is not None and isinstance(cause, exceptions.TimeoutError | exceptions.ProxyError):
            down[server] = message  # urllib3 counts a refused connection as a timeout too.
        raise RunError(message) from None


def _resume_until_whole(address: str, file: BinaryIO, bar: Any) -> None:
    """Ask for the rest after each break, until TRIES in a row get no further. A silence counts as two."""
    headers, furthest, stalls = {"User-Agent": f"parttrack/{VERSION}"}, 0, 0
    while True:
        try:
            with _request(address, headers) as response:
                if not response.headers.get("ETag", "W/").startswith("W/"):  # If-Range takes no weak tag.
                    headers["If-Range"] = response.headers["ETag"]
                return _receive(response, file, bar)
        except (exceptions.ProtocolError, exceptions.ReadTimeoutError, exceptions.SSLError) as error:
            cost = 2 if isinstance(error, exceptions.ReadTimeoutError) else 1
            stalls = 0 if file.tell() > furthest else stalls + cost
            if stalls >= TRIES:
                raise
        furthest, headers["Range"] = max(furthest, file.tell()), f"bytes={file.tell()}-"
        time.sleep(PAUSE * 2**stalls)


def _request(address: str, headers: dict[str, str]) -> urllib3.BaseHTTPResponse:
    """Open an address. Redirects are followed here, since each address may need a proxy of its own."""
    retries = urllib3.Retry(TRIES, connect=2, read=False, status_forcelist=BUSY, raise_on_status=False)
    retries = retries.new(backoff_factor=PAUSE, retry_after_max=TIMEOUT)
    options: dict[str, Any] = {"headers": headers, "retries": retries, "timeout": TIMEOUT}
    for _ in range(10):
        url = urllib3.util.parse_url(address)
        proxy = None if proxy_bypass(url.netloc or "") else getproxies().get(url.scheme or "")
        response = _pool(proxy).request("GET", address, redirect=False, preload_content=False, **options)
        if not (location := response.get_redirect_location()):
            return response
        response.close()
        address = urljoin(address, location)
    raise RunError("too many redirects")


@cache
def _pool(proxy: str | None) -> urllib3.PoolManager:
    if not proxy:
        return urllib3.PoolManager()
    url = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
    login = urllib3.make_headers(proxy_basic_auth=url.auth and unquote(url.auth))
    return urllib3.ProxyManager(f"{url.scheme}://{url.netloc}", proxy_headers=login)


def _receive(response: urllib3.BaseHTTPResponse, file: BinaryIO, bar: Any) -> None:
    part = response.headers.get("Content-Range", "")
    if response.status == 200:  # It is the first try, or the server ignores Range, or the file has changed.
        file.seek(0)
        file.truncate()
    elif response.status != 206 or not part.startswith(f"bytes {file.tell()}-"):
        raise RunError(f"HTTP {response.status}")
    bar.total = response.length_remaining and file.tell() + response.length_remaining
    while max(file.tell(), bar.total or 0) <= MAX_BYTES:
        if not (chunk := response.read1(1 << 18)):
            return
        file.write(chunk)
        bar.update(file.tell() - bar.n)
    raise RunError(f"past the limit of {MAX_BYTES >> 20} MB")
