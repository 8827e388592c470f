import os
import time
from pathlib import Path

import pytest

from parttrack_cli import files, fingerprints
from parttrack_cli.errors import InputError


def put(name, text="ours", **options):
    with files.output(Path(name), **options) as draft:
        draft.write_text(text)


def test_only_our_unchanged_output_is_replaced():
    put("a.csv", "one")
    put("a.csv", "two")
    Path("a.csv").write_text("corrected")
    Path("b.csv").write_text("mine")
    for name, words in (("a.csv", "has changed"), ("b.csv", "already exists")):
        with pytest.raises(InputError, match=f"{words}.*--force"), files.output(Path(name)):
            pytest.fail("the work began")
    with files.guard():
        files.force()
        put("b.csv")
    assert (Path("a.csv").read_text(), Path("b.csv").read_text()) == ("corrected", "ours")


def test_an_empty_file_or_a_recognised_one_is_replaced_but_not_once_edited():
    Path("empty").touch()
    put("empty")
    Path("old").write_text("by an earlier release")
    put("old", recognise=lambda path: True)
    Path("old").write_text("edited")
    with pytest.raises(InputError):
        put("old", recognise=lambda path: True)


@pytest.mark.parametrize("name", ["in", "new/../in", "soft", "hard", "clip/deep/truth.txt"])
def test_force_never_replaces_an_input(name):
    put("in")
    Path("soft").symlink_to("in")
    Path("hard").hardlink_to("in")
    Path("clip/deep").mkdir(parents=True)
    Path("clip/deep/truth.txt").write_text("mine")
    with files.guard():
        files.force()
        files.protect(["in", "clip"])
        with pytest.raises(InputError, match="the input"):
            put(name, "new")
        put("clip/out.csv", "one")
        put("clip/out.csv", "two")
    put("in", "no longer an input")


def test_a_file_that_appears_during_the_work_loses_nothing():
    with pytest.raises(InputError, match=r"a\.partial\.csv"), files.output(Path("a.csv")) as draft:
        draft.write_text("ours")
        Path("a.csv").write_text("mine")
    assert [path.read_text() for path in sorted(Path().glob("*.csv"))] == ["mine", "ours"]


def test_stale_outputs_go_and_the_users_files_stay():
    odd = os.fsdecode(b"x/caf\xe9")
    first = files.Ledger(Path("out"))
    for name in ("x/kept", "x/deep/stale", "x/edited", odd, "y/other"):
        first.write(name, name, recipe="r")
    Path("out/x/edited").write_text("mine")
    second = files.Ledger(Path("out"))
    assert second.keep(["x/kept"], "r")
    assert not second.keep(["x/deep/stale"], "another")
    second.remove_stale("x/")
    assert sorted(path.name for path in Path("out").glob("*/*")) == ["edited", "kept", "other"]
    assert files.Ledger(Path("out")).owns("y/other")


def test_two_processes_know_each_others_files():
    one, other = files.Ledger(Path()), files.Ledger(Path())
    for number, ledger in enumerate([one, other, one]):
        ledger.write("a", str(number))
    assert Path("a").read_text() == "2"


def test_a_fingerprint_reads_files_only_once_they_were_touched(monkeypatch, tmp_path):
    monkeypatch.setattr(fingerprints, "user_cache_path", lambda name: tmp_path / "cache")
    paths = [tmp_path / name for name in "ab"]
    for path in paths:
        path.write_text(path.name)

    def settled():
        time.sleep(0.03)
        return fingerprints.of_files(paths)

    seen = [settled()]
    with monkeypatch.context() as patch:
        patch.setattr(files, "file_digest", pytest.fail)
        assert settled() == seen[0]
    for old, new in ("ac", "ba", "cb"):
        Path(old).rename(new)
    seen.append(settled())
    before = paths[0].stat()
    paths[0].write_text("z")
    os.utime(paths[0], ns=(before.st_atime_ns, before.st_mtime_ns))
    assert len({*seen, settled()}) == 3
