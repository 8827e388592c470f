import os
import time
from pathlib import Path

import pytest

from parttrack_cli import files, fingerprints
from parttrack_cli.errors import InputError


def put(name, text="ours"):
    with files.output(Path(name)) as draft:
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


def test_an_empty_file_is_replaced():
    Path("empty").touch()
    put("empty")
    assert Path("empty").read_text() == "ours"


def test_a_ledger_that_cannot_be_written_never_costs_the_output():
    Path(files.LEDGER).mkdir()
    put("a.csv")
    assert Path("a.csv").read_text() == "ours"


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
        with first.draft(name, recipe=name[0]) as draft:
            draft.write_bytes(os.fsencode(name))
    Path("out/x/edited").write_text("mine")
    second = files.Ledger(Path("out"))
    assert second.keep(["x/kept"], "x")
    assert not second.keep(["x/deep/stale"], "another")
    second.remove_stale("x")
    assert sorted(path.name for path in Path("out").glob("*/*")) == ["edited", "kept", "other"]
    assert files.Ledger(Path("out")).owns("y/other")


def test_commands_side_by_side_keep_each_others_entries():
    one, other = files.Ledger(Path()), files.Ledger(Path())
    one.write("a", "1")
    other.write("b", "2")
    assert all(map(files.Ledger(Path()).owns, "ab"))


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
