import base64
import os
import shutil
import socket
import ssl
import subprocess
import threading
import time
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from square_clips import ffmpeg, square_video

from parttrack_cli.errors import InputError, RunError
from parttrack_cli.media.source import open_source, read_frames

NOISE = "-f lavfi -i testsrc2=s=320x240:d=0.6 -c:v mjpeg -q 1 -vf noise=alls=40"
PLAIN = "-f lavfi -i testsrc2=s=64x48:d=8 -c:v libx264 -preset ultrafast -g 10"


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@contextmanager
def served(answer, certificate=None):
    """The address of a server on this machine, which calls `answer` with each request."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            with suppress(OSError):
                answer(self)

        def reply(self, status, body=b"", **headers):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http{'s' * bool(certificate)}://127.0.0.1:{server.server_port}"
        server.shutdown()


def files(kind):
    """Answers with the files of the current folder: in "ranges", "sized" or "unsized"."""

    def answer(request):
        if not (path := Path(request.path[1:])).exists():
            return request.reply(404)
        data, start = path.read_bytes(), int(request.headers["Range"][6:-1])
        if kind != "ranges":
            return request.reply(200, data, **{"Content_Length": len(data)} if kind == "sized" else {})
        part = data[start : start + 50_000]
        span = f"bytes {start}-{start + len(part) - 1}/{len(data)}"
        return request.reply(206, part, Content_Length=len(part), Content_Range=span)

    return answer


def slowly(address, count=None, pause=0.25):
    """The source and its frames, for a reader that stops for a while after the first."""
    source = open_source(address, timeout=5)
    with closing(source.read()) as frames:
        first = next(frames)
        time.sleep(pause)
        return source, [first, *islice(frames, count)]


def paced(pieces, rate, send):
    began = time.monotonic()
    for number, piece in enumerate(pieces):
        time.sleep(max(began + number / rate - time.monotonic(), 0))
        send(piece)


def frames_of_transport_stream(path):
    with av.open(str(path)) as container:
        starts = [packet.pos for packet in container.demux() if packet.size][1:]
    return [path.read_bytes()[start:stop] for start, stop in zip([0, *starts], starts, strict=False)]


@pytest.mark.parametrize("kind", ["ranges", "sized", "unsized"])
@pytest.mark.parametrize("making", [f"{NOISE} index-last.mp4", f"{PLAIN} clip.ts"], ids=["mp4", "ts"])
def test_a_file_on_a_server_loses_no_frame(need, kind, making):
    path = ffmpeg(need, making)
    with served(files(kind)) as address:
        source, frames = slowly(f"{address}/{path.name}")
        whole = list(open_source(str(path)).read())
        assert np.array_equal([frame.pixels for frame in frames], [frame.pixels for frame in whole])
        assert [frame.time for frame in frames] == pytest.approx([frame.time for frame in whole])
        assert not source.endless and not source.skipped
        path.write_bytes(path.read_bytes()[:-5000])
        if kind == "ranges" or path.suffix == ".mp4":
            with pytest.raises(InputError, match="cut short"):
                list(read_frames(f"{address}/{path.name}"))


@pytest.mark.parametrize("making", [f"{NOISE} clip.mkv", f"{NOISE} index-last.mp4"], ids=["mkv", "mp4"])
def test_a_pipe_loses_no_frame(need, making):
    path = ffmpeg(need, making)
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_bytes, args=[path.read_bytes()], daemon=True).start()
    assert np.array_equal([frame.pixels for frame in slowly("pipe")[1]], list(read_frames(path)))


def test_a_reply_that_stalls_or_breaks_off():
    data = square_video("clip.mkv").read_bytes()

    def answer(request):
        request.reply(200, data[:-2000], Content_Length=len(data))
        time.sleep(2 * (request.path == "/stall"))

    with served(answer) as address:
        with pytest.raises(RunError, match=r"nothing came for 0\.3 s"):
            list(open_source(f"{address}/stall", timeout=0.3).read())
        with pytest.raises(InputError, match="cut short"):
            list(read_frames(address))


@pytest.mark.parametrize("flags", ["", "-hls_flags single_file", "-hls_segment_type fmp4"])
def test_a_playlist_gives_all_its_parts(need, flags):
    ffmpeg(need, f"-i {ffmpeg(need, f'{PLAIN} clip.mp4')} -c copy -hls_playlist_type vod {flags} list.m3u8")
    with served(files("ranges")) as address:
        assert np.array_equal(list(read_frames(f"{address}/list.m3u8")), list(read_frames("clip.mp4")))


@pytest.mark.parametrize(("part", "cause"), [("absent.ts", "404"), ("file:{}/clip.ts", "not on the web")])
def test_a_playlist_passes_over_no_part_and_names_no_local_file(need, part, cause):
    parts = [ffmpeg(need, f"{PLAIN} clip.ts").name, part.format(Path.cwd()), "clip.ts"]
    rows = ["#EXTM3U", "#EXT-X-TARGETDURATION:8", *(f"#EXTINF:8,\n{name}" for name in parts)]
    Path("list.m3u8").write_text("\n".join([*rows, "#EXT-X-ENDLIST\n"]))
    with served(files("sized")) as address, pytest.raises(InputError, match=cause):
        list(read_frames(f"{address}/list.m3u8"))


def test_https_needs_a_certificate_that_the_system_trusts(need, monkeypatch):
    need(shutil.which("openssl"), "openssl")
    for name in ("good", "bad"):
        making = f"openssl req -x509 -newkey ed25519 -nodes -keyout {name} -out {name} -subj /CN={name}"
        subprocess.run([*making.split(), "-addext", "subjectAltName=IP:127.0.0.1"], check=True)
    monkeypatch.setenv("SSL_CERT_FILE", str(Path("good").absolute()))
    ffmpeg(need, f"{PLAIN} -frames:v 5 clip.ts")
    with served(files("sized"), "good") as good, served(files("sized"), "bad") as bad:
        assert len(list(read_frames(f"{good}/clip.ts"))) == 5
        Path("list.m3u8").write_text(
            f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{bad}/clip.ts\n#EXT-X-ENDLIST\n"
        )
        for address in (f"{bad}/clip.ts", f"{good}/list.m3u8", good.replace("127.0.0.1", "localhost")):
            with pytest.raises(InputError, match="does not trust"):
                list(read_frames(address))


def test_a_password_opens_the_stream_and_is_never_shown(capfd):
    data = square_video("clip.mkv").read_bytes()

    def answer(request):
        if request.headers["Authorization"] != f"Basic {base64.b64encode(b'admin:secret@').decode()}":
            return request.reply(401, WWW_Authenticate='Basic realm="camera"')
        return request.reply(200, data if request.path == "/a%20clip" else b"secret")

    with served(answer) as address:
        host = address.removeprefix("http://")
        assert len(list(read_frames(f"http://admin:secret%40@{host}/a clip"))) == 12
        for wrong in ("http://a:secret@{}/", "http://admin:secret%40@{}/secret?secret", "rtsp://{}/secret"):
            with pytest.raises((InputError, RunError), match=r"^\w+://127\.0\.0\.1: ") as caught:
                list(open_source(wrong.format(host), timeout=2).read())
            assert "secret" not in str(caught.value) + capfd.readouterr().err


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("RTSP://admin:p@ss@127.0.0.1:554/a?key=1", "rtsp://127.0.0.1"),
        ("rtsp://127.0.0.1/user=admin&password=hunter2/", "rtsp://127.0.0.1"),
        ("rtmp://[::1]/live/key", "rtmp://[::1]"),
        ("rtsp:/admin:pass@127.0.0.1", "rtsp://127.0.0.1"),
        ("rtsp://admin:12/34@127.0.0.1/", "rtsp://..."),
        ("http://127.0.0.1/?password=p@ss", "http://..."),
        ("http://admin:pa[ss@127.0.0.1/", "http://127.0.0.1"),
    ],
)
def test_a_name_holds_only_the_scheme_and_the_host(address, name):
    assert open_source(address).name == name


@pytest.mark.parametrize("scheme", ["concat", "srt"])
def test_other_schemes_are_refused(scheme):
    with pytest.raises(InputError, match=f"^{scheme}:// is not read"):
        open_source(f"{scheme}://127.0.0.1")


@pytest.mark.parametrize(
    "header", [b"--next\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n", None]
)
def test_a_slow_camera_gives_its_newest_frame_at_its_true_time(header):
    jpeg = cv2.imencode(".jpg", np.random.default_rng(0).integers(0, 256, (96, 128), np.uint8))[1].tobytes()

    def answer(request):
        request.reply(200)
        paced([header % len(jpeg) + jpeg + b"\r\n" if header else jpeg] * 200, 10, request.wfile.write)

    with served(answer) as address:
        source, frames = slowly(address, 1, pause=2.5)
    assert source.endless and source.skipped == frames[1].number - frames[0].number - 1 >= 20
    assert frames[1].time == pytest.approx(frames[1].number / 10, rel=0.2)
    assert source.fps == pytest.approx(10, rel=0.2)


@pytest.mark.parametrize("scheme", ["udp", "tcp"])
def test_a_live_stream_survives_a_slow_reader(need, scheme):
    pieces = frames_of_transport_stream(ffmpeg(need, f"{PLAIN} clip.ts"))
    with socket.socket(type=socket.SOCK_DGRAM if scheme == "udp" else socket.SOCK_STREAM) as own:
        own.bind(("127.0.0.1", 0))
        place = own.getsockname()
        own.close() if scheme == "udp" else own.listen()

        def send():
            with suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as sender:
                if scheme == "udp":
                    paced(pieces, 25, lambda piece: sender.sendto(piece, place))
                with own.accept()[0] as client:
                    paced(pieces, 25, client.sendall)

        threading.Thread(target=send, daemon=True).start()
        source, frames = slowly(f"{scheme}://127.0.0.1:{place[1]}?fifo_size=50", 3, pause=1.5)
    assert source.endless and source.skipped > 30
    assert frames[-1].time == pytest.approx(frames[-1].number / 25, abs=0.5)
