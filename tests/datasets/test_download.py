"""Downloads from a loopback server that each test starts."""

import base64
import errno
import hashlib
import io
import shutil
import ssl
import subprocess
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
import dataset_trees as trees
import pytest

from parttrack_cli import transfer
from parttrack_cli.datasets.catalog import DataRoot, MissingSequence, find_sequence, load_suite
from parttrack_cli.datasets.downloads import SMALL, downloads_for
from parttrack_cli.datasets.suites import data_sets
from parttrack_cli.errors import RunError


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        reply = self.server.replies.get(self.path)
        if callable(reply):
            reply(self)
        elif reply is None:
            self.send_error(404)
        else:
            self.send(reply, len(reply))

    def send(self, body, length, status=200, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.send_header("Content-Length", str(length))
        self.end_headers()
        self.wfile.write(body)

    def stall(self):
        self.server.over.wait(10)

    def log_message(self, *arguments):
        pass


class FlakyFile:
    """Serves each of `versions` once and then the last, and hangs up after each of `cuts` bytes."""

    def __init__(self, versions, cuts=(), ranges=True, tagged=True):
        self.versions, self.cuts, self.ranges, self.tagged = list(versions), list(cuts), ranges, tagged
        self.starts = []

    def __call__(self, handler):
        data = self.versions.pop(0) if len(self.versions) > 1 else self.versions[0]
        tag = f'"{hashlib.sha256(data).hexdigest()}"'
        headers = {"ETag": tag} if self.tagged else {}
        start = int(handler.headers.get("Range", "bytes=0-")[6:-1])
        if not self.ranges or handler.headers.get("If-Range", tag) != tag:
            start = 0
        self.starts.append(start)
        if start >= len(data):
            return handler.send_error(416)
        if start:
            headers["Content_Range"] = f"bytes {start}-{len(data) - 1}/{len(data)}"
        body = data[start:][: self.cuts.pop(0) if self.cuts else None]
        handler.send(body, len(data) - start, 206 if start else 200, **headers)


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.replies, server.asked, server.over = {}, [], threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("PARTTRACK_MIRROR", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setattr(transfer, "PAUSE", 0)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("PARTTRACK_OFFLINE", "0")
        yield server
        server.over.set()
        server.shutdown()


def zipped(folder, prefix="", extra=()):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as contents:
        for path in sorted(folder.rglob("*.*")):
            contents.writestr(prefix + path.relative_to(folder).as_posix(), path.read_bytes())
        for entry, data in extra:
            contents.writestr(entry, data)
    return buffer.getvalue()


def link(name):
    entry = zipfile.ZipInfo(name)
    entry.external_attr = 0o120777 << 16
    return entry


@pytest.fixture
def deer(tmp_path):
    """OTB's shortest sequence."""
    return trees.otb(tmp_path / "source/Deer", 71)


@pytest.fixture
def david(server, tmp_path, monkeypatch):
    data = zipped(trees.miltrack(tmp_path / "source/david"), "david/")
    monkeypatch.setitem(
        data_sets()["miltrack"].blobs, "david", hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()
    )
    server.replies["/miltrack/david.zip"] = data
    return data


def assert_refused(message):
    root = DataRoot()
    with pytest.raises(MissingSequence, match=f"could not be downloaded.*{message}.*unpack it as"):
        find_sequence("otb/Deer", root)
    assert [path.name for path in root.path.rglob("*")] == ["otb"]


@pytest.mark.parametrize("prefix", ["", "Deer/", "seq/deer_v2/", "Deer\\"])
def test_a_zip_of_any_inner_structure_is_downloaded_once(server, deer, prefix, capsys):
    server.replies["/otb/Deer.zip"] = zipped(deer, prefix, [("__MACOSX/Deer/._groundtruth_rect.txt", "junk")])
    for _ in range(2):
        assert trees.shown(find_sequence("otb/deer", DataRoot()).read()) == list(range(1, 72))
    assert server.asked == ["/otb/Deer.zip"]
    assert [path.name for path in (DataRoot().path / "otb").iterdir()] == ["Deer"]
    printed = capsys.readouterr()
    assert "Downloading otb/Deer" in printed.err
    assert not printed.out


def test_the_checksum_decides(server, david):
    server.replies["/miltrack/david.zip"] = david + b"\0"
    with pytest.raises(MissingSequence, match="checksum"):
        find_sequence("david", DataRoot())
    server.replies["/miltrack/david.zip"] = david
    assert find_sequence("david", DataRoot()).annotation.id == "miltrack/david"


def test_only_the_papers_suite_downloads_by_itself(server, david):
    assert len(load_suite("otb100", DataRoot()).missing) == 100
    assert len(load_suite("paper", DataRoot(offline=True)).missing) == 13
    assert not server.asked
    suite = load_suite("paper", DataRoot())
    assert ([sequence.alias for sequence in suite.sequences], len(suite.missing)) == (["david"], 12)


def test_a_stand_in_serves_until_fetch_replaces_it(server, david, cli):
    trees.otb(DataRoot().path / "otb/David")
    assert find_sequence("david", DataRoot()).stand_in
    assert not server.asked
    assert cli("data", "fetch", "david").stdout == "david: ready (miltrack/david, 6 frames)\n"
    assert not find_sequence("david", DataRoot()).stand_in


def test_fetch_goes_on_after_a_failure(server, deer, cli):
    server.replies["/otb/Deer.zip"] = zipped(deer)
    result = cli("data", "fetch", "--suite", "otb50", "--seq", "Biker", "--seq", "Deer")
    assert (result.exit_code, result.stdout) == (1, "Deer: ready (otb/Deer, 71 frames)\n")
    assert "HTTP 404" in result.stderr
    for name in ("lasot", "got10k-val"):
        result = cli("data", "fetch", name)
        assert (result.exit_code, result.stderr.count("get it from http")) == (1, 1)


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (None, "HTTP 404"),
        (b"<html>Moved</html>", "not a sound zip"),
        (lambda handler: handler.send(b"PK", 1000), "2 bytes read, 998 more expected"),
        (lambda handler: handler.send(b"PK", 1 << 40), "past the limit"),
        (lambda handler: (handler.send(b"PK", 1000), handler.stall()), "timed out"),
        (lambda handler: handler.wfile.write(b"nonsense\r\n"), "nonsense"),
    ],
)
def test_a_broken_download_leaves_nothing(server, reply, message, monkeypatch):
    monkeypatch.setattr(transfer, "TIMEOUT", 0.3 if message == "timed out" else 30)
    server.replies["/otb/Deer.zip"] = reply
    assert_refused(message)


