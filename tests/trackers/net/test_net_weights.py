"""Finding, downloading and refusing the networks' files."""

import json
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from clips import scene, write_clip

from parttrack_cli import InputError, create, evaluate
from parttrack_cli.errors import RunError
from parttrack_cli.trackers.net.weights import DEFAULT_FOLDER, SHA256

BACKBONE, HEAD = SHA256
FRAMES, TRUTH = scene(2)


@pytest.fixture
def folder(real, monkeypatch):
    """Copy NanoTrack's files to where a mirror has them, and leave the data root empty."""
    copy = Path("mirror", DEFAULT_FOLDER)
    copy.mkdir(parents=True)
    for name in SHA256:
        shutil.copyfile(real(DEFAULT_FOLDER) / DEFAULT_FOLDER / name, copy / name)
    monkeypatch.setenv("PARTTRACK_DATA", "root")
    return copy


@pytest.fixture
def mirror(folder, monkeypatch):
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory="mirror")
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("PARTTRACK_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("PARTTRACK_OFFLINE", "0")
        yield folder
        server.shutdown()


def first_estimate(**settings):
    tracker = create("net", **settings)
    tracker.init(FRAMES[0], TRUTH[0])
    return tracker.update(FRAMES[1])


def test_offline_and_without_weights_one_line_says_what_to_do(cli):
    result = cli("run", "--seq", "demo", "--tracker", "plus-net")
    [line] = result.stderr.splitlines()
    assert result.exit_code == 2
    assert all(word in line for word in ("online", BACKBONE, HEAD, DEFAULT_FOLDER))


def test_the_default_weights_are_downloaded_once_and_checked_each_time(mirror):
    expected = first_estimate(weights=str(mirror))
    assert first_estimate() == expected
    shutil.rmtree(mirror)
    assert first_estimate() == expected
    Path("root", DEFAULT_FOLDER, HEAD).write_bytes(b"")
    with pytest.raises(InputError, match=f"{HEAD} has the wrong checksum"):
        create("net")


@pytest.mark.parametrize(
    ("spoil", "cause"), [(Path.unlink, "404"), (lambda path: path.write_text("?"), "checksum")]
)
def test_a_bad_download_is_not_kept(mirror, spoil, cause):
    spoil(mirror / HEAD)
    with pytest.raises(RunError, match=f"could not download {HEAD}.*{cause}"):
        create("net")
    assert [path.name for path in Path("root", DEFAULT_FOLDER).iterdir()] == [BACKBONE]


def test_the_names_of_the_files_do_not_matter(folder):
    expected = first_estimate(weights=str(folder))
    (folder / HEAD).rename(folder / "a.onnx")
    assert first_estimate(weights=str(folder)) == expected


def overwrite_the_middle(path):
    content = path.read_bytes()
    path.write_bytes(content[:600_000] + b"\xff" * 64 + content[600_064:])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (Path.unlink, f"one network.*found {BACKBONE}$"),
        (lambda path: shutil.rmtree(path.parent), "found none"),
        (lambda path: shutil.copyfile(path.with_name(BACKBONE), path), "one network"),
        (lambda path: path.write_bytes(path.read_bytes()[:-999]), f"{HEAD} is damaged"),
        (lambda path: path.write_bytes(b""), f"{HEAD} is damaged"),
        (overwrite_the_middle, f"{HEAD} is damaged"),
    ],
)
def test_wrong_files_get_one_line_and_no_log(folder, spoil, cause, capfd):
    spoil(folder / HEAD)
    with pytest.raises(InputError, match=cause):
        first_estimate(weights=str(folder))
    assert capfd.readouterr() == ("", "")


def test_eval_keeps_the_weights_in_its_data_root_and_reuses_the_runs_of_the_download(mirror, cli):
    write_clip(Path("clip"), count=3)
    command = ("eval", "--seq", "./clip", "--tracker", "net", "--data", "elsewhere", "--no-report")
    assert "1 tracked" in cli(*command).stderr
    assert len(list(Path("elsewhere/weights/nanotrack-v3").glob("*.onnx"))) == 2
    assert cli(*command).stderr.strip() == "0 tracked, 1 reused, 0 failed"


def test_python_may_name_the_weights_by_a_path(folder):
    write_clip(Path("clip"), count=3)
    assert first_estimate(weights=folder) == first_estimate(weights=str(folder))
    runs = evaluate(
        "net", sequences="./clip", settings={"weights": folder}, repeats=np.int64(1), report=False
    )
    assert json.loads(runs.settings[0]) == {"weights": str(folder)}
