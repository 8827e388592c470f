import errno
from pathlib import Path

import numpy as np
import pytest
from clips import make_run
from msgspec.structs import replace

from parttrack_cli import InputError
from parttrack_cli.evaluation import metrics
from parttrack_cli.evaluation.outlines import stored_sections
from parttrack_cli.evaluation.store import Damaged, Store

TRUTH = [[1, 2, 30, 40], [np.nan] * 4, [1 / 3, 2, 30, 40]]
BOXES = [[1, 2, 30, 40]] * 3


def test_a_run_comes_back_exactly(tmp_path):
    store = Store(tmp_path)
    store.save(make_run(BOXES, TRUTH, visible=np.array([True, False, True]), attributes=("IV",)))
    (run,), damaged = store.runs()
    np.testing.assert_array_equal(run.source.annotation.truth, TRUTH)
    assert run.source.annotation.visible.tolist() == [True, False, True]
    assert (run.source.annotation.attributes, run.passes[0].boxes.tolist(), damaged) == (("IV",), BOXES, [])


def test_format_1_still_opens():
    """The folder was written by version 0.1.0, and must never be regenerated."""
    store = Store(Path(__file__).parent / "format1")
    (section,), damaged = stored_sections(store)
    (run,) = section.cells["parttrack", next(iter(section.sources))].runs
    assert (damaged, run.format, run.passes[0].parts.shape) == ([], 1, (4, 4, 4))
    assert run.passes[0].boxes[-1].tolist() == [16, 30, 48, 48]
    assert metrics.score(run)["overlap"] == 1


def test_no_damage_goes_unseen_or_raises_anything_else(tmp_path):
    store, run = Store(tmp_path), make_run(BOXES, TRUTH)
    store.save(run)
    path = store.path_of(run)
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    for _ in range(300):
        place = rng.integers(len(whole))
        flipped = whole[:place] + bytes([whole[place] ^ 1 << rng.integers(8)]) + whole[place + 1 :]
        path.write_bytes(whole[:place] if rng.random() < 0.2 else flipped)
        with pytest.raises(InputError, match=r"clip\.json"):
            store.load(path)


def test_a_later_format_is_refused_and_not_taken_for_damage(tmp_path):
    store = Store(tmp_path)
    store.save(replace(make_run(BOXES, TRUTH), format=99))
    with pytest.raises(InputError, match="format 99") as caught:
        store.runs()
    assert not isinstance(caught.value, Damaged)


def test_names_stay_inside_the_folder_and_apart(tmp_path):
    store = Store(tmp_path / "out")
    names = [
        "..",
        ".",
        "../../x",
        "/etc/x",
        "a/b",
        "a_b",
        "a\\b",
        "",
        "x" * 300,
        "图" * 200,
        ".hidden",
        "A",
        "a",
    ]
    for name in names:
        store.save(make_run(BOXES, TRUTH, name=name, label=name))
    assert sorted(run.setup.label for run in store.runs()[0]) == sorted(names)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_a_full_disk_keeps_the_old_run(tmp_path, monkeypatch):
    store, run = Store(tmp_path), make_run(BOXES, TRUTH)
    store.save(run)

    def fills_up(path, content):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fills_up)
    with pytest.raises(OSError, match=r"clip\.json"):
        store.save(replace(run, seed=1))
    assert [one.seed for one in store.runs()[0]] == [0]
    assert list(store.path_of(run).parent.iterdir()) == [store.path_of(run)]