def test_a_silent_server_is_waited_for_once(server, monkeypatch):
    monkeypatch.setattr(transfer, "TIMEOUT", 0.3)
    server.replies["/miltrack/faceocc.zip"] = Handler.stall
    assert "timed out" in load_suite("paper", DataRoot()).missing["tiger2"]
    assert len(server.asked) <= 2  # one retry


@pytest.mark.parametrize(
    ("entry", "data", "message"),
    [
        ("../../../../escaped.txt", "x", "would leave its folder"),
        ("..\\escaped.txt", "x", "would leave its folder"),
        ("C:/escaped.txt", "x", "would leave its folder"),
        ("{tmp}/escaped.txt", "x", "would leave its folder"),
        (link("up"), "..", "is a link"),
        ("zeros", bytes(SMALL + 1), "would expand"),
        ("groundtruth_rect.txt/inner", "x", "not a sound zip"),
        ("n" * 300, "x", "too long"),
    ],
    ids=lambda value: str(value[:20] if isinstance(value, str | bytes) else "link"),
)
def test_a_harmful_archive_is_refused(server, deer, tmp_path, entry, data, message):
    entry = entry.format(tmp=tmp_path) if isinstance(entry, str) else entry
    server.replies["/otb/Deer.zip"] = zipped(deer, extra=[(entry, data)])
    assert_refused(message)
    assert not list(tmp_path.rglob("escaped.txt"))


def test_a_zip_with_frames_or_rows_missing_is_refused(server, deer):
    (deer / "img/0071.png").unlink()
    server.replies["/otb/Deer.zip"] = zipped(deer)
    assert_refused("frame 71 is missing")
    trees.text(deer / "groundtruth_rect.txt", trees.rows(70))
    server.replies["/otb/Deer.zip"] = zipped(deer)
    assert_refused("70 boxes, where OTB has 71")


def test_a_full_disk_leaves_nothing(server, deer, monkeypatch):
    def full(source, file):
        raise OSError(errno.ENOSPC, "No space left on device")

    server.replies["/otb/Deer.zip"] = zipped(deer)
    monkeypatch.setattr(shutil, "copyfileobj", full)
    assert_refused("No space left")


def test_two_downloads_of_one_sequence_both_succeed(server, deer):
    def after_another_process(handler):
        shutil.copytree(deer, DataRoot().path / "otb/Deer")
        handler.send(data, len(data))

    data = zipped(deer)
    server.replies["/otb/Deer.zip"] = after_another_process
    assert len(find_sequence("otb/Deer", DataRoot()).frames) == 71


def assert_deer_arrives():
    assert trees.shown(find_sequence("otb/Deer", DataRoot()).read()) == list(range(1, 72))
    assert [path.name for path in (DataRoot().path / "otb").iterdir()] == ["Deer"]


@pytest.mark.parametrize(
    ("options", "starts"),
    [
        ({"cuts": [100] * 8}, list(range(0, 900, 100))),  # more drops than retries, but each gets further
        ({"cuts": [100, 0, 50], "tagged": False}, [0, 100, 100, 150]),
        ({"cuts": [100, 50], "ranges": False}, [0, 0, 0]),
    ],
)
def test_a_dropped_connection_is_resumed(server, deer, options, starts):
    file = server.replies["/otb/Deer.zip"] = FlakyFile([zipped(deer)], **options)
    assert_deer_arrives()
    assert file.starts == starts


