import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace
from stored_runs import TRUTH, boxes, run, source, store
from test_docs import ROOT, blocks, commands, workplace  # noqa: F401

import parttrack_cli
from parttrack_cli import InputError, load_boxes, load_results
from parttrack_cli.evaluation.store import Store
from parttrack_cli.evaluation.store.records import Pass

A, B = source("A"), source("B")


@pytest.mark.usefixtures("workplace")
def test_the_examples_work(cli, capsys):
    page, names = ROOT / "docs/api.md", {}
    for words in commands(page):
        assert cli(*words).exit_code == 0
    for block in blocks(page, "python"):
        exec(block, names)
    assert names["scores"]["auc"] > 0.8
    assert (len(names["results"]), len(names["track"])) == (8, 6)
    text = page.read_text("utf-8")
    results = names["results"].columns.drop(names["results"].loc[:, "overlap":"recall"].columns)
    assert [name for name in (*results, *names["track"]) if f"`{name}`" not in text] == []


def test_every_name_is_there_and_none_is_loaded_early():
    assert all(getattr(parttrack_cli, name) and name in dir(parttrack_cli) for name in parttrack_cli.__all__)
    assert not hasattr(parttrack_cli, "nothing")
    code = "import sys, parttrack_cli; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_run_in_two_sections_has_one_row():
    store(Path("out"), [run("one", A), run("one", B, 30)], "both")
    store(Path("out"), [run("one", A), run("two", A, 10)], "first")
    table = load_results("out")
    assert table[["tracker", "set", "sequence", "overlap"]].to_numpy().tolist() == [
        ["one", "set", "A", 1],
        ["one", "set", "B", 0.5],
        ["two", "set", "A", 0.75],
    ]
    assert table.fps.tolist() == pytest.approx([100] * 3)


def test_boxes_come_with_their_truth_and_scores():
    passes = [Pass(0, boxes(10)), Pass(15, TRUTH[15:])]
    store("out", [run("t", A, 10), run("t", A, 30, variant="shift+1+0", shift=(1, 0))])
    store("out", [run("t", A, protocol="tre", passes=passes)])
    table = load_boxes("out", "t", "A")
    assert (table.frame.tolist(), table.overlap.tolist()) == ([*range(1, 21)], [1] * 10 + [0.5] * 10)
    np.testing.assert_array_equal(table[list("xywh")], boxes(10))
    assert load_boxes("out", "t", "set/A", repeat="shift+1+0").overlap.iloc[-1] == 0
    several = load_boxes("out", "t", "A", protocol="tre")
    assert several.groupby("pass").frame.agg(["first", "size"]).to_numpy().tolist() == [[1, 20], [16, 5]]


def test_a_wrong_name_is_answered_with_the_right_ones():
    first = run("t[k=1]", source("clip"))
    store("out", [first, run("t[k=1]", replace(first.source, key="other/clip"))])
    for arguments, options, message in [
        (("none", "t", "clip"), {}, "none holds no stored runs"),
        (("out", "t", "clip"), {}, r"choose from t\[k=1\]"),
        (("out", "t[k=1]", "Clap"), {}, "it has clip"),
        (("out", "t[k=1]", "clip"), {}, "other/clip, set/clip"),
        (("out", "t[k=1]", "set/clip"), {"repeat": "seed1"}, "one of exact"),
    ]:
        with pytest.raises(InputError, match=message):
            load_boxes(*arguments, **options)
    Store("out").path_of(first).write_text("")
    with pytest.raises(InputError, match="damaged"):
        load_results("out")
