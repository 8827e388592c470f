import errno
import itertools
import json
import math
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import stored_runs
from clips import make_run
from msgspec.structs import replace

from parttrack_cli import InputError
from parttrack_cli.evaluation.store import Damaged, Store, encoding
from parttrack_cli.evaluation.store.records import Setup

TRUTH = [[1, 2, 30, 40], [np.nan] * 4, [1 / 3, 2, 30, 40]]
BOXES = [[1, 2, 30, 40]] * 3


def test_a_run_comes_back_exactly(tmp_path):
    store = Store(tmp_path)
    store.save(make_run(BOXES, TRUTH, visible=np.array([True, False, True]), attributes=("IV",)))
    (run,), damaged = store.runs()
    np.testing.assert_array_equal(run.source.annotation.truth, TRUTH)
    assert run.source.annotation.visible.tolist() == [True, False, True]
    assert (run.source.annotation.attributes, run.passes[0].boxes.tolist(), damaged) == (("IV",), BOXES, [])


def test_arrays_come_back_exactly():
    rng = np.random.default_rng(0)
    odd = [np.nan, np.inf, -np.inf, 1e300, 5e-324, 2.0**53, 2.0**53 - 1, -(2.0**62), 0.1 + 0.2, 0]
    for _ in range(200):
        shape = [(0, 4), (1,), (40, 4), (9, 3, 4)][rng.integers(4)]
        values = rng.normal(0, 10.0 ** rng.integers(-3, 18), shape).round(rng.integers(12))
        values[rng.random(shape) < rng.choice([0, 0.1])] = rng.choice(odd)
        for array in (values, values.T, values > 0, rng.integers(-(2**63), 2**63, shape)):
            back = encoding.unpack(json.loads(encoding.encode({"array": array}))["array"])
            np.testing.assert_array_equal(back, array, strict=True)


def test_odd_settings_and_names_come_back_and_stay_apart(tmp_path):
    values = [math.inf, -math.inf, None, "caf\udce9", "caf\udce8", 1e-5]
    setups = [Setup("t", f"t{number}", settings={"k": value}) for number, value in enumerate(values)]
    for setup in setups:
        Store(tmp_path).save(replace(make_run(BOXES, TRUTH), setup=setup))
    runs, _ = Store(str(tmp_path)).runs()
    assert [run.setup for run in runs] == setups


def test_a_truth_is_stored_once_and_boxes_take_little_room(tmp_path):
    rng = np.random.default_rng(0)
    truth = (300 + rng.normal(0, 2, (2000, 4)).cumsum(axis=0)).round()
    for label in "abc":
        Store(tmp_path).save(make_run((truth + rng.normal(0, 3, truth.shape)).round(2), truth, label=label))
    assert len(list(tmp_path.glob("runs/.shared/*"))) == 1
    assert sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file()) < 3 * truth.nbytes / 2


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_text("{}")])
def test_a_lost_truth_is_damage_that_saving_again_mends(tmp_path, harm):
    run = make_run(BOXES, TRUTH)
    Store(tmp_path).save(run)
    harm(next(tmp_path.glob("runs/.shared/*")))
    assert ".shared" in Store(tmp_path).runs()[1][0]
    Store(tmp_path).save(run)
    assert Store(tmp_path).runs()[1] == []


def test_a_stored_run_never_changes(tmp_path):
    first = make_run(BOXES, TRUTH)
    path = Store(tmp_path).save(first)
    before = path.read_bytes()
    assert Store(tmp_path).save(make_run([[5, 5, 5, 5]] * 3, TRUTH)) == path
    assert Store(tmp_path).save(make_run(BOXES, BOXES)) != path
    assert path.read_bytes() == before


def test_a_users_files_are_neither_replaced_nor_taken_for_damage(tmp_path):
    names = ["runs/.gitignore", "runs/a/b/c/metrics.json", "suites/mine.json", "suites/suite-ope.json"]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("mine")
    stored_runs.store(tmp_path, [make_run(BOXES, TRUTH)])
    assert [(tmp_path / name).read_text() for name in names] == ["mine"] * 4
    assert stored_runs.sections(tmp_path)["suite"].complete == ["tracker"]


def test_an_import_that_is_killed_at_any_step_is_whole_or_absent(cli):
    def put(folder, off):
        Path(folder).mkdir(exist_ok=True)
        for name in "ab":
            np.savetxt(f"{folder}/{name}.txt", np.add(BOXES, off), "%d", ",")

    put("truth", 0)
    put("mine", 0)
    cli("score", "mine", "--truth", "truth", "--out", "before")
    put("mine", 7)
    seen = set()
    for steps in itertools.count():
        folder = shutil.copytree("before", str(steps))
        if not (pid := os.fork()):
            left = iter(range(steps))
            sys.addaudithook(
                lambda event, _, left=left: event == "os.rename" and next(left, None) is None and os._exit(1)
            )
            try:
                cli("score", "mine", "--truth", "truth", "--out", folder)
            finally:
                os._exit(0)
        killed = os.waitpid(pid, 0)[1]
        seen.add(tuple(stored_runs.means(folder)["truth"]))
        if not killed:
            break
    assert seen == {("mine",), ("mine", "mine@2"), ("mine@1", "mine")}


def test_no_damage_goes_unseen_or_raises_anything_else(tmp_path):
    store, run = Store(tmp_path), make_run(BOXES, TRUTH)
    store.save(run)
    path = store.path_of(run)
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    for _ in range(300):
        place = rng.integers(len(whole))
        flipped = whole[:place] + bytes([whole[place] ^ 1 << rng.integers(8)]) + whole[place + 1 :]
        path.write_bytes(whole[:place] if rng.random() < 0.2 else flipped)
        with pytest.raises(InputError, match=r"clip@.*json"):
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
    with pytest.raises(OSError, match=r"clip@.*json"):
        store.save(replace(run, seed=1))
    assert [one.seed for one in store.runs()[0]] == [0]
    assert list(store.path_of(run).parent.iterdir()) == [store.path_of(run)]