@pytest.mark.parametrize("old_size", [1, 1.5, 3])
def test_a_file_that_changes_meanwhile_is_never_spliced(server, deer, old_size):
    new = zipped(deer)
    old = bytes(int(len(new) * old_size))
    server.replies["/otb/Deer.zip"] = FlakyFile([old, new], [len(old) // 2], tagged=False)
    assert_refused("(not a sound zip|HTTP 416)")
    server.replies["/otb/Deer.zip"] = FlakyFile([old, new], [len(old) // 2])
    assert_deer_arrives()


def test_a_hang_up_and_a_busy_server_are_tried_again(server, deer):
    replies = [lambda handler: None, lambda handler: handler.send_error(503), FlakyFile([zipped(deer)])]
    server.replies["/otb/Deer.zip"] = lambda handler: replies.pop(0)(handler)
    assert_deer_arrives()


def test_a_redirect_is_followed_but_not_for_ever(server, deer):
    server.replies["/otb/Deer.zip"] = lambda handler: handler.send(b"", 0, 302, Location="../moved.zip")
    server.replies["/moved.zip"] = server.replies["/otb/Deer.zip"]
    assert_refused("too many redirects")
    server.replies["/moved.zip"] = zipped(deer)
    assert_deer_arrives()


def test_a_mirror_may_be_a_folder(server, deer, tmp_path, monkeypatch):
    monkeypatch.setenv("PARTTRACK_MIRROR", (tmp_path / "my mirror").as_uri())
    assert_refused("No such file")
    (tmp_path / "my mirror/otb").mkdir(parents=True)
    (tmp_path / "my mirror/otb/Deer.zip").write_bytes(zipped(deer))
    assert_deer_arrives()


def test_the_environments_proxy_is_used_with_its_login(server, tmp_path, monkeypatch):
    """The server is its own proxy here, and is then asked for the whole address."""
    host = f"127.0.0.1:{server.server_port}"
    server.replies["/file"] = b"direct"
    server.replies[f"http://{host}/file"] = lambda handler: handler.send(
        login := handler.headers["Proxy-Authorization"].encode(), len(login)
    )
    monkeypatch.setenv("http_proxy", f"http://me:p%40ss@{host}")
    for no_proxy, expected in (("127.0.0.1", b"direct"), ("", b"Basic " + base64.b64encode(b"me:p@ss"))):
        monkeypatch.setenv("no_proxy", no_proxy)
        transfer.download(f"http://{host}/file", tmp_path / "file")
        assert (tmp_path / "file").read_bytes() == expected


def test_a_certificate_must_be_trusted(server, tmp_path, monkeypatch, need):
    need(shutil.which("openssl"), "openssl")
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert"
    names = "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(f"{request} {names}".split(), check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert", "key")
    plain = server.get_request
    server.get_request = lambda: (context.wrap_socket((client := plain())[0], server_side=True), client[1])
    server.replies["/file"] = b"secret"
    address = f"https://127.0.0.1:{server.server_port}/file"
    with pytest.raises(RunError, match="CERTIFICATE_VERIFY_FAILED"):
        transfer.download(address, tmp_path / "file")
    monkeypatch.setenv("SSL_CERT_FILE", "cert")
    transfer.download(address, tmp_path / "file")
    assert (tmp_path / "file").read_bytes() == b"secret"


def test_threemen_is_downloaded_frames_with_the_shipped_annotation(server, monkeypatch):
    frame = cv2.imencode(".png", trees.picture(7))[1].tobytes()
    digest = hashlib.sha256(frame * 350).hexdigest()
    monkeypatch.setitem(data_sets()["caviar"].frames, "threemen", (350, digest))
    server.replies |= {f"/caviar/threemen/{number}.png": frame for number in range(1, 350)}
    with pytest.raises(MissingSequence, match=r"HTTP 404.*1\.png to 350\.png"):
        find_sequence("threemen", DataRoot())
    server.replies["/caviar/threemen/350.png"] = frame
    threemen = find_sequence("threemen", DataRoot())
    assert (threemen.stand_in, threemen.annotation.truth[5].tolist()) == (True, [135, 142.5, 50, 140])
    assert "model-labelled" in (DataRoot().path / "caviar/threemen/README.md").read_text()


def test_frames_that_fail_the_digest_are_not_kept(server, monkeypatch):
    monkeypatch.setitem(data_sets()["caviar"].frames, "threemen", (2, "0" * 64))
    server.replies |= {"/caviar/threemen/1.png": b"one", "/caviar/threemen/2.png": b"two"}
    with pytest.raises(MissingSequence, match="checksum is wrong"):
        find_sequence("threemen", DataRoot())
    assert [path.name for path in DataRoot().path.rglob("*")] == ["caviar"]


def test_the_internet_archive_is_asked_for_raw_bytes(monkeypatch):
    monkeypatch.delenv("PARTTRACK_MIRROR", raising=False)
    assert "id_/http://" in downloads_for("otb/Deer", DataRoot())[0].address
