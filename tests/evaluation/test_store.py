import errno
import itertools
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
from parttrack_cli.evaluation.sections.history import requests_of
from parttrack_cli.evaluation.sections.outlines import stored_sections
from parttrack_cli.evaluation.storage import encoding
from parttrack_cli.evaluation.storage.encoding import Damaged
from parttrack_cli.evaluation.storage.records import Setup, TrackerChoice
from parttrack_cli.evaluation.storage.transaction import transaction
from parttrack_cli.evaluation.store import Store

TRUTH = [[1, 2, 30, 40], [np.nan] * 4, [1 / 3, 2, 30, 40]]
BOXES = [[1, 2, 30, 40]] * 3
CHANGES = ("os.rename", "os.remove", "os.rmdir")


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
            back = encoding.from_members(encoding.to_members(array), np.ndarray)
            np.testing.assert_array_equal(back, array, strict=True)


def test_odd_settings_and_names_come_back_and_stay_apart(tmp_path):
    values = [math.inf, -math.inf, None, "caf\udce9", "caf\udce8", 1e-5]
    setups = [Setup("t", f"t{number}", settings={"k": value}) for number, value in enumerate(values)]
    for setup in setups:
        Store(tmp_path).save(replace(make_run(BOXES, TRUTH), setup=setup, dependencies={"\udce9": "1"}))
    runs, _ = Store(str(tmp_path)).runs()
    assert [run.setup for run in runs] == setups
    assert runs[0].dependencies == {"\udce9": "1"}
    assert len({run.setup.version for run in runs}) == len(values)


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
    assert Store(tmp_path).find("tracker", run.source, "ope", "exact") is None
    assert ".shared" in Store(tmp_path).runs()[1][0]
    Store(tmp_path).save(run)
    assert Store(tmp_path).runs()[1] == []


def test_runs_on_two_truths_are_both_kept_and_the_box_file_is_the_last_one_used(tmp_path):
    store = Store(tmp_path)
    first, second = make_run(BOXES, TRUTH), make_run([[5, 5, 5, 5]] * 3, BOXES)
    for run in (first, second):
        store.save(run)
        store.save_boxes(run)
    found = store.find("tracker", first.source, "ope", "exact")
    store.save_boxes(found)
    path = store.path_of(found).with_suffix(".txt")
    assert path.read_text() == "1,2,30,40\n" * 3
    assert store.load(path.with_suffix(".json")).created == first.created
    assert sorted(run.created for run in store.runs()[0]) == [first.created, second.created]


def test_a_users_files_are_neither_replaced_nor_taken_for_damage(tmp_path):
    names = ["runs/.gitignore", "runs/a/b/c/metrics.json", "suites/mine.json", "suites/suite-ope.json"]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("mine")
    Store(tmp_path).prepare()
    stored_runs.store(tmp_path, [make_run(BOXES, TRUTH)])
    assert [(tmp_path / name).read_text() for name in names] == ["mine"] * 4
    (section,), damaged = stored_sections(Store(tmp_path))
    assert (section.title, section.complete, damaged) == ("suite", ["tracker"], [])


def imported(store, off, names, truth=BOXES):
    runs = [make_run(np.add(BOXES, off), truth, name=name) for name in names]
    choice = TrackerChoice(runs[0].setup.version, ["exact"])
    (request,) = requests_of([run.source for run in runs], "set", "ope", {}, {"tracker": choice})
    with transaction(store) as staged:
        for run in runs:
            staged.save(run)
        staged.save_request(request)


def contents(folder):
    runs, damaged = Store(folder).runs()
    shown = [(one.title, one.keys, one.complete) for one in stored_sections(Store(folder))[0]]
    return [(run.source.key, run.source.truth_id, run.passes[0].boxes[1, 0]) for run in runs], shown, damaged


@pytest.mark.parametrize("truth", [BOXES, TRUTH])
def test_a_transaction_that_is_killed_at_any_step_is_whole_or_absent(tmp_path, truth):
    imported(Store(tmp_path / "before"), 0, "abc")
    imported(Store(shutil.copytree(tmp_path / "before", tmp_path / "after")), 7, "abd", truth)
    states = [contents(tmp_path / "before"), contents(tmp_path / "after")]
    assert [key for key, _, x in states[1][0] if x == 8] == ["set/a", "set/b", "set/d"]
    seen = set()
    for steps in itertools.count():
        folder = shutil.copytree(tmp_path / "before", tmp_path / str(steps))
        if not (pid := os.fork()):
            left = iter(range(steps))
            sys.addaudithook(
                lambda event, _, left=left: event in CHANGES and next(left, None) is None and os._exit(1)
            )
            try:
                imported(Store(folder), 7, "abd", truth)
            finally:
                os._exit(0)
        killed = os.waitpid(pid, 0)[1]
        seen.add(state := states.index(contents(folder)))
        if not killed:
            break
    assert (seen, state) == ({0, 1}, 1)


def test_a_transaction_that_cannot_finish_does_not_begin(tmp_path):
    store = Store(tmp_path)
    imported(store, 0, "a")
    before = contents(tmp_path)
    store.path("tracker", "set/b", "ope", "exact").mkdir()
    with pytest.raises(InputError, match=r"b\.json"):
        imported(store, 7, "ab")
    assert contents(tmp_path) == before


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
